/* Runs a call on arrays that Python has described as tuples, in host memory or OpenCL buffers. */
#include "call.h"

static bool read_view(native_call *c, PyObject *view, const char *name, int axes,
                      const cldf_tensor **slot)
{
    if (view == Py_None)
        return true;
    cldf_tensor *tensor = native_call_add(c, slot);
    PyObject *type = NULL, *shape = NULL, *strides = NULL;
    unsigned long long offset = 0;
    if (!PyArg_ParseTuple(view, "OOOK|O&", &type, &shape, &strides, &offset, native_handle,
                          &tensor->memory.buffer))
        return false;
    tensor->memory.offset = offset;
    if (strides == Py_None)
        tensor->flags = 0;
    return native_read_type(type, name, tensor) && native_read_shape(shape, name, axes, tensor) &&
           (strides == Py_None || native_read_integers(strides, tensor->rank, tensor->strides));
}

/* One view for each operand. The first must have `axes` spatial axes, unless that is 0. */
static bool read_views(native_call *c, PyObject *list, int axes, const cldf_tensor **out)
{
    for (int i = 0; i < c->op->operand_count; i++) {
        PyObject *view = PyList_GetItem(list, i);
        if (!view || !read_view(c, view, c->op->operand_names[i], i ? 0 : axes, &out[i]))
            return false;
    }
    return true;
}

/* The call borrows from `tuple`, whose operator and path are immutable. */
static bool read_call(PyObject *tuple, uint32_t memory_kind, native_call *c)
{
    PyObject *capsule = NULL, *operands = NULL, *output = NULL, *gradients = NULL;
    int deterministic = 0, allow_tf32 = 0;
    const char *path = NULL;
    if (!PyArg_ParseTuple(tuple, "OOOOppz", &capsule, &operands, &output, &gradients,
                          &deterministic, &allow_tf32, &path))
        return false;
    const bool backward = gradients != Py_None;
    if (!native_call_begin(c, capsule, memory_kind, backward, deterministic, allow_tf32))
        return false;
    c->launch.path = path;
    return read_views(c, operands, c->op->axes, c->tensors.operands) &&
           read_view(c, output, backward ? "grad_output" : "output", c->op->axes,
                     &c->tensors.output) &&
           (!backward || read_views(c, gradients, 0, c->tensors.gradients));
}

static PyObject *output_shape(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule = NULL, *shapes = NULL;
    native_call c;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &shapes) ||
        !native_call_begin(&c, capsule, CLDF_MEMORY_HOST, false, false, false))
        return NULL;
    for (int i = 0; i < c.op->operand_count; i++) {
        PyObject *shape = PyList_GetItem(shapes, i);
        if (shape == Py_None)
            continue;
        cldf_tensor *tensor = native_call_add(&c, &c.tensors.operands[i]);
        if (!shape || !native_read_shape(shape, c.op->operand_names[i], i ? 0 : c.op->axes, tensor))
            return NULL;
    }
    return native_call_output_shape(&c);
}

static PyObject *prepare(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    PyObject *tuple = NULL;
    native_call c;
    if (!PyArg_ParseTuple(args, "O&O", native_handle, &ctx, &tuple) ||
        !read_call(tuple, CLDF_MEMORY_HOST, &c))
        return NULL;
    c.launch.flags |= CLDF_PREPARE_ONLY;
    return native_call_run(&c, ctx, &c.launch) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *run_on_host(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    cl_command_queue queue = NULL;
    PyObject *tuple = NULL;
    native_call c;
    if (!PyArg_ParseTuple(args, "O&OO&", native_handle, &ctx, &tuple, native_handle, &queue) ||
        !read_call(tuple, CLDF_MEMORY_HOST, &c))
        return NULL;
    c.launch.queue = queue;
    return native_call_run(&c, ctx, &c.launch) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *run_on_queue(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    cl_command_queue queue = NULL;
    PyObject *tuple = NULL, *events = NULL;
    native_call c;
    if (!PyArg_ParseTuple(args, "O&OO&O!", native_handle, &ctx, &tuple, native_handle, &queue,
                          &PyList_Type, &events) ||
        !read_call(tuple, CLDF_MEMORY_BUFFER, &c))
        return NULL;
    const Py_ssize_t count = PyList_Size(events);
    cl_event *wait = PyMem_Calloc((size_t)count, sizeof *wait), done = NULL;
    if (!wait)
        return PyErr_NoMemory();
    bool sound = true;
    for (Py_ssize_t i = 0; sound && i < count; i++)
        sound = native_handle(PyList_GetItem(events, i), &wait[i]);
    c.launch.queue = queue;
    c.launch.wait = count ? wait : NULL;
    c.launch.wait_count = (size_t)count;
    c.launch.done = &done;
    PyObject *result =
        sound && native_call_run(&c, ctx, &c.launch) ? PyLong_FromVoidPtr(done) : NULL;
    PyMem_Free(wait);
    if (!result && done) {
        /* Nobody gets the event, so nobody could wait before reusing the results' memory. */
        PyThreadState *thread = PyEval_SaveThread();
        clWaitForEvents(1, &done);
        PyEval_RestoreThread(thread);
        clReleaseEvent(done);
    }
    return result;
}

PyMethodDef native_array_functions[] = {
    {"output_shape", output_shape, METH_VARARGS, NULL},
    {"prepare", prepare, METH_VARARGS, NULL},
    {"run_on_host", run_on_host, METH_VARARGS, NULL},
    {"run_on_queue", run_on_queue, METH_VARARGS, NULL},
    {0},
};
