/* The gradients of the input, the offsets and the masks, for 16-bit data in two dimensions.
 *
 * A work-group takes a run of *items*: a tile by a stack. Its warps keep their rows of the output's
 * gradient in registers. In each step they multiply those by the weights, which leaves every lane
 * with the gradient of one vector of one sample per row. The lane adds it to the fixed-point sums
 * of the sample's corners, and takes its dot products with them. What the sums cannot take, because
 * it falls outside the patch or has no accurate fixed-point form, is added to global memory.
 *
 * WHOLE_GROUPS: 1 if a slab is a whole offset group. Otherwise slopes are added up for
 * halo_finish_slopes, in `slope_sums`: [offset group][tap][y, x, mask][row]. */
#include "deform_conv/halo/fixed_point.cl"
#include "sampling/slopes.cl"

typedef struct memory {
    int sums[SUM_WORDS];
    uint4 patch[PATCH_VECTORS];
    float4 surveys[SURVEY_SLOTS];
    float units[STACK_VECTORS * VEC]; /* What 1 stands for in each channel's sums. */
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

/* Of the output's gradient in its rows, a lane holds one vector of each block. */
typedef struct held_gradient {
    uint4 of_row[OWN_ROWS][OUTPUT_BLOCKS];
    float2 squares; /* Their sum, for each row. */
} held_gradient;

/* grad_output starts at the weight group, and pitch counts vectors. */
INLINE void hold_gradient(held_gradient *held, const cldf_geometry *g, const own_rows *rows,
                          global const uint4 *grad_output, int pitch, int vectors)
{
    UNROLLED (int r = 0; r < OWN_ROWS; r++)
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
            const int vector = 4 * block + QUAD_LANE;
            /* Masking gives the words new registers. The compiler would otherwise leave them in
             * the order of the load, and copy them into a fragment's for every instruction. */
            held->of_row[r][block] =
                grad_output[flat_index(g, rows->at[r].p) * pitch + min(vector, vectors - 1)] &
                opaque(-(rows->at[r].exists && vector < vectors));
        }
    held->squares = 0;
    UNROLLED (int r = 0; r < OWN_ROWS; r++)
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
            vec values = unpack(held->of_row[r][block]);
            UNROLLED (int i = 0; i < VEC; i++)
                ELEMENT(held->squares, r) =
                    add_square(ELEMENT(held->squares, r), DTYPE, ELEMENT(values, i));
        }
}

/* Lane t of a quad gets the size of each of its rows in slab t % SLABS. */
INLINE float2 row_sizes(const cldf_geometry *g, const own_rows *rows, const held_gradient *held,
                        stack channels, local uint *model)
{
    const int group = channels.offset_group + QUAD_LANE % SLABS;
    float4 masks = 0;
#pragma unroll 3
    for (int tap = QUAD_LANE / SLABS; tap < g->taps.value; tap += 4 / SLABS)
        UNROLLED (int r = 0; r < OWN_ROWS; r++) {
            const point loaded = load_own_point(g, rows, r, group, tap);
            ELEMENT(masks, r) = add_square(ELEMENT(masks, r), MASK_TYPE,
                                           MASKED ? decode(MASK_TYPE, loaded.mask) : 1);
        }
    masks = sum_over_lanes(masks, OWN_ROWS, SLABS, 4, model);
    const float4 gradients = sum_over_lanes(held->squares.xyxy, OWN_ROWS, 1, 4, model);
    return (float2)(norm_of(gradients.x) * norm_of(masks.x),
                    norm_of(gradients.y) * norm_of(masks.y));
}

/* The gradients of the lane's vector of each row's sample. fragments are the lane's. */
INLINE void multiply(vec gradients[OWN_ROWS], const held_gradient *held,
                     global const uint4 *fragments, local uint *model)
{
    float4 sums[4] = {0};
    WARP_LOOP (int i = 0; i < 4 * OUTPUT_BLOCKS; i++)
        sums[i % 4] = multiply_vectors(held->of_row[0][i / 4], held->of_row[1][i / 4],
                                       fragments[i * 32], sums[i % 4], model);
    UNROLLED (int r = 0; r < OWN_ROWS; r++)
        gradients[r] = vector_of_sums(sums, r);
}

INLINE int slope_sums_at(const cldf_geometry *g, int row_count, int group, int tap)
{
    return (group * g->taps.value + tap) * 3 * row_count;
}

/* What stays the same through a launch. */
typedef struct job {
    local memory *m;
    const cldf_geometry *g;
    const cldf_halo_tiles *tiles;
    patched_image image;
    input_sums sums;
    slope_results slopes;
    global float *slope_sums;
    int row_count;
    bool wants_input, wants_slopes;
} job;

/* Where one row's slopes go. */
typedef struct slope_target {
    global char *offsets, *masks;
    global float *sums;
} slope_target;

