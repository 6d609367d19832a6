/* The gradient of the sampled values: the output's gradient times the transposed weights. Its
 * columns are a weight group's terms. */
#ifndef DEFORM_CONV_TILED_COLUMN_PRODUCT_CL
#define DEFORM_CONV_TILED_COLUMN_PRODUCT_CL

#define ACROSS 0
#include "deform_conv/tiled/tile_place.cl"
#include "matmul/row_producer.cl"
#include "sampling/geometry.cl"

#include "matmul/pipeline.cl"

/* grad_output has `pitch` vectors per position. The tile's rows count from the range's first. */
INLINE sums column_product(const cldf_geometry *g, global const char *grad_output, int pitch,
                           global const char *packed, const cldf_conv_tiles *tiles, cldf_rows rows,
                           tile_place t, seat s, local slot *memory)
{
    index_t origins[PIECES];
    UNROLLED (int turn = 0; turn < PIECES; turn++) {
        const int row =
            rows.first + min(t.first_row + row_of_line(LINE_OF(turn, SLOTS)), rows.count - 1);
        origins[turn] =
            flat_index(g, pixel_of_row(g, row)) * (index_t)pitch + t.group * tiles->output_vectors;
    }
    const factor gradients = {(global const stored_vec *)grad_output, origins,
                              tiles->output_vectors};
    return multiply(gradients, packed_stream(packed, tiles, t), s, memory, 0, tiles->stages);
}

#endif
