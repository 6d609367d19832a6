/* Memory that the caller gives by address: shared virtual memory (SVM) and Intel's unified shared
 * memory (USM). Their functions are looked up at first use, since OpenCL 1.2 has none of them. */
#ifndef CLDF_BACKEND_OPENCL_POINTERS_H
#define CLDF_BACKEND_OPENCL_POINTERS_H

#include "os/os.h"
#include "runtime/backend.h"

typedef cl_int CL_API_CALL cldf_set_pointer_function(cl_kernel kernel, cl_uint index,
                                                     const void *pointer);
typedef cl_int CL_API_CALL cldf_usm_info_function(cl_context context, const void *pointer,
                                                  cl_uint what, size_t size, void *value,
                                                  size_t *written);

/* Starts from zeros and a lock. */
typedef struct cldf_pointer_api {
    cldf_lock lock; /* Held while looking up. What has been found never changes. */
    cldf_set_pointer_function *set_svm, *set_usm;
    cldf_usm_info_function *usm_info;
} cldf_pointer_api;

cldf_inspect_function cldf_opencl_inspect_pointer;
/* memory has passed that inspection. */
cl_int cldf_opencl_set_pointer(const cldf_pointer_api *api, cl_kernel kernel, cl_uint index,
                               const cldf_memory *memory);

#endif
