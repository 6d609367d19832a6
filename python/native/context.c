/* Opens devices, and creates the library's contexts with a log that leads to Python. */
#include "native.h"

/* An exception, such as the KeyboardInterrupt of a Ctrl-C during a compile, stays set on the
 * calling thread, where native_check finds it once the library has returned. */
static void forward_log(void *user, int32_t level, const char *line)
{
    (void)user;
    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule("cldeform._log");
    PyObject *result = module ? PyObject_CallMethod(module, "receive", "iy", level, line) : NULL;
    Py_XDECREF(result);
    Py_XDECREF(module);
    PyGILState_Release(state);
}

/* A converter for "O&", from whether to trace and the cache folder. */
static int read_params(PyObject *pair, void *out)
{
    int traces = 0;
    const char *folder = NULL;
    if (!PyArg_ParseTuple(pair, "py", &traces, &folder))
        return 0;
    *(cldf_context_params *)out =
        CLDF_INIT(cldf_context_params, .log_level = traces ? CLDF_LOG_TRACE : CLDF_LOG_INFO,
                  .log = forward_log, .cache_dir = *folder ? folder : NULL);
    return 1;
}

static PyObject *context_result(cldf_status status, cldf_context *ctx)
{
    if (native_check(status))
        return PyLong_FromVoidPtr(ctx);
    cldf_context_destroy(ctx);
    return NULL;
}

static PyObject *create_context(PyObject *Py_UNUSED(module), PyObject *args)
{
    cl_context context = NULL;
    cl_device_id device = NULL;
    cldf_context_params params;
    if (!PyArg_ParseTuple(args, "O&O&O&", native_handle, &context, native_handle, &device,
                          read_params, &params))
        return NULL;
    cldf_context *ctx = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const cldf_status status = cldf_context_create(context, device, &params, &ctx);
    PyEval_RestoreThread(thread);
    return context_result(status, ctx);
}

static PyObject *create_cuda_context(PyObject *Py_UNUSED(module), PyObject *args)
{
    int ordinal = 0;
    cldf_context_params params;
    if (!PyArg_ParseTuple(args, "iO&", &ordinal, read_params, &params))
        return NULL;
    cldf_context *ctx = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const cldf_status status = cldf_context_create_cuda(ordinal, &params, &ctx);
    PyEval_RestoreThread(thread);
    return context_result(status, ctx);
}

static PyObject *call_on_context(void (*function)(cldf_context *), PyObject *handle)
{
    cldf_context *ctx = NULL;
    if (!native_handle(handle, &ctx))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    function(ctx);
    PyEval_RestoreThread(thread);
    return native_check(CLDF_OK) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *destroy_context(PyObject *Py_UNUSED(module), PyObject *handle)
{
    return call_on_context(cldf_context_destroy, handle);
}

static PyObject *trim_context(PyObject *Py_UNUSED(module), PyObject *handle)
{
    return call_on_context(cldf_context_trim, handle);
}

static PyObject *open_device(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *selector = NULL;
    if (!PyArg_ParseTuple(args, "z", &selector))
        return NULL;
    cl_context context = NULL;
    cl_device_id device = NULL;
    cl_command_queue queue = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const cldf_status status = cldf_open_device(selector, &context, &device, &queue);
    PyEval_RestoreThread(thread);
    if (!native_check(status))
        return NULL;
    char name[1024] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    return Py_BuildValue("NNNN", PyLong_FromVoidPtr(context), PyLong_FromVoidPtr(device),
                         PyLong_FromVoidPtr(queue), PyUnicode_FromFormat("%s", name));
}

static PyObject *close_device(PyObject *Py_UNUSED(module), PyObject *args)
{
    cl_context context = NULL;
    cl_command_queue queue = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", native_handle, &context, native_handle, &queue))
        return NULL;
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    Py_RETURN_NONE;
}

PyMethodDef native_context_functions[] = {
    {"open_device", open_device, METH_VARARGS, NULL},
    {"close_device", close_device, METH_VARARGS, NULL},
    {"create_context", create_context, METH_VARARGS, NULL},
    {"create_cuda_context", create_cuda_context, METH_VARARGS, NULL},
    {"trim_context", trim_context, METH_O, NULL},
    {"destroy_context", destroy_context, METH_O, NULL},
    {0},
};
