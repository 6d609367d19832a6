/* One call of an operator, as arrays.c and tensors.c put it together. */
#ifndef CLDF_PYTHON_CALL_H
#define CLDF_PYTHON_CALL_H

#include "native.h"

typedef struct native_call {
    const native_operator *op;
    uint32_t memory_kind;
    native_tensors tensors;
    cldf_launch launch;
    cldf_tensor storage[2 * NATIVE_MAX_OPERANDS + 1];
    int stored;
} native_call;

bool native_call_begin(native_call *call, PyObject *capsule, uint32_t memory_kind, bool backward,
                       bool deterministic, bool allow_tf32);
/* A new strided tensor, which the call holds and *slot points to. */
cldf_tensor *native_call_add(native_call *call, const cldf_tensor **slot);
/* Releases the GIL meanwhile. */
bool native_call_run(const native_call *call, cldf_context *ctx, const cldf_launch *launch);
/* The workspace that this call needs. In scratch_sizes.c. */
bool native_scratch_size(const native_call *call, cldf_context *ctx, size_t *bytes);
/* A tuple, from the operands' shapes. */
PyObject *native_call_output_shape(const native_call *call);

/* `type` is a code, or else the name of a type that has none. */
bool native_read_type(PyObject *type, const char *name, cldf_tensor *tensor);
/* The tensor must have `axes` spatial axes, unless that is 0. */
bool native_read_shape(PyObject *shape, const char *name, int axes, cldf_tensor *tensor);
bool native_read_integers(PyObject *tuple, size_t count, int64_t *out);

#endif
