/* The gradient of the sampled values: the output's gradient times the transposed weights. Its
 * columns are a weight group's terms. */
#ifndef DEFORM_CONV_TILED_COLUMN_PRODUCT_CL
#define DEFORM_CONV_TILED_COLUMN_PRODUCT_CL

#define A_LAYOUT K_MAJOR
#include "deform_conv/tiled/tile_place.cl"
#include "matmul/row_producer.cl"
#include "sampling/geometry.cl"

#include "matmul/pipeline.cl"

/* grad_output has `pitch` vectors per position. The tile's rows count from the range's first. */
INLINE sums column_product(const cldf_geometry *g, global const char *grad_output, int pitch,
                           global const char *packed, const cldf_conv_tiles *tiles, cldf_rows rows,
                           tile_place t, lane_place me, local tile_vector *memory)
{
    index_t origins[A_ROUNDS];
    UNROLLED (int r = 0; r < A_ROUNDS; r++) {
        const int row = rows.first +
                        min(t.first_row + row_of_line(OWN_LINE(r, A_LINE_VECTORS)), rows.count - 1);
        origins[r] =
            flat_index(g, pixel_of_row(g, row)) * (index_t)pitch + t.group * tiles->output_vectors;
    }
    const a_source gradients = {VECTORS(global const stored_vec, grad_output), origins,
                                tiles->output_vectors};
    return multiply(gradients, own_weights(packed, tiles, t), me, memory, 0, tiles->k_blocks);
}

#endif
