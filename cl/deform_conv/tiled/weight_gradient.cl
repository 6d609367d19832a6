/* The weights' gradient: transposed sampled rows times the gradient of the output. */
#define ACROSS 1
#include "deform_conv/tiled/sample_producer.cl"

/* Sums move to memory after this many stages, before their rounding errors add up. */
#define STAGES_PER_RUN ((ENGINE == CLDF_ENGINE_PLAIN ? 4096 : 16384) / STAGE_TERMS)

/* A work-item's sums come in runs of this many adjacent terms. */
#if ENGINE == CLDF_ENGINE_PLAIN
#define TERM_RUN 4
typedef real4 term_run;
#elif VEC == 4
#define TERM_RUN 2
typedef float2 term_run;
#else
#define TERM_RUN 1
typedef float term_run;
#endif

/* Partial sums are [split][group][output][term], padded to whole tiles. */
INLINE void save_sums(global char *partials, const cldf_conv_tiles *tiles, tile_place t, seat s,
                      const sums *own, bool add)
{
    const int pitch = tiles->row_tiles.value * TILE_M;
    const index_t first_line =
        (t.split * tiles->groups.value + t.group) * (index_t)(tiles->column_tiles.value * TILE_N);
    UNROLLED (int j = 0; j < OWN_COLUMNS; j++) {
        const int output = t.first_column + across_column(s, j);
        global real *line = (global real *)partials + (first_line + output) * pitch + t.first_row;
        term_run earlier[OWN_ROWS / TERM_RUN] = {0};
        if (output >= tiles->outputs)
            continue;
        if (add)
            UNROLLED (int i = 0; i < OWN_ROWS; i += TERM_RUN)
                earlier[i / TERM_RUN] = *(global term_run *)(line + across_row(s, i));
        UNROLLED (int i = 0; i < OWN_ROWS; i += TERM_RUN) {
            term_run run;
            UNROLLED (int e = 0; e < TERM_RUN; e++)
                ELEMENT(run, e) = own->at[i + e][j];
            *(global term_run *)(line + across_row(s, i)) = earlier[i / TERM_RUN] + run;
        }
    }
}

/* One work-group computes TILE_M terms by TILE_N outputs, over its split of the rows, and writes or
 * adds them to its partial sums. grad_output has `pitch` vectors per position. */
kernel TILE_GROUP void weight_gradient(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                       CONST_BUFFER(grad_output), int pitch, cldf_conv_tiles tiles,
                                       int rows, BUFFER(partials), int add)
{
    local slot memory[MEMORY_SLOTS];
    local footprint table[TABLE_SIZE];
    const tile_place t = own_tile(&tiles);
    const seat s = own_seat();
    const int first_vector = t.first_column / VEC;
    const stream gradients = {OPEN(grad_output) + (t.group * tiles.output_vectors + first_vector) *
                                                      sizeof(stored_vec),
                              pitch, rows - 1, tiles.output_vectors - first_vector - 1};
    for (int run = t.first_stage; run < t.end_stage; run += STAGES_PER_RUN) {
        const factor samples = {
            OPEN_POINTS, (global const stored_vec *)OPEN(image), &layout, &tiles, t, rows, table};
        const sums own =
            multiply(samples, gradients, s, memory, run, min(run + STAGES_PER_RUN, t.end_stage));
        save_sums(OPEN(partials), &tiles, t, s, &own, add || run > t.first_stage);
    }
}
