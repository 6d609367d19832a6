#include "backend/cuda/compiler.h"

#include "backend/opencl/error.h"
#include "os/libraries.h"

#include <stdlib.h>
#include <string.h>

#define LIBRARY CLDF_NVIDIA_OPENCL_LIBRARY

enum { MAX_PLATFORMS = 16, MAX_GPUS = 64 };
enum { QUERY_UUID = 0x106A, QUERY_MAJOR = 0x4000, QUERY_MINOR = 0x4001 };

/* The start of the table that cl_khr_icd fixes. Not every system has its header. */
#define SLOT(function) __typeof__ (&(function))(function)
typedef struct dispatch_table {
    void *slots_0_to_1[2];
    SLOT(clGetDeviceIDs);
    SLOT(clGetDeviceInfo);
    SLOT(clCreateContext);
    void *slots_5_to_6[2];
    SLOT(clReleaseContext);
    void *slots_8_to_25[18];
    SLOT(clCreateProgramWithSource);
    void *slots_27_to_28[2];
    SLOT(clReleaseProgram);
    SLOT(clBuildProgram);
    void *slot_31;
    SLOT(clGetProgramInfo);
    SLOT(clGetProgramBuildInfo);
} dispatch_table;

/* Every object of an installable driver starts with a pointer to its functions. */
static const dispatch_table *functions_of(const void *object)
{
    return *(const dispatch_table *const *)object;
}

cldf_status cldf_ptx_compiler_find(cldf_ptx_compiler *compiler)
{
    compiler->library = cldf_library_open(LIBRARY);
    if (compiler->library && cldf_library_find(compiler->library, "clGetExtensionFunctionAddress",
                                               &compiler->find_extension))
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_NO_DEVICE,
                     "NVIDIA's OpenCL driver (" LIBRARY "), which compiles the kernels for CUDA, "
                     "is not installed. WSL2 and Jetson have none; a container needs the driver "
                     "capability \"compute\"");
}

/* The GPU itself is best, but any with its compute capability gives the same PTX. */
static int rate(const cldf_ptx_compiler *compiler, cl_device_id id)
{
    const dispatch_table *cl = functions_of(id);
    unsigned char uuid[sizeof compiler->uuid] = {0};
    cl_uint major = 0, minor = 0;
    (void)cl->clGetDeviceInfo(id, QUERY_UUID, sizeof uuid, uuid, NULL);
    (void)cl->clGetDeviceInfo(id, QUERY_MAJOR, sizeof major, &major, NULL);
    (void)cl->clGetDeviceInfo(id, QUERY_MINOR, sizeof minor, &minor, NULL);
    if (major == 0) /* Another vendor's driver, perhaps for the same GPU. */
        return 0;
    if (memcmp(uuid, compiler->uuid, sizeof uuid) == 0)
        return 2;
    return (int)(major * 10 + minor) == compiler->capability;
}

/* A driver lists its platforms through an extension, and an ICD loader in the usual way. */
static cl_uint list_gpus(const cldf_ptx_compiler *compiler, cl_device_id ids[MAX_GPUS])
{
    cl_int (*list_platforms)(cl_uint, cl_platform_id *, cl_uint *);
    void *address = compiler->find_extension("clIcdGetPlatformIDsKHR");
    memcpy(&list_platforms, &address, sizeof address);
    cl_platform_id platforms[MAX_PLATFORMS] = {0};
    if ((!address && !cldf_library_find(compiler->library, "clGetPlatformIDs", &list_platforms)) ||
        list_platforms(MAX_PLATFORMS, platforms, NULL) != CL_SUCCESS)
        return 0;
    cl_uint count = 0;
    for (int i = 0; i < MAX_PLATFORMS && platforms[i] && count < MAX_GPUS; i++) {
        cl_uint more = 0;
        if (functions_of(platforms[i])
                ->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, MAX_GPUS - count, ids + count,
                                 &more) == CL_SUCCESS)
            count += more;
    }
    return count < MAX_GPUS ? count : MAX_GPUS;
}

static cldf_status open_context(cldf_ptx_compiler *compiler)
{
    cl_device_id ids[MAX_GPUS];
    const cl_uint count = list_gpus(compiler, ids);
    int best = 0;
    for (cl_uint i = 0; i < count; i++) {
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
    compiler->context = functions_of(compiler->device)
                            ->clCreateContext(NULL, 1, &compiler->device, NULL, NULL, &code);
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
    const dispatch_table *cl = functions_of(program);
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
