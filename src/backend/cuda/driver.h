/* The part of the CUDA driver's interface that the back end uses, so that building needs no
 * toolkit. It asks for a driver of CUDA 11.2 or later. */
#ifndef CLDF_BACKEND_CUDA_DRIVER_H
#define CLDF_BACKEND_CUDA_DRIVER_H

#include "base/error.h"

enum { CU_OK = 0, CU_ERROR_OUT_OF_MEMORY = 2, CU_ERROR_INVALID_PTX = 218 };
enum {
    CU_DEVICE_MAX_THREADS = 1,
    CU_DEVICE_SHARED_BYTES = 8,
    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_CAPABILITY_MINOR = 76,
    CU_DEVICE_MOST_SHARED_BYTES = 97,
};
enum {
    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_IS_MANAGED = 8,
    CU_POINTER_DEVICE = 9,
    CU_POINTER_RANGE_START = 11,
    CU_POINTER_RANGE_SIZE = 12,
};
enum { CU_MEMORY_DEVICE = 2 };
enum { CU_JIT_REGISTERS = 0, CU_JIT_ERROR_LOG = 5, CU_JIT_ERROR_LOG_SIZE = 6 };
enum { CU_FUNCTION_MAX_THREADS = 0, CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8 };
enum { CU_STREAM_OF_EACH_THREAD = 2 }; /* A handle. */
enum { CU_STREAM_WITHOUT_LEGACY_ORDER = 1, CU_CAPTURE_RELAXED = 2 };
enum { CU_LAUNCH_PROGRAMMATIC = 6, CU_PORT_PROGRAMMATIC = 1, CU_EDGE_PROGRAMMATIC = 1 };
enum { CU_POOL_PINNED = 1, CU_POOL_ON_DEVICE = 1, CU_POOL_RELEASE_THRESHOLD = 4 };

typedef struct cldf_cuda_pool_properties {
    int type, handle_types, location_type, location;
    void *security;
    unsigned char reserved[64];
} cldf_cuda_pool_properties;

/* A kernel's launch, as a graph holds it. */
typedef struct cldf_cuda_node {
    void *function;
    unsigned groups[3], group_size[3], shared_bytes;
    void **parameters, **extra;
} cldf_cuda_node;

typedef struct cldf_cuda_attribute {
    int name, padding;
    union {
        int value;
        uint64_t room[8];
    };
} cldf_cuda_attribute;

typedef struct cldf_cuda_launch {
    unsigned groups[3], group_size[3], shared_bytes;
    void *stream;
    const cldf_cuda_attribute *attributes;
    unsigned attribute_count;
} cldf_cuda_launch;

typedef struct cldf_cuda_edge {
    unsigned char from_port, to_port, type, reserved[5];
} cldf_cuda_edge;

