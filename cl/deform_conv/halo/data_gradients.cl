/* The gradients of the input, the offsets and the masks, for 16-bit data in two dimensions.
 *
 * A work-group takes *items* in turn: a tile by a stack. Its warps keep their rows of the output's
 * gradient in registers. In each step they multiply those by the weights, which leaves every lane
 * with the gradient of one vector of one sample per row. The lane adds it to the fixed-point sums
 * of the sample's corners, and takes its dot products with them. A sample that falls outside the
 * patch, or has no accurate fixed-point form, is *far*: it does both in global memory. */
#include "deform_conv/halo/dots.cl"
#include "deform_conv/halo/fixed_point.cl"
#include "deform_conv/halo/product.cl"

typedef struct memory {
    int sums[SUM_WORDS];
    uint4 patch[KEPT_PIXELS * STACK_VECTORS];
    staged_points staged;
    float4 scales[STACK_CHANNELS / 4];
    float units[STACK_CHANNELS]; /* What 1 stands for in each channel's sums. */
    float sizes[WARPS * 4];      /* Of a warp's rows, in the slab of each lane of a quad. */
    /* These outlast an item, and would take registers through its steps. */
    float2 gradient_norms[THREADS / 4];
    int2 origins[4]; /* Of the patches, by the last bits of the item's number. */
    uint model[MODEL_WORDS];
    ring ring __attribute__((aligned(128)));
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

/* What stays the same through a launch. */
typedef struct job {
    local memory *m;
    const cldf_geometry *g;
    const cldf_halo_tiles *tiles;
    const cldf_halo_stacks *stacks;
    all_points points;
    patched_image image;
    input_sums sums;
    int whole_items, first_other; /* See place_of_item. */
    bool wants_input, wants_slopes;
} job;

/* What a lane knows of the item in hand. */
typedef struct item {
    int number;
    int2 start; /* Of the left row's window, in the patch. */
    int rows;   /* How many of the pair exist. */
    pair_points points;
    float2 row_scales; /* Negative if the row's samples are all far. */
    float2 dot_units;
    bool finds_slopes, adds_up; /* Whether the warp does. */
} item;

typedef struct item_place {
    pixel first;
    int group, in_group; /* The weight group, and the stack's number in it. */
    stack channels;
} item_place;

/* `number` counts the work-group's own items. It first takes whole tiles, in turn with the others,
 * so that all are at the same stack of neighbouring tiles and far samples stay in the cache. The
 * items that are left are shared out in runs, by tile and then stack. */
INLINE item_place place_of_item(const job *j, int number)
{
    const bool in_whole_tile = number < j->whole_items;
    int tile = in_whole_tile ? number : number - j->whole_items + j->first_other;
    item_place at;
    at.in_group = peel(&tile, j->stacks->stacks);
    at.group = peel(&tile, j->stacks->groups);
    at.first =
        first_of_tile(j->tiles, in_whole_tile ? tile * get_num_groups(0) + get_group_id(0) : tile);
    at.channels = stack_numbered(at.group * j->stacks->stacks.value + at.in_group);
    return at;
}

/* Of the item in hand or the one before. */
INLINE patch patch_of_item(const job *j, int number)
{
    const item_place at = place_of_item(j, number);
    const int2 origin = j->m->origins[number & 3];
    return (patch){at.first.image, {origin.x, origin.y}, at.channels};
}

/* Of the lane's rows, in its slab. */
INLINE float2 norms_of_masks(const job *j, const item *it)
{
    const int first = QUAD_LANE / STACK_VECTORS * SLAB_VECTORS + QUAD_LANE % SLAB_VECTORS;
    float4 squares = 0;
#pragma unroll 3
    for (int tap = first; tap < j->g->taps.value; tap += 4 / SLABS) {
        const loaded_pair masks = load_masks(&j->points, &it->points, tap);
        UNROLLED (int r = 0; r < PAIR; r++)
            ELEMENT(squares, r) = add_square(ELEMENT(squares, r), MASK_TYPE,
                                             MASKED ? decode(MASK_TYPE, bits_of_row(masks, r)) : 1);
    }
    squares = sum_over_lanes(squares, PAIR, 1, SLAB_VECTORS, j->m->model);
    squares = sum_over_lanes(squares, PAIR, STACK_VECTORS, 4, j->m->model);
    return (float2)(norm_of(squares.x), norm_of(squares.y));
}

INLINE void share_sizes(local memory *m, float2 own)
{
    const float of_warp = sum_over_lanes(counted(own.x) + counted(own.y), 1, 4, 32, m->model).x;
    if (QUAD == 0)
        m->sizes[WARP * 4 + QUAD_LANE] = of_warp;
}

/* Of all rows, in the lane's slab, a barrier after share_sizes. Every warp adds the same numbers in
 * the same order, so all of them agree. */
INLINE float sum_of_sizes(local memory *m)
{
    float total = 0;
    UNROLLED (int first = 0; first < WARPS * 4; first += 32)
        total += first + LANE < WARPS * 4 ? m->sizes[first + LANE] : 0;
    return sum_over_lanes(total, 1, 4, 32, m->model).x;
}

/* Does a step's far samples. It finds them afresh, so that the near ones keep nothing for it. */
INLINE void run_far(const job *j, const item *it, int tap, const vec gradients[PAIR],
                    const bool is_far[PAIR], pair_slopes *found)
{
    const loaded_points loaded = load_points(&j->points, &it->points, opaque(tap));
    const int number = fresh(it->number);
    const patch here = patch_of_item(j, number);
    pixel p = own_pair(j->g, j->tiles, place_of_item(j, number).first).p;
    located l[PAIR];
    /* Loads that came after a spill would wait for its adds. */
    UNROLLED (int r = 0; r < PAIR; r++, p.out[1]++) {
        l[r] = locate_point(j->g, p, tap, point_of_row(&loaded, r));
        const float4 far = far_slopes(j->image, &here, &l[r], gradients[r],
                                      is_far[r] & j->wants_slopes, j->m->model);
        if (is_far[r])
            set_slopes(found, r, far);
    }
    WARP_LOOP (int r = 0; r < PAIR; r++)
        spill(j->sums, &here, &l[r], gradients[r], is_far[r] & j->wants_input, j->m->model);
}

/* Takes this step's points, and leaves those of the next. */
INLINE void run_step(const job *j, const item *it, const held_gradient *held, weight_stream *stream,
                     loaded_points *loaded, int step)
{
    local uint *model = j->m->model;
    const int last_tap = j->g->taps.value - 1, tap = min(OWN_TAP(step), last_tap);
    const int rows = STEP_TAPS == 1 || OWN_TAP(step) <= last_tap ? it->rows : 0;
    float4 sums[4];
    start_multiplying(sums, held, stream, model);
    cell cells[PAIR];
    bool is_far[PAIR];
    UNROLLED (int r = 0; r < PAIR; r++) {
        const int2 start = it->start + place_of_tap(j->g, tap) + (int2)(0, r * j->tiles->stride[1]);
        cells[r] =
            cell_in_patch(j->tiles, j->m->origins + (it->number & 3), start,
                          point_of_row(loaded, r), (r < rows) & (ELEMENT(it->row_scales, r) >= 0));
        is_far[r] = (r < rows) & !cells[r].is_near;
    }
    const bool was_last = finish_multiplying(sums, stream);
    const vec gradients[PAIR] = {vector_of_sums(sums, 0), vector_of_sums(sums, 1)};

    pair_slopes found = {0};
    if (it->finds_slopes) {
        float4 dots[PAIR];
        near_dots(dots, j->image, cells, gradients, it->dot_units, model);
        UNROLLED (int r = 0; r < PAIR; r++)
            set_slopes(&found, r, near_slopes(&cells[r], dots[r], ELEMENT(it->dot_units, r)));
    }
    end_step(stream, was_last);
    *loaded = load_points(&j->points, &it->points, min(OWN_TAP(step + 1), last_tap));
    if (it->adds_up) {
        const vec scales = (vec)(j->m->scales[2 * OWN_VECTOR], j->m->scales[2 * OWN_VECTOR + 1]);
        UNROLLED (int r = 0; r < PAIR; r++)
            add_to_sums(j->m->sums, &cells[r], cells[r].mask * ELEMENT(it->row_scales, r),
                        gradients[r] * scales);
    }
    if (any_lane(is_far[0] | is_far[1]))
        run_far(j, it, tap, gradients, is_far, &found);
    if (it->finds_slopes)
        store_pair_slopes(&j->points, &it->points, tap, &found, holds_dots() ? rows : 0);
    rejoin();
}

/* Whether to work out what is only sometimes needed. The model always does: its exchanges hold
 * barriers, which PoCL cannot be trusted with inside a branch. */
INLINE bool works_out(bool needed)
{
    return needed || !PTX;
}

INLINE void flush_item(const job *j, int number)
{
    const patch p = patch_of_item(j, number);
    flush_sums(j->m->sums, j->m->units, j->tiles, &p, j->sums);
}

/* The last warp places each patch while the item before starts. */
INLINE survey start_placing(const job *j, int number)
{
    const item_place at = place_of_item(j, number);
    return start_survey(j->points.given, j->tiles, at.first, at.channels);
}

INLINE void finish_placing(const job *j, int number, const survey *own, bool keeps)
{
    const int2 origin =
        finish_survey(j->g, j->tiles, place_of_item(j, number).first, own, j->m->model);
    if (keeps && LOCAL_ID == THREADS - 1)
        j->m->origins[number & 3] = origin;
}

/* image_layout and output_pitch count vectors. */
kernel WARPS_GROUP void
halo_data_gradients(POINT_PARAMS, cldf_halo_tiles tiles, cldf_halo_stacks stacks,
                    cldf_halo_runs runs, CONST_BUFFER(grad_output), int output_pitch,
                    CONST_BUFFER(packed), CONST_BUFFER(scales), float least_quanta,
                    CONST_BUFFER(image), cldf_image_strides image_layout, BUFFER(sums),
                    cldf_image_strides sum_layout, int wants_input, SLOPE_PARAMS)
{
#if STAGES && PTX
    target_warpgroups();
#endif
    local memory m;
    const int id = get_group_id(0), all_stacks = stacks.groups.value * stacks.stacks.value;
    const int others = runs.others + (id < runs.longer);
    const int first_other =
        runs.whole * (int)get_num_groups(0) + id * runs.others + min(id, runs.longer);
    const job j = {.m = &m,
                   .g = &geometry,
                   .tiles = &tiles,
                   .stacks = &stacks,
                   .points = {OPEN_POINTS, OPEN_SLOPES, &m.staged},
                   .image = {m.patch, VECTORS(global const uint4, OPEN(image)), &image_layout},
                   .sums = {(global float *)OPEN(sums), &sum_layout},
                   .whole_items = runs.whole,
                   .first_other = first_other,
                   .wants_input = wants_input,
                   .wants_slopes = wants_offsets || wants_masks};
    const int items = runs.whole + others;
    const int tile_rows = tiles.size[0].value * tiles.size[1].value;
    weight_stream stream = {.packed = VECTORS(global const uint4, OPEN(packed)),
                            .ring = &m.ring,
                            .length = all_stacks * stacks.steps,
                            .left = items * stacks.steps,
                            .last_run = others * stacks.steps,
                            .last_start = first_other % all_stacks * stacks.steps,
                            .warps = (tile_rows + 16 * PRODUCT_WARPS - 1) / (16 * PRODUCT_WARPS) *
                                     PRODUCT_WARPS};
    const bool multiplies = any_lane(WARP < stream.warps);
    const bool surveys = works_out(any_lane(WARP == WARPS - 1));

    survey surveyed;
    if (surveys)
        surveyed = start_placing(&j, 0);
    open_stream(&stream);
    zero_sums(m.sums);
    clear_last_square(j.image, &tiles);
    if (surveys)
        finish_placing(&j, 0, &surveyed, true);
    held_gradient held;
    ROLLED (int number = 0; number < items; number++) {
        item it = {number};
        const item_place at = place_of_item(&j, it.number);
        const bool new_gradient = it.number == runs.whole || at.in_group == 0;
        const row_pair rows = own_pair(&geometry, &tiles, at.first);
        it.rows = rows.count;
        it.points = points_of_pair(&j.points, rows, at.channels);
        if (STAGED)
            start_staging(&j.points, &it.points);
        if (new_gradient)
            start_holding(&held, &geometry, rows,
                          VECTORS(global const uint4, OPEN(grad_output)) +
                              at.group * stacks.output_vectors,
                          output_pitch, stacks.output_vectors);
        const int channel = OWN_VECTOR * VEC + LANE / STACK_VECTORS % VEC;
        const float scale =
            ((global const float *)OPEN(scales))[at.channels.number * STACK_CHANNELS + channel];
        barrier(CLK_LOCAL_MEM_FENCE);

        /* The last item's sums leave while this one's pixels arrive. */
        const patch here = patch_of_item(&j, it.number);
        const int next = min(it.number + 1, items - 1);
        if (surveys)
            surveyed = start_placing(&j, next);
        if (j.wants_slopes)
            start_loading_patch(j.image, &tiles, &here);
        if (wants_input && it.number > 0)
            flush_item(&j, it.number - 1);
        if (surveys)
            finish_placing(&j, next, &surveyed, next > it.number);
        it.start = (int2)(window_start(&geometry.anchor.window, rows.p, 0) - here.first[0],
                          window_start(&geometry.anchor.window, rows.p, 1) - here.first[1]);
        if (LOCAL_ID < STACK_CHANNELS)
            ((local float *)m.scales)[channel] = scale;
        /* NaN if a channel has no size. */
        const float size = reciprocal(scale);
        const float weights_norm = root(sum_over_lanes(size * size, 1, 1, 32, m.model).x);
        float2 gradient_norms;
        if (works_out(new_gradient))
            gradient_norms = finish_holding(&held, it.rows, stacks.output_vectors, m.model);
        if (!new_gradient)
            gradient_norms = m.gradient_norms[LOCAL_ID / 4];
        finish_copies();
        if (STAGED)
            meet_lanes();
        loaded_points loaded =
            load_points(&j.points, &it.points, min(OWN_TAP(0), geometry.taps.value - 1));
        const float2 mask_norms = norms_of_masks(&j, &it);
        share_sizes(&m, gradient_norms * mask_norms);
        barrier(CLK_LOCAL_MEM_FENCE);

        if (QUAD_LANE == 0)
            m.gradient_norms[LOCAL_ID / 4] = gradient_norms;
        const float all_sizes = sum_of_sizes(&m);
        if (LOCAL_ID < STACK_CHANNELS)
            m.units[channel] = all_sizes * (1 / RANGE) * size;
        UNROLLED (int r = 0; r < PAIR; r++) {
            const float norm = ELEMENT(gradient_norms, r), size = norm * ELEMENT(mask_norms, r);
            ELEMENT(it.row_scales, r) =
                isnan(weights_norm) ? -1 : scale_of_row(size, all_sizes, least_quanta);
            ELEMENT(it.dot_units, r) = unit_of_dots(norm * weights_norm);
        }
        rejoin();
        /* A warp with no rows may still have to take part in its warpgroup's product. */
        const bool has_rows = any_lane(it.rows > 0);
        it.finds_slopes = has_rows && j.wants_slopes;
        it.adds_up = has_rows && wants_input;
        if (multiplies)
            ROLLED (int step = 0; step < stacks.steps; step++)
                run_step(&j, &it, &held, &stream, &loaded, step);
        if (STAGED)
            unstage_slopes(&j.points, &it.points, it.rows);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wants_input)
        flush_item(&j, items - 1);
}
