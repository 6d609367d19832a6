/* The table of the CUDA back end, its life and its streams. */
#include "backend/cuda/cuda.h"

#include "backend/cuda/state.h"

#include <stdlib.h>

cldf_cuda_visit cldf_cuda_enter(const cldf_cuda *self)
{
    cldf_cuda_visit visit = {.capture_mode = CU_CAPTURE_RELAXED};
    (void)self->driver.cuCtxGetCurrent(&visit.context);
    if (visit.context != self->context)
        (void)self->driver.cuCtxSetCurrent(self->context);
    (void)self->driver.cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    return visit;
}

void cldf_cuda_leave(const cldf_cuda *self, cldf_cuda_visit visit)
{
    /* NVIDIA's OpenCL may have made a context of its own current meanwhile. */
    void *current = NULL;
    (void)self->driver.cuThreadExchangeStreamCaptureMode(&visit.capture_mode);
    (void)self->driver.cuCtxGetCurrent(&current);
    if (current != visit.context)
        (void)self->driver.cuCtxSetCurrent(visit.context);
}

static void rest_compiler(cldf_backend *backend)
{
    cldf_cuda *self = cldf_cuda_of(backend);
    const cldf_cuda_visit visit = cldf_cuda_enter(self);
    cldf_ptx_compiler_rest(&self->compiler);
    cldf_cuda_leave(self, visit);
}

static cldf_status open_queue(cldf_backend *backend, bool profiling, cldf_launch *launch)
{
    (void)profiling;
    const cldf_cuda *self = cldf_cuda_of(backend);
    *launch = CLDF_INIT(cldf_launch, .stream = NULL);
    const cldf_cuda_visit visit = cldf_cuda_enter(self);
    const cldf_status status =
        CLDF_CUDA(&self->driver, cuStreamCreate, &launch->stream, CU_STREAM_WITHOUT_LEGACY_ORDER);
    cldf_cuda_leave(self, visit);
    return status;
}

static void close_queue(cldf_backend *backend, const cldf_launch *launch)
{
    (void)cldf_cuda_of(backend)->driver.cuStreamDestroy_v2(launch->stream);
}

static void trim(cldf_backend *backend)
{
    cldf_cuda *self = cldf_cuda_of(backend);
    cldf_cuda_forget_graphs(self);
    if (self->pool)
        (void)self->driver.cuMemPoolTrimTo(self->pool, 0);
}

static void destroy(cldf_backend *backend)
{
    cldf_cuda *self = cldf_cuda_of(backend);
    rest_compiler(backend);
    cldf_lock_destroy(&self->compiler.lock);
    cldf_lock_destroy(&self->graphs.lock);
    if (self->pool)
        (void)self->driver.cuMemPoolDestroy(self->pool);
    (void)self->driver.cuDevicePrimaryCtxRelease_v2(self->device);
    free(self);
}

static const cldf_backend_table table = {
    .name = "CUDA",
    .memory_kind = CLDF_MEMORY_CUDA,
    .check_launch = cldf_cuda_check_launch,
    .inspect = cldf_cuda_inspect,
    .compile = cldf_cuda_compile,
    .load = cldf_cuda_load,
    .binary = cldf_cuda_binary,
    .kernel = cldf_cuda_add_kernel,
    .free_program = cldf_cuda_free_program,
    .rest_compiler = rest_compiler,
    .submit = cldf_cuda_submit,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .finish = cldf_cuda_finish,
    .allocate = cldf_cuda_allocate,
    .release = cldf_cuda_release,
    .write = cldf_cuda_write,
    .read = cldf_cuda_read,
    .copy = cldf_cuda_copy,
    .trim = trim,
    .destroy = destroy,
};

/* A pool orders reuse by stream and works inside graphs. It holds no memory until it is used. */
static void create_pool(cldf_cuda *self)
{
    const cldf_cuda_pool_properties properties = {
        .type = CU_POOL_PINNED, .location_type = CU_POOL_ON_DEVICE, .location = self->ordinal};
    uint64_t keep_everything = UINT64_MAX;
    const cldf_cuda_visit visit = cldf_cuda_enter(self);
    if (self->driver.cuMemPoolCreate(&self->pool, &properties) == CU_OK)
        (void)self->driver.cuMemPoolSetAttribute(self->pool, CU_POOL_RELEASE_THRESHOLD,
                                                 &keep_everything);
    else
        self->pool = NULL;
    cldf_cuda_leave(self, visit);
}

static cldf_status open_device(cldf_cuda *self, cldf_device *device)
{
    const cldf_cuda_driver *cu = &self->driver;
    CLDF_TRY(cldf_cuda_driver_load(&self->driver));
    CLDF_TRY(cldf_cuda_describe(cu, self->ordinal, &self->device, device));
    CLDF_TRY(CLDF_CUDA(cu, cuDeviceGetUuid, self->compiler.uuid, self->device));
    self->compiler.capability = device->nvidia_capability;
    CLDF_TRY(cldf_ptx_compiler_find(&self->compiler));
    return CLDF_CUDA(cu, cuDevicePrimaryCtxRetain, &self->context, self->device);
}

cldf_status cldf_cuda_create(int ordinal, cldf_backend **backend, cldf_device *device)
{
    cldf_cuda *self = malloc(sizeof *self);
    if (!self)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context");
    *self = (cldf_cuda){.base = {&table}, .ordinal = ordinal};
    const cldf_status status = open_device(self, device);
    if (status != CLDF_OK) {
        free(self);
        return status;
    }
    cldf_lock_init(&self->compiler.lock);
    cldf_lock_init(&self->graphs.lock);
    create_pool(self);
    *backend = &self->base;
    return CLDF_OK;
}
