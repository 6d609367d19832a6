/* The columns' gradient: the output's gradient, which stays in registers, times the weights, which
 * pass through a ring in local memory. A *step* makes a line of terms for each row.
 *
 * Lanes store their sums as they hold them, so within 32 channels, pair t of vector v lies in the
 * place of pair v of vector t. The gather's own products undo that.
 *
 * WGMMA: 1 if warpgroups multiply.  STAGES: of the ring.  STAGE_LINES: outputs in a stage. */
#include "deform_conv/binned/params.h"
#define THREADS CLDF_COLUMN_THREADS
#define PRODUCT_COLUMNS 64
#include "common/lines.cl"
#include "common/signal.cl"
#include "deform_conv/binned/held_rows.cl"
#if WGMMA
#include "common/warpgroup.cl"
#endif

#define STEP_STAGES (OUTPUT_LINES * LINE_VALUES / STAGE_LINES)
#define STAGE_BLOCKS (STAGE_LINES / BLOCK_OUTPUTS)
#define STAGE_VECTORS (STAGE_LINES * LINE_VECTORS)
STATIC_ASSERT(THREADS == BLOCK_OUTPUTS * LINE_VECTORS, one_copy_each_fills_a_block);

typedef struct memory {
    uint4 stages[STAGES][STAGE_VECTORS];
    uint model[MODEL_WORDS];
} memory;

typedef struct line_sums {
    float4 of_block[ROW_BLOCKS][LINE_VECTORS];
} line_sums;

/* Stages are numbered through all steps. Their lines are in the order of the held outputs. */
INLINE void start_loading(local uint4 *stage, global const uint4 *weights,
                          const cldf_column_layout *layout, int number, int end)
{
    const uint id = fresh(LOCAL_ID), line = id / LINE_VECTORS, in_line = id % LINE_VECTORS;
    const int vector = (uint)number / STEP_STAGES * LINE_VECTORS + in_line;
    const int first =
        (uint)number % STEP_STAGES * STAGE_LINES + line % 8 / 2 * VEC + line / 8 * 2 + line % 2;
    const int outputs = vector < layout->term_vectors ? layout->outputs - first : 0;
    if (number < end)
        UNROLLED (int block = 0; block < STAGE_BLOCKS; block++)
            copy_vector(stage + block * THREADS + swizzled(line, in_line),
                        weights +
                            opaque((first + block * BLOCK_OUTPUTS) * layout->term_vectors + vector),
                        block * BLOCK_OUTPUTS < outputs);
    close_copies();
}

/* `part` is the stage's number in its step. */
INLINE void multiply(line_sums *sums, const held_rows *held, local const uint4 *stage, int part,
                     local uint *model)
{
#if WGMMA
    begin_products();
    WARP_LOOP (int i = 0; i < ROW_BLOCKS * 2 * STAGE_BLOCKS; i++) {
        const int b = i % ROW_BLOCKS, k = i / ROW_BLOCKS;
        start_transposed_product((float *)sums->of_block[b], held->fragments[b][k],
                                 operand_at(stage) + 16 * LINE_VECTORS * k, k > 0, model);
    }
    finish_products((float *)sums, ROW_BLOCKS * PRODUCT_SUMS);
#else
    if (part == 0)
        *sums = (line_sums){0};
    WARP_LOOP (int i = 0; i < 2 * STAGE_BLOCKS * 4; i++) {
        const int k = i / 4, pair = i % 4;
        const uint4 weights = load_matrices(
            stage + 16 * LINE_VECTORS * k + swizzled(LANE % 16, 2 * pair + LANE / 16), true, model);
        WARP_LOOP (int j = 0; j < 2 * ROW_BLOCKS; j++) {
            float4 *sum = &sums->of_block[j / 2][2 * pair + j % 2];
            *sum = mma(DTYPE, held->fragments[j / 2][part * 2 * STAGE_BLOCKS + k],
                       j % 2 ? weights.zw : weights.xy, *sum, model);
        }
    }
#endif
}

