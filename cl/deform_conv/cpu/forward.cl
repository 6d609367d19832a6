/* One work-item computes a block of the output: BLOCK_ROWS positions by up to BLOCK_WIDTH channels
 * of one weight group. It samples a slice of the depth at a time, and multiplies it at once. */
#include "common/epilogue.cl"
#include "deform_conv/cpu/block.cl"

#define SAMPLE_PITCH (DEPTHWISE ? BLOCK_WIDTH : BLOCK_DEPTH)

typedef struct block {
    int group, first_column, width, rows;
    pixel pixels[BLOCK_ROWS];
} block;

/* weights starts at the block's first output, and has a line for each depth. */
INLINE void sum_dense(points all, images input, const cldf_cpu_channels *channels, matrix weights,
                      const block *b, real *samples, real *sums)
{
    const int depth = all.g->taps.value * channels->per_group.value;
    clear_block(samples + b->rows * SAMPLE_PITCH, SAMPLE_PITCH,
                round_up(b->rows, TILE_ROWS) - b->rows, BLOCK_DEPTH);
    ROLLED (int first = 0; first < depth; first += BLOCK_DEPTH) {
        const int steps = min(BLOCK_DEPTH, depth - first);
        sample_block(all, input, channels, b->group, b->pixels, b->rows, first, steps, samples,
                     SAMPLE_PITCH);
        multiply_block((left_factor){samples, SAMPLE_PITCH, 1}, submatrix(weights, first, 0),
                       b->rows, b->width, steps, sums);
    }
}

/* Here it has a line for each tap. */
INLINE void sum_depthwise(points all, images input, const cldf_cpu_channels *channels,
                          matrix weights, const block *b, real *samples, real *sums)
{
    ROLLED (int tap = 0; tap < all.g->taps.value; tap++) {
        const int first = tap * channels->per_group.value + b->first_column;
        const matrix line = submatrix(weights, tap, 0);
        sample_block(all, input, channels, b->group, b->pixels, b->rows, first, b->width, samples,
                     SAMPLE_PITCH);
        ROLLED (long v = 0; v < b->width / VEC; v++) {
            const vec weight = VECTORS(global const vec, line.at)[v];
#pragma unroll 4
            for (long row = 0; row < b->rows; row++) {
                vec *sum = VECTORS(vec, sums + row * SUM_PITCH) + v;
                *sum += VECTORS(const vec, samples + row * SAMPLE_PITCH)[v] * weight;
            }
        }
    }
}

/* Where each row has channel `first`. */
INLINE void find_rows(const cldf_image_strides *layout, const block *b, int first, index_t *row_at)
{
    ROLLED (int row = 0; row < b->rows; row++)
        row_at[row] = output_origin(layout, b->pixels[row], 0) + first * (index_t)layout->channel;
}

#if RESIDUAL
/* Reads as store_block writes. */
INLINE void add_residuals(epilogue e, const block *b, int first, int count, real *sums)
{
    index_t row_at[BLOCK_ROWS];
    find_rows(&e.residual_layout, b, first, row_at);
    if (e.residual_layout.channel == 1)
        ROLLED (int row = 0; row < b->rows; row++)
            for (int k = 0; k < count; k++)
                sums[row * SUM_PITCH + k] += load_residual(e, row_at[row], k);
    else
        ROLLED (int k = 0; k < count; k++)
#pragma unroll 4
            for (int row = 0; row < b->rows; row++)
                sums[row * SUM_PITCH + k] += load_residual(e, row_at[row], k);
}
#endif

INLINE void activate_block(epilogue e, const block *b, real *sums)
{
    ROLLED (int row = 0; row < b->rows; row++) {
        vec *line = VECTORS(vec, sums + row * SUM_PITCH);
        ROLLED (int v = 0; v < b->width / VEC; v++)
            line[v] = activate(e, line[v]);
    }
}

/* Stores `count` columns as the channels from `first` on, in the order that is denser in memory. */
INLINE void store_block(epilogue e, const cldf_image_strides *layout, const block *b, int first,
                        int count, const real *sums)
{
    index_t row_at[BLOCK_ROWS];
    find_rows(layout, b, first, row_at);
    if (layout->channel == 1)
        ROLLED (int row = 0; row < b->rows; row++)
            for (int k = 0; k < count; k++)
                store_output(e, row_at[row] + k, sums[row * SUM_PITCH + k]);
    else
        ROLLED (int k = 0; k < count; k++)
#pragma unroll 4
            for (int row = 0; row < b->rows; row++)
                store_output(e, row_at[row] + k * (index_t)layout->channel,
                             sums[row * SUM_PITCH + k]);
}

/* The grid is row blocks, column blocks, weight groups. */
kernel GROUP_OF(1) void cpu_forward(POINT_PARAMS, CONST_BUFFER(input), cldf_image_strides layout,
                                    cldf_cpu_channels channels, MATRIX_PARAMS(weights),
                                    EPILOGUE_PARAMS, cldf_image_strides output_layout, int rows)
{
    const int first_row = get_group_id(0) * BLOCK_ROWS;
    block b;
    b.group = get_group_id(2);
    b.first_column = get_group_id(1) * BLOCK_WIDTH;
    b.width = min(BLOCK_WIDTH, channels.padded_outputs - b.first_column);
    b.rows = min(BLOCK_ROWS, rows - first_row);
    list_pixels(&geometry, first_row, b.rows, b.pixels);

    const int first_output = b.group * channels.outputs + b.first_column;
    const int outputs = min(b.width, channels.outputs - b.first_column);
    ALIGNED real samples[BLOCK_ROWS * SAMPLE_PITCH], sums[BLOCK_ROWS * SUM_PITCH];
    ROLLED (int k = 0; k < b.width; k++)
        sums[k] = k < outputs ? load_bias(OPEN_EPILOGUE, first_output + k) : 0;
    ROLLED (int row = 1; row < BLOCK_ROWS; row++)
        ROLLED (int v = 0; v < b.width / VEC; v++)
            VECTORS(vec, sums + row * SUM_PITCH)[v] = VECTORS(const vec, sums)[v];

    const images input = {VECTORS(global const vec, OPEN(input)), &layout};
    const matrix weights =
        submatrix(OPEN_MATRIX(weights), 0, b.group * channels.padded_outputs + b.first_column);
    if (DEPTHWISE)
        sum_depthwise(OPEN_POINTS, input, &channels, weights, &b, samples, sums);
    else
        sum_dense(OPEN_POINTS, input, &channels, weights, &b, samples, sums);
#if RESIDUAL
    add_residuals(OPEN_EPILOGUE, &b, first_output, outputs, sums);
#endif
#if ACTIVATION
    activate_block(OPEN_EPILOGUE, &b, sums);
#endif
    store_block(OPEN_EPILOGUE, &output_layout, &b, first_output, outputs, sums);
}
