#include "deform_conv/tiled/column_product.cl"

/* One work-group writes TILE_M rows by TILE_N terms of [row][weight group][term]. */
kernel TILE_GROUP void column_gradient(cldf_geometry geometry, CONST_BUFFER(grad_output), int pitch,
                                       CONST_BUFFER(packed), cldf_conv_tiles tiles, cldf_rows rows,
                                       BUFFER(columns))
{
    local slot memory[MEMORY_SLOTS];
    const tile_place t = own_tile(&tiles);
    const seat s = own_seat();
    const sums own = column_product(&geometry, OPEN(grad_output), pitch, OPEN(packed), &tiles, rows,
                                    t, s, memory);

    const int vectors = geometry.taps.value * tiles.group_vectors.value;
    UNROLLED (int i = 0; i < OWN_ROWS; i++)
        UNROLLED (int run = 0; run < OWN_RUNS; run++) {
            const int row = t.first_row + own_row(s, i),
                      vector = t.first_column / VEC + own_vector(s, run);
            if (row < rows.count && vector < vectors)
                store_vec(DTYPE, OPEN(columns),
                          (row * (index_t)tiles.groups.value + t.group) * vectors + vector,
                          own_run(&own, i, run));
        }
}
