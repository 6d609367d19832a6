/* The forward pass as one product per weight group: sampled rows times packed weights. */
#define A_LAYOUT K_MAJOR
#include "common/epilogue.cl"
#include "deform_conv/tiled/sample_producer.cl"

#include "matmul/pipeline.cl"

/* The output may have any strides, in elements. With `whole_vectors` each vector is one store. */
#define OUTPUT_PARAMS EPILOGUE_PARAMS, cldf_image_strides output_layout, int whole_vectors

INLINE index_t output_origin(const cldf_image_strides *layout, pixel p, int group)
{
    index_t at = p.image * (index_t)layout->image + group * (index_t)layout->group;
    UNROLLED (int a = 0; a < RANK; a++)
        at += p.out[a] * (index_t)layout->axis[AXIS(a)];
    return at;
}

INLINE void store_channels(epilogue e, index_t origin, index_t stride, bool whole_vectors,
                           int outputs, int vector, vec value)
{
    if (whole_vectors) {
        if (vector * VEC < outputs)
            store_outputs(e, origin / VEC + vector, value);
        return;
    }
    UNROLLED (int i = 0; i < VEC; i++)
        if (vector * VEC + i < outputs)
            store_output(e, origin + (vector * VEC + i) * stride, ELEMENT(value, i));
}

/* Partial sums are [split][row][group][vector]. */
INLINE index_t partial_at(const cldf_conv_tiles *tiles, int rows, int split, int row, int group)
{
    return ((split * (index_t)rows + row) * tiles->groups.value + group) * tiles->output_vectors;
}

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
                    store_vec(REAL_TYPE, OPEN(partials),
                              partial_at(&tiles, rows, t.split, row, t.group) + vector,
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
        UNROLLED (int v = 0; v < SUM_VECTORS; v++)
            if (row < rows)
                store_channels(OPEN_EPILOGUE, origin, output_layout.channel, whole_vectors,
                               tiles.outputs, first_vector + sum_vector(me, v),
                               vector_of_sums(&own, i, v) + biases[v]);
    }
}

/* One work-item adds up one vector of one row. Runs of 8 rows are the fastest axis, which fills
 * whole sectors in either layout. */
kernel void finish_forward(cldf_geometry geometry, cldf_conv_tiles tiles, int rows,
                           cldf_divisor vectors, CONST_BUFFER(partials), OUTPUT_PARAMS)
{
    int rest = get_global_id(0) / 8;
    const int vector = peel(&rest, vectors), group = peel(&rest, tiles.groups);
    const int row = rest * 8 + get_global_id(0) % 8;
    if (row >= rows)
        return;
    vec sum = has_bias ? load_biases(OPEN_EPILOGUE, tiles.outputs, group, vector) : 0;
#pragma unroll 4
    for (int split = 0; split < tiles.splits.value; split++)
        sum += load_vec(REAL_TYPE, OPEN(partials),
                        partial_at(&tiles, rows, split, row, group) + vector);
    store_channels(OPEN_EPILOGUE,
                   output_origin(&output_layout, pixel_of_row(&geometry, row), group),
                   output_layout.channel, whole_vectors, tiles.outputs, vector, sum);
}
