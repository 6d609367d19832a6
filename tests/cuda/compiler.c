/* The stand-in's libnvidia-opencl.so.1: it wraps a program's source as that program's "PTX". */
#define CL_TARGET_OPENCL_VERSION 120
#include "stand_in.h"

#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct object {
    const cl_icd_dispatch *functions;
    char *text;
} object;

static const cl_icd_dispatch functions;
static object the_platform = {&functions, NULL}, the_device = {&functions, NULL};

/* Looked up, and not linked, so that an ICD loader which opens this library finds no OpenCL in it.
 */
static void *from_driver(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static stand_in_state *state(void)
{
    return ((stand_in_state * (*)(void)) from_driver("stand_in_address"))();
}

static void *new_object(const char *text, cl_int *code)
{
    object *made = malloc(sizeof *made);
    *made = (object){&functions, strdup(text)};
    *code = CL_SUCCESS;
    return made;
}

static cl_int free_object(void *handle)
{
    free(((object *)handle)->text);
    free(handle);
    return CL_SUCCESS;
}

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter): OpenCL's signatures. */
static cl_int list_platforms(cl_uint room, cl_platform_id *ids, cl_uint *count)
{
    if (ids)
        *ids = (cl_platform_id)&the_platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id id, cl_uint what, size_t size, void *value, size_t *used)
{
    return CL_INVALID_VALUE;
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                           cl_device_id *ids, cl_uint *count)
{
    *ids = (cl_device_id)&the_device;
    *count = 1;
    return CL_SUCCESS;
}

static cl_int device_info(cl_device_id id, cl_uint what, size_t size, void *value, size_t *used)
{
    if (size != sizeof(cl_uint))
        return CL_INVALID_VALUE;
    *(cl_uint *)value = what == 0x4000 ? STAND_IN_MAJOR : STAND_IN_MINOR;
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *ids,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *user, cl_int *code)
{
    state()->compiler_contexts++;
    state()->compiler_contexts_made++;
    /* The worst that a driver could do to its caller. */
    ((int (*)(void *))from_driver("cuCtxSetCurrent"))(&the_device);
    return new_object("", code);
}

static cl_int release_context(cl_context context)
{
    state()->compiler_contexts--;
    return free_object(context);
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *sizes, cl_int *code)
{
    return new_object(texts[0], code);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
                    void (*notify)(cl_program, void *), void *user)
{
    object *built = (object *)program;
    char *source = built->text;
    const char *start = state()->compiles_for_early_starts
                            ? STAND_IN_EARLY_PROLOGUE STAND_IN_PROLOGUE
                            : STAND_IN_PROLOGUE;
    built->text = malloc(strlen(start) + strlen(options) + strlen(source) + 2);
    sprintf(built->text, "%s%s\n%s", start, options, source);
    free(source);
    return CL_SUCCESS;
}

static cl_int program_info(cl_program program, cl_uint what, size_t size, void *value, size_t *used)
{
    const char *text = ((object *)program)->text;
    if (what == CL_PROGRAM_BINARY_SIZES)
        *(size_t *)value = strlen(text);
    else
        memcpy(*(char **)value, text, strlen(text)); /* NOLINT: a binary has no terminator. */
    return CL_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */

static cl_int release_program(cl_program program)
{
    return free_object(program);
}

static const cl_icd_dispatch functions = {.clGetPlatformInfo = platform_info,
                                          .clGetDeviceIDs = list_devices,
                                          .clGetDeviceInfo = device_info,
                                          .clCreateContext = create_context,
                                          .clReleaseContext = release_context,
                                          .clCreateProgramWithSource = create_program,
                                          .clBuildProgram = build,
                                          .clGetProgramInfo = program_info,
                                          .clReleaseProgram = release_program};

void *clGetExtensionFunctionAddress(const char *func_name)
{
    return strcmp(func_name, "clIcdGetPlatformIDsKHR") == 0 ? (void *)list_platforms : NULL;
}
