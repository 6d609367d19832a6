/* The forward pass as one product per weight group: sampled rows times packed weights. */
#define A_LAYOUT K_MAJOR
#include "deform_conv/tiled/output.cl"
#include "deform_conv/tiled/sample_producer.cl"

#include "matmul/pipeline.cl"

/* One work-group computes TILE_M rows by TILE_N outputs, over its split of the terms. With more
 * than one split it leaves partial sums for finish_forward. */
kernel TILE_KERNEL void forward(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                CONST_BUFFER(packed), cldf_conv_tiles tiles, int rows,
                                BUFFER(partials), OUTPUT_PARAMS)
{
    local tile_vector memory[A_VECTORS + ENGINE_VECTORS];
    local footprint table[TABLE_SIZE];
    ASSERT_LOCAL_BYTES(sizeof memory + sizeof table);
    const tile_place t = own_tile(&tiles);
    const lane_place me = own_lane(memory + A_VECTORS);
    const a_source samples = {
        OPEN_POINTS, VECTORS(global const stored_vec, OPEN(image)), &layout, &tiles, t, rows,
        table};
    const sums own = multiply(samples, own_weights(OPEN(packed), &tiles, t), me, memory,
                              t.first_k_block, t.end_k_block);

    const int first_vector = t.first_column / VEC;
    if (tiles.splits.value > 1) {
        UNROLLED (int i = 0; i < SUM_ROWS; i++)
            UNROLLED (int v = 0; v < SUM_VECTORS; v++) {
                const int row = t.first_row + sum_row(me, i),
                          vector = first_vector + sum_vector(me, v);
                if (row < rows && vector < tiles.output_vectors)
                    store_partial(OPEN(partials), &tiles,
                                  partial_at(&tiles, rows, t.split, row, t.group), vector,
                                  vector_of_sums(&own, i, v));
            }
        return;
    }
    vec biases[SUM_VECTORS] = {0};
    if (has_bias)
        UNROLLED (int v = 0; v < SUM_VECTORS; v++)
            biases[v] = load_biases(OPEN_EPILOGUE, tiles.outputs, t.group,
                                    first_vector + sum_vector(me, v));
    UNROLLED (int i = 0; i < SUM_ROWS; i++) {
        const int row = t.first_row + sum_row(me, i);
        const index_t origin = output_origin(&output_layout, pixel_of_row(&geometry, row), t.group);
#if RESIDUAL
        const index_t residual_origin =
            output_origin(&residual_layout, pixel_of_row(&geometry, min(row, rows - 1)), t.group);
        vec addends[SUM_VECTORS];
        UNROLLED (int v = 0; v < SUM_VECTORS; v++)
            addends[v] = biases[v] + load_residuals(OPEN_EPILOGUE, residual_origin, tiles.outputs,
                                                    first_vector + sum_vector(me, v));
#else
        const vec *addends = biases;
#endif
        UNROLLED (int v = 0; v < SUM_VECTORS; v++)
            if (row < rows)
                store_channels(OPEN_EPILOGUE, origin, output_layout.channel, whole_vectors,
                               tiles.outputs, first_vector + sum_vector(me, v),
                               activate(OPEN_EPILOGUE, vector_of_sums(&own, i, v) + addends[v]));
    }
}
