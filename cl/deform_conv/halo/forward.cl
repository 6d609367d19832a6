/* The forward pass for 16-bit data in two dimensions, with few outputs per weight group.
 *
 * A work-group takes a tile of one weight group, a stack at a time. Each warp samples its own line
 * and multiplies it at once, so the samples never pass through memory.
 *
 * STAGES: with 1, all warps load and then sample, while the compute unit's other work-group does
 * the reverse. With 2, loaders of their own fill one while the rest use the other, tile after tile.
 * OUTPUT_BLOCKS: blocks of 32 outputs per weight group.
 * HELD_WEIGHTS: 1 if the stage holds the weights. */
#include "common/epilogue.cl"
#include "deform_conv/halo/stage/sample.cl"

#define OUTPUT_PAIRS (4 * OUTPUT_BLOCKS) /* Of one lane. */
#define TAP_VECTORS (OUTPUT_PAIRS * 32)  /* Of packed weights. */
#define LAG (STAGES - 1)

typedef struct memory {
    stage stages[STAGES];
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

typedef struct line_sums {
    float4 of_pair[OUTPUT_PAIRS];
} line_sums;

#if HELD_WEIGHTS
INLINE void start_weights(local stage *to, operands in, global const uint4 *packed)
{
#pragma unroll 4
    for (int i = LOADER; i < in.all.g->taps.value * TAP_VECTORS; i += LOADERS)
        start_copy(to->vectors + in.stages->factor_start + i, packed + i, true);
}

/* weights are the lane's. */
INLINE void add_tap(line_sums *sums, const uint4 samples[2], local const uint4 *weights,
                    local uint *model)
{
    WARP_LOOP (int pair = 0; pair < OUTPUT_PAIRS; pair++)
        sums->of_pair[pair] = multiply_vectors(samples[0], samples[1], weights[pair * 32],
                                               sums->of_pair[pair], model);
}

INLINE void add_stack(line_sums *sums, local const stage *whole, operands in, const item *it,
                      global const uint4 *packed, local uint *model)
{
    const int taps = in.all.g->taps.value;
    const reader from = reader_of(whole, in, it, WARP);
    const cursors own = cursors_at(whole, in, it, WARP, 0);
    local const uint4 *weights = whole->vectors + in.stages->factor_start + LANE;
    line_offsets now = decode_line(in.all.g, load_line(in.stages, &own, 0, 0));
    line_points next = load_line(in.stages, &own, 0, min(1, taps - 1));
    uint4 samples[2];
    sample_line(samples, in, &from, 0, 0, now);
    now = decode_line(in.all.g, next);
    ROLLED (int tap = 1; tap < taps; tap++, weights += TAP_VECTORS) {
        started_line line;
        start_line(&line, in, &from, 0, tap, now);
        add_tap(sums, samples, weights, model);
        next = load_line(in.stages, &own, 0, min(tap + 1, taps - 1));
        finish_line(samples, &line, in, &from);
        now = decode_line(in.all.g, next);
    }
    add_tap(sums, samples, weights, model);
}
#else
#define EARLY_PAIRS 4 /* Registers are too few for more. */

INLINE void start_weights(local stage *to, operands in, global const uint4 *packed)
{
}

/* The weights take longer to come than the corners, so here it is they that start early. */
INLINE void add_stack(line_sums *sums, local const stage *whole, operands in, const item *it,
                      global const uint4 *packed, local uint *model)
{
    const int taps = in.all.g->taps.value;
    const reader from = reader_of(whole, in, it, WARP);
    const cursors own = cursors_at(whole, in, it, WARP, 0);
    line_offsets now = decode_line(in.all.g, load_line(in.stages, &own, 0, 0));
    ROLLED (int tap = 0; tap < taps; tap++, packed += TAP_VECTORS) {
        uint4 samples[2], weights[OUTPUT_PAIRS];
        UNROLLED (int pair = 0; pair < EARLY_PAIRS; pair++)
            weights[pair] = load_now(packed + pair * 32 + LANE);
        const line_points next = load_line(in.stages, &own, 0, min(tap + 1, taps - 1));
        sample_line(samples, in, &from, 0, tap, now);
        UNROLLED (int pair = EARLY_PAIRS; pair < OUTPUT_PAIRS; pair++)
            weights[pair] = packed[pair * 32 + LANE];
        WARP_LOOP (int pair = 0; pair < OUTPUT_PAIRS; pair++)
            sums->of_pair[pair] =
                multiply_vectors(samples[0], samples[1], weights[pair], sums->of_pair[pair], model);
        now = decode_line(in.all.g, next);
    }
}
#endif

/* The output of one weight group, which is `width` channels. layout counts elements. */
typedef struct target {
    const cldf_image_strides *layout;
    bool whole_vectors;
    int width, group;
} target;

INLINE void store_row(epilogue e, target to, pixel p, int vector, vec sums)
{
    const int at = output_origin(to.layout, p, to.group);
    if (to.whole_vectors) {
        store_outputs(e, at / VEC + vector, sums);
        return;
    }
    UNROLLED (int i = 0; i < VEC; i++)
        if (vector * VEC + i < to.width)
            store_output(e, at + (vector * VEC + i) * (int)to.layout->channel, ELEMENT(sums, i));
}

INLINE void store_line(epilogue e, target to, const item *it, const line_sums *sums)
{
    vec biases[OUTPUT_BLOCKS];
    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
        biases[block] = load_biases(e, to.width, to.group, 4 * block + QUAD_LANE);
    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
        UNROLLED (int r = 0; r < 2; r++) {
            const int vector = 4 * block + QUAD_LANE, position = QUAD + 8 * r;
            const pixel p = pixel_in_tile(it, WARP, position);
            vec addends = biases[block];
#if RESIDUAL
            addends +=
                load_residuals(e, output_origin(&e.residual_layout, p, to.group), to.width, vector);
#endif
            if (WARP < it->size[0] && position < it->size[1] && vector * VEC < to.width)
                store_row(e, to, p, vector,
                          activate(e, vector_of_sums(&sums->of_pair[4 * block], r) + addends));
        }
}

/* A work-group's stacks, through all of its tiles. */
typedef struct turn {
    int tile, group, stack;
} turn;

INLINE turn turn_numbered(const cldf_stages *s, int number)
{
    turn t = {.stack = LAG ? peel(&number, s->stacks) : number};
    t.tile = (LAG ? number * get_num_groups(0) : 0) + get_group_id(0);
    t.group = peel(&t.tile, s->groups);
    return t;
}

INLINE global const uint4 *stack_weights(global const char *packed, operands in, turn t)
{
    const int stack = t.group * in.stages->stacks.value + t.stack;
    return VECTORS(global const uint4, packed) + stack * in.all.g->taps.value * TAP_VECTORS;
}

/* jobs is the number of tiles times that of weight groups. With one stage, each has a work-group.
 * image_layout counts vectors. */
kernel WARPS_GROUP void halo_forward(POINT_PARAMS, cldf_stages stages, int jobs,
                                     CONST_BUFFER(image), cldf_image_strides image_layout,
                                     CONST_BUFFER(packed), EPILOGUE_PARAMS,
                                     cldf_image_strides output_layout, int width, int whole_vectors)
{
    local memory m;
    const operands in = {OPEN_POINTS, &stages, VECTORS(global const uint4, OPEN(image)),
                         &image_layout};
    const int own_jobs = LAG ? (jobs - 1 - (int)get_group_id(0)) / (int)get_num_groups(0) + 1 : 1;
    const int turns = own_jobs * stages.stacks.value;

    line_sums sums = {0};
    ROLLED (int number = -LAG; number < turns; number++) {
        if (LOADER >= 0 && number + LAG < turns) {
            const turn t = turn_numbered(&stages, number + LAG);
            const item it = item_of(in, t.tile, t.group, t.stack);
            start_weights(&m.stages[(number + LAG) & LAG], in, stack_weights(OPEN(packed), in, t));
            start_stage(&m.stages[(number + LAG) & LAG], in, &it);
            finish_copies();
        }
        if (!LAG)
            barrier(CLK_LOCAL_MEM_FENCE);
        const turn t = turn_numbered(&stages, max(number, 0));
        const item it = item_of(in, t.tile, t.group, t.stack);
        if (number >= 0 && any_lane(WARP < it.size[0])) {
            add_stack(&sums, &m.stages[number & LAG], in, &it, stack_weights(OPEN(packed), in, t),
                      m.model);
            if (t.stack == stages.stacks.value - 1) {
                store_line(OPEN_EPILOGUE, (target){&output_layout, whole_vectors, width, t.group},
                           &it, &sums);
                sums = (line_sums){0};
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
