/* The table of the OpenCL back end, its life and its queues. */
#include "backend/opencl/opencl.h"

#include "backend/opencl/device.h"
#include "backend/opencl/state.h"

#include <stdlib.h>

static cldf_status open_queue(cldf_backend *backend, bool profiling, cldf_launch *launch)
{
    const cldf_opencl *self = cldf_opencl_of(backend);
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(self->context, self->id,
                                                  profiling ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    *launch = CLDF_INIT(cldf_launch, .queue = queue);
    return cldf_opencl_check(code, "clCreateCommandQueue");
}

static void close_queue(cldf_backend *backend, const cldf_launch *launch)
{
    cldf_scratch_forget(&cldf_opencl_of(backend)->scratch, launch->queue);
    clReleaseCommandQueue(launch->queue);
}

static cldf_status finish(cldf_backend *backend, const cldf_launch *launch)
{
    (void)backend;
    return cldf_opencl_check(clFinish(launch->queue), "waiting for the queue");
}

static void trim(cldf_backend *backend)
{
    cldf_scratch_forget(&cldf_opencl_of(backend)->scratch, NULL);
}

static void destroy(cldf_backend *backend)
{
    cldf_opencl *self = cldf_opencl_of(backend);
    trim(backend);
    cldf_lock_destroy(&self->scratch.lock);
    cldf_lock_destroy(&self->pointers.lock);
    clReleaseContext(self->context);
    free(self);
}

static const cldf_backend_table table = {
    .name = "OpenCL",
    .memory_kind = CLDF_MEMORY_BUFFER,
    .other_kinds = 1U << CLDF_MEMORY_SVM | 1U << CLDF_MEMORY_USM,
    .check_launch = cldf_opencl_check_launch,
    .inspect = cldf_opencl_inspect,
    .compile = cldf_opencl_compile,
    .load = cldf_opencl_load,
    .binary = cldf_opencl_binary,
    .kernel = cldf_opencl_add_kernel,
    .free_program = cldf_opencl_free_program,
    .submit = cldf_opencl_submit,
    .open_queue = open_queue,
    .close_queue = close_queue,
    .finish = finish,
    .allocate = cldf_opencl_allocate,
    .release = cldf_opencl_release,
    .write = cldf_opencl_write,
    .read = cldf_opencl_read,
    .copy = cldf_opencl_copy,
    .trim = trim,
    .destroy = destroy,
};

static cldf_status check_membership(cl_context context, cl_device_id device)
{
    cl_device_id members[CLDF_MAX_DEVICES];
    size_t bytes = 0;
    CLDF_TRY(cldf_opencl_check(
        clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof members, members, &bytes),
        "clGetContextInfo on context"));
    /* PoCL lists a sub-device's parent in its place. */
    for (cl_device_id id = device; id;) {
        for (size_t i = 0; i < bytes / sizeof(cl_device_id); i++)
            if (members[i] == id)
                return CLDF_OK;
        if (clGetDeviceInfo(id, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &id, NULL) !=
            CL_SUCCESS)
            break;
    }
    return cldf_invalid("device %p is not one of the devices of context %p", (void *)device,
                        (void *)context);
}

cldf_status cldf_opencl_create(cl_context context, cl_device_id id, cldf_backend **backend,
                               cldf_device *device)
{
    CLDF_TRY(check_membership(context, id));
    CLDF_TRY(cldf_device_query(id, device));
    CLDF_TRY(cldf_opencl_check(clRetainContext(context), "clRetainContext"));
    cldf_opencl *self = malloc(sizeof *self);
    if (!self) {
        clReleaseContext(context);
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context");
    }
    *self = (cldf_opencl){.base = {&table}, .context = context, .id = id, .device = *device};
    self->scratch.backend = *backend = &self->base;
    cldf_lock_init(&self->scratch.lock);
    cldf_lock_init(&self->pointers.lock);
    return CLDF_OK;
}
