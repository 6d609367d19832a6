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

#define WARP_LINES (A_LINES / (PRODUCERS / 32)) /* Those that one warp produces. */
#define PLANNED (32 / WARP_LINES) /* The k-blocks whose samples a warp finds at once. */
/* One more would do. Where there is room, a power of two saves instructions. */
#define PLANS (SHORT_DATA && WARPGROUPS ? 2 * PLANNED : PLANNED + 1)
#define ROUNDS (WARP_LINES / 4)
#define PRODUCER ((uint)get_local_id(0))
#define FIRST_LINE (PRODUCER / 32 * WARP_LINES)
#define OWN_VECTOR (PRODUCER % LINE_VECTORS)

/* The footprints of a k-block's lines. */
typedef struct plan {
    int4 at[A_LINES];
    float4 weights[A_LINES];
#if OVER_ROWS
    int positions[A_LINES]; /* If B_HAS_ROWS: in row-major order; -1 past the last row. */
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

/* What a lane needs in every round. It is opaque, or the compiler would work it out each time. */
typedef struct lane_places {
    global const stored_vec *image; /* Its own vector of the first line. */
    int line;                       /* Of round 0. */
    int places[2];                  /* Of its vector in a stage, in rounds 0 and 1. */
} lane_places;

INLINE lane_places own_places(const samples *a)
{
    global const stored_vec *image = a->image + OWN_VECTOR;
#if PTX
    __asm__ __volatile__("" : "+l"(image));
#endif
    return (lane_places){image,
                         opaque(line_of_round(0)),
                         {opaque(swizzled(line_of_round(0), OWN_VECTOR)),
                          opaque(swizzled(line_of_round(1), OWN_VECTOR))}};
}

/* A round's entry in an array of lines. Spelled so, the rounds share their address registers. */
#define OF_ROUND(array, me, round) ((array) + (me)->line)[4 * (round)]

INLINE local uint4 *place_of_round(local uint4 *lines, const lane_places *me, int round)
{
    return lines + me->places[round % 2] + round / 2 * 8 * LINE_VECTORS;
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
    const int existing = min(row, a->rows - 1);
    const pixel p =
        OVER_ROWS && !B_HAS_ROWS ? pixel_at(a->all.g, existing) : pixel_of_row(a->all.g, existing);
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
                   number < a->tiles->launched ? t.first_row + row_of_line(PLANNED_LINE % TILE_M)
                                               : a->rows);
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
        choose_slab(asked, a, asked->weight_group,
                    k_block * FOLDS + (FOLDS > 1 ? PLANNED_LINE / TILE_M : 0));
    asked->loaded = load_point(a->all, asked->p, asked->group, asked->tap);
}

typedef struct producer {
    lane_places me;
    request asked;
    int planned_steps;
    corner_values corners[DEPTH];
} producer;

/* No load has a condition, as that would cost a fifth of a round. A corner outside the image moves
 * onto its neighbour, and the two share the neighbour's weight: a weight of 0 would turn an
 * infinity into NaN. A sample with no corner inside reads the first line, and is *void*: its first
 * weight is a negative zero, unless the sample is NaN. */
#define VOID_WEIGHT INT_MIN

INLINE footprint footprint_inside(const sample *s, int origin, const cldf_image_strides *layout,
                                  bool exists)
{
    float shares[RANK][2];
    uint near = origin, steps[RANK];
    bool touches = exists;
    UNROLLED (int a = 0; a < RANK; a++) {
        const bool has_near = (uint)s->cell[a] < (uint)s->size[a];
        const bool has_far = (uint)s->cell[a] + 1 < (uint)s->size[a];
        const float far = s->fraction[a], half_of_one = (has_near ? 1 - far : far) / 2;
        const uint stride = axis_stride(layout, s->size[RANK - 1], a);
        shares[a][0] = has_near && has_far ? 1 - far : half_of_one;
        shares[a][1] = has_near && has_far ? far : half_of_one;
        steps[a] = has_near && has_far ? stride : 0;
        near += max(s->cell[a], 0) * stride;
        touches &= has_near | has_far;
    }
    footprint f;
    UNROLLED (int k = 0; k < CORNERS; k++) {
        f.at[k] = touches ? near + FAR(k, 0) * steps[0] + FAR(k, 1) * steps[1] : 0;
        f.weight[k] = s->mask * shares[0][FAR(k, 0)] * shares[1][FAR(k, 1)];
    }
    const float first = f.weight[0];
    f.weight[0] = touches ? first + 0 : -fabs(exists ? zero_or_nan(first) : 0);
    return f;
}

