/* Keeps each operator's settings in a capsule, and joins them with the tensors of a call. */
#include "native.h"

static const char capsule_name[] = "cldeform.operator";

static void free_operator(PyObject *capsule)
{
    PyMem_Free(PyCapsule_GetPointer(capsule, capsule_name));
}

const native_operator *native_operator_of(PyObject *capsule)
{
    return PyCapsule_GetPointer(capsule, capsule_name);
}

static PyObject *new_operator(const native_operator *settings, size_t level_entries)
{
    static uint64_t made;
    native_operator *op = PyMem_Malloc(sizeof *op + level_entries * sizeof *op->levels);
    if (!op)
        return PyErr_NoMemory();
    *op = *settings;
    op->serial = ++made;
    PyObject *capsule = PyCapsule_New(op, capsule_name, free_operator);
    if (!capsule)
        PyMem_Free(op);
    return capsule;
}

/* Converters for "O&". */

static int read_axes(PyObject *tuple, void *out)
{
    int32_t *values = out;
    return PyArg_ParseTuple(tuple, "i|ii", &values[0], &values[1], &values[2]);
}

static int read_window(PyObject *tuple, void *out)
{
    cldf_window *w = out;
    return PyArg_ParseTuple(tuple, "O&O&O&O&", read_axes, w->stride, read_axes, w->dilation,
                            read_axes, w->pad_begin, read_axes, w->pad_end);
}

static uint32_t flag_if(int condition, uint32_t flag)
{
    return condition ? flag : 0;
}

static PyObject *deform_conv(PyObject *Py_UNUSED(module), PyObject *args)
{
    static const char *const names[] = {"input", "offset", "weight", "bias", "mask"};
    native_operator op = {CLDF_OP_DEFORM_CONV, .operand_count = 5, .operand_names = names,
                          .conv = CLDF_INIT(cldf_deform_conv, .flags = 0)};
    int zero_slope = 0;
    if (!PyArg_ParseTuple(args, "iO&p", &op.axes, read_window, &op.conv.window, &zero_slope))
        return NULL;
    op.conv.flags = flag_if(zero_slope, CLDF_ZERO_SLOPE_AT_MINUS_ONE);
    return new_operator(&op, 0);
}

static PyObject *max_pool(PyObject *Py_UNUSED(module), PyObject *args)
{
    static const char *const names[] = {"input", "indices"};
    native_operator op = {CLDF_OP_MAX_POOL, .operand_count = 2, .operand_names = names,
                          .pool = CLDF_INIT(cldf_max_pool, .flags = 0)};
    int ceil_mode = 0;
    if (!PyArg_ParseTuple(args, "iO&O&p", &op.axes, read_axes, op.pool.kernel, read_window,
                          &op.pool.window, &ceil_mode))
        return NULL;
    op.pool.flags = flag_if(ceil_mode, CLDF_POOL_CEIL);
    return new_operator(&op, 0);
}

static PyObject *dcn(PyObject *Py_UNUSED(module), PyObject *args)
{
    static const char *const names[] = {"input", "offset", "mask"};
    static const char *const packed_names[] = {"input", "offset_mask"};
    native_operator op = {CLDF_OP_DCN, .dcn = CLDF_INIT(cldf_dcn, .flags = 0)};
    int remove_center = 0, packed = 0, zero_slope = 0;
    if (!PyArg_ParseTuple(args, "(ii)O&idppp", &op.dcn.kernel[0], &op.dcn.kernel[1], read_window,
                          &op.dcn.window, &op.dcn.groups, &op.dcn.offset_scale, &remove_center,
                          &packed, &zero_slope))
        return NULL;
    op.operand_count = packed ? 2 : 3;
    op.operand_names = packed ? packed_names : names;
    op.dcn.flags = flag_if(remove_center, CLDF_DCN_REMOVE_CENTER) |
                   flag_if(packed, CLDF_DCN_PACKED) |
                   flag_if(zero_slope, CLDF_ZERO_SLOPE_AT_MINUS_ONE);
    return new_operator(&op, 0);
}

/* Returns out, or NULL for an empty tuple or on failure. */
static const int64_t *copy_levels(PyObject *tuple, Py_ssize_t count, int64_t *out)
{
    if (PyErr_Occurred() || PyTuple_Size(tuple) == 0)
        return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *entry = PyTuple_GetItem(tuple, i);
        out[i] = entry ? PyLong_AsLongLong(entry) : 0;
        if (PyErr_Occurred())
            return NULL;
    }
    return out;
}

