/* Sums each row's samples: the forward pass of DCN and attention, and with MIX above 0, of
 * convolutions with small groups. */
#include "common/epilogue.cl"
#include "sampling/geometry.cl"
#if MIX
#include "sampling/mix.cl"
#endif

/* One work-item computes one vector of one row. The output has `pitch` vectors per position. */
kernel void aggregate(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                      CONST_BUFFER(mixes), EPILOGUE_PARAMS, int pitch, cldf_divisor width,
                      cldf_rows rows)
{
    int row = get_global_id(0);
    const int vector = peel(&row, width), group = peel(&row, geometry.groups);
    if (row >= rows.count)
        return;
    const pixel p = pixel_of_row(&geometry, rows.first + row);
    const int in_line = group * width.value + vector;

    vec sum = 0;
#pragma unroll 2
    for (int tap = 0; tap < geometry.taps.value; tap++) {
        const located l = locate(OPEN_POINTS, p, group, tap);
        const footprint f = footprint_of(&l, &layout, p.image, group, vector);
        const vec value = interpolate(VECTORS(global const stored_vec, OPEN(image)), &f);
#if MIX
        sum += apply_mix(OPEN(mixes), geometry.groups.value * width.value, tap, in_line, value);
#else
        sum += value;
#endif
    }
    if (MIX && has_bias)
        sum += load_biases(OPEN_EPILOGUE, width.value * VEC, group, vector);
#if RESIDUAL
    sum += load_residuals(OPEN_EPILOGUE, output_origin(&residual_layout, p, group),
                          width.value * VEC, vector);
#endif
    store_outputs(OPEN_EPILOGUE, flat_index(&geometry, p) * (index_t)pitch + in_line,
                  activate(OPEN_EPILOGUE, sum));
}