/* Plans the requested steps. The warp's lanes must meet before they read the plans. */
INLINE void plan_steps(producer *own, const samples *a, local ring *r)
{
    const request *asked = &own->asked;
    const located l = locate_point(a->all.g, asked->p, asked->tap, asked->loaded);
    const int origin = level_origin(a->layout, asked->p.image, asked->group, l.first_position);
    const footprint f = footprint_inside(&l.s, origin + asked->vector, a->layout,
                                         asked->row_exists && asked->slab_exists);
    local plan *to = plan_of(r, own->planned_steps + OWN_STEP);
    to->at[PLANNED_LINE] = (int4)(f.at[0], f.at[1], f.at[2], f.at[3]);
    to->weights[PLANNED_LINE] = (float4)(f.weight[0], f.weight[1], f.weight[2], f.weight[3]);
#if B_HAS_ROWS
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
    own->me = own_places(a);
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
INLINE int4 corners_of_round(const producer *own, local ring *r, int step, int round)
{
    return OF_ROUND(plan_of(r, step + round / ROUNDS)->at, &own->me, round % ROUNDS);
}

#if SHORT_DATA
#define AS_STORED as_uint4
#else
#define AS_STORED as_float4
#endif

/* A plain load would be marked read-only, and so pass pin_loads. */
INLINE stored_vec load_corner(global const stored_vec *line, int at)
{
#if PTX
    uint x, y, z, w;
    __asm__ __volatile__("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                         : "l"(line + at));
    return AS_STORED((uint4)(x, y, z, w));
#else
    return line[at];
#endif
}

INLINE corner_values load_round(const producer *own, int4 at)
{
    global const stored_vec *line = own->me.image;
    return (corner_values){{load_corner(line, at.x), load_corner(line, at.y),
                            load_corner(line, at.z), load_corner(line, at.w)}};
}

INLINE void load_first_rounds(producer *own, local ring *r)
{
    UNROLLED (int round = 0; round < DEPTH; round++)
        own->corners[round] = load_round(own, corners_of_round(own, r, 0, round));
}

INLINE void store_line(local stage *to, const lane_places *me, int round, vec value)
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
    *place_of_round(to->a, me, round) = as_uint4(pack(value));
#endif
}

INLINE void blend_line(local stage *to, const lane_places *me, int round,
                       const corner_values *corners, float4 weights)
{
    const footprint f = {.weight = {weights.x, weights.y, weights.z, weights.w}};
    const bool is_void = as_int(weights.x) == VOID_WEIGHT;
    const vec value = blend(corners, &f);
#if PTX && !TRANSPOSES_A /* A second store is cheaper than a choice for each word. */
    store_line(to, me, round, value);
    __asm__ __volatile__(
        "{.reg .pred p; setp.ne.b32 p, %1, 0; @p st.shared.v4.b32 [%0], {0, 0, 0, 0};}" ::
            LOCAL_ADDRESS(place_of_round(to->a, me, round)),
        "r"((int)is_void)
        : "memory");
#else
    store_line(to, me, round, is_void ? 0 : value);
#endif
}

/* Loads that started before their round's blend had ended would spill. */
INLINE void produce_a(producer *own, local ring *r, int step, local stage *to)
{
    UNROLLED (int round = 0; round < ROUNDS; round++) {
        const float4 weights = OF_ROUND(plan_of(r, step)->weights, &own->me, round);
        const int4 later = corners_of_round(own, r, step, round + DEPTH);
        blend_line(to, &own->me, round, &own->corners[round % DEPTH], weights);
        pin_loads();
        own->corners[round % DEPTH] = load_round(own, later);
        pin_loads();
    }
}

#endif
