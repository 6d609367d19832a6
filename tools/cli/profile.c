#include "profile.h"

#include "backend/opencl/state.h"
#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

/* They give the host a lead over the device, as it has in a timed batch. */
enum { WARM_UP_CALLS = 2 };

static struct profile_kernel *find_kernel(profile *result, const char *name)
{
    for (int i = 0; i < result->count; i++) {
        if (strcmp(result->kernels[i].name, name) == 0)
            return &result->kernels[i];
    }
    if (result->count < MAX_PROFILE_KERNELS)
        result->kernels[result->count++].name = name;
    else
        result->kernels[result->count - 1].name = "others";
    return &result->kernels[result->count - 1];
}

static void add_command(void *user, const char *name, double start_ms, double end_ms)
{
    struct profile_kernel *kernel = find_kernel(user, name);
    kernel->run_ms += end_ms - start_ms;
    kernel->launches++;
}

cldf_status profile_job(const job *problem, cldf_context *ctx, cldf_direction direction,
                        cldf_launch launch, profile *result)
{
    cldf_launch own;
    CLDF_TRY(CLDF_BACKEND(ctx->backend, open_queue, true, &own));
    launch.queue = own.queue;
    *result = (profile){0};
    cldf_status status = CLDF_OK;
    for (int call = 0; call <= WARM_UP_CALLS && status == CLDF_OK; call++) {
        ctx->profiler = (cldf_profiler){call == WARM_UP_CALLS ? add_command : NULL, result};
        status = job_call(problem, ctx, direction, &launch);
    }
    ctx->profiler.report = NULL;
    CLDF_BACKEND(ctx->backend, close_queue, &own);
    return status;
}