INLINE slope_target target_of_row(const job *j, pixel p)
{
    return (slope_target){j->slopes.offsets +
                              row_bytes(j->g, j->slopes.offset_layout, p, OFFSET_TYPE),
                          j->slopes.masks + row_bytes(j->g, j->slopes.mask_layout, p, MASK_TYPE),
                          j->slope_sums + (int)opaque(flat_index(j->g, p))};
}

/* found holds the slopes by y, x and the mask, in every lane of the slab. */
INLINE void keep_slopes(const job *j, slope_target to, const located *l, int group, share own,
                        float4 found, bool wanted)
{
    if (WHOLE_GROUPS) {
        slope_results results = j->slopes;
        results.offsets = to.offsets;
        results.masks = to.masks;
        if (wanted && own.vector == 0)
            store_slopes(results, j->g, l, OWN_POSITION, group, own.tap, found.xywz);
        return;
    }
    global float *sums = to.sums + slope_sums_at(j->g, j->row_count, group, own.tap);
    UNROLLED (int first = 0; first < 3; first += SLAB_VECTORS) {
        const int i = first + own.vector;
        const float slope = i == 0 ? found.x : i == 1 ? found.y : found.z;
        add_float(sums + i * j->row_count, slope, wanted && i < 3);
    }
}

/* The gradient of a lane's vector of one sample, and its factors in the fixed-point sums. */
typedef struct contribution {
    vec gradient, channel_scales;
    float row_scale;
    bool exists;
} contribution;

/* Adds a contribution to the input's gradient. Returns the sample's slopes by y, x and the mask,
 * over its whole slab. */
INLINE float4 spread(const job *j, const patch *p, const located *l, share own, contribution t)
{
    const cell c = cell_in_patch(j->tiles, p, &l->s, own.slab);
    const int4 pixels = pixels_by_turn(j->tiles, c);
    /* Loads that come after a spill wait for its adds. Only the widest slabs leave registers to
     * avoid that. */
    const bool loads_first = SLAB_VECTORS == 4 && OUTPUT_BLOCKS <= 2;
    corner_values corners = {0};
    if (loads_first && j->wants_slopes)
        corners = load_turns(j->image, p, l, c, pixels, own);

    const bool adds = j->wants_input && t.exists;
    const bool fits = c.in_patch && t.row_scale >= 0 && all_are_numbers(t.channel_scales);
    if (adds && fits)
        add_to_sums(j->m->sums, j->tiles, c, pixels, own.vector,
                    corner_weights(&l->s, l->s.mask * t.row_scale), t.gradient * t.channel_scales);
    if (any_lane(adds && !fits))
        spill(j->sums, p, l, own, t.gradient, adds && !fits, j->m->model);

    if (!loads_first && j->wants_slopes)
        corners = load_turns(j->image, p, l, c, pixels, own);
    float4 dots;
    UNROLLED (int turn = 0; turn < CORNERS; turn++)
        ELEMENT(dots, turn) = add_dot(0, t.gradient, unpack(corners.at[turn]));
    dots = by_corner(dots, c);
    return sum_over_lanes(slopes(&l->s, &ELEMENT(dots, 0)).xywz, 3, 1, SLAB_VECTORS, j->m->model);
}

/* What a lane knows of the item in hand. */
typedef struct item {
    patch p;
    const own_rows *rows;
    const slope_target *targets;
    float2 row_scales; /* In slab QUAD_LANE % SLABS. */
    global const vec *channel_scales;
} item;

INLINE void run_step(const job *j, const item *it, const held_gradient *held, int step,
                     global const uint4 *fragments, global const uint4 *next_fragments)
{
    const step_points now = load_step(j->g, it->rows, it->p.channels, step);
    const share own = now.own;
    const vec channel_scales = it->channel_scales[own.slab * SLAB_VECTORS + own.vector];
    vec gradients[OWN_ROWS];
    multiply(gradients, held, fragments + LANE, j->m->model);
    /* The weights of many outputs do not stay in the cache from one item to the next. */
    if (OUTPUT_BLOCKS > 4)
        prefetch_sector(next_fragments + min(2 * LOCAL_ID, STEP_FRAGMENTS - 1));

    WARP_LOOP (int r = 0; r < OWN_ROWS; r++) {
        const tile_row row = OF_ROW(it->rows->at, r);
        const located l = locate_point(j->g, row.p, own.tap, OF_ROW(now.of_row, r));
        contribution t = {gradients[r], channel_scales, r ? it->row_scales.y : it->row_scales.x,
                          row.exists && own.exists};
        if (SLABS > 1)
            t.row_scale = from_other_lane(t.row_scale, QUAD_LANE ^ own.slab, j->m->model);
        const float4 found = spread(j, &it->p, &l, own, t);
        keep_slopes(j, OF_ROW(it->targets, r), &l, it->p.channels.offset_group + own.slab, own,
                    found, j->wants_slopes && t.exists);
        rejoin();
    }
}

