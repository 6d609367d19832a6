#include "deform_conv/tiled/column_product.cl"

/* One work-group writes TILE_M rows by TILE_N terms of [row][weight group][term]. */
kernel TILE_KERNEL void column_gradient(cldf_geometry geometry, CONST_BUFFER(grad_output),
                                        int pitch, CONST_BUFFER(packed), cldf_conv_tiles tiles,
                                        cldf_rows rows, BUFFER(columns))
{
    local tile_vector memory[A_VECTORS + ENGINE_VECTORS];
    ASSERT_LOCAL_BYTES(sizeof memory);
    const tile_place t = own_tile(&tiles);
    const lane_place me = own_lane(memory + A_VECTORS);
    const sums own = column_product(&geometry, OPEN(grad_output), pitch, OPEN(packed), &tiles, rows,
                                    t, me, memory);

    const int vectors = geometry.taps.value * tiles.group_vectors.value;
    UNROLLED (int i = 0; i < SUM_ROWS; i++)
        UNROLLED (int v = 0; v < SUM_VECTORS; v++) {
            const int row = t.first_row + sum_row(me, i),
                      vector = t.first_column / VEC + sum_vector(me, v);
            if (row < rows.count && vector < vectors)
                store_vec(DTYPE, OPEN(columns),
                          (row * (index_t)tiles.groups.value + t.group) * vectors + vector,
                          vector_of_sums(&own, i, v));
        }
}
