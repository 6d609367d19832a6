/* Turns OpenCL's error codes into ours. */
#ifndef CLDF_BACKEND_OPENCL_ERROR_H
#define CLDF_BACKEND_OPENCL_ERROR_H

#include "base/error.h"

#include <stdbool.h>

/* Sets a message that says what failed, and with which code. */
void cldf_set_opencl_error(cl_int code, const char *what);

static inline cldf_status cldf_opencl_check(cl_int code, const char *what)
{
    if (code == CL_SUCCESS)
        return CLDF_OK;
    cldf_set_opencl_error(code, what);
    const bool memory = code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return memory ? CLDF_ERROR_MEMORY : CLDF_ERROR_OPENCL;
}

#endif
