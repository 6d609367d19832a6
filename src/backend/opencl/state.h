/* What the files of the OpenCL back end share. runtime/backend.h describes the functions. */
#ifndef CLDF_BACKEND_OPENCL_STATE_H
#define CLDF_BACKEND_OPENCL_STATE_H

#include "backend/opencl/error.h"
#include "backend/opencl/pointers.h"
#include "backend/opencl/scratch.h"
#include "runtime/backend.h"

typedef struct cldf_opencl {
    cldf_backend base;
    cl_context context;
    cl_device_id id;
    cldf_device device;
    cldf_scratch_pool scratch;
    cldf_pointer_api pointers;
} cldf_opencl;

/* Setting arguments is not thread-safe, so a launch holds the lock. */
typedef struct cldf_opencl_kernel {
    struct cldf_opencl_kernel *next;
    cl_kernel handle;
    cldf_lock lock;
} cldf_opencl_kernel;

static inline cldf_opencl *cldf_opencl_of(cldf_backend *backend)
{
    return (cldf_opencl *)backend;
}

/* program.c */
cldf_compile_function cldf_opencl_compile;
cldf_load_function cldf_opencl_load;
cldf_binary_function cldf_opencl_binary;
cldf_kernel_function cldf_opencl_add_kernel;
cldf_free_program_function cldf_opencl_free_program;

/* memory.c */
cldf_inspect_function cldf_opencl_inspect;
cldf_allocate_function cldf_opencl_allocate;
cldf_release_function cldf_opencl_release;
cldf_write_function cldf_opencl_write;
cldf_read_function cldf_opencl_read;
cldf_copy_function cldf_opencl_copy;

/* submit.c */
cldf_launch_function cldf_opencl_check_launch;
cldf_submit_function cldf_opencl_submit;

/* gemm.c. Its commands have no wait list. Only a process that has loaded CLBlast records products.
 */
cldf_status cldf_opencl_gemm(cl_command_queue queue, const cldf_recorded_gemm *product,
                             const cldf_memory *slots);

#endif
