/* NVIDIA's OpenCL as a compiler from OpenCL C to PTX.
 *
 * Containers often hold that driver without its ICD file, so it is loaded by name and called
 * through its own dispatch table. Its context takes about 500 MB of the GPU's memory, and lives
 * only from a first compile to the next rest. */
#ifndef CLDF_BACKEND_CUDA_COMPILER_H
#define CLDF_BACKEND_CUDA_COMPILER_H

#include "os/os.h"
#include "runtime/backend.h"

typedef struct cldf_ptx_compiler {
    unsigned char uuid[16]; /* Of the GPU to compile for. */
    int capability;
    void *library;
    void *(*find_extension)(const char *name);
    cldf_lock lock; /* Guards the two below. */
    cl_device_id device;
    cl_context context;
} cldf_ptx_compiler;

/* Loads the driver, and does not start it. */
cldf_status cldf_ptx_compiler_find(cldf_ptx_compiler *compiler);
/* *ptx is terminated, and the caller frees it, also on failure. Errors are as for a back end's
 * compile. */
cldf_status cldf_ptx_compile(cldf_ptx_compiler *compiler, const cldf_program_text *text,
                             char **ptx);
void cldf_ptx_compiler_rest(cldf_ptx_compiler *compiler);

#endif
