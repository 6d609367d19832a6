#include "prims/window.h"

#include "base/arith.h"
#include "base/error.h"

#include <inttypes.h>

static cldf_status check_fields(const cldf_window *window, int axes)
{
    const struct {
        const char *name;
        const int32_t *values;
    } fields[] = {{"stride", window->stride},
                  {"dilation", window->dilation},
                  {"pad_begin", window->pad_begin},
                  {"pad_end", window->pad_end}};
    for (size_t f = 0; f < CLDF_COUNT(fields); f++)
        for (int i = 0; i < 3; i++) {
            const int32_t value = fields[f].values[i];
            if (value < 0 || value >= CLDF_MAX_EXTENT)
                return cldf_invalid("window.%s[%d] is %d, %s", fields[f].name, i, value,
                                    value < 0 ? "below 0" : "above the limit of 2^30 - 1");
            if (i >= axes && value != 0)
                return cldf_invalid("window.%s[%d] is %d, but the input has only %d spatial axes",
                                    fields[f].name, i, value, axes);
        }
    return CLDF_OK;
}

static cldf_status parse_axis(const cldf_window *window, int axis, int64_t in, int64_t kernel,
                              cldf_window_rules rules, cldf_sliding *sliding)
{
    if (kernel < 1)
        return cldf_invalid("the kernel size on spatial axis %d is %" PRId64 ", below 1", axis,
                            kernel);
    if (in < 1)
        return cldf_invalid("the input size on spatial axis %d is %" PRId64 ", below 1", axis, in);
    const int64_t dilation = window->dilation[axis] ? window->dilation[axis] : 1;
    const int64_t default_stride = rules.stride_defaults_to_kernel ? kernel : 1;
    const int64_t stride = window->stride[axis] ? window->stride[axis] : default_stride;
    const int64_t padded = in + window->pad_begin[axis] + window->pad_end[axis];
    const int64_t reach = cldf_add_sat(cldf_mul_sat(dilation, kernel - 1), 1);
    if (padded >= CLDF_MAX_EXTENT || reach >= CLDF_MAX_EXTENT)
        return cldf_invalid("on spatial axis %d the padded input has size %" PRId64
                            " and the dilated kernel %" PRId64 "; the limit is 2^30 - 1",
                            axis, padded, reach);

    const int64_t slack = padded - reach + (rules.ceil ? stride - 1 : 0);
    int64_t out = slack < 0 ? 0 : slack / stride + 1;
    if (rules.ceil && (out - 1) * stride >= in + window->pad_begin[axis])
        out--;
    if (out < 1)
        return cldf_invalid("on spatial axis %d the input has size %" PRId64 " (%" PRId64
                            " with padding), smaller than the kernel's %" PRId64 " (%" PRId64
                            " with dilation)",
                            axis, in, padded, kernel, reach);

    const int slot = 3 - sliding->axes + axis;
    sliding->in[slot] = (int32_t)in;
    sliding->out[slot] = (int32_t)out;
    sliding->kernel[slot] = (int32_t)kernel;
    sliding->stride[slot] = (int32_t)stride;
    sliding->dilation[slot] = (int32_t)dilation;
    sliding->pad_begin[slot] = window->pad_begin[axis];
    return CLDF_OK;
}

cldf_status cldf_sliding_parse(const cldf_window *window, int axes, const int64_t *in,
                               const int64_t *kernel, cldf_window_rules rules,
                               cldf_sliding *sliding)
{
    *sliding = (cldf_sliding){.axes = axes,
                              .in = {1, 1, 1},
                              .out = {1, 1, 1},
                              .kernel = {1, 1, 1},
                              .stride = {1, 1, 1},
                              .dilation = {1, 1, 1}};
    CLDF_TRY(check_fields(window, axes));
    for (int axis = 0; axis < axes; axis++)
        CLDF_TRY(parse_axis(window, axis, in[axis], kernel[axis], rules, sliding));
    return CLDF_OK;
}

int64_t cldf_volume(const int32_t size[3])
{
    return cldf_mul_sat((int64_t)size[0] * size[1], size[2]);
}