/* image_layout and output_pitch count vectors. Items are numbered by tile, then stack. */
kernel WARPS_GROUP void halo_data_gradients(
    POINT_PARAMS, cldf_halo_tiles tiles, cldf_halo_stacks stacks, int items, int row_count,
    CONST_BUFFER(grad_output), int output_pitch, CONST_BUFFER(packed), CONST_BUFFER(scales),
    float least_quanta, CONST_BUFFER(image), cldf_image_strides image_layout, BUFFER(sums),
    cldf_image_strides sum_layout, int wants_input, SLOPE_PARAMS, BUFFER(slope_sums))
{
    local memory m;
    const job j = {.m = &m,
                   .g = &geometry,
                   .tiles = &tiles,
                   .image = {m.patch, VECTORS(global const uint4, OPEN(image)), &image_layout},
                   .sums = {(global float *)OPEN(sums), &sum_layout},
                   .slopes = OPEN_SLOPES,
                   .slope_sums = (global float *)OPEN(slope_sums),
                   .row_count = row_count,
                   .wants_input = wants_input,
                   .wants_slopes = wants_offsets || wants_masks};
    const int first_item = (long)get_group_id(0) * items / get_num_groups(0);
    const int end_item = (long)(get_group_id(0) + 1) * items / get_num_groups(0);

    zero_sums(m.sums);
    held_gradient held;
    patch last = {0};
    ROLLED (int number = first_item; number < end_item; number++) {
        int tile = number;
        const int in_group = peel(&tile, stacks.stacks), group = peel(&tile, stacks.groups);
        const stack channels = stack_numbered(&stacks, group * stacks.stacks.value + in_group);
        const pixel first = tile_numbered(&tiles, tile);
        const own_rows rows = find_own_rows(OPEN_POINTS, &tiles, first);
        slope_target targets[OWN_ROWS];
        item it = {.rows = &rows,
                   .targets = targets,
                   .channel_scales =
                       VECTORS(global const vec, OPEN(scales)) + channels.number * STACK_VECTORS};
        const float2 surveyed = survey_sample(OPEN_POINTS, &tiles, first, channels);
        if (number == first_item || in_group == 0)
            hold_gradient(&held, &geometry, &rows,
                          VECTORS(global const uint4, OPEN(grad_output)) +
                              group * stacks.output_vectors,
                          output_pitch, stacks.output_vectors);
        const float2 sizes = row_sizes(&geometry, &rows, &held, channels, m.model);
        const float4 survey = share_survey(
            (float4)(surveyed, counted(sizes.x) + counted(sizes.y), 0), m.surveys, m.model);
        it.row_scales = (float2)(scale_of_row(sizes.x, survey.z, least_quanta),
                                 scale_of_row(sizes.y, survey.z, least_quanta));
        it.p = patch_of(&tiles, first, survey.xy, channels);

        /* The last item's sums leave while this one's pixels arrive. */
        if (j.wants_slopes)
            start_loading_patch(j.image, &tiles, &it.p);
        const int channel = QUAD_LANE % SLABS * SLAB_CHANNELS + LANE / SLABS % SLAB_CHANNELS;
        const float unit = survey.z / RANGE / ((global const float *)it.channel_scales)[channel];
        if (wants_input && number > first_item)
            flush_sums(m.sums, m.units, &tiles, &last, j.sums);
        finish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LOCAL_ID < STACK_VECTORS * VEC)
            m.units[channel] = unit;
        last = it.p;

        UNROLLED (int r = 0; r < OWN_ROWS; r++)
            targets[r] = target_of_row(&j, rows.at[r].p);
        ROLLED (int step = 0; step < (rows.in_use ? stacks.steps : 0); step++)
            run_step(
                &j, &it, &held, step, step_fragments(OPEN(packed), &stacks, channels, step),
                step_fragments(OPEN(packed), &stacks, channels, min(step + 1, stacks.steps - 1)));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wants_input)
        flush_sums(m.sums, m.units, &tiles, &last, j.sums);
}

/* One work-item stores the slopes of one sample. */
kernel void halo_finish_slopes(cldf_geometry geometry, int row_count, CONST_BUFFER(slope_sums),
                               SLOPE_PARAMS)
{
    const sample_id s = sample_numbered(&geometry, get_global_id(0));
    if (s.row >= row_count)
        return;
    global const float *sums = (global const float *)OPEN(slope_sums) +
                               slope_sums_at(&geometry, row_count, s.group, s.tap) + s.row;
    const located unscaled = {.scale = {1, 1}};
    store_slopes(OPEN_SLOPES, &geometry, &unscaled, pixel_at(&geometry, s.row), s.group, s.tap,
                 (float4)(sums[0], sums[row_count], 0, sums[2 * row_count]));
}