/* X(symbol, parameters). Each returns a CU_ code. Handles are void pointers. */
/* clang-format off */
#define CLDF_CUDA_FUNCTIONS(X) \
    X(cuInit, (unsigned flags)) \
    X(cuGetErrorName, (int code, const char **name)) \
    X(cuDriverGetVersion, (int *version)) \
    X(cuDeviceGetCount, (int *count)) \
    X(cuDeviceGet, (int *device, int ordinal)) \
    X(cuDeviceGetName, (char *name, int size, int device)) \
    X(cuDeviceGetUuid, (unsigned char uuid[16], int device)) \
    X(cuDeviceGetAttribute, (int *value, int attribute, int device)) \
    X(cuDeviceTotalMem_v2, (size_t *bytes, int device)) \
    X(cuDevicePrimaryCtxRetain, (void **context, int device)) \
    X(cuDevicePrimaryCtxRelease_v2, (int device)) \
    X(cuCtxGetCurrent, (void **context)) \
    X(cuCtxSetCurrent, (void *context)) \
    X(cuCtxSynchronize, (void)) \
    X(cuThreadExchangeStreamCaptureMode, (int *mode)) \
    X(cuModuleLoadDataEx, (void **module, const void *image, unsigned count, int *options, void **values)) \
    X(cuModuleUnload, (void *module)) \
    X(cuModuleGetFunction, (void **function, void *module, const char *name)) \
    X(cuFuncGetAttribute, (int *value, int attribute, void *function)) \
    X(cuFuncSetAttribute, (void *function, int attribute, int value)) \
    X(cuLaunchKernel, (void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth, unsigned shared_bytes, void *stream, void **args, void **extra)) \
    X(cuGraphCreate, (void **graph, unsigned flags)) \
    X(cuGraphDestroy, (void *graph)) \
    X(cuGraphAddKernelNode, (void **added, void *graph, void *const *before, size_t count, const cldf_cuda_node *node)) \
    X(cuGraphInstantiate_v2, (void **executable, void *graph, void **culprit, char *log, size_t log_size)) \
    X(cuGraphExecDestroy, (void *executable)) \
    X(cuGraphExecKernelNodeSetParams, (void *executable, void *added, const cldf_cuda_node *node)) \
    X(cuGraphLaunch, (void *executable, void *stream)) \
    X(cuStreamCreate, (void **stream, unsigned flags)) \
    X(cuStreamDestroy_v2, (void *stream)) \
    X(cuStreamSynchronize, (void *stream)) \
    X(cuStreamGetCtx, (void *stream, void **context)) \
    X(cuStreamIsCapturing, (void *stream, int *state)) \
    X(cuEventCreate, (void **event, unsigned flags)) \
    X(cuEventDestroy_v2, (void *event)) \
    X(cuEventRecord, (void *event, void *stream)) \
    X(cuEventElapsedTime, (float *milliseconds, void *start, void *end)) \
    X(cuPointerGetAttributes, (unsigned count, int *attributes, void **values, uint64_t address)) \
    X(cuMemAlloc_v2, (uint64_t *address, size_t size)) \
    X(cuMemFree_v2, (uint64_t address)) \
    X(cuMemcpyAsync, (uint64_t to, uint64_t from, size_t size, void *stream)) \
    X(cuMemPoolCreate, (void **pool, const cldf_cuda_pool_properties *properties)) \
    X(cuMemPoolDestroy, (void *pool)) \
    X(cuMemPoolSetAttribute, (void *pool, int attribute, void *value)) \
    X(cuMemPoolTrimTo, (void *pool, size_t kept)) \
    X(cuMemAllocFromPoolAsync, (uint64_t *address, size_t size, void *pool, void *stream)) \
    X(cuMemFreeAsync, (uint64_t address, void *stream))
/* Those that start a kernel early. A driver before CUDA 12.3 lacks some, and then all are NULL. */
#define CLDF_CUDA_EARLY_FUNCTIONS(X) \
    X(cuLaunchKernelEx, (const cldf_cuda_launch *launch, void *function, void **args, void **extra)) \
    X(cuGraphAddDependencies_v2, (void *graph, void *const *from, void *const *to, const cldf_cuda_edge *edges, size_t count))
/* clang-format on */

typedef struct cldf_cuda_driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CLDF_CUDA_FIELD(symbol, parameters) int(*symbol) parameters;
    CLDF_CUDA_FUNCTIONS(CLDF_CUDA_FIELD)
    CLDF_CUDA_EARLY_FUNCTIONS(CLDF_CUDA_FIELD)
} cldf_cuda_driver;

/* Loads and starts the driver. */
cldf_status cldf_cuda_driver_load(cldf_cuda_driver *driver);

/* Sets a message that says what failed, and with which code. */
void cldf_set_cuda_error(const cldf_cuda_driver *driver, int code, const char *what);

static inline cldf_status cldf_cuda_check(const cldf_cuda_driver *driver, int code,
                                          const char *what)
{
    if (code == CU_OK)
        return CLDF_OK;
    cldf_set_cuda_error(driver, code, what);
    return code == CU_ERROR_OUT_OF_MEMORY ? CLDF_ERROR_MEMORY : CLDF_ERROR_CUDA;
}

#define CLDF_CUDA(driver, function, ...)                                                           \
    cldf_cuda_check(driver, (driver)->function(__VA_ARGS__), #function)

#endif
