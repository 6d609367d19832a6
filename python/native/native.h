/* cldeform._native: turns Python's objects into the library's structs, and calls it.
 *
 * It keeps to Python's stable ABI and links no array library. python/cldeform/_native.pyi describes
 * its functions. As in Python's own API, a function that returns false or NULL has set an
 * exception. */
#ifndef CLDF_PYTHON_NATIVE_H
#define CLDF_PYTHON_NATIVE_H

#include <Python.h>

#include <cldeform.h>
#include <stdbool.h>

/* ---- errors.c ---- */

/* Raises the exception of a failed call. Also false if the log callback raised one meanwhile. */
bool native_check(cldf_status status);
/* Raises cldeform.ArgumentError, with a format of PyUnicode_FromFormat's. */
bool native_invalid(const char *format, ...);
/* Raises cldeform.UnsupportedError. */
bool native_unsupported(const char *name, const char *reason);

/* ---- operator.c ---- */

enum { NATIVE_MAX_OPERANDS = 5 };

/* A C operator with its settings, and without its tensors. It never changes once it is made. */
typedef struct native_operator {
    int32_t kind; /* CLDF_OP_*. */
    int axes;     /* The spatial axes that the Python function's name promises, or 0. */
    int operand_count;
    uint64_t serial; /* Unlike its address, no later operator has it. */
    const char *const *operand_names;
    union {
        cldf_deform_conv conv;
        cldf_max_pool pool;
        cldf_dcn dcn;
        cldf_deform_attn attention;
    };
    int64_t levels[]; /* What attention's pointers point to. */
} native_operator;

/* The tensors of one call. Absent ones are NULL. */
typedef struct native_tensors {
    bool backward;
    const cldf_tensor *operands[NATIVE_MAX_OPERANDS], *gradients[NATIVE_MAX_OPERANDS];
    const cldf_tensor *output; /* In a backward, its gradient. */
} native_tensors;

const native_operator *native_operator_of(PyObject *capsule);
/* These two need no GIL. */
cldf_status native_operator_shape(const native_operator *op, const native_tensors *tensors,
                                  cldf_tensor *output);
cldf_status native_operator_run(const native_operator *op, const native_tensors *tensors,
                                cldf_context *ctx, const cldf_launch *launch);

/* ---- The module ---- */

extern PyMethodDef native_operator_functions[], native_context_functions[];
extern PyMethodDef native_array_functions[], native_tensor_functions[];
bool native_tensors_init(void);

/* A converter for PyArg_ParseTuple's "O&": a handle from a Python integer. */
int native_handle(PyObject *integer, void *handle);

#endif
