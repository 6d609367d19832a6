/* Where the forward product's sums go: to the output, or to partial sums and from there on. */
#ifndef DEFORM_CONV_TILED_OUTPUT_CL
#define DEFORM_CONV_TILED_OUTPUT_CL

#include "common/epilogue.cl"
#include "deform_conv/tiled/params.h"
#include "sampling/geometry.cl"

/* The output may have any strides, in elements. With `whole_vectors` each vector is one store. */
#define OUTPUT_PARAMS EPILOGUE_PARAMS, cldf_image_strides output_layout, int whole_vectors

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

/* A row of vectors of 8 has all their low halves first, so that each access fills its sectors. */
INLINE void store_partial(global char *partials, const cldf_conv_tiles *tiles, index_t origin,
                          int vector, vec value)
{
#if VEC == 8 && DTYPE != F64
    global float4 *low = VECTORS(global float4, partials) + (2 * origin + vector);
    low[0] = value.lo;
    low[tiles->output_vectors] = value.hi;
#else
    store_vec(REAL_TYPE, partials, origin + vector, value);
#endif
}

INLINE vec load_partial(global const char *partials, const cldf_conv_tiles *tiles, index_t origin,
                        int vector)
{
#if VEC == 8 && DTYPE != F64
    global const float4 *low = VECTORS(global const float4, partials) + (2 * origin + vector);
    return (vec)(low[0], low[tiles->output_vectors]);
#else
    return load_vec(REAL_TYPE, partials, origin + vector);
#endif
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
        sum += load_partial(OPEN(partials), &tiles, partial_at(&tiles, rows, split, row, group),
                            vector);
#if RESIDUAL
    sum += load_residuals(OPEN_EPILOGUE,
                          output_origin(&residual_layout, pixel_of_row(&geometry, row), group),
                          tiles.outputs, vector);
#endif
    store_channels(
        OPEN_EPILOGUE, output_origin(&output_layout, pixel_of_row(&geometry, row), group),
        output_layout.channel, whole_vectors, tiles.outputs, vector, activate(OPEN_EPILOGUE, sum));
}

#endif
