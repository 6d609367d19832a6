/* The kernels around CLBlast's products. VEC is 1, and images may have any strides. */
#define OUTPUT_TYPE REAL_TYPE
#include "common/epilogue.cl"
#include "sampling/geometry.cl"

/* One work-item samples one channel for one row and tap, into reals laid out as
 * [row][weight group][tap][channel of the group]. */
kernel void im2col(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout, cldf_rows rows,
                   cldf_divisor offset_width, cldf_divisor group_width, BUFFER(columns))
{
    int number = get_global_id(0);
    const int in_offset_group = peel(&number, offset_width);
    const sample_id s = sample_numbered(&geometry, number);
    if (s.row >= rows.count)
        return;
    const pixel p = pixel_at(&geometry, rows.first + s.row);
    const located l = locate(OPEN_POINTS, p, s.group, s.tap);
    const footprint f = footprint_of(&l, &layout, p.image, s.group, in_offset_group);

    const int taps = geometry.taps.value, channels = geometry.groups.value * offset_width.value;
    int group = s.group * offset_width.value + in_offset_group;
    const int channel = peel(&group, group_width);
    ((global real *)OPEN(
        columns))[s.row * taps * channels + (group * taps + s.tap) * group_width.value + channel] =
        interpolate(VECTORS(global const stored_vec, OPEN(image)), &f);
}

/* One work-item adds the bias to one of `count` reals, laid out as [row][output]. */
kernel void add_bias(EPILOGUE_PARAMS, int count, cldf_divisor outputs)
{
    const int at = get_global_id(0);
    int row = at;
    if (row < count)
        store_output(OPEN_EPILOGUE, at,
                     load_real(REAL_TYPE, OPEN(output), at) +
                         load_bias(OPEN_EPILOGUE, peel(&row, outputs)));
}

#if RESIDUAL || ACTIVATION
/* As add_bias, with all of the epilogue. The rows start at first_row. */
kernel void finish_outputs(EPILOGUE_PARAMS, int count, cldf_divisor outputs, cldf_geometry geometry,
                           int first_row)
{
    const int at = get_global_id(0);
    if (at >= count)
        return;
    int row = at;
    const int channel = peel(&row, outputs);
    real sum = load_real(REAL_TYPE, OPEN(output), at) + load_bias(OPEN_EPILOGUE, channel);
#if RESIDUAL
    sum += load_residual(OPEN_EPILOGUE,
                         output_origin(&residual_layout, pixel_at(&geometry, first_row + row), 0),
                         channel);
#endif
    store_output(OPEN_EPILOGUE, at, activate(OPEN_EPILOGUE, sum));
}
#endif
