/* The back end for OpenCL contexts, queues and buffers. */
#ifndef CLDF_BACKEND_OPENCL_OPENCL_H
#define CLDF_BACKEND_OPENCL_OPENCL_H

#include "runtime/backend.h"

/* Retains context. */
cldf_status cldf_opencl_create(cl_context context, cl_device_id id, cldf_backend **backend,
                               cldf_device *device);

#endif
