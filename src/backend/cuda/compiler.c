#include "backend/cuda/compiler.h"

#include "backend/opencl/error.h"

#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libnvidia-opencl.so.1"

enum { MAX_GPUS = 64, QUERY_UUID = 0x106A, QUERY_MAJOR = 0x4000, QUERY_MINOR = 0x4001 };

/* Every object of an installable driver starts with a pointer to its functions. */
static const cl_icd_dispatch *functions_of(const void *object)
{
    return *(const cl_icd_dispatch *const *)object;
}

cldf_status cldf_ptx_compiler_find(cldf_ptx_compiler *compiler)
{
    void *library = cldf_library_open(LIBRARY);
    if (library &&
        cldf_library_find(library, "clGetExtensionFunctionAddress", &compiler->find_extension))
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_NO_DEVICE,
                     "NVIDIA's OpenCL driver (" LIBRARY "), which compiles the kernels for CUDA, "
                     "is not installed. WSL2 and Jetson have none; a container needs the driver "
                     "capability \"compute\"");
}

/* The GPU itself is best, but any with its compute capability gives the same PTX. */
static int rate(const cldf_ptx_compiler *compiler, cl_device_id id)
{
    const cl_icd_dispatch *cl = functions_of(id);
    unsigned char uuid[sizeof compiler->uuid] = {0};
    cl_uint major = 0, minor = 0;
    (void)cl->clGetDeviceInfo(id, QUERY_UUID, sizeof uuid, uuid, NULL);
    (void)cl->clGetDeviceInfo(id, QUERY_MAJOR, sizeof major, &major, NULL);
    (void)cl->clGetDeviceInfo(id, QUERY_MINOR, sizeof minor, &minor, NULL);
    if (memcmp(uuid, compiler->uuid, sizeof uuid) == 0)
        return 2;
    return (int)(major * 10 + minor) == compiler->capability;
}

static cldf_status open_context(cldf_ptx_compiler *compiler)
{
    cl_int (*list_platforms)(cl_uint, cl_platform_id *, cl_uint *);
    void *address = compiler->find_extension("clIcdGetPlatformIDsKHR");
    memcpy(&list_platforms, &address, sizeof address);
    cl_platform_id platform = NULL;
    cl_device_id ids[MAX_GPUS];
    cl_uint count = 0;
    if (address && list_platforms(1, &platform, NULL) == CL_SUCCESS && platform)
        (void)functions_of(platform)->clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, MAX_GPUS, ids,
                                                     &count);
    int best = 0;
    for (cl_uint i = 0; i < count && i < MAX_GPUS; i++) {
        const int rating = rate(compiler, ids[i]);
        if (rating > best) {
            best = rating;
            compiler->device = ids[i];
        }
    }
    if (best == 0)
        return cldf_fail(CLDF_ERROR_NO_DEVICE,
                         LIBRARY " lists no GPU of compute capability %d.%d to compile for",
                         compiler->capability / 10, compiler->capability % 10);
    cl_int code;
    compiler->context =
        functions_of(platform)->clCreateContext(NULL, 1, &compiler->device, NULL, NULL, &code);
    return cldf_opencl_check(code, "creating an OpenCL context to compile in");
}

/* The program keeps the context alive if another thread rests the compiler. */
static cldf_status create_program(cldf_ptx_compiler *compiler, const char *source,
                                  cl_program *program, cl_device_id *device)
{
    cldf_lock_acquire(&compiler->lock);
    cldf_status status = compiler->context ? CLDF_OK : open_context(compiler);
    if (status == CLDF_OK) {
        cl_int code;
        *device = compiler->device;
        *program = functions_of(*device)->clCreateProgramWithSource(compiler->context, 1, &source,
                                                                    NULL, &code);
        status = cldf_opencl_check(code, "clCreateProgramWithSource");
    }
    cldf_lock_release(&compiler->lock);
    return status;
}

static cldf_status build(cl_program program, cl_device_id device, const char *options, char **ptx)
{
    const cl_icd_dispatch *cl = functions_of(program);
    size_t size = 0;
    const cl_int code = cl->clBuildProgram(program, 1, &device, options, NULL, NULL);
    const bool refused = code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BUILD_OPTIONS;
    if (refused) {
        (void)cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    } else {
        CLDF_TRY(cldf_opencl_check(code, "clBuildProgram"));
        CLDF_TRY(cldf_opencl_check(
            cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL),
            "asking for a program's PTX"));
    }
    *ptx = calloc(size + 1, 1);
    if (!*ptx)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program's PTX");
    if (!refused)
        return cldf_opencl_check(
            cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof *ptx, ptx, NULL),
            "asking for a program's PTX");
    (void)cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, *ptx, NULL);
    return cldf_fail(CLDF_ERROR_BUILD, "%s", *ptx);
}

cldf_status cldf_ptx_compile(cldf_ptx_compiler *compiler, const cldf_program_text *text, char **ptx)
{
    cl_program program = NULL;
    cl_device_id device = NULL;
    *ptx = NULL;
    CLDF_TRY(create_program(compiler, text->source, &program, &device));
    const cldf_status status = build(program, device, text->options, ptx);
    functions_of(program)->clReleaseProgram(program);
    return status;
}

void cldf_ptx_compiler_rest(cldf_ptx_compiler *compiler)
{
    cldf_lock_acquire(&compiler->lock);
    if (compiler->context)
        functions_of(compiler->context)->clReleaseContext(compiler->context);
    compiler->context = NULL;
    cldf_lock_release(&compiler->lock);
}
