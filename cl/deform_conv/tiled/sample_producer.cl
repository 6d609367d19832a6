/* A producer for matmul/pipeline.cl that samples the image, so that no column matrix is ever in
 * memory. Stages advance through the units with ACROSS 0, and through the rows with ACROSS 1. */
#ifndef DEFORM_CONV_TILED_SAMPLE_PRODUCER_CL
#define DEFORM_CONV_TILED_SAMPLE_PRODUCER_CL

#include "deform_conv/tiled/tile_place.cl"

/* With wide units, one work-item works out a footprint a stage ahead and shares it through local
 * memory. With narrow ones, each works out its own. */
#define SHARED_FOOTPRINTS (UNIT >= 4)
#define SLOTS_PER_SAMPLE (SHARED_FOOTPRINTS ? UNIT : 1)
#define SAMPLED_LINES LINES
#define SAMPLED_SLOTS SLOTS
#include "deform_conv/tiled/sample_requests.cl"

#define STAGE_FOOTPRINTS (LINES * SAMPLES_PER_LINE)
#define TABLE_SIZE (SHARED_FOOTPRINTS ? TILES * STAGE_FOOTPRINTS : 1)

typedef struct factor {
    points all;
    global const stored_vec *image;
    const cldf_image_strides *layout;
    const cldf_conv_tiles *tiles;
    tile_place tile;
    int rows;
    local footprint *table;
} factor;

typedef struct producer {
    requests now, next;
} producer;

typedef struct piece {
    footprint at;
    corner_values corners;
} piece;

INLINE void request_stage(factor f, producer *p, int stage)
{
    if (ACROSS)
        choose_lines(&p->next, f.all.g, stage * STAGE_TERMS, f.rows - stage * STAGE_TERMS, false);
    else
        choose_units(&p->next, f.all.g, f.tiles, f.tile.group, stage * DEPTH);
    request_samples(&p->next, f.all);
}

INLINE footprint own_footprint(factor f, const requests *r, int turn)
{
    const located l = locate_request(r, f.all.g, turn);
    return footprint_of(&l, f.layout, r->pixels[turn].image, r->group, r->vector);
}

INLINE void look_ahead(factor f, producer *p, int stage)
{
    local footprint *table = f.table + (~stage & (TILES - 1)) * STAGE_FOOTPRINTS;
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++)
        if (SHARED_FOOTPRINTS && has_sample(turn))
            table[turn * THREADS + get_local_id(0)] = own_footprint(f, &p->next, turn);
}

INLINE void prime_producer(factor f, producer *p, int stage)
{
    if (ACROSS)
        choose_units(&p->next, f.all.g, f.tiles, f.tile.group, f.tile.first_row / VEC);
    else
        choose_lines(&p->next, f.all.g, f.tile.first_row, f.rows - f.tile.first_row, true);
    request_stage(f, p, stage);
    look_ahead(f, p, stage - 1);
}

INLINE void begin_production(factor f, producer *p, int stage)
{
    p->now = p->next;
    request_stage(f, p, stage + 1);
}

INLINE piece start_piece(factor f, producer *p, int stage, int turn)
{
    piece started;
#if SHARED_FOOTPRINTS
    started.at = f.table[(stage & (TILES - 1)) * STAGE_FOOTPRINTS +
                         LINE_OF(turn, SLOTS) * SAMPLES_PER_LINE + SLOT_OF(SLOTS) / UNIT];
#else
    started.at = own_footprint(f, &p->now, turn);
#endif
    started.corners = load_corners(f.image + SLOT_OF(SLOTS) % SLOTS_PER_SAMPLE, &started.at);
    return started;
}

INLINE void put_piece(local slot *tile, int line, int at, const piece *started)
{
    put_slot(tile, line, at, blend(&started->corners, &started->at));
}

#include "matmul/pipeline.cl"

#endif
