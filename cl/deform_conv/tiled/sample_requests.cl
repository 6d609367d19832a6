/* The samples behind a block of a product: SAMPLED_LINES output positions by SAMPLED_VECTORS
 * vectors of consecutive slabs. Work-items share them out in rounds, and can request their offsets
 * long before they need their places.
 *
 * SLAB_VECTORS: vectors per slab.  The includer also defines VECTORS_PER_SAMPLE, which is that
 * or 1. */
#ifndef DEFORM_CONV_TILED_SAMPLE_REQUESTS_CL
#define DEFORM_CONV_TILED_SAMPLE_REQUESTS_CL

#include "deform_conv/tiled/tile_place.cl"
#include "sampling/geometry.cl"

#define SAMPLES_PER_LINE (SAMPLED_VECTORS / VECTORS_PER_SAMPLE)
#define SAMPLE_ROUNDS ROUNDS(SAMPLED_LINES, SAMPLES_PER_LINE)

/* A work-item's samples share a slab and differ in their line. */
typedef struct requests {
    int tap, group, vector; /* The vector counts within the offset group. */
    bool slab_exists;
    int lines; /* Those that exist. */
    pixel pixels[SAMPLE_ROUNDS];
    point loaded[SAMPLE_ROUNDS];
} requests;

INLINE bool has_sample(int r)
{
    return HAS_ITEM(r, SAMPLED_LINES, SAMPLES_PER_LINE);
}

INLINE bool sample_exists(const requests *asked, int r)
{
    return asked->slab_exists && row_of_line(OWN_LINE(r, SAMPLES_PER_LINE)) < asked->lines;
}

/* Lines past the last of `count` repeat it, so that their loads stay in range. */
INLINE void choose_lines(requests *asked, const cldf_geometry *g, int first, int count,
                         bool in_strips)
{
    asked->lines = count;
    UNROLLED (int r = 0; r < SAMPLE_ROUNDS; r++) {
        const int row = first + min(row_of_line(OWN_LINE(r, SAMPLES_PER_LINE)), count - 1);
        asked->pixels[r] = in_strips ? pixel_of_row(g, row) : pixel_at(g, row);
    }
}

INLINE void choose_slabs(requests *asked, const cldf_geometry *g, const cldf_conv_tiles *tiles,
                         int weight_group, int first_vector)
{
    const uint own_vector = first_vector + OWN_COLUMN(SAMPLES_PER_LINE) * VECTORS_PER_SAMPLE;
    asked->slab_exists = own_vector / SLAB_VECTORS < tiles->slabs;
    int block = asked->slab_exists ? own_vector / SLAB_VECTORS : 0;
    asked->tap = peel(&block, g->taps);
    asked->group = weight_group * tiles->group_vectors.value + block * SLAB_VECTORS +
                   own_vector % SLAB_VECTORS;
    asked->vector = peel(&asked->group, tiles->offset_vectors);
}

INLINE void request_samples(requests *asked, points all)
{
    UNROLLED (int r = 0; r < SAMPLE_ROUNDS; r++)
        if (has_sample(r))
            asked->loaded[r] = load_point(all, asked->pixels[r], asked->group, asked->tap);
}

/* A sample that does not exist lies outside and weighs nothing. */
INLINE located locate_request(const requests *asked, const cldf_geometry *g, int r)
{
    point loaded = asked->loaded[r];
    const bool exists = sample_exists(asked, r);
    loaded.mask = exists ? loaded.mask : 0;
    UNROLLED (int a = 0; a < RANK; a++)
        loaded.offset[a] = exists ? loaded.offset[a] : 0;
    located l = locate_point(g, asked->pixels[r], asked->tap, loaded);
    l.s.cell[0] = exists ? l.s.cell[0] : -2;
    return l;
}

#endif
