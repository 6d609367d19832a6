#include "verify/layout.h"

#include "base/arith.h"

int64_t layout_count(const cldf_tensor *tensor)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        count = cldf_mul_sat(count, tensor->shape[axis]);
    return count;
}

static void pack(cldf_tensor *tensor, int fastest_axis)
{
    int64_t stride = 1;
    if (fastest_axis >= 0) {
        tensor->strides[fastest_axis] = 1;
        stride = tensor->shape[fastest_axis];
    }
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--) {
        if (axis == fastest_axis)
            continue;
        tensor->strides[axis] = stride;
        stride = cldf_mul_sat(stride, tensor->shape[axis]);
    }
    tensor->flags |= CLDF_TENSOR_STRIDED;
}

void layout_set_dense(cldf_tensor *tensor)
{
    pack(tensor, -1);
}

void layout_set_channels_last(cldf_tensor *tensor)
{
    pack(tensor, tensor->rank > 1 ? 1 : -1);
}

int64_t layout_offset(const cldf_tensor *tensor, int64_t index)
{
    int64_t offset = 0;
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--) {
        offset += index % tensor->shape[axis] * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    return offset;
}

layout_range layout_span(const cldf_tensor *tensor)
{
    if (layout_count(tensor) == 0)
        return (layout_range){0, 0};
    layout_range range = {0, 1};
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        const int64_t reach = cldf_mul_sat(tensor->shape[axis] - 1, tensor->strides[axis]);
        range.begin = cldf_add_sat(range.begin, cldf_min(reach, 0));
        range.end = cldf_add_sat(range.end, cldf_max(reach, 0));
    }
    return range;
}

void layout_advance(const cldf_tensor *tensor, layout_cursor *cursor)
{
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--) {
        cursor->offset += tensor->strides[axis];
        if (++cursor->index[axis] < tensor->shape[axis])
            return;
        cursor->offset -= tensor->shape[axis] * tensor->strides[axis];
        cursor->index[axis] = 0;
    }
}
