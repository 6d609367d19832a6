/* NumPy's .npy format. */
#ifndef CLDF_CLI_NPY_H
#define CLDF_CLI_NPY_H

#include "cldeform.h"

#include <stdio.h>

/* Row-major, in the host's byte order. */
typedef struct npy_array {
    cldf_tensor view; /* Only its type, rank and shape. */
    void *data;       /* Owned. */
} npy_array;

/* Reads versions 1 to 3, in either axis order and byte order. Booleans become U8. On success the
 * caller frees array->data. */
cldf_status npy_parse(const void *bytes, size_t size, npy_array *array);

/* Refuses a finite value that the type cannot hold. Floating-point types round. */
cldf_status npy_convert(npy_array *array, uint32_t dtype);

/* NumPy has no BF16, so that is written as F32. The caller checks the stream for errors. */
void npy_write(FILE *stream, const npy_array *array);

#endif
