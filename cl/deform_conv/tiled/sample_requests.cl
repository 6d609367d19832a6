/* The samples behind a block of a product's tile: SAMPLED_LINES output positions by SAMPLED_SLOTS
 * slots of consecutive units. Work-items take turns at them, and can request their offsets long
 * before they need their places.
 *
 * UNIT: slots per unit.  The includer also defines SLOTS_PER_SAMPLE, which is UNIT or 1. */
#ifndef DEFORM_CONV_TILED_SAMPLE_REQUESTS_CL
#define DEFORM_CONV_TILED_SAMPLE_REQUESTS_CL

#include "deform_conv/params.h"
#include "sampling/geometry.cl"

#define SAMPLES_PER_LINE (SAMPLED_SLOTS / SLOTS_PER_SAMPLE)
#define OWN_SAMPLES SHARE_OF(SAMPLED_LINES, SAMPLES_PER_LINE)

/* A work-item's samples share a unit and differ in their line. */
typedef struct requests {
    int tap, group, vector; /* The vector counts within the offset group. */
    bool unit_exists;
    int lines; /* Those that exist. */
    pixel pixels[OWN_SAMPLES];
    point loaded[OWN_SAMPLES];
} requests;

INLINE bool has_sample(int turn)
{
    return WITHIN(turn, SAMPLED_LINES, SAMPLES_PER_LINE);
}

INLINE bool sample_exists(const requests *r, int turn)
{
    return r->unit_exists && row_of_line(LINE_OF(turn, SAMPLES_PER_LINE)) < r->lines;
}

/* Lines past the last of `count` repeat it, so that their loads stay in range. */
INLINE void choose_lines(requests *r, const cldf_geometry *g, int first, int count, bool in_strips)
{
    r->lines = count;
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++) {
        const int row = first + min(row_of_line(LINE_OF(turn, SAMPLES_PER_LINE)), count - 1);
        r->pixels[turn] = in_strips ? pixel_of_row(g, row) : pixel_at(g, row);
    }
}

INLINE void choose_units(requests *r, const cldf_geometry *g, const cldf_conv_tiles *tiles,
                         int weight_group, int first_slot)
{
    const uint own_slot = first_slot + SLOT_OF(SAMPLES_PER_LINE) * SLOTS_PER_SAMPLE;
    r->unit_exists = own_slot / UNIT < tiles->units;
    int block = r->unit_exists ? own_slot / UNIT : 0;
    r->tap = peel(&block, g->taps);
    r->group = weight_group * tiles->group_vectors.value + block * UNIT + own_slot % UNIT;
    r->vector = peel(&r->group, tiles->offset_vectors);
}

INLINE void request_samples(requests *r, points all)
{
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++)
        if (has_sample(turn))
            r->loaded[turn] = load_point(all, r->pixels[turn], r->group, r->tap);
}

/* A sample that does not exist lies outside and weighs nothing. */
INLINE located locate_request(const requests *r, const cldf_geometry *g, int turn)
{
    point loaded = r->loaded[turn];
    const bool exists = sample_exists(r, turn);
    loaded.mask = exists ? loaded.mask : 0;
    UNROLLED (int a = 0; a < RANK; a++)
        loaded.offset[a] = exists ? loaded.offset[a] : 0;
    located l = locate_point(g, r->pixels[turn], r->tap, loaded);
    l.s.cell[0] = exists ? l.s.cell[0] : -2;
    return l;
}

#endif
