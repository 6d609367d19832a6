#include "runtime/view.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Sizes and element offsets stay below this, so that byte counts and their sums fit 64 bits. */
static const int64_t max_elements = INT64_C(1) << 56;
enum { BUFFER_ALIGNMENT = 128 }; /* What OpenCL promises for memory that it allocates. */

cldf_shape_text cldf_shape_format(int rank, const int64_t *shape)
{
    cldf_shape_text out = {"("};
    size_t used = 1;
    for (int i = 0; i < rank; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRId64,
                                 i ? ", " : "", shape[i]);
    (void)snprintf(out.text + used, sizeof out.text - used, ")");
    return out;
}

static cldf_status check_fields(const cldf_tensor *tensor, const char *name)
{
    if (tensor->dtype >= CLDF_DTYPE_COUNT)
        return cldf_invalid("%s.dtype is %u, which is no known type", name, tensor->dtype);
    if (tensor->rank > CLDF_MAX_RANK)
        return cldf_invalid("%s.rank is %u, above the limit of %d", name, tensor->rank,
                            CLDF_MAX_RANK);
    if (tensor->flags & ~(uint32_t)CLDF_TENSOR_STRIDED)
        return cldf_invalid("%s.flags is 0x%x, which has unknown bits", name, tensor->flags);
    if (tensor->memory.kind > CLDF_MEMORY_USM)
        return cldf_invalid("%s.memory.kind is %u, which is no known kind", name,
                            tensor->memory.kind);
    if (tensor->memory.kind != CLDF_MEMORY_BUFFER && tensor->memory.buffer)
        return cldf_invalid("%s.memory.kind is %u, which takes an address in offset and no buffer",
                            name, tensor->memory.kind);
    if (tensor->extension || tensor->reserved || tensor->memory.reserved)
        return cldf_invalid("%s sets extension or a reserved field; they must be zero", name);
    const size_t size = (size_t)cldf_dtype_size(tensor->dtype);
    if (tensor->memory.offset % size != 0)
        return cldf_invalid("%s.memory.offset is %zu, not a multiple of the %zu bytes of %s", name,
                            tensor->memory.offset, size, cldf_dtype_name(tensor->dtype));
    return CLDF_OK;
}

static cldf_status read_shape(const cldf_tensor *tensor, cldf_view *view)
{
    int64_t dense = 1;
    bool empty = false;
    for (int i = view->rank - 1; i >= 0; i--) {
        const int64_t size = tensor->shape[i];
        if (size < 0)
            return cldf_invalid("%s.shape[%d] is %" PRId64 ", below 0", view->name, i, size);
        view->shape[i] = size;
        if (size > 1)
            view->stride[i] = tensor->flags & CLDF_TENSOR_STRIDED ? tensor->strides[i] : dense;
        dense = cldf_mul_sat(dense, cldf_max(size, 1));
        empty |= size == 0;
    }
    if (dense >= max_elements)
        return cldf_invalid("%s has shape %s, which is too large: the limit is 2^56 elements",
                            view->name, cldf_shape_format(view->rank, view->shape).text);
    view->count = empty ? 0 : dense;
    if (empty)
        memset(view->stride, 0, sizeof view->stride);
    return CLDF_OK;
}

static cldf_status measure_reach(cldf_view *view)
{
    for (int i = 0; i < view->rank; i++) {
        const int64_t reach = cldf_mul_sat(view->stride[i], cldf_max(view->shape[i] - 1, 0));
        if (reach >= max_elements || reach <= -max_elements)
            return cldf_invalid("%s.strides[%d] is %" PRId64 ", which reaches past any buffer",
                                view->name, i, view->stride[i]);
        *(reach < 0 ? &view->lowest : &view->highest) += reach;
    }
    if (view->highest - view->lowest >= max_elements)
        return cldf_invalid("%s has strides %s, which reach past any buffer", view->name,
                            cldf_shape_format(view->rank, view->stride).text);
    return CLDF_OK;
}

cldf_status cldf_view_parse(const cldf_tensor *tensor, const char *name, cldf_role role,
                            cldf_view *view)
{
    *view = (cldf_view){.name = name, .alignment = BUFFER_ALIGNMENT};
    if (!tensor)
        return CLDF_OK;
    CLDF_TRY(check_fields(tensor, name));
    view->present = true;
    view->is_result = role == CLDF_RESULT;
    view->dtype = tensor->dtype;
    view->rank = (int)tensor->rank;
    view->span = (cldf_span){name, 0};
    view->memory = tensor->memory;
    cldf_view_lower_alignment(view, tensor->memory.offset);
    CLDF_TRY(read_shape(tensor, view));
    return measure_reach(view);
}

