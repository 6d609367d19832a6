#include "measure.h"

#include "base/arith.h"
#include "system/system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A longer batch could fill the driver's queue, and the wait would count as host time. */
enum { MAX_CALLS_PER_BATCH = 100, FEWEST_BATCHES = 3, AIMED_BATCHES = 5, MAX_BATCHES = 99 };

/* A call, or with no trial, a copy. */
typedef struct subject {
    verify_trial *trial;
    cldf_direction direction;
    cldf_memory to, from;
    size_t bytes;
} subject;

static cldf_status run_batch(const subject *what, int calls, double *total_ms, double *host_ms)
{
    const double start = system_monotonic_ms();
    for (int call = 0; call < calls; call++)
        CLDF_TRY(what->trial ? verify_trial_call(what->trial, NULL, what->direction)
                             : VERIFY_QUEUE(&session, copy, &what->to, &what->from, what->bytes));
    *host_ms = (system_monotonic_ms() - start) / calls;
    CLDF_TRY(VERIFY_DEVICE(&session, finish, &session.launch));
    *total_ms = (system_monotonic_ms() - start) / calls;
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

    const double deadline = system_monotonic_ms() + budget_ms;
    int batches = 0;
    for (; batches < FEWEST_BATCHES || (batches < MAX_BATCHES && system_monotonic_ms() < deadline);
         batches++)
        CLDF_TRY(run_batch(what, calls, &total[batches], &host[batches]));
    *result = (timing){median(total, batches), median(host, batches)};
    return CLDF_OK;
}

cldf_status timing_calls(verify_trial *trial, cldf_direction direction, double budget_ms,
                         timing *result)
{
    const double usual_ms = session.ctx->device.family == CLDF_FAMILY_CPU ? 300 : 20;
    const subject what = {trial, .direction = direction};
    return measure(&what, budget_ms > 0 ? budget_ms : usual_ms, result);
}

cldf_status timing_copy_bandwidth(double *gigabytes_per_second)
{
    const cldf_device *device = &session.ctx->device;
    const int64_t beyond_caches = device->is_gpu ? 1 << 30 : 256 << 20;
    const int64_t bytes = cldf_pow2_floor(
        cldf_min(beyond_caches, cldf_min(device->max_alloc_bytes, device->global_bytes / 4)));
    subject what = {.bytes = (size_t)bytes / 2};
    CLDF_TRY(VERIFY_DEVICE(&session, allocate, (size_t)bytes, NULL, false, &what.from));
    what.to = verify_memory_at(what.from, bytes / 2);
    /* Pages that were never written may all be one page of zeros. */
    cldf_status status =
        verify_session_fill(&session, what.from, bytes, (uint32_t[]){1, 2, 3, 4}, 16);
    timing copy = {0};
    if (status == CLDF_OK)
        status = measure(&what, 20, &copy);
    VERIFY_DEVICE(&session, release, &what.from);
    *gigabytes_per_second = (double)bytes / copy.total_ms * 1e-6;
    return status;
}

static void note_command(void *user, const char *name, double start_ms, double end_ms)
{
    profile *result = user;
    profile_kernel *kernel = result->kernels, *last = kernel + MAX_PROFILE_KERNELS - 1;
    while (kernel->name && kernel < last && strcmp(kernel->name, name) != 0)
        kernel++;
    kernel->gap_ms += result->kernels->name ? fmax(start_ms - result->end_ms, 0) : 0;
    kernel->name = kernel < last ? name : "others";
    kernel->run_ms += end_ms - start_ms;
    kernel->launches++;
    result->end_ms = end_ms;
}

cldf_status timing_profile(verify_trial *trial, cldf_direction direction, profile *result)
{
    enum { WARM_UP_CALLS = 2 }; /* They give the host a lead, as it has in a timed batch. */
    const cldf_launch usual = trial->launch;
    CLDF_TRY(VERIFY_DEVICE(&session, open_queue, true, &trial->launch));
    trial->launch.flags = usual.flags;
    trial->launch.path = usual.path;
    cldf_status status = CLDF_OK;
    for (int call = 0; call <= WARM_UP_CALLS && status == CLDF_OK; call++) {
        if (call == WARM_UP_CALLS)
            trial->ctx.profiler = (cldf_profiler){note_command, result};
        status = verify_trial_call(trial, NULL, direction);
    }
    trial->ctx.profiler = (cldf_profiler){0};
    VERIFY_DEVICE(&session, finish, &trial->launch);
    VERIFY_DEVICE(&session, close_queue, &trial->launch);
    trial->launch = usual;
    return status;
}
