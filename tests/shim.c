#include "shim.h"

#include "backend/opencl/clblast.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

/* Armed only while a single thread runs. */
static const char *target, *failed;
static int64_t countdown;
static const cldf_device *limits;
static _Atomic int64_t handles, host_blocks, commands, builds, buffers_created;

void shim_fail(const char *name, int64_t index)
{
    target = name;
    countdown = index;
    failed = NULL;
}

const char *shim_disarm(void)
{
    target = NULL;
    return failed;
}

void shim_enforce_limits(const cldf_device *device)
{
    limits = device;
}

shim_counts shim_count(void)
{
    return (shim_counts){handles, host_blocks, commands, builds, buffers_created};
}

static bool should_fail(const char *name)
{
    if (!target || !strstr(name, target) || countdown-- != 0)
        return false;
    failed = name;
    return true;
}

/* Relaxed, so that counting does not order threads and hide their races from the sanitizer. */
static void count(_Atomic int64_t *counter, int64_t change)
{
    atomic_fetch_add_explicit(counter, change, memory_order_relaxed);
}

cl_int real_kernel_info(cl_kernel kernel, cl_device_id device, cl_uint what, size_t size,
                        void *value, size_t *written) __asm__("__real_clGetKernelWorkGroupInfo");
cl_int real_queue_info(cl_command_queue queue, cl_uint what, size_t size, void *value,
                       size_t *written) __asm__("__real_clGetCommandQueueInfo");

static bool exceeds_local_limit(cl_command_queue queue, cl_kernel kernel)
{
    cl_ulong bytes = 0;
    cl_device_id device = NULL; /* Oclgrind wants it named. */
    if (limits &&
        real_queue_info(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL) == CL_SUCCESS)
        real_kernel_info(kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    return limits && (int64_t)bytes > limits->local_bytes &&
           (int64_t)bytes > limits->large_local_bytes;
}

/* The linker chooses the reserved names, and OpenCL the parameters. meson.build finds the functions
 * to wrap by reading the lines below that start with WRAP. */
/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-*) */
#define DEFINE(type, name, parameters)                                                             \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters

/* Returns an error code. `effect` runs after a success. */
#define WRAP_CALL(name, parameters, arguments, refuse, error, effect)                              \
    DEFINE(cl_int, name, parameters)                                                               \
    {                                                                                              \
        const cl_int code = should_fail(#name) || (refuse) ? (error) : __real_##name arguments;    \
        if (code == CL_SUCCESS)                                                                    \
            (effect);                                                                              \
        return code;                                                                               \
    }
#define WRAP_PLAIN(name, parameters, arguments)                                                    \
    WRAP_CALL(name, parameters, arguments, false, CL_OUT_OF_HOST_MEMORY, (void)0)
#define WRAP_QUERY(name, type)                                                                     \
    WRAP_PLAIN(name, (type object, cl_uint what, size_t size, void *value, size_t *written),       \
               (object, what, size, value, written))
#define WRAP_RETAIN(name, type)                                                                    \
    WRAP_CALL(name, (type object), (object), false, CL_OUT_OF_RESOURCES, count(&handles, 1))
/* Its last parameter is `event`. */
#define WRAP_ENQUEUE(name, parameters, arguments, refuse)                                          \
    WRAP_CALL(name, parameters, arguments, refuse, CL_OUT_OF_RESOURCES,                            \
              (count(&commands, 1), count(&handles, event != NULL)))

/* Never fails: no caller could do anything about it. */
#define WRAP_RELEASE(name, type)                                                                   \
    DEFINE(cl_int, name, (type object))                                                            \
    {                                                                                              \
        count(&handles, -1);                                                                       \
        return __real_##name(object);                                                              \
    }

/* Its last parameter is `code`. */
#define WRAP_CREATE(name, type, parameters, arguments, refuse)                                     \
    DEFINE(type, name, parameters)                                                                 \
    {                                                                                              \
        const bool fail = should_fail(#name) || (refuse);                                          \
        type object = fail ? NULL : __real_##name arguments;                                       \
        if (fail && code)                                                                          \
            *code = CL_OUT_OF_HOST_MEMORY;                                                         \
        count(&handles, object != NULL);                                                           \
        return object;                                                                             \
    }

#define WRAP_ALLOCATE(name, parameters, arguments, is_new)                                         \
    DEFINE(void *, name, parameters)                                                               \
    {                                                                                              \
        void *block =                                                                              \
            should_fail("host " #name) ? (errno = ENOMEM, NULL) : __real_##name arguments;         \
        count(&host_blocks, block && (is_new));                                                    \
        return block;                                                                              \
    }
#define WRAP_FREE(name)                                                                            \
    DEFINE(void, name, (void *block))                                                              \
    {                                                                                              \
        count(&host_blocks, -(block != NULL));                                                     \
        __real_##name(block);                                                                      \
    }

static cldf_clblast_f32_gemm *real_gemm;

#define PASS(x) x, x##_offset, x##_pitch, x##_stride
static int fallible_gemm(CLDF_CLBLAST_GEMM(float))
{
    if (should_fail("CLBlastSgemmStridedBatched"))
        return CL_OUT_OF_HOST_MEMORY;
    return real_gemm(layout, a_turn, b_turn, m, n, k, alpha, PASS(a), PASS(b), beta, PASS(c), batch,
                     queue, event);
}

/* CLBlast is not linked, so its product is replaced as it is looked up. */
DEFINE(int, cldf_library_find, (void *library, const char *name, void *slot))
{
    if (strcmp(name, "CLBlastSgemmStridedBatched") != 0)
        return __real_cldf_library_find(library, name, slot);
    *(cldf_clblast_f32_gemm **)slot = fallible_gemm;
    return __real_cldf_library_find(library, name, &real_gemm);
}

/* clang-format off */
WRAP_ALLOCATE(malloc, (size_t size), (size), true)
WRAP_ALLOCATE(calloc, (size_t number, size_t size), (number, size), true)
WRAP_ALLOCATE(realloc, (void *old, size_t size), (old, size), !old)
WRAP_ALLOCATE(strdup, (const char *text), (text), true)
WRAP_FREE(free)

WRAP_QUERY(clGetCommandQueueInfo, cl_command_queue)
WRAP_QUERY(clGetContextInfo, cl_context)
WRAP_QUERY(clGetDeviceInfo, cl_device_id)
WRAP_QUERY(clGetEventInfo, cl_event)
WRAP_QUERY(clGetMemObjectInfo, cl_mem)
WRAP_QUERY(clGetPlatformInfo, cl_platform_id)
WRAP_QUERY(clGetProgramInfo, cl_program)
WRAP_PLAIN(clGetPlatformIDs, (cl_uint room, cl_platform_id *ids, cl_uint *found),
           (room, ids, found))
WRAP_PLAIN(clGetDeviceIDs, (cl_platform_id platform, cl_device_type type, cl_uint room,
                            cl_device_id *ids, cl_uint *found),
           (platform, type, room, ids, found))
WRAP_PLAIN(clGetProgramBuildInfo, (cl_program program, cl_device_id device, cl_uint what,
                                   size_t size, void *value, size_t *written),
           (program, device, what, size, value, written))
WRAP_PLAIN(clGetKernelWorkGroupInfo, (cl_kernel kernel, cl_device_id device, cl_uint what,
                                      size_t size, void *value, size_t *written),
           (kernel, device, what, size, value, written))
WRAP_PLAIN(clSetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value),
           (kernel, index, size, value))
WRAP_CALL(clBuildProgram, (cl_program program, cl_uint number, const cl_device_id *devices,
                           const char *options, void (*notify)(cl_program, void *), void *user),
          (program, number, devices, options, notify, user),
          false, CL_BUILD_PROGRAM_FAILURE, count(&builds, 1))

WRAP_RETAIN(clRetainCommandQueue, cl_command_queue)
WRAP_RETAIN(clRetainContext, cl_context)
WRAP_RETAIN(clRetainEvent, cl_event)
WRAP_RETAIN(clRetainMemObject, cl_mem)
WRAP_RELEASE(clReleaseCommandQueue, cl_command_queue)
WRAP_RELEASE(clReleaseContext, cl_context)
WRAP_RELEASE(clReleaseEvent, cl_event)
WRAP_RELEASE(clReleaseKernel, cl_kernel)
WRAP_RELEASE(clReleaseMemObject, cl_mem)
WRAP_RELEASE(clReleaseProgram, cl_program)

WRAP_CREATE(clCreateContext, cl_context,
            (const cl_context_properties *properties, cl_uint number, const cl_device_id *devices,
             void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *code),
            (properties, number, devices, notify, user, code), false)
WRAP_CREATE(clCreateCommandQueue, cl_command_queue,
            (cl_context context, cl_device_id device, cl_bitfield properties, cl_int *code),
            (context, device, properties, code), false)
WRAP_CREATE(clCreateBuffer, cl_mem,
            (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *code),
            (context, flags, size, host, code),
            (count(&buffers_created, 1), limits && (int64_t)size > limits->max_alloc_bytes))
WRAP_CREATE(clCreateProgramWithSource, cl_program,
            (cl_context context, cl_uint number, const char **texts, const size_t *sizes,
             cl_int *code),
            (context, number, texts, sizes, code), false)
WRAP_CREATE(clCreateProgramWithBinary, cl_program,
            (cl_context context, cl_uint number, const cl_device_id *devices, const size_t *sizes,
             const unsigned char **binaries, cl_int *statuses, cl_int *code),
            (context, number, devices, sizes, binaries, statuses, code), false)
WRAP_CREATE(clCreateKernel, cl_kernel, (cl_program program, const char *name, cl_int *code),
            (program, name, code), false)

WRAP_ENQUEUE(clEnqueueNDRangeKernel,
             (cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *origin,
              const size_t *global, const size_t *local, cl_uint number, const cl_event *waits,
              cl_event *event),
             (queue, kernel, axes, origin, global, local, number, waits, event),
             exceeds_local_limit(queue, kernel))
WRAP_ENQUEUE(clEnqueueMarkerWithWaitList,
             (cl_command_queue queue, cl_uint number, const cl_event *waits, cl_event *event),
             (queue, number, waits, event), false)
WRAP_ENQUEUE(clEnqueueBarrierWithWaitList,
             (cl_command_queue queue, cl_uint number, const cl_event *waits, cl_event *event),
             (queue, number, waits, event), false)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-*) */
