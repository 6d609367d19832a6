/* The producers' half of a product: they sample the lines of A.
 *
 * Eight lanes take a line, so a warp reads whole cache lines, and fills four lines in a *round*.
 * Three things run ahead of the round that uses them: its corners by DEPTH rounds, its footprints
 * by up to PLANNED k-blocks, and its offsets by as many again. Only a warp's own lanes share data.
 *
 * DEPTH: it divides ROUNDS. */
#ifndef DEFORM_CONV_RING_PRODUCER_CL
#define DEFORM_CONV_RING_PRODUCER_CL

#include "deform_conv/ring/ring.cl"

#define WARP_LINES (TILE_M / (PRODUCERS / 32)) /* Those that one warp produces. */
#define PLANNED (32 / WARP_LINES) /* The k-blocks whose samples a warp finds at once. */
/* One more would do. Where there is room, a power of two saves instructions. */
#define PLANS (SHORT_DATA && WARPGROUPS ? 2 * PLANNED : PLANNED + 1)
#define ROUNDS (WARP_LINES / 4)
#define PRODUCER ((uint)get_local_id(0))
#define FIRST_LINE (PRODUCER / 32 * WARP_LINES)
#define OWN_VECTOR (PRODUCER % LINE_VECTORS)

/* The footprints of a k-block's lines. */
typedef struct plan {
    int4 at[TILE_M];
    float4 weights[TILE_M];
#if OVER_ROWS
    int positions[TILE_M]; /* In row-major order; -1 past the last row. */
#endif
} plan;

typedef struct sampled_ring {
    ring r;
    plan plans[PLANS];
} sampled_ring;

/* If K is the terms. A consumer's lines are 8 apart, and this makes their rows neighbours. */
INLINE int row_of_line(uint line)
{
    return line / 16 * 16 + line % 8 * 2 + line / 8 % 2;
}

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

/* A step counts the k-blocks of all the work-group's tiles, so nothing waits between two. */
INLINE local plan *plan_of(local ring *r, int step)
{
    return &((local sampled_ring *)r)->plans[(uint)step % PLANS];
}

/* ---- Planning: each lane finds one sample of PLANNED k-blocks ---- */

#define PLANNED_LINE (FIRST_LINE + PRODUCER % WARP_LINES)
#define OWN_STEP ((int)(PRODUCER % 32 / WARP_LINES))

typedef struct request {
    pixel p;
    int tap, group, vector; /* The vector counts within the offset group. */
    bool row_exists, slab_exists;
    point loaded;
    /* The same in all lanes. Their k-blocks start at this one, and stop short at the tile's end. */
    int tile, k_block, end_k_block, weight_group;
} request;

/* Rows and slabs past the last load its offsets. */
INLINE void choose_row(request *asked, const samples *a, int row)
{
    const pixel p = pixel_of_row(a->all.g, min(row, a->rows - 1));
    asked->p = (pixel){opaque(p.image), {opaque(p.out[0]), opaque(p.out[1])}};
    asked->row_exists = row < a->rows;
}

INLINE void choose_slab(request *asked, const samples *a, int weight_group, int slab)
{
    int block = min(slab, a->tiles->slabs - 1);
    asked->tap = peel(&block, a->all.g->taps);
    asked->group = weight_group * a->tiles->group_vectors.value + block * LINE_VECTORS;
    asked->vector = peel(&asked->group, a->tiles->offset_vectors);
    asked->slab_exists = slab < a->tiles->slabs;
}

/* A tile past the last has rows that do not exist. */
INLINE void enter_tile(request *asked, const samples *a, int number)
{
    const tile_place t = tile_numbered(a->tiles, number, OVER_ROWS);
    if (OVER_ROWS)
        choose_slab(asked, a, t.group, (t.first_row + PLANNED_LINE) / TILE_K);
    else
        choose_row(asked, a,
                   number < a->tiles->launched ? t.first_row + row_of_line(PLANNED_LINE) : a->rows);
    asked->tile = number;
    asked->k_block = t.first_k_block;
    asked->end_k_block = t.end_k_block;
    asked->weight_group = t.group;
}

