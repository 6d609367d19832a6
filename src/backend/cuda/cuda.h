/* The back end for CUDA streams and device pointers. NVIDIA's OpenCL compiles the kernels to PTX,
 * and the CUDA driver runs that. Both are loaded when they are first asked for. */
#ifndef CLDF_BACKEND_CUDA_CUDA_H
#define CLDF_BACKEND_CUDA_CUDA_H

#include "runtime/backend.h"

/* Each fails with CLDF_ERROR_NO_DEVICE, and says what is missing, if there is no such device. */
cldf_status cldf_cuda_device_count(int *count);
cldf_status cldf_cuda_device_query(int ordinal, cldf_device *device);
/* Retains the device's primary context. */
cldf_status cldf_cuda_create(int ordinal, cldf_backend **backend, cldf_device *device);

#endif
