/* The weights' gradient: transposed sampled rows times the gradient of the output. */
#define A_LAYOUT M_MAJOR
#include "deform_conv/tiled/sample_producer.cl"

#include "matmul/pipeline.cl"

/* Sums move to memory after this many k-blocks, before their rounding errors add up. */
#define K_BLOCKS_PER_RUN (LONGEST_K / TILE_K)

#if ROW_RUN == 1
typedef real term_run;
#else
typedef JOIN(REAL_NAME, ROW_RUN) term_run;
#endif

/* Partial sums are [split][group][output][term], padded to whole tiles. */
INLINE void save_sums(global char *partials, const cldf_conv_tiles *tiles, tile_place t,
                      lane_place me, const sums *own, bool add)
{
    const int pitch = tiles->row_tiles.value * TILE_M;
    const index_t first_line =
        (t.split * tiles->groups.value + t.group) * (index_t)(tiles->column_tiles.value * TILE_N);
    UNROLLED (int j = 0; j < SUM_COLUMNS; j++) {
        const int output = t.first_column + sum_column(me, j);
        global real *line = (global real *)partials + (first_line + output) * pitch + t.first_row;
        term_run earlier[SUM_ROWS / ROW_RUN] = {0};
        if (output >= tiles->outputs)
            continue;
        if (add)
            UNROLLED (int i = 0; i < SUM_ROWS; i += ROW_RUN)
                earlier[i / ROW_RUN] = *VECTORS(global term_run, line + sum_row(me, i));
        UNROLLED (int i = 0; i < SUM_ROWS; i += ROW_RUN) {
            term_run run;
            UNROLLED (int e = 0; e < ROW_RUN; e++)
                ELEMENT(run, e) = own->at[i + e][j];
            *VECTORS(global term_run, line + sum_row(me, i)) = earlier[i / ROW_RUN] + run;
        }
    }
}

/* One work-group computes TILE_M terms by TILE_N outputs, over its split of the rows, and writes or
 * adds them to its partial sums. grad_output has `pitch` vectors per position. */
kernel TILE_KERNEL void weight_gradient(POINT_PARAMS, CONST_BUFFER(image),
                                        cldf_image_strides layout, CONST_BUFFER(grad_output),
                                        int pitch, int unused, cldf_conv_tiles tiles, int rows,
                                        BUFFER(partials), int add)
{
    local tile_vector memory[A_VECTORS + ENGINE_VECTORS];
    local footprint table[TABLE_SIZE];
    ASSERT_LOCAL_BYTES(sizeof memory + sizeof table);
    const tile_place t = own_tile(&tiles);
    const lane_place me = own_lane(memory + A_VECTORS);
    const int first_vector = t.first_column / VEC;
    const b_matrix gradients = {
        OPEN(grad_output) + (t.group * tiles.output_vectors + first_vector) * sizeof(stored_vec),
        pitch, rows - 1, tiles.output_vectors - first_vector - 1};
    for (int run = t.first_k_block; run < t.end_k_block; run += K_BLOCKS_PER_RUN) {
        const a_source samples = {
            OPEN_POINTS, VECTORS(global const stored_vec, OPEN(image)), &layout, &tiles, t, rows,
            table};
        const sums own = multiply(samples, gradients, me, memory, run,
                                  min(run + K_BLOCKS_PER_RUN, t.end_k_block));
        save_sums(OPEN(partials), &tiles, t, me, &own, add || run > t.first_k_block);
    }
}