INLINE void request_sample(request *asked, const samples *a)
{
    const int k_block = asked->k_block + OWN_STEP;
    if (OVER_ROWS)
        choose_row(asked, a, k_block * TILE_K + PLANNED_LINE % TILE_K);
    else
        choose_slab(asked, a, asked->weight_group, k_block);
    asked->loaded = load_point(a->all, asked->p, asked->group, asked->tap);
}

typedef struct producer {
    request asked;
    int planned_steps;
    corner_values corners[DEPTH];
} producer;

/* Plans the requested steps. The warp's lanes must meet before they read the plans. */
INLINE void plan_steps(producer *own, const samples *a, local ring *r)
{
    const request *asked = &own->asked;
    const located l = locate_point(a->all.g, asked->p, asked->tap, asked->loaded);
    const footprint f = footprint_of(&l, a->layout, asked->p.image, asked->group, asked->vector);
    const bool exists = asked->row_exists && asked->slab_exists;
    local plan *to = plan_of(r, own->planned_steps + OWN_STEP);
    to->at[PLANNED_LINE] = exists ? (int4)(f.at[0], f.at[1], f.at[2], f.at[3]) : NOWHERE;
    to->weights[PLANNED_LINE] =
        exists ? (float4)(f.weight[0], f.weight[1], f.weight[2], f.weight[3]) : 0;
#if OVER_ROWS
    to->positions[PLANNED_LINE] = asked->row_exists ? flat_index(a->all.g, asked->p) : -1;
#endif
}

INLINE void request_next_steps(producer *own, const samples *a)
{
    request *asked = &own->asked;
    const int left = OVER_ROWS ? INT_MAX : asked->end_k_block - asked->k_block;
    own->planned_steps += min(left, PLANNED);
    asked->k_block += PLANNED;
    if (left <= PLANNED)
        enter_tile(asked, a, asked->tile + get_num_groups(0));
    request_sample(asked, a);
}

INLINE void plan_first_steps(producer *own, const samples *a, local ring *r)
{
    own->planned_steps = 0;
    enter_tile(&own->asked, a, get_group_id(0));
    request_sample(&own->asked, a);
    plan_steps(own, a, r);
    request_next_steps(own, a);
}

/* Sees to it that the step after this one is planned. */
INLINE void plan_ahead(producer *own, const samples *a, local ring *r, int step)
{
    if (step + 1 == own->planned_steps)
        plan_steps(own, a, r);
}

/* After the step's rounds. A warp that waits for one load of an earlier step waits for them all, so
 * offsets that were requested before the rounds would hold up the first. */
INLINE void request_ahead(producer *own, const samples *a, int step)
{
    if (step + 1 == own->planned_steps)
        request_next_steps(own, a);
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

INLINE void store_line(local stage *to, int round, vec value)
{
#if TRANSPOSES_A
    /* Channel 4 v + e of a slab goes to its line 8 e + v. So a warp's words fill all the banks. */
    const int k = line_of_round(round) % TILE_K, first_run = FIRST_LINE / TILE_K * VEC;
    local uint *word =
        (local uint *)(to->a + first_run * RUN_VECTORS + swizzled(OWN_VECTOR, k / 4)) + k % 4;
    const split_words parts = planes_of(as_uint4(value), true);
    UNROLLED (int plane = 0; plane < PLANES; plane++) {
        const uint4 words = plane ? parts.pairs : parts.high;
        UNROLLED (int e = 0; e < VEC; e++)
            word[(e * PLANES + plane) * SWIZZLE_BYTES / 4] = ((private const uint *)&words)[e];
    }
#else
    to->a[place_of_round(round)] = as_uint4(pack(value));
#endif
}

/* Loads that started before their round's blend had ended would spill. */
INLINE void produce_a(producer *own, const samples *a, local ring *r, int step, local stage *to)
{
    UNROLLED (int round = 0; round < ROUNDS; round++) {
        const float4 weights = OF_ROUND(plan_of(r, step)->weights, round);
        const footprint now = {.weight = {weights.x, weights.y, weights.z, weights.w}};
        const footprint later = corners_of_round(r, step, round + DEPTH);
        store_line(to, round, blend(&own->corners[round % DEPTH], &now));
        pin_loads();
        own->corners[round % DEPTH] = load_corners(a->image + OWN_VECTOR, &later);
        pin_loads();
    }
}

#endif
