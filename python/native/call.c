/* Reads the tensors of a call, and runs it on host memory, on a CUDA stream or on a queue. */
#include "native.h"

typedef struct call {
    const native_operator *op;
    uint32_t memory_kind;
    native_tensors tensors;
    cldf_launch launch;
    cldf_tensor storage[2 * NATIVE_MAX_OPERANDS + 1];
    int stored;
} call;

static bool read_integers(PyObject *tuple, uint32_t count, int64_t *out)
{
    for (uint32_t i = 0; i < count; i++) {
        PyObject *entry = PyTuple_GetItem(tuple, i);
        out[i] = entry ? PyLong_AsLongLong(entry) : -1;
        if (out[i] == -1 && PyErr_Occurred())
            return false;
    }
    return true;
}

/* C takes the number of spatial axes from the tensors; in Python the function's name has it. */
static bool read_shape(PyObject *shape, const char *name, int axes, cldf_tensor *tensor)
{
    const Py_ssize_t rank = PyTuple_Size(shape);
    if (rank < 0)
        return false;
    if (rank <= CLDF_MAX_RANK && (!axes || rank == axes + 2)) {
        tensor->rank = (uint32_t)rank;
        return read_integers(shape, tensor->rank, tensor->shape);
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

static bool read_view(call *c, PyObject *view, const char *name, int axes, const cldf_tensor **out)
{
    if (view == Py_None)
        return true;
    cldf_tensor *tensor = &c->storage[c->stored++];
    *tensor = (cldf_tensor){.memory.kind = c->memory_kind, .flags = CLDF_TENSOR_STRIDED};
    *out = tensor;
    PyObject *type = NULL, *shape = NULL, *strides = NULL;
    unsigned long long offset = 0;
    if (!PyArg_ParseTuple(view, "OOOK|O&", &type, &shape, &strides, &offset, native_handle,
                          &tensor->memory.buffer))
        return false;
    if (!PyLong_CheckExact(type))
        return native_invalid("%s has type %S, which no operator takes", name, type);
    tensor->dtype = (uint32_t)PyLong_AsLong(type);
    tensor->memory.offset = offset;
    return read_shape(shape, name, axes, tensor) &&
           read_integers(strides, tensor->rank, tensor->strides);
}

/* One view for each operand. The first must have `axes` spatial axes, unless that is 0. */
static bool read_views(call *c, PyObject *list, int axes, const cldf_tensor **out)
{
    for (int i = 0; i < c->op->operand_count; i++) {
        PyObject *view = PyList_GetItem(list, i);
        if (!view || !read_view(c, view, c->op->operand_names[i], i ? 0 : axes, &out[i]))
            return false;
    }
    return true;
}

/* The call borrows from `tuple`, whose operator and path are immutable. */
static bool read_call(PyObject *tuple, uint32_t memory_kind, call *c)
{
    PyObject *capsule = NULL, *operands = NULL, *output = NULL, *gradients = NULL;
    int deterministic = 0, allow_tf32 = 0;
    const char *path = NULL;
    if (!PyArg_ParseTuple(tuple, "OOOOppz", &capsule, &operands, &output, &gradients,
                          &deterministic, &allow_tf32, &path))
        return false;
    const bool backward = gradients != Py_None;
    c->op = native_operator_of(capsule);
    c->memory_kind = memory_kind;
    c->tensors = (native_tensors){.backward = backward};
    c->launch = CLDF_INIT(cldf_launch, .path = path,
                          .flags = (deterministic ? CLDF_DETERMINISTIC : 0) |
                                   (allow_tf32 ? CLDF_ALLOW_TF32 : 0));
    c->stored = 0;
    return c->op && read_views(c, operands, c->op->axes, c->tensors.operands) &&
           read_view(c, output, backward ? "grad_output" : "output", c->op->axes,
                     &c->tensors.output) &&
           (!backward || read_views(c, gradients, 0, c->tensors.gradients));
}

static bool run(const call *c, cldf_context *ctx, const cldf_launch *launch)
{
    PyThreadState *thread = PyEval_SaveThread();
    const cldf_status status = native_operator_run(c->op, &c->tensors, ctx, launch);
    PyEval_RestoreThread(thread);
    return native_check(status);
}

static PyObject *output_shape(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *capsule = NULL, *shapes = NULL;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &shapes))
        return NULL;
    const native_operator *op = native_operator_of(capsule);
    if (!op)
        return NULL;
    cldf_tensor storage[NATIVE_MAX_OPERANDS] = {0}, output = {0};
    native_tensors tensors = {0};
    for (int i = 0; i < op->operand_count; i++) {
        PyObject *shape = PyList_GetItem(shapes, i);
        if (shape == Py_None)
            continue;
        if (!shape || !read_shape(shape, op->operand_names[i], i ? 0 : op->axes, &storage[i]))
            return NULL;
        tensors.operands[i] = &storage[i];
    }
    if (!native_check(native_operator_shape(op, &tensors, &output)))
        return NULL;
    PyObject *result = PyTuple_New(output.rank);
    for (uint32_t i = 0; result && i < output.rank; i++) {
        PyObject *size = PyLong_FromLongLong(output.shape[i]);
        if (!size || PyTuple_SetItem(result, i, size))
            Py_CLEAR(result);
    }
    return result;
}

