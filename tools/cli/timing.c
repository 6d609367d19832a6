#include "timing.h"

#include "backend/opencl/state.h"
#include "base/arith.h"
#include "runtime/context.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

/* A longer batch could fill the driver's queue, and the wait would count as host time. */
enum { MAX_CALLS_PER_BATCH = 100, FEWEST_BATCHES = 3, AIMED_BATCHES = 5, MAX_BATCHES = 99 };

typedef struct subject {
    cldf_status (*enqueue)(const struct subject *self);
    const cldf_launch *launch;
    const job *problem;
    cldf_context *ctx;
    cldf_direction direction;
    cl_mem halves; /* The copy goes from its first half to its second. */
    size_t half_bytes;
} subject;

static double now_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static cldf_status run_batch(const subject *what, int calls, double *total_ms, double *host_ms)
{
    const double start = now_ms();
    for (int call = 0; call < calls; call++)
        CLDF_TRY(what->enqueue(what));
    *host_ms = (now_ms() - start) / calls;
    CLDF_TRY(cldf_opencl_check(clFinish(what->launch->queue), "running the kernels"));
    *total_ms = (now_ms() - start) / calls;
    return CLDF_OK;
}

static int compare_doubles(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* tools/comparison/timing.py does the same for the peers. */
static cldf_status measure(const subject *what, double budget_ms, timing *result)
{
    double total[MAX_BATCHES], host[MAX_BATCHES];
    CLDF_TRY(run_batch(what, 1, total, host));
    CLDF_TRY(run_batch(what, 1, total, host));
    const int calls = (int)fmin(ceil(budget_ms / AIMED_BATCHES / total[0]), MAX_CALLS_PER_BATCH);

    const double deadline = now_ms() + budget_ms;
    int batches = 0;
    for (; batches < FEWEST_BATCHES || (batches < MAX_BATCHES && now_ms() < deadline); batches++)
        CLDF_TRY(run_batch(what, calls, &total[batches], &host[batches]));
    *result = (timing){median(total, batches), median(host, batches)};
    return CLDF_OK;
}

static cldf_status enqueue_job(const subject *what)
{
    return job_call(what->problem, what->ctx, what->direction, what->launch);
}

cldf_status timing_job(const job *problem, cldf_context *ctx, cldf_direction direction,
                       const cldf_launch *launch, double budget_ms, timing *result)
{
    const subject what = {enqueue_job, launch, problem, ctx, direction, NULL, 0};
    return measure(&what, budget_ms, result);
}

static cldf_status enqueue_copy(const subject *what)
{
    return cldf_opencl_check(clEnqueueCopyBuffer(what->launch->queue, what->halves, what->halves, 0,
                                                 what->half_bytes, what->half_bytes, 0, NULL, NULL),
                             "copying a buffer");
}

cldf_status timing_copy_bandwidth(const cldf_context *ctx, cl_command_queue queue,
                                  double *gigabytes_per_second)
{
    const cldf_device *device = &ctx->device;
    const int64_t beyond_caches = device->family == CLDF_FAMILY_CPU ? 256 << 20 : 1 << 30;
    const size_t bytes = (size_t)cldf_pow2_floor(
        cldf_min(beyond_caches, cldf_min(device->max_alloc_bytes, device->global_bytes / 4)));
    cl_int code = CL_SUCCESS;
    cl_mem halves = clCreateBuffer(cldf_opencl_of(ctx->backend)->context, CL_MEM_READ_WRITE, bytes,
                                   NULL, &code);
    CLDF_TRY(cldf_opencl_check(code, "creating a buffer"));

    /* Pages that were never written may all be one page of zeros. */
    const cl_uint4 pattern = {{1, 2, 3, 4}};
    code = clEnqueueFillBuffer(queue, halves, &pattern, sizeof pattern, 0, bytes, 0, NULL, NULL);
    const cldf_launch launch = {.queue = queue};
    const subject what = {
        .enqueue = enqueue_copy, .launch = &launch, .halves = halves, .half_bytes = bytes / 2};
    timing copy = {0};
    cldf_status status = cldf_opencl_check(code, "filling a buffer");
    if (status == CLDF_OK)
        status = measure(&what, 20, &copy);
    clReleaseMemObject(halves);
    if (status == CLDF_OK)
        *gigabytes_per_second = (double)bytes / copy.total_ms * 1e-6;
    return status;
}
