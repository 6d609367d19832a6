/* Makes the PTX of NVIDIA's OpenCL fit for a CUDA launch. */
#ifndef CLDF_BACKEND_CUDA_PTX_H
#define CLDF_BACKEND_CUDA_PTX_H

#include "base/error.h"

enum { CLDF_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct cldf_launchable_ptx {
    char *text; /* Terminated. The caller frees it, also on failure. */
    /* CUDA refuses static shared memory above CLDF_STATIC_SHARED_BYTES, so a program's one larger
     * array becomes dynamic. These are its size, or 0, and its kernel. */
    unsigned dynamic_bytes;
    char dynamic_kernel[128];
} cldf_launchable_ptx;

/* Fails with CLDF_ERROR_BUILD on what it does not know, rather than guess. */
cldf_status cldf_ptx_adapt(const char *ptx, cldf_launchable_ptx *out);

#endif
