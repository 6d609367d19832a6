/* Programs and kernels. */
#include "backend/opencl/device.h"
#include "backend/opencl/state.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct built_program {
    cl_program handle;
    cldf_opencl_kernel *kernels;
} built_program;

static cldf_status fail_with_log(const cldf_opencl *self, cl_program failed)
{
    size_t size = 0;
    char *log = NULL;
    if (clGetProgramBuildInfo(failed, self->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) == CL_SUCCESS)
        log = calloc(size + 1, 1);
    if (log)
        (void)clGetProgramBuildInfo(failed, self->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    cldf_set_error("%s", log ? log : "no log");
    free(log);
    return CLDF_ERROR_BUILD;
}

/* Takes over handle. */
static cldf_status build(const cldf_opencl *self, cl_program handle, const char *options,
                         void **program)
{
    const cl_int code = clBuildProgram(handle, 1, &self->id, options, NULL, NULL);
    cldf_status status = cldf_opencl_check(code, "clBuildProgram");
    if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS)
        status = fail_with_log(self, handle);
    built_program *built = status == CLDF_OK ? calloc(1, sizeof *built) : NULL;
    if (built) {
        built->handle = handle;
        *program = built;
        return CLDF_OK;
    }
    clReleaseProgram(handle);
    return status != CLDF_OK ? status
                             : cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program");
}

cldf_status cldf_opencl_compile(cldf_backend *self, const cldf_program_text *text, void **program)
{
    const cldf_opencl *opencl = cldf_opencl_of(self);
    const char *source = text->source;
    cl_int code;
    cl_program handle = clCreateProgramWithSource(opencl->context, 1, &source, NULL, &code);
    CLDF_TRY(cldf_opencl_check(code, "clCreateProgramWithSource"));
    return build(opencl, handle, text->options, program);
}

cldf_status cldf_opencl_load(cldf_backend *self, const cldf_program_text *text, cldf_bytes binary,
                             void **program)
{
    const cldf_opencl *opencl = cldf_opencl_of(self);
    cl_int code;
    cl_program handle = clCreateProgramWithBinary(opencl->context, 1, &opencl->id, &binary.size,
                                                  &binary.data, NULL, &code);
    CLDF_TRY(cldf_opencl_check(code, "clCreateProgramWithBinary"));
    return build(opencl, handle, text->options, program);
}

static cldf_status ask(cl_program handle, cl_program_info what, size_t size, void *value,
                       size_t *written)
{
    return cldf_opencl_check(clGetProgramInfo(handle, what, size, value, written),
                             "asking for a program's binary");
}

/* A program has one binary for each device of its context, and only ours was built. Mesa aborts
 * unless the arrays have exactly one entry for each. */
static cldf_status fetch_binary(const cldf_opencl *self, cl_program handle, unsigned char **data,
                                size_t *size)
{
    cl_device_id devices[CLDF_MAX_DEVICES];
    size_t sizes[CLDF_MAX_DEVICES] = {0}, bytes = 0, index = 0;
    CLDF_TRY(ask(handle, CL_PROGRAM_DEVICES, sizeof devices, devices, &bytes));
    const size_t count = bytes / sizeof(cl_device_id);
    CLDF_TRY(ask(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL));
    while (index < count && devices[index] != self->id)
        index++;
    if (index == count || sizes[index] == 0)
        return cldf_fail(CLDF_ERROR_OPENCL, "the driver gives no binary");
    unsigned char *binaries[CLDF_MAX_DEVICES] = {0};
    *size = sizes[index];
    *data = binaries[index] = calloc(*size, 1);
    if (!*data)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program's binary");
    return ask(handle, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL);
}

cldf_status cldf_opencl_binary(cldf_backend *self, void *program, const cldf_program_text *text,
                               bool early, unsigned char **data, size_t *size)
{
    /* PoCL fixes a program's binary when first asked for it, so a twin supplies the early one. */
    void *twin = NULL;
    if (early && cldf_opencl_of(self)->device.compiles_at_launch)
        CLDF_TRY(cldf_opencl_compile(self, text, &twin));
    const built_program *asked = twin ? twin : program;
    const cldf_status status = fetch_binary(cldf_opencl_of(self), asked->handle, data, size);
    if (twin)
        cldf_opencl_free_program(self, twin);
    return status;
}

static cldf_status query_limits(const cldf_opencl *self, cl_kernel handle, const char *name,
                                int *max_group_size)
{
    *max_group_size = self->device.max_group_size;
    /* NVIDIA's driver understates both limits: it answers 256 for any kernel, and runs more local
     * memory than it reports. */
    if (self->device.nvidia_capability)
        return CLDF_OK;
    size_t group = 0;
    cl_ulong local = 0;
    const char *what = "clGetKernelWorkGroupInfo";
    CLDF_TRY(cldf_opencl_check(clGetKernelWorkGroupInfo(handle, self->id, CL_KERNEL_WORK_GROUP_SIZE,
                                                        sizeof group, &group, NULL),
                               what));
    CLDF_TRY(cldf_opencl_check(clGetKernelWorkGroupInfo(handle, self->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                                        sizeof local, &local, NULL),
                               what));
    if (group < (size_t)*max_group_size)
        *max_group_size = (int)group;
    if (local <= (cl_ulong)self->device.local_bytes)
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                     "%s needs %" PRIu64 " bytes of local memory, and the device has %" PRId64,
                     name, (uint64_t)local, self->device.local_bytes);
}

cldf_status cldf_opencl_add_kernel(cldf_backend *self, void *program, const char *name,
                                   void **kernel, int *max_group_size)
{
    built_program *built = program;
    cl_int code;
    cl_kernel handle = clCreateKernel(built->handle, name, &code);
    CLDF_TRY(cldf_opencl_check(code, "clCreateKernel"));
    const cldf_status status = query_limits(cldf_opencl_of(self), handle, name, max_group_size);
    cldf_opencl_kernel *added = status == CLDF_OK ? malloc(sizeof *added) : NULL;
    if (!added) {
        clReleaseKernel(handle);
        CLDF_TRY(status);
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the kernel %s", name);
    }
    *added = (cldf_opencl_kernel){.next = built->kernels, .handle = handle};
    cldf_lock_init(&added->lock);
    *kernel = built->kernels = added;
    return CLDF_OK;
}

void cldf_opencl_free_program(cldf_backend *self, void *program)
{
    (void)self;
    built_program *built = program;
    while (built->kernels) {
        cldf_opencl_kernel *first = built->kernels;
        built->kernels = first->next;
        clReleaseKernel(first->handle);
        cldf_lock_destroy(&first->lock);
        free(first);
    }
    clReleaseProgram(built->handle);
    free(built);
}
