/* The module's entry point. */
#include "native.h"

int native_handle(PyObject *integer, void *handle)
{
    *(void **)handle = PyLong_AsVoidPtr(integer);
    return !PyErr_Occurred();
}

static PyObject *type_codes(void)
{
    return Py_BuildValue("{si si si si si si si si si si si si}", "float32", CLDF_F32, "float16",
                         CLDF_F16, "bfloat16", CLDF_BF16, "float64", CLDF_F64, "int8", CLDF_I8,
                         "int16", CLDF_I16, "int32", CLDF_I32, "int64", CLDF_I64, "uint8", CLDF_U8,
                         "uint16", CLDF_U16, "uint32", CLDF_U32, "uint64", CLDF_U64);
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "cldeform._native"};
    PyObject *module = PyModule_Create(&definition);
    PyObject *codes = module ? type_codes() : NULL;
    if (!codes || PyModule_AddObjectRef(module, "TYPE_CODES", codes) ||
        PyModule_AddFunctions(module, native_context_functions) ||
        PyModule_AddFunctions(module, native_operator_functions) ||
        PyModule_AddFunctions(module, native_array_functions) ||
        PyModule_AddFunctions(module, native_tensor_functions) || !native_tensors_init())
        Py_CLEAR(module);
    Py_XDECREF(codes);
    return module;
}
