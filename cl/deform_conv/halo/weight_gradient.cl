/* The gradients of the weights and the bias, for 16-bit data in two dimensions with few outputs per
 * weight group.
 *
 * A work-group keeps one stack and up to TAP_WARPS taps, and takes the tiles of one split in turn.
 * Each of those warps samples its own tap in every line, and multiplies the samples by the output's
 * gradient. The loaders fill the next stage meanwhile. One of their warps multiplies ones in place
 * of samples, which gives the bias's gradient.
 *
 * OUTPUT_BLOCKS: blocks of 32 outputs per weight group. */
#include "deform_conv/halo/stage/sample.cl"

#define TAP_WARPS ((THREADS - LOADERS) / 32)
#define BIAS_WARP (WARPS - 1)
#define OUTPUT_VECTORS (4 * OUTPUT_BLOCKS)
#define GRADIENT_PITCH (OUTPUT_VECTORS + 1) /* Odd, so that eight rows lie in different banks. */
#define ONES (DTYPE == F16 ? 0x3c003c00u : 0x3f803f80u)

typedef struct memory {
    stage stages[2];
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

/* Copies the tile's rows of the output's gradient, with zeros for positions and outputs that do not
 * exist. grad_output starts at the weight group, and pitch counts vectors. */
INLINE void start_gradient(local stage *to, operands in, const item *it,
                           global const uint4 *grad_output, int pitch)
{
    const cldf_geometry *g = in.all.g;
    ROLLED (int piece = LOADER; piece < LINE * OUTPUT_VECTORS; piece += LOADERS) {
        const int position = (uint)piece / OUTPUT_VECTORS, vector = (uint)piece % OUTPUT_VECTORS;
        const bool exists = position < it->size[1] && vector < in.stages->output_vectors;
        const column c = {
            .to = (local char *)(to->vectors + in.stages->factor_start + position * GRADIENT_PITCH +
                                 vector),
            .from =
                (global const char *)(grad_output +
                                      (flat_index(g, it->first) + position) * (long)pitch + vector),
            .to_step = LINE * GRADIENT_PITCH * sizeof(uint4),
            .height = exists ? it->size[0] : 0,
            .from_step = g->out[2].value * (long)pitch * (long)sizeof(uint4)};
        start_column(c, it->size[0], sizeof(uint4));
    }
}

/* Each word is a matrix of 8 by 8, with a row in each quad. */
INLINE uint4 transpose_words(uint4 words, local uint *model)
{
#if PTX
    uint each[4] = {words.x, words.y, words.z, words.w};
    UNROLLED (int i = 0; i < 4; i++)
        __asm__ __volatile__("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(each[i]));
    return (uint4)(each[0], each[1], each[2], each[3]);
#else
    local const uint *even =
        exchange(model, words, 0) + (8 * QUAD_LANE + QUAD / 2) * EXCHANGE_WORDS;
    const uint shift = QUAD % 2 * 16;
    return (vload4(0, even) >> shift & 0xffffu) | vload4(0, even + 4 * EXCHANGE_WORDS) >> shift
                                                                                              << 16;
#endif
}

/* Of each vector of outputs, for two fragments of channels. Row `QUAD + 8 lower` of fragment `i` is
 * channel 4 i + 2 lower + QUAD % 2 of the stack's vector QUAD / 2. */
typedef struct warp_sums {
    float4 of_outputs[OUTPUT_VECTORS][2];
} warp_sums;

/* gradient is the lane's row of the line, for load_matrices. */
INLINE void add_line(warp_sums *sums, const uint4 samples[2], local const uint4 *gradient,
                     local uint *model)
{
    const uint4 early = transpose_words(samples[0], model),
                late = transpose_words(samples[1], model);
    WARP_LOOP (int pair = 0; pair < OUTPUT_VECTORS / 2; pair++) {
        const uint4 columns = load_matrices(gradient + 2 * pair, true, model);
        WARP_LOOP (int n = 0; n < 4; n++) {
            float4 *sum = &sums->of_outputs[2 * pair + n / 2][n % 2];
            *sum = mma(DTYPE, n % 2 ? (uint4)(early.zw, late.zw) : (uint4)(early.xy, late.xy),
                       n / 2 ? columns.zw : columns.xy, *sum, model);
        }
    }
}

/* Positions that do not exist have a gradient of 0. If their sample is infinite, so is the last
 * one's, and the same sums are not finite either way. */
INLINE void add_tile(warp_sums *sums, local const stage *whole, operands in, const item *it,
                     int tap, bool of_ones, local uint *model)
{
    const reader from = reader_of(whole, in, it, 0);
    const cursors own = cursors_at(whole, in, it, 0, tap);
    local const uint4 *gradient =
        whole->vectors + in.stages->factor_start + LANE % LINE * GRADIENT_PITCH + LANE / LINE;
    line_offsets now = decode_line(in.all.g, load_line(in.stages, &own, 0, 0));
    ROLLED (int line = 0; line < it->size[0]; line++, gradient += LINE * GRADIENT_PITCH) {
        const line_points next = load_line(in.stages, &own, min(line + 1, it->size[0] - 1), 0);
        uint4 samples[2] = {ONES, ONES};
        if (!of_ones)
            sample_line(samples, in, &from, line, tap, now);
        add_line(sums, samples, gradient, model);
        now = decode_line(in.all.g, next);
    }
}

/* `to` is the lane's first pair of outputs in the term. */
INLINE void store_term(global float *to, const warp_sums *sums, int fragment, bool lower, bool add)
{
    UNROLLED (int vector = 0; vector < OUTPUT_VECTORS; vector++) {
        const float4 both = sums->of_outputs[vector][fragment];
        global float2 *pair = VECTORS(global float2, to + vector * VEC);
        *pair = (lower ? both.zw : both.xy) + (add ? *pair : 0);
    }
}

/* Work-groups are numbered by split, weight group, stack and then set of taps. They take the tiles
 * from first_tile up to below end_tile, of which there is one for each split at least.
 *
 * partials are [split][term][weight group][output], with slabs of one vector and then one more term
 * for the bias. image_layout and output_pitch count vectors. */
kernel WARPS_GROUP void halo_weight_gradient(POINT_PARAMS, cldf_stages stages,
                                             cldf_divisor tap_sets, int splits, int first_tile,
                                             int end_tile, CONST_BUFFER(image),
                                             cldf_image_strides image_layout,
                                             CONST_BUFFER(grad_output), int output_pitch,
                                             BUFFER(partials), int add)
{
    local memory m;
    const operands in = {OPEN_POINTS, &stages, VECTORS(global const uint4, OPEN(image)),
                         &image_layout};
    int split = get_group_id(0);
    const int tap_set = peel(&split, tap_sets), stack = peel(&split, stages.stacks);
    const int group = peel(&split, stages.groups);
    const int taps = geometry.taps.value, tap = tap_set * TAP_WARPS + WARP;
    const bool has_tap = LOADER < 0 && tap < taps;
    const bool has_bias = WARP == BIAS_WARP && stack == 0 && tap_set == 0;

    warp_sums sums = {0};
    int parity = 0;
    ROLLED (int tile = first_tile + split - splits; tile < end_tile; tile += splits, parity ^= 1) {
        if (LOADER >= 0 && tile + splits < end_tile) {
            const item next = item_of(in, tile + splits, group, stack);
            start_gradient(&m.stages[parity ^ 1], in, &next,
                           VECTORS(global const uint4, OPEN(grad_output)) +
                               group * stages.output_vectors,
                           output_pitch);
            start_stage(&m.stages[parity ^ 1], in, &next);
        }
        if (tile >= first_tile) {
            const item it = item_of(in, tile, group, stack);
            if (PTX && has_bias) /* In the model, all warps must make the same call. */
                add_tile(&sums, &m.stages[parity], in, &it, 0, true, m.model);
            else if (any_lane(has_tap))
                add_tile(&sums, &m.stages[parity], in, &it, min(tap, taps - 1), !PTX && has_bias,
                         m.model);
        }
        finish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const int terms = stages.group_vectors * taps * VEC;
    const int pitch = stages.groups.value * OUTPUT_VECTORS * VEC;
    global float *own = (global float *)OPEN(partials) + split * (terms + 1) * pitch +
                        group * OUTPUT_VECTORS * VEC + 2 * QUAD_LANE;
    const int vector = stack * PIXEL_VECTORS + QUAD / 2;
    if (has_tap && vector < stages.group_vectors)
        UNROLLED (int i = 0; i < 4; i++)
            store_term(own + ((vector * taps + tap) * VEC + 2 * i + QUAD % 2) * pitch, &sums, i / 2,
                       i % 2, add);
    if (has_bias && QUAD == 0)
        store_term(own + terms * pitch, &sums, 0, false, add);
}
