/* Makes the PTX of NVIDIA's OpenCL fit for a CUDA launch. */
#ifndef CLDF_BACKEND_CUDA_PTX_H
#define CLDF_BACKEND_CUDA_PTX_H

#include "base/error.h"

#include <stdbool.h>

enum { CLDF_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct cldf_launchable_ptx {
    char *text; /* Terminated. The caller frees it, also on failure. */
    /* CUDA refuses static shared memory above CLDF_STATIC_SHARED_BYTES, so a program's one larger
     * array becomes dynamic. These are its size, or 0, and its kernel. */
    unsigned dynamic_bytes;
    char dynamic_kernel[128];
    /* From compute capability 9.0 on, a kernel may start before the one ahead of it has ended. It
     * then waits by itself, and has a new first parameter: an unsigned of the flags below. */
    bool starts_early;
} cldf_launchable_ptx;

/* Whether its command joins a step, and whether the next command does. */
enum { CLDF_JOINS_STEP = 1, CLDF_STEP_GOES_ON = 2 };

/* Fails with CLDF_ERROR_BUILD on what it does not know, rather than guess. */
cldf_status cldf_ptx_adapt(const char *ptx, bool may_start_early, cldf_launchable_ptx *out);

#endif
