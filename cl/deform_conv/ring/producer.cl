/* The producers' half of a product: they sample the lines of A.
 *
 * Eight lanes take a line, so a warp reads whole cache lines, and fills four lines in a *round*.
 * Three things run ahead of the round that uses them: its corners by DEPTH rounds, its footprints
 * by up to PLANNED k-blocks, and its offsets by as many again. Only a warp's own lanes share data.
 */
#ifndef DEFORM_CONV_RING_PRODUCER_CL
#define DEFORM_CONV_RING_PRODUCER_CL

#include "deform_conv/ring/ring.cl"

#define ROUNDS (WARP_LINES / 4)
#define DEPTH 2 /* It divides ROUNDS. */
#define PRODUCER ((uint)get_local_id(0))
#define FIRST_LINE (PRODUCER / 32 * WARP_LINES)
#define OWN_VECTOR (PRODUCER % LINE_VECTORS)

INLINE int line_of_round(int round)
{
    return FIRST_LINE + PRODUCER % 32 / LINE_VECTORS + round * 4;
}

/* That line's entry in an array, and where a lane's vector of it lies. Spelled so, the rounds share
 * their address registers. */
#define OF_ROUND(array, round) ((array) + line_of_round(0))[4 * (round)]

INLINE int place_of_round(int round)
{
    return swizzled(line_of_round(round % 2), OWN_VECTOR) + round / 2 * 8 * LINE_VECTORS;
}

/* A step counts the k-blocks of a tile. */
INLINE local plan *plan_of(local ring *r, int step)
{
    return &r->plans[(uint)step % (2 * PLANNED)];
}

/* ---- Planning: each lane finds one sample of PLANNED k-blocks ---- */

#define PLANNED_LINE (FIRST_LINE + PRODUCER % WARP_LINES)
#define PLANNED_STEP(first) ((first) + (int)(PRODUCER % 32 / WARP_LINES))

typedef struct request {
    pixel p;
    int tap, group, vector; /* The vector counts within the offset group. */
    bool row_exists, slab_exists;
    point loaded;
} request;

/* Rows and slabs past the last load its offsets. */
INLINE void choose_row(request *asked, const samples *a, int row)
{
    const pixel p = pixel_of_row(a->all.g, min(row, a->rows - 1));
    asked->p = (pixel){opaque(p.image), {opaque(p.out[0]), opaque(p.out[1])}};
    asked->row_exists = row < a->rows;
}

INLINE void choose_slab(request *asked, const samples *a, tile_place t, int slab)
{
    int block = min(slab, a->tiles->slabs - 1);
    asked->tap = peel(&block, a->all.g->taps);
    asked->group = t.group * a->tiles->group_vectors.value + block * LINE_VECTORS;
    asked->vector = peel(&asked->group, a->tiles->offset_vectors);
    asked->slab_exists = slab < a->tiles->slabs;
}

INLINE void request_sample(request *asked, const samples *a, tile_place t, int first_step)
{
    const int k_block = t.first_k_block + PLANNED_STEP(first_step);
    if (OVER_ROWS)
        choose_row(asked, a, k_block * TILE_K + PLANNED_LINE % TILE_K);
    else
        choose_slab(asked, a, t, k_block);
    asked->loaded = load_point(a->all, asked->p, asked->group, asked->tap);
}

typedef struct producer {
    request asked;
    corner_values corners[DEPTH];
} producer;

/* Plans the requested steps, from first_step on, and requests the next. The warp's lanes must meet
 * before they read the plans. */
INLINE void plan_steps(producer *own, const samples *a, tile_place t, local ring *r, int first_step)
{
    const request *asked = &own->asked;
    const located l = locate_point(a->all.g, asked->p, asked->tap, asked->loaded);
    const footprint f = footprint_of(&l, a->layout, asked->p.image, asked->group, asked->vector);
    const bool exists = asked->row_exists && asked->slab_exists;
    local plan *to = plan_of(r, PLANNED_STEP(first_step));
    to->at[PLANNED_LINE] = exists ? (int4)(f.at[0], f.at[1], f.at[2], f.at[3]) : NOWHERE;
    to->weights[PLANNED_LINE] =
        exists ? (float4)(f.weight[0], f.weight[1], f.weight[2], f.weight[3]) : 0;
#if OVER_ROWS
    to->positions[PLANNED_LINE] = asked->row_exists ? flat_index(a->all.g, asked->p) : -1;
#endif
    request_sample(&own->asked, a, t, first_step + PLANNED);
}

INLINE void plan_tile(producer *own, const samples *a, tile_place t, local ring *r)
{
    if (OVER_ROWS)
        choose_slab(&own->asked, a, t, (t.first_row + PLANNED_LINE) / TILE_K);
    else
        choose_row(&own->asked, a, t.first_row + row_of_line(PLANNED_LINE));
    request_sample(&own->asked, a, t, 0);
    plan_steps(own, a, t, r, 0);
}

/* Sees to it that the step after this one is planned. */
INLINE void plan_ahead(producer *own, const samples *a, tile_place t, local ring *r, int step)
{
    if ((uint)(step + 1) % PLANNED == 0)
        plan_steps(own, a, t, r, step + 1);
}

/* ---- Sampling ---- */

/* Rounds past a step's last are those of the next. */
INLINE footprint corners_of_round(local ring *r, int step, int round)
{
    const int4 at = OF_ROUND(plan_of(r, step + round / ROUNDS)->at, round % ROUNDS);
    return (footprint){.at = {at.x, at.y, at.z, at.w}};
}

INLINE void load_first_rounds(producer *own, const samples *a, local ring *r)
{
    UNROLLED (int round = 0; round < DEPTH; round++) {
        const footprint f = corners_of_round(r, 0, round);
        own->corners[round] = load_corners(a->image + OWN_VECTOR, &f);
    }
}

/* Loads that started before their round's blend had ended would spill. */
INLINE void produce_a(producer *own, const samples *a, local ring *r, int step, local stage *to)
{
    UNROLLED (int round = 0; round < ROUNDS; round++) {
        const float4 weights = OF_ROUND(plan_of(r, step)->weights, round);
        const footprint now = {.weight = {weights.x, weights.y, weights.z, weights.w}};
        const footprint later = corners_of_round(r, step, round + DEPTH);
        to->a[place_of_round(round)] = pack(blend(&own->corners[round % DEPTH], &now));
        pin_loads();
        own->corners[round % DEPTH] = load_corners(a->image + OWN_VECTOR, &later);
        pin_loads();
    }
}

#endif
