/* Runs a call on PyTorch's tensors, which it knows only by their Python methods. It also makes the
 * results and the scratch, so that a warm call comes back to Python as seldom as it can. */
#include "call.h"

enum { DTYPE, SHAPE, STRIDE, DATA_PTR, IS_NEG, DEVICE, NEW_EMPTY, NAME_COUNT };
static PyObject *names[NAME_COUNT];

bool native_tensors_init(void)
{
    static const char *const spellings[NAME_COUNT] = {"dtype",  "shape",  "stride",   "data_ptr",
                                                      "is_neg", "device", "new_empty"};
    for (int i = 0; i < NAME_COUNT; i++) {
        names[i] = PyUnicode_InternFromString(spellings[i]);
        if (!names[i])
            return false;
    }
    return true;
}

typedef struct tensor_call {
    native_call call;
    PyObject *type_codes, *empty_like;
    PyObject *device; /* The first tensor's, and our own reference. */
} tensor_call;

static bool ask(PyObject *object, int method, int64_t *answer)
{
    PyObject *result = PyObject_CallMethodObjArgs(object, names[method], NULL);
    *answer = result ? PyLong_AsLongLong(result) : -1;
    Py_XDECREF(result);
    return *answer != -1 || !PyErr_Occurred();
}

static bool is_empty(const cldf_tensor *tensor)
{
    for (uint32_t i = 0; i < tensor->rank; i++)
        if (tensor->shape[i] == 0)
            return true;
    return false;
}

static bool read_storage(PyObject *object, const char *name, cldf_tensor *tensor)
{
    PyObject *strides = PyObject_CallMethodObjArgs(object, names[STRIDE], NULL);
    int64_t address = 0;
    const bool sound = strides && native_read_integers(strides, tensor->rank, tensor->strides) &&
                       ask(object, DATA_PTR, &address);
    Py_XDECREF(strides);
    tensor->memory.offset = (size_t)address;
    return sound && (address || is_empty(tensor) || native_unsupported(name, "has no storage"));
}

static bool check_usable(tensor_call *c, PyObject *object, const char *name)
{
    int64_t is_negated = 0;
    if (!ask(object, IS_NEG, &is_negated))
        return false;
    if (is_negated)
        return native_unsupported(name, "is lazily negated");
    PyObject *device = PyObject_GetAttr(object, names[DEVICE]);
    if (!device)
        return false;
    if (!c->device)
        c->device = Py_NewRef(device);
    const int is_same = PyObject_RichCompareBool(device, c->device, Py_EQ);
    Py_DECREF(device);
    return is_same == 1 || (is_same == 0 && native_unsupported(name, "is on another device"));
}

static bool read_tensor(tensor_call *c, PyObject *object, const char *name, int axes,
                        const cldf_tensor **slot)
{
    cldf_tensor *tensor = native_call_add(&c->call, slot);
    PyObject *type = check_usable(c, object, name) ? PyObject_GetAttr(object, names[DTYPE]) : NULL;
    PyObject *shape = type ? PyObject_GetAttr(object, names[SHAPE]) : NULL;
    PyObject *code = shape ? PyDict_GetItem(c->type_codes, type) : NULL;
    const bool sound = shape && native_read_type(code ? code : type, name, tensor) &&
                       native_read_shape(shape, name, axes, tensor) &&
                       read_storage(object, name, tensor);
    Py_XDECREF(shape);
    Py_XDECREF(type);
    return sound;
}

static bool read_operands(tensor_call *c, PyObject *operands)
{
    const native_operator *op = c->call.op;
    for (int i = 0; i < op->operand_count; i++) {
        PyObject *object = PyTuple_GetItem(operands, i);
        if (!object ||
            (object != Py_None && !read_tensor(c, object, op->operand_names[i], i ? 0 : op->axes,
                                               &c->call.tensors.operands[i])))
            return false;
    }
    return true;
}

/* A forward's output: `given`, or what that function makes. */
static PyObject *take_output(tensor_call *c, PyObject *operands, PyObject *given)
{
    PyObject *output = NULL;
    if (PyCallable_Check(given)) {
        PyObject *shape = native_call_output_shape(&c->call);
        if (shape)
            output = PyObject_CallFunctionObjArgs(given, PyTuple_GetItem(operands, 0), shape, NULL);
        Py_XDECREF(shape);
    } else {
        output = Py_NewRef(given);
    }
    if (output && !read_tensor(c, output, "output", 0, &c->call.tensors.output))
        Py_CLEAR(output);
    return output;
}