static PyObject *run_on_host(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    cl_command_queue queue = NULL;
    PyObject *tuple = NULL;
    call c;
    if (!PyArg_ParseTuple(args, "O&OO&", native_handle, &ctx, &tuple, native_handle, &queue) ||
        !read_call(tuple, CLDF_MEMORY_HOST, &c))
        return NULL;
    c.launch.queue = queue;
    return run(&c, ctx, &c.launch) ? Py_NewRef(Py_None) : NULL;
}

/* The block goes back to its allocator when the commands are enqueued, so the allocator must hand
 * it out again only in the order of the stream. */
static bool run_with_workspace(call *c, cldf_context *ctx, PyObject *allocate, size_t size)
{
    PyObject *block = PyObject_CallFunction(allocate, "n", (Py_ssize_t)size);
    PyObject *address = block ? PyObject_CallMethod(block, "data_ptr", NULL) : NULL;
    bool done = false;
    if (address) {
        const cldf_memory workspace = {
            .offset = PyLong_AsSize_t(address), .size = size, .kind = CLDF_MEMORY_CUDA};
        cldf_launch launch = c->launch;
        launch.workspace = &workspace;
        done = !PyErr_Occurred() && run(c, ctx, &launch);
    }
    Py_XDECREF(address);
    Py_XDECREF(block);
    return done;
}

static PyObject *run_on_stream(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    void *stream = NULL;
    PyObject *tuple = NULL, *allocate = NULL;
    call c;
    if (!PyArg_ParseTuple(args, "O&OO&O", native_handle, &ctx, &tuple, native_handle, &stream,
                          &allocate) ||
        !read_call(tuple, CLDF_MEMORY_CUDA, &c))
        return NULL;
    c.launch.stream = stream;
    cldf_report report = CLDF_INIT(cldf_report, .scratch_bytes = 0);
    cldf_launch preparation = c.launch;
    preparation.flags |= CLDF_PREPARE_ONLY;
    preparation.report = &report;
    if (!run(&c, ctx, &preparation))
        return NULL;
    const bool done = report.scratch_bytes
                          ? run_with_workspace(&c, ctx, allocate, report.scratch_bytes)
                          : run(&c, ctx, &c.launch);
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *run_on_queue(PyObject *Py_UNUSED(module), PyObject *args)
{
    cldf_context *ctx = NULL;
    cl_command_queue queue = NULL;
    PyObject *tuple = NULL, *events = NULL;
    call c;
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
    PyObject *result = sound && run(&c, ctx, &c.launch) ? PyLong_FromVoidPtr(done) : NULL;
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

PyMethodDef native_call_functions[] = {
    {"output_shape", output_shape, METH_VARARGS, NULL},
    {"run_on_host", run_on_host, METH_VARARGS, NULL},
    {"run_on_stream", run_on_stream, METH_VARARGS, NULL},
    {"run_on_queue", run_on_queue, METH_VARARGS, NULL},
    {0},
};
