#include "call.h"

bool native_read_integers(PyObject *tuple, size_t count, int64_t *out)
{
    for (size_t i = 0; i < count; i++) {
        PyObject *entry = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        out[i] = entry ? PyLong_AsLongLong(entry) : -1;
        if (out[i] == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

bool native_read_type(PyObject *type, const char *name, cldf_tensor *tensor)
{
    if (!PyLong_CheckExact(type))
        return native_invalid("%s has type %S, which no operator takes", name, type);
    tensor->dtype = (uint32_t)PyLong_AsLong(type);
    return true;
}

/* C takes the number of spatial axes from the tensors; in Python the function's name has it. */
bool native_read_shape(PyObject *shape, const char *name, int axes, cldf_tensor *tensor)
{
    const Py_ssize_t rank = PyTuple_Size(shape);
    if (rank < 0)
        return false;
    if (rank <= CLDF_MAX_RANK && (!axes || rank == axes + 2)) {
        tensor->rank = (uint32_t)rank;
        return native_read_integers(shape, tensor->rank, tensor->shape);
    }
    PyObject *plain = PySequence_Tuple(shape);
    if (plain && axes)
        native_invalid("%s must have %d axes (batch, channels and %d spatial), but has shape %S",
                       name, axes + 2, axes, plain);
    else if (plain)
        native_invalid("%s has shape %S, more axes than any operator takes", name, plain);
    Py_XDECREF(plain);
    return false;
}

bool native_call_begin(native_call *call, PyObject *capsule, uint32_t memory_kind, bool backward,
                       bool deterministic, bool allow_tf32)
{
    call->op = native_operator_of(capsule);
    call->memory_kind = memory_kind;
    call->tensors = (native_tensors){.backward = backward};
    call->launch = CLDF_INIT(cldf_launch, .flags = (deterministic ? CLDF_DETERMINISTIC : 0) |
                                                   (allow_tf32 ? CLDF_ALLOW_TF32 : 0));
    call->stored = 0;
    return call->op != NULL;
}

cldf_tensor *native_call_add(native_call *call, const cldf_tensor **slot)
{
    cldf_tensor *tensor = &call->storage[call->stored++];
    *tensor = (cldf_tensor){.memory.kind = call->memory_kind, .flags = CLDF_TENSOR_STRIDED};
    *slot = tensor;
    return tensor;
}

bool native_call_run(const native_call *call, cldf_context *ctx, const cldf_launch *launch)
{
    PyThreadState *thread = PyEval_SaveThread();
    const cldf_status status = native_operator_run(call->op, &call->tensors, ctx, launch);
    PyEval_RestoreThread(thread);
    return native_check(status);
}

PyObject *native_call_output_shape(const native_call *call)
{
    cldf_tensor output = {0};
    if (!native_check(native_operator_shape(call->op, &call->tensors, &output)))
        return NULL;
    PyObject *result = PyTuple_New(output.rank);
    for (uint32_t i = 0; result && i < output.rank; i++) {
        PyObject *size = PyLong_FromLongLong(output.shape[i]);
        if (!size || PyTuple_SetItem(result, i, size))
            Py_CLEAR(result);
    }
    return result;
}