INLINE void store_if(global uint4 *to, uint4 value, bool wanted)
{
#if PTX
    __asm__ __volatile__("{.reg .pred p; setp.ne.b32 p, %5, 0;"
                         "@p st.global.v4.b32 [%0], {%1, %2, %3, %4};}" ::"l"(to),
                         "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"((int)wanted));
#else
    if (wanted)
        *to = value;
#endif
}

INLINE void store_lines(global uint4 *columns, const cldf_column_layout *layout,
                        const line_sums *sums, int step, int own_row, int rows)
{
    const int first_row = fresh(own_row), vector = step * LINE_VECTORS + QUAD_LANE;
    const bool is_whole = vector + 4 < layout->term_vectors;
    UNROLLED (int i = 0; i < 2 * ROW_BLOCKS; i++) {
        const int row = first_row + i / 2 * 16 + i % 2;
        global uint4 *line = columns + opaque(row * layout->row_vectors + vector);
        UNROLLED (int h = 0; h < 2; h++)
            store_if(line + 4 * h, pack(vector_of_sums(sums->of_block[i / 2] + 4 * h, i % 2)),
                     row < rows && (h == 0 || is_whole));
    }
}

/* One work-group takes a tile of rows through a run of steps. The grid's axes are run, tile and
 * weight group. */
kernel WARPS_GROUP void binned_columns(CONST_BUFFER(grad_output), cldf_gradient_rows rows,
                                       CONST_BUFFER(weights), cldf_column_layout layout,
                                       BUFFER(columns))
{
#if WGMMA && PTX
    target_warpgroups();
#endif
    local uint4 room[(sizeof(memory) + SWIZZLE_BYTES) / sizeof(uint4)];
    local memory *m = (local memory *)first_run_in(room);
    const uint run = get_group_id(0), runs = get_num_groups(0), group = get_group_id(2);
    const uint steps = (layout.term_vectors + LINE_VECTORS - 1) / LINE_VECTORS;
    const int first_step = run * steps / runs, end_step = (run + 1) * steps / runs;
    const int own_row = ((int)get_group_id(1) * WARPS + WARP) * 16 * ROW_BLOCKS + 2 * QUAD;
    global const uint4 *own_weights =
        VECTORS(global const uint4, OPEN(weights)) + group * layout.outputs * layout.term_vectors;
    global uint4 *own_columns = VECTORS(global uint4, OPEN(columns)) + group * layout.term_vectors;

    int loaded = first_step * STEP_STAGES;
    UNROLLED (int stage = 0; stage < STAGES - 1; stage++)
        start_loading(m->stages[stage], own_weights, &layout, loaded++, end_step * STEP_STAGES);
    held_rows held;
    hold_rows(&held, (global const ushort *)OPEN(grad_output) + group * rows.stride.group, &rows,
              layout.outputs, own_row);

    /* Half of the warps store a step's lines only during the next, so that the tensor cores always
     * have work. */
    const bool is_late = WARP >= WARPS / 2;
    line_sums sums = {0};
    int stage = 0;
    ROLLED (int step = first_step; step < end_step; step++)
        WARP_LOOP (int part = 0; part < STEP_STAGES; part++) {
            local uint4 *free_stage = m->stages[stage == 0 ? STAGES - 1 : stage - 1];
            AWAIT_COPIES(STAGES - 2);
#if WGMMA
            fence_for_async();
#endif
            barrier(CLK_LOCAL_MEM_FENCE);
            if (is_late) {
                start_loading(free_stage, own_weights, &layout, loaded, end_step * STEP_STAGES);
                if (part == 0 && step > first_step)
                    store_lines(own_columns, &layout, &sums, step - 1, own_row, rows.count);
            }
            multiply(&sums, &held, m->stages[stage], part, m->model);
            if (!is_late) {
                start_loading(free_stage, own_weights, &layout, loaded, end_step * STEP_STAGES);
                if (part == STEP_STAGES - 1)
                    store_lines(own_columns, &layout, &sums, step, own_row, rows.count);
            }
            loaded++;
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            rejoin();
        }
    if (is_late)
        store_lines(own_columns, &layout, &sums, end_step - 1, own_row, rows.count);
}