static PyObject *take_gradient(tensor_call *c, int i, PyObject *operand, PyObject *given)
{
    const char *name = c->call.op->operand_names[i];
    const cldf_tensor *like = c->call.tensors.operands[i], **slot = &c->call.tensors.gradients[i];
    if (given == Py_False)
        return Py_NewRef(Py_None);
    if (given != Py_True)
        return read_tensor(c, given, name, 0, slot) ? Py_NewRef(given) : NULL;
    if (!like) {
        native_invalid("the gradient of %s is requested, but %s is None", name, name);
        return NULL;
    }
    cldf_tensor *tensor = native_call_add(&c->call, slot);
    *tensor = *like;
    PyObject *gradient = PyObject_CallFunctionObjArgs(c->empty_like, operand, NULL);
    if (gradient && !read_storage(gradient, name, tensor))
        Py_CLEAR(gradient);
    return gradient;
}

static PyObject *take_gradients(tensor_call *c, PyObject *operands, PyObject *grad_output,
                                PyObject *given)
{
    if (!read_tensor(c, grad_output, "grad_output", c->call.op->axes, &c->call.tensors.output))
        return NULL;
    PyObject *gradients = PyTuple_New(c->call.op->operand_count);
    for (int i = 0; gradients && i < c->call.op->operand_count; i++) {
        PyObject *entry = PyTuple_GetItem(given, i);
        PyObject *gradient =
            entry ? take_gradient(c, i, PyTuple_GetItem(operands, i), entry) : NULL;
        if (!gradient || PyTuple_SetItem(gradients, i, gradient))
            Py_CLEAR(gradients);
    }
    return gradients;
}

/* No fewer than fill `bytes`. Only the floating-point types have operators that need scratch. */
static size_t elements_for(size_t bytes, uint32_t dtype)
{
    static const size_t sizes[] = {[CLDF_F32] = 4, [CLDF_F16] = 2, [CLDF_BF16] = 2, [CLDF_F64] = 8};
    const size_t size = dtype <= CLDF_F64 ? sizes[dtype] : 1;
    return (bytes + size - 1) / size;
}

/* The scratch is a tensor beside `output`. It is freed once the commands are enqueued, which is
 * safe because PyTorch's allocator reuses memory only in the order of its stream. */
static bool run_on_stream(native_call *call, cldf_context *ctx, PyObject *output)
{
    size_t bytes = 0;
    if (!native_scratch_size(call, ctx, &bytes))
        return false;
    cldf_launch launch = call->launch;
    if (!bytes)
        return native_call_run(call, ctx, &launch);

    PyObject *count = PyLong_FromSize_t(elements_for(bytes, call->tensors.output->dtype));
    PyObject *block =
        count ? PyObject_CallMethodObjArgs(output, names[NEW_EMPTY], count, NULL) : NULL;
    int64_t address = 0;
    bool done = block && ask(block, DATA_PTR, &address);
    const cldf_memory workspace = {
        .offset = (size_t)address, .size = bytes, .kind = CLDF_MEMORY_CUDA};
    launch.workspace = &workspace;
    done = done && native_call_run(call, ctx, &launch);
    Py_XDECREF(block);
    Py_XDECREF(count);
    return done;
}

static PyObject *run_on_tensors(PyObject *Py_UNUSED(module), PyObject *args)
{
    tensor_call c;
    cldf_context *ctx = NULL;
    void *stream_or_queue = NULL;
    PyObject *capsule = NULL, *operands = NULL, *output = NULL, *gradients = NULL;
    int is_cuda = 0, deterministic = 0, allow_tf32 = 0;
    if (!PyArg_ParseTuple(args, "(O&pOO)O&OOOOpp", native_handle, &ctx, &is_cuda, &c.type_codes,
                          &c.empty_like, native_handle, &stream_or_queue, &capsule, &operands,
                          &output, &gradients, &deterministic, &allow_tf32))
        return NULL;
    const bool backward = gradients != Py_None;
    c.device = NULL;
    PyObject *results = NULL;
    if (native_call_begin(&c.call, capsule, is_cuda ? CLDF_MEMORY_CUDA : CLDF_MEMORY_HOST, backward,
                          deterministic, allow_tf32) &&
        read_operands(&c, operands))
        results = backward ? take_gradients(&c, operands, output, gradients)
                           : take_output(&c, operands, output);
    Py_XDECREF(c.device);
    if (!results)
        return NULL;
    bool done = false;
    if (is_cuda) {
        c.call.launch.stream = stream_or_queue;
        done = run_on_stream(&c.call, ctx, backward ? output : results);
    } else {
        c.call.launch.queue = stream_or_queue;
        done = native_call_run(&c.call, ctx, &c.call.launch);
    }
    if (!done)
        Py_CLEAR(results);
    return results;
}

PyMethodDef native_tensor_functions[] = {
    {"run_on_tensors", run_on_tensors, METH_VARARGS, NULL},
    {0},
};