void cldf_view_lower_alignment(cldf_view *view, uint64_t address)
{
    /* A view that an operator lacks is all zeros. */
    while (view->alignment > 1 && address % (uint64_t)view->alignment != 0)
        view->alignment /= 2;
}

cldf_status cldf_view_require(const cldf_tensor *tensor, const char *name, cldf_role role,
                              cldf_view *view)
{
    CLDF_TRY(cldf_view_parse(tensor, name, role, view));
    return tensor ? CLDF_OK : cldf_invalid("%s is NULL", name);
}

cldf_status cldf_view_require_output(const cldf_tensor *tensor, bool backward, cldf_view *view)
{
    return backward ? cldf_view_require(tensor, "grad_output", CLDF_OPERAND, view)
                    : cldf_view_require(tensor, "output", CLDF_RESULT, view);
}

cldf_status cldf_view_parse_gradient(const cldf_tensor *tensor, const char *name,
                                     const cldf_view *operand, cldf_view *view)
{
    CLDF_TRY(cldf_view_parse(tensor, name, CLDF_RESULT, view));
    if (view->present && !operand->present)
        return cldf_invalid("%s is requested, but %s is NULL", name, operand->name);
    CLDF_TRY(cldf_view_expect_shape(view, operand->rank, operand->shape));
    return cldf_view_expect_dtype(view, operand);
}

cldf_status cldf_tensor_set_shape(cldf_tensor *output, int rank, const int64_t *shape)
{
    if (!output)
        return cldf_invalid("output is NULL");
    output->rank = (uint32_t)rank;
    for (int axis = 0; axis < CLDF_MAX_RANK; axis++)
        output->shape[axis] = axis < rank ? shape[axis] : 0;
    return CLDF_OK;
}

bool cldf_view_has_memory(const cldf_view *view)
{
    const cldf_memory *memory = &view->memory;
    return memory->kind == CLDF_MEMORY_BUFFER ? memory->buffer != NULL : memory->offset != 0;
}

cldf_status cldf_view_expect_memory(const cldf_view *view)
{
    if (view->count == 0 || cldf_view_has_memory(view))
        return CLDF_OK;
    return cldf_invalid("%s.memory.%s, but the view has %" PRId64 " elements", view->name,
                        view->memory.kind == CLDF_MEMORY_BUFFER ? "buffer is NULL" : "offset is 0",
                        view->count);
}

cldf_status cldf_view_expect_float(const cldf_view *view)
{
    if (cldf_dtype_is_float(view->dtype))
        return CLDF_OK;
    return cldf_invalid("%s has type %s, expected f32, f16, bf16 or f64", view->name,
                        cldf_dtype_name(view->dtype));
}

cldf_status cldf_view_expect_shape(const cldf_view *view, int rank, const int64_t *shape)
{
    if (!view->present ||
        (view->rank == rank && memcmp(view->shape, shape, (size_t)rank * sizeof *shape) == 0))
        return CLDF_OK;
    return cldf_invalid("%s has shape %s, expected %s", view->name,
                        cldf_shape_format(view->rank, view->shape).text,
                        cldf_shape_format(rank, shape).text);
}

cldf_status cldf_view_expect_dtype(const cldf_view *view, const cldf_view *like)
{
    if (!view->present || view->dtype == like->dtype)
        return CLDF_OK;
    return cldf_invalid("%s has type %s, expected %s like %s", view->name,
                        cldf_dtype_name(view->dtype), cldf_dtype_name(like->dtype), like->name);
}

cldf_status cldf_view_expect_coordinate_dtype(const cldf_view *view, const cldf_view *data)
{
    if (view->dtype == cldf_dtype_real(data->dtype))
        return CLDF_OK;
    return cldf_view_expect_dtype(view, data);
}

bool cldf_view_is_wide(const cldf_view *view)
{
    return view->highest > INT32_MAX || view->lowest < -INT32_MAX;
}

bool cldf_view_is_dense(const cldf_view *view)
{
    int64_t expected = 1;
    for (int axis = view->rank - 1; axis >= 0; expected *= view->shape[axis--])
        if (view->shape[axis] > 1 && view->stride[axis] != expected)
            return false;
    return true;
}

cldf_span cldf_view_at(const cldf_view *view, int64_t elements)
{
    return cldf_span_at(view->span, elements * cldf_dtype_size(view->dtype));
}
