/* A CUDA device's facts. They equal what NVIDIA's OpenCL says of it, so that both back ends run the
 * same kernels. */
#include "backend/cuda/cuda.h"

#include "backend/cuda/state.h"

#include <stdio.h>

enum { ARGUMENT_BYTES = 4096 };

static cldf_status query_limits(const cldf_cuda_driver *cu, int handle, cldf_device *device)
{
    int major, minor, shared_bytes, most_shared_bytes;
    const struct {
        int attribute, *value;
    } queries[] = {{CU_DEVICE_CAPABILITY_MAJOR, &major},
                   {CU_DEVICE_CAPABILITY_MINOR, &minor},
                   {CU_DEVICE_SHARED_BYTES, &shared_bytes},
                   {CU_DEVICE_MOST_SHARED_BYTES, &most_shared_bytes},
                   {CU_DEVICE_MULTIPROCESSORS, &device->compute_units},
                   {CU_DEVICE_MAX_THREADS, &device->max_group_size}};
    for (size_t i = 0; i < CLDF_COUNT(queries); i++)
        CLDF_TRY(
            CLDF_CUDA(cu, cuDeviceGetAttribute, queries[i].value, queries[i].attribute, handle));
    size_t bytes;
    CLDF_TRY(CLDF_CUDA(cu, cuDeviceTotalMem_v2, &bytes, handle));
    device->nvidia_capability = major * 10 + minor;
    device->local_bytes = shared_bytes;
    device->large_local_bytes = most_shared_bytes;
    device->global_bytes = device->max_alloc_bytes = (int64_t)bytes;
    return CLDF_OK;
}

cldf_status cldf_cuda_describe(const cldf_cuda_driver *driver, int ordinal, int *handle,
                               cldf_device *device)
{
    int count, version;
    CLDF_TRY(CLDF_CUDA(driver, cuDeviceGetCount, &count));
    if (ordinal < 0 || ordinal >= count)
        return cldf_fail(CLDF_ERROR_NO_DEVICE, "device is %d, but the CUDA devices are 0 to %d",
                         ordinal, count - 1);
    *device = (cldf_device){.platform = CLDF_CUDA_PLATFORM,
                            .family = CLDF_FAMILY_NVIDIA,
                            .is_gpu = true,
                            .max_argument_bytes = ARGUMENT_BYTES,
                            .grid_limit = CLDF_GRID_CUDA,
                            .float_vector_width = 1,
                            .fp64 = true,
                            .int64_atomics = true,
                            .lacks_clblast = true,
                            .atomic_add = CLDF_ATOMIC_COMPARE_AND_SWAP,
                            .atomic_reason = "NVIDIA's compiler has no cl_ext_float_atomics"};
    CLDF_TRY(CLDF_CUDA(driver, cuDeviceGet, handle, ordinal));
    CLDF_TRY(CLDF_CUDA(driver, cuDeviceGetName, device->name, CLDF_LABEL_SIZE - 1, *handle));
    CLDF_TRY(CLDF_CUDA(driver, cuDriverGetVersion, &version));
    CLDF_TRY(query_limits(driver, *handle, device));
    (void)snprintf(device->driver, CLDF_LABEL_SIZE, "%d.%d", version / 1000, version % 1000 / 10);
    (void)snprintf(device->architecture, CLDF_ARCHITECTURE_SIZE, "sm_%d",
                   device->nvidia_capability);
    (void)snprintf(device->version, CLDF_LABEL_SIZE, "CUDA, sm_%d", device->nvidia_capability);
    return CLDF_OK;
}

cldf_status cldf_cuda_device_count(int *count)
{
    cldf_cuda_driver driver;
    CLDF_TRY(cldf_cuda_driver_load(&driver));
    return CLDF_CUDA(&driver, cuDeviceGetCount, count);
}

cldf_status cldf_cuda_device_query(int ordinal, cldf_device *device)
{
    cldf_cuda_driver driver;
    int handle;
    CLDF_TRY(cldf_cuda_driver_load(&driver));
    return cldf_cuda_describe(&driver, ordinal, &handle, device);
}
