#include "processor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 96, NAME_SIZE = 64 };

struct function {
    function *next;
    cl_kernel kernel;
    cl_uint count;
    cl_uint sizes[MAX_PARAMETERS]; /* 0 for a pointer. */
};

struct module {
    cl_program program;
    char *options, *source;
    function *functions;
};

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static allocation *allocations;

bool processor_start(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (queue || clGetPlatformIDs(16, platforms, &count) != CL_SUCCESS)
        return queue;
    for (cl_uint i = 0; i < count && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    if (device)
        context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (context)
        queue = clCreateCommandQueue(context, device, 0, NULL);
    return queue;
}

allocation *processor_allocate(size_t size, int on_device)
{
    char *bytes = aligned_alloc(256, (size + 255) / 256 * 256);
    if (!bytes)
        return NULL;
    memset(bytes, 0xff, size);
    allocation *made = malloc(sizeof *made);
    *made = (allocation){allocations, bytes, size, on_device,
                         clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, bytes, NULL)};
    return allocations = made;
}

allocation *processor_find(uint64_t address)
{
    allocation *found = allocations;
    while (found && address - (uintptr_t)found->bytes >= found->size)
        found = found->next;
    return found;
}

void processor_free(allocation *freed)
{
    allocation **link = &allocations;
    while (*link != freed)
        link = &(*link)->next;
    *link = freed->next;
    clReleaseMemObject(freed->buffer);
    free(freed->bytes);
    free(freed);
}

static cl_program build(const char *options, const char *source, const char *appendix)
{
    const char *texts[] = {source, appendix};
    cl_program program = clCreateProgramWithSource(context, 2, texts, NULL, NULL);
    clBuildProgram(program, 1, &device, options, NULL, NULL);
    return program;
}

module *processor_build(const char *options, const char *source, char *log, size_t log_size)
{
    module *built = calloc(1, sizeof *built);
    built->options = malloc(strlen(options) + 32);
    sprintf(built->options, "%s -cl-kernel-arg-info", options);
    built->source = strdup(source);
    built->program = build(built->options, source, "\n");
    cl_build_status status;
    clGetProgramBuildInfo(built->program, device, CL_PROGRAM_BUILD_STATUS, sizeof status, &status,
                          NULL);
    if (status == CL_BUILD_SUCCESS)
        return built;
    clGetProgramBuildInfo(built->program, device, CL_PROGRAM_BUILD_LOG, log_size, log, NULL);
    processor_unload(built);
    return NULL;
}

void processor_unload(module *unloaded)
{
    while (unloaded->functions) {
        function *first = unloaded->functions;
        unloaded->functions = first->next;
        clReleaseKernel(first->kernel);
        free(first);
    }
    clReleaseProgram(unloaded->program);
    free(unloaded->options);
    free(unloaded->source);
    free(unloaded);
}

/* A CUDA launch gives no sizes, and OpenCL tells only the types, so a kernel reports their sizes.
 */
static void measure_parameters(const module *owner, function *measured)
{
    char probe[MAX_PARAMETERS * (NAME_SIZE + 32)];
    char *end = probe + sprintf(probe, "\nkernel void measure(global uint *sizes) {");
    for (cl_uint i = 0; i < measured->count; i++) {
        char type[NAME_SIZE] = "";
        clGetKernelArgInfo(measured->kernel, i, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
        if (!strchr(type, '*'))
            end += sprintf(end, "sizes[%u] = sizeof(%s);", i, type);
    }
    sprintf(end, "}\n");
    cl_program program = build(owner->options, owner->source, probe);
    cl_kernel kernel = clCreateKernel(program, "measure", NULL);
    cl_mem sizes = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof measured->sizes,
                                  measured->sizes, NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &sizes);
    clEnqueueTask(queue, kernel, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, sizes, CL_TRUE, 0, sizeof measured->sizes, measured->sizes, 0, NULL,
                        NULL);
    clReleaseMemObject(sizes);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
}

function *processor_function(module *owner, const char *name)
{
    cl_kernel kernel = clCreateKernel(owner->program, name, NULL);
    if (!kernel)
        return NULL;
    function *found = malloc(sizeof *found);
    *found = (function){.next = owner->functions, .kernel = kernel};
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof found->count, &found->count, NULL);
    measure_parameters(owner, found);
    return owner->functions = found;
}

size_t processor_parameter_size(const function *asked, size_t index)
{
    return index < asked->count ? asked->sizes[index] : SIZE_MAX;
}

/* OpenCL 1.2 takes no address, so the way into its buffer goes to the offset that follows each
 * pointer in the library's kernels. */
static bool set_pointer(cl_kernel kernel, cl_uint index, void **args)
{
    const uint64_t address = *(uint64_t *)args[index];
    const allocation *found = processor_find(address);
    const uint64_t offset =
        *(uint64_t *)args[index + 1] + (found ? address - (uintptr_t)found->bytes : 0);
    return (found || !address) &&
           !clSetKernelArg(kernel, index, sizeof(cl_mem), found ? &found->buffer : NULL) &&
           !clSetKernelArg(kernel, index + 1, sizeof offset, &offset);
}

bool processor_launch(const function *launched, const size_t groups[3], size_t group_size,
                      void **args)
{
    for (cl_uint i = 0; i < launched->count; i += launched->sizes[i] ? 1 : 2)
        if (launched->sizes[i] ? clSetKernelArg(launched->kernel, i, launched->sizes[i], args[i])
                               : !set_pointer(launched->kernel, i, args))
            return false;
    const size_t global[] = {groups[0] * group_size, groups[1], groups[2]};
    return !clEnqueueNDRangeKernel(queue, launched->kernel, 3, NULL, global,
                                   (size_t[]){group_size, 1, 1}, 0, NULL, NULL) &&
           !clFinish(queue);
}