static PyObject *deform_attn(PyObject *Py_UNUSED(module), PyObject *args)
{
    static const char *const names[] = {"value", "sampling_locations", "attention_weights"};
    static const char *const fused_names[] = {"value", "sampling_offsets", "attention_logits",
                                              "reference_points"};
    PyObject *shapes = NULL, *starts = NULL, *points = NULL;
    int fused = 0, zero_slope = 0;
    if (!PyArg_ParseTuple(args, "O!O!O!pp", &PyTuple_Type, &shapes, &PyTuple_Type, &starts,
                          &PyTuple_Type, &points, &fused, &zero_slope))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(shapes) / 2;
    const uint32_t flags =
        flag_if(fused, CLDF_ATTN_SOFTMAX) | flag_if(zero_slope, CLDF_ZERO_SLOPE_AT_MINUS_ONE);
    const native_operator settings = {
        CLDF_OP_DEFORM_ATTN, .operand_count = fused ? 4 : 3,
        .operand_names = fused ? fused_names : names,
        .attention = CLDF_INIT(cldf_deform_attn, .flags = flags, .level_count = (size_t)count)};
    PyObject *capsule = new_operator(&settings, 4 * (size_t)count);
    if (!capsule)
        return NULL;
    native_operator *op = PyCapsule_GetPointer(capsule, capsule_name);
    op->attention.level_shapes = copy_levels(shapes, 2 * count, op->levels);
    op->attention.level_starts = copy_levels(starts, count, op->levels + 2 * count);
    op->attention.level_points = copy_levels(points, count, op->levels + 3 * count);
    if (PyErr_Occurred())
        Py_CLEAR(capsule);
    return capsule;
}

PyMethodDef native_operator_functions[] = {
    {"deform_conv", deform_conv, METH_VARARGS, NULL},
    {"max_pool", max_pool, METH_VARARGS, NULL},
    {"dcn", dcn, METH_VARARGS, NULL},
    {"deform_attn", deform_attn, METH_VARARGS, NULL},
    {0},
};

static native_operator with_operands(const native_operator *settings, const cldf_tensor *const *t)
{
    native_operator op = *settings;
    switch (op.kind) {
    case CLDF_OP_DEFORM_CONV:
        op.conv.input = t[0];
        op.conv.offset = t[1];
        op.conv.weight = t[2];
        op.conv.bias = t[3];
        op.conv.mask = t[4];
        break;
    case CLDF_OP_MAX_POOL:
        op.pool.input = t[0];
        op.pool.indices = t[1];
        break;
    case CLDF_OP_DCN:
        op.dcn.input = t[0];
        op.dcn.offset = t[1];
        op.dcn.mask = t[2];
        break;
    default:
        op.attention.value = t[0];
        op.attention.locations = t[1];
        op.attention.weights = t[2];
        op.attention.references = t[3];
    }
    return op;
}

cldf_status native_operator_shape(const native_operator *op, const native_tensors *tensors,
                                  cldf_tensor *output)
{
    const native_operator whole = with_operands(op, tensors->operands);
    switch (op->kind) {
    case CLDF_OP_DEFORM_CONV:
        return cldf_deform_conv_shape(&whole.conv, output);
    case CLDF_OP_MAX_POOL:
        return cldf_max_pool_shape(&whole.pool, output);
    case CLDF_OP_DCN:
        return cldf_dcn_shape(&whole.dcn, output);
    default:
        return cldf_deform_attn_shape(&whole.attention, output);
    }
}

static cldf_status forward(const native_operator *op, const cldf_tensor *output, cldf_context *ctx,
                           const cldf_launch *launch)
{
    switch (op->kind) {
    case CLDF_OP_DEFORM_CONV:
        return cldf_deform_conv_forward(ctx, &op->conv, output, launch);
    case CLDF_OP_MAX_POOL:
        return cldf_max_pool_forward(ctx, &op->pool, output, launch);
    case CLDF_OP_DCN:
        return cldf_dcn_forward(ctx, &op->dcn, output, launch);
    default:
        return cldf_deform_attn_forward(ctx, &op->attention, output, launch);
    }
}

static cldf_status backward(const native_operator *op, const cldf_tensor *grad_output,
                            const cldf_tensor *const *g, cldf_context *ctx,
                            const cldf_launch *launch)
{
    switch (op->kind) {
    case CLDF_OP_DEFORM_CONV:
        return cldf_deform_conv_backward(ctx, &op->conv, grad_output,
                                         &CLDF_INIT(cldf_deform_conv_grads, .input = g[0],
                                                    .offset = g[1], .weight = g[2], .bias = g[3],
                                                    .mask = g[4]),
                                         launch);
    case CLDF_OP_MAX_POOL:
        return cldf_max_pool_backward(ctx, &op->pool, grad_output, g[0], launch);
    case CLDF_OP_DCN:
        return cldf_dcn_backward(
            ctx, &op->dcn, grad_output,
            &CLDF_INIT(cldf_dcn_grads, .input = g[0], .offset = g[1], .mask = g[2]), launch);
    default:
        return cldf_deform_attn_backward(ctx, &op->attention, grad_output,
                                         &CLDF_INIT(cldf_deform_attn_grads, .value = g[0],
                                                    .locations = g[1], .weights = g[2],
                                                    .references = g[3]),
                                         launch);
    }
}

cldf_status native_operator_run(const native_operator *op, const native_tensors *tensors,
                                cldf_context *ctx, const cldf_launch *launch)
{
    const native_operator whole = with_operands(op, tensors->operands);
    return tensors->backward ? backward(&whole, tensors->output, tensors->gradients, ctx, launch)
                             : forward(&whole, tensors->output, ctx, launch);
}
