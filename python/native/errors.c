/* Raises the exceptions of cldeform._errors. */
#include "native.h"

#include <stdarg.h>

/* Takes over the reference to message. */
static bool raise_error(const char *class_name, PyObject *message)
{
    PyObject *module = message ? PyImport_ImportModule("cldeform._errors") : NULL;
    PyObject *type = module ? PyObject_GetAttrString(module, class_name) : NULL;
    if (type)
        PyErr_SetObject(type, message);
    Py_XDECREF(type);
    Py_XDECREF(module);
    Py_XDECREF(message);
    return false;
}

bool native_check(cldf_status status)
{
    if (PyErr_Occurred())
        return false;
    if (status == CLDF_OK)
        return true;
    const char *class_name = "Error";
    if (status == CLDF_ERROR_INVALID)
        class_name = "ArgumentError";
    else if (status == CLDF_ERROR_UNSUPPORTED)
        class_name = "UnsupportedError";
    return raise_error(class_name, PyUnicode_FromFormat("%s", cldf_last_error()));
}

bool native_invalid(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *message = PyUnicode_FromFormatV(format, values);
    va_end(values);
    return raise_error("ArgumentError", message);
}

bool native_unsupported(const char *name, const char *reason)
{
    return raise_error("UnsupportedError", PyUnicode_FromFormat("%s %s", name, reason));
}
