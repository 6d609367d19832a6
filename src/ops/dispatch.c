#include "ops/dispatch.h"

#include "base/growable.h"
#include "ops/catalog.h"
#include "runtime/bind.h"
#include "runtime/opencl_error.h"

#include <stdio.h>
#include <string.h>

/* Which paths a call may take. */
typedef struct selection {
    const cldf_path *forced;
    bool neutral;
} selection;

static cldf_status check_queue(const cldf_context *ctx, cl_command_queue queue)
{
    if (!queue)
        return cldf_invalid("launch.queue is NULL");
    cl_context context;
    cl_device_id device;
    const char *what = "clGetCommandQueueInfo on launch.queue";
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL), what));
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL), what));
    if (context != ctx->handle || device != ctx->device.id)
        return cldf_invalid("launch.queue belongs to another OpenCL %s than ctx (%s)",
                            context != ctx->handle ? "context" : "device", ctx->device.name);
    return CLDF_OK;
}

static cldf_status check_waits(const cldf_context *ctx, const cldf_launch *launch)
{
    if (launch->wait_count > UINT32_MAX || (launch->wait_count > 0 && !launch->wait))
        return cldf_invalid("launch.wait_count is %zu, and launch.wait is %p", launch->wait_count,
                            (const void *)launch->wait);
    for (size_t i = 0; i < launch->wait_count; i++) {
        if (!launch->wait[i])
            return cldf_invalid("launch.wait[%zu] is NULL", i);
        cl_context context;
        CLDF_TRY(cldf_opencl_check(
            clGetEventInfo(launch->wait[i], CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL),
            "clGetEventInfo on launch.wait"));
        if (context != ctx->handle)
            return cldf_invalid("launch.wait[%zu] belongs to another OpenCL context", i);
    }
    return CLDF_OK;
}

static cldf_status parse_launch(const cldf_context *ctx, const cldf_launch *given,
                                cldf_launch *launch)
{
    CLDF_TRY(cldf_growable_copy(launch, sizeof *launch, CLDF_SIZE_THROUGH(cldf_launch, report),
                                given, "launch"));
    if (launch->flags & ~(uint32_t)(CLDF_DETERMINISTIC | CLDF_ALLOW_TF32 | CLDF_PREPARE_ONLY))
        return cldf_invalid("launch.flags is 0x%x, which has unknown bits", launch->flags);
    if (launch->report &&
        launch->report->struct_size < CLDF_SIZE_THROUGH(cldf_report, scratch_bytes))
        return cldf_invalid(
            "launch.report.struct_size is %u; set it to the size of the struct, %zu",
            launch->report->struct_size, sizeof(cldf_report));
    if (launch->flags & CLDF_PREPARE_ONLY)
        return CLDF_OK;
    CLDF_TRY(check_queue(ctx, launch->queue));
    return check_waits(ctx, launch);
}

static cldf_status select_paths(const cldf_context *ctx, const cldf_path_table *table,
                                const cldf_launch *launch, selection *chosen)
{
    const char *name = launch->path ? launch->path : ctx->default_path;
    *chosen = (selection){.neutral = name && strcmp(name, "neutral") == 0};
    if (!name || chosen->neutral)
        return CLDF_OK;
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->paths[i]->name, name) == 0)
            chosen->forced = table->paths[i];
    /* The environment speaks to all operators at once, and binds those that have such a path. */
    if (chosen->forced || (!launch->path && cldf_catalog_has_path(name)))
        return CLDF_OK;
    char names[256] = "neutral";
    for (size_t i = 0; i < table->count; i++) {
        const size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, ", %s", table->paths[i]->name);
    }
    return cldf_invalid("%s is \"%s\"; the paths of %s are %s",
                        launch->path ? "launch.path" : "CLDEFORM_PATH", name, table->operator_name,
                        names);
}

static cldf_status check_types(const cldf_context *ctx, const cldf_request *request)
{
    for (size_t i = 0; i < request->view_count; i++)
        if (request->views[i]->present && request->views[i]->dtype == CLDF_F64 && !ctx->device.fp64)
            return cldf_fail(CLDF_ERROR_UNSUPPORTED, "%s has type f64, which %s does not support",
                             request->views[i]->name, ctx->device.name);
    return CLDF_OK;
}

static void do_nothing(cldf_call *call, const void *problem)
{
    (void)call;
    (void)problem;
}

static cldf_status run_path(cldf_context *ctx, const cldf_request *request,
                            const cldf_launch *launch, const cldf_path *path)
{
    bool has_work = false;
    for (size_t i = 0; i < request->view_count; i++)
        has_work |= request->views[i]->is_result && request->views[i]->count > 0;
    cldf_path_function *run = request->trivial ? request->trivial : path->run[request->direction];
    size_t scratch_bytes;
    CLDF_TRY(
        cldf_call_run(ctx, launch, has_work ? run : do_nothing, request->problem, &scratch_bytes));
    cldf_log(
        ctx, CLDF_LOG_TRACE, "%s %s: path %s, %zu bytes of scratch", request->table->operator_name,
        request->direction == CLDF_FORWARD ? "forward" : "backward", path->name, scratch_bytes);
    if (launch->report) {
        launch->report->path = path->name;
        launch->report->scratch_bytes = scratch_bytes;
    }
    return CLDF_OK;
}

#define REFUSAL "the path \"%s\" cannot run this %s on %s: %s"

static const char *reason_to_decline(const cldf_context *ctx, const cldf_request *request,
                                     const cldf_launch *launch, const cldf_path *path)
{
    return path->decline ? path->decline(&ctx->device, request->problem, launch->flags) : NULL;
}

static cldf_status run_forced(cldf_context *ctx, const cldf_request *request,
                              const cldf_launch *launch, const cldf_path *path)
{
    const char *reason = reason_to_decline(ctx, request, launch, path);
    if (reason)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED, REFUSAL, path->name, request->table->operator_name,
                         ctx->device.name, reason);
    return run_path(ctx, request, launch, path);
}

/* Results are overwritten, never added to, so a path that fails halfway leaves nothing that the
 * next one would not replace. Paths that deferred to a later one get a second round. */
static cldf_status run_best(cldf_context *ctx, const cldf_request *request,
                            const cldf_launch *launch, bool neutral)
{
    const cldf_path_table *table = request->table;
    cldf_status failure = CLDF_OK;
    for (size_t turn = 0; turn < 2 * table->count; turn++) {
        const cldf_path *path = table->paths[turn < table->count ? turn : turn - table->count];
        if (neutral && path->vendor_code)
            continue;
        const char *reason = reason_to_decline(ctx, request, launch, path);
        if (reason) {
            cldf_log(ctx, CLDF_LOG_TRACE, REFUSAL, path->name, table->operator_name,
                     ctx->device.name, reason);
            continue;
        }
        const cldf_call call = {.ctx = ctx, .device = &ctx->device, .flags = launch->flags};
        const bool defers = path->defer && path->defer(&call, request->problem);
        if (defers != (turn >= table->count))
            continue;
        failure = run_path(ctx, request, launch, path);
        if (failure == CLDF_OK)
            return CLDF_OK;
        cldf_log(ctx, CLDF_LOG_WARNING, "%s: the path \"%s\" gives way to the next: %s",
                 table->operator_name, path->name, cldf_last_error());
    }
    /* If every path declined, the last one says why. */
    return failure != CLDF_OK ? failure
                              : run_forced(ctx, request, launch, table->paths[table->count - 1]);
}

cldf_status cldf_dispatch(cldf_context *ctx, const cldf_request *request, const cldf_launch *launch)
{
    if (!ctx)
        return cldf_invalid("ctx is NULL");
    cldf_launch known;
    selection chosen;
    CLDF_TRY(parse_launch(ctx, launch, &known));
    CLDF_TRY(select_paths(ctx, request->table, &known, &chosen));
    CLDF_TRY(check_types(ctx, request));
    CLDF_TRY(cldf_bind_views(ctx->handle, request->views, request->view_count,
                             !(known.flags & CLDF_PREPARE_ONLY)));
    if (!chosen.forced)
        return run_best(ctx, request, &known, chosen.neutral);
    return run_forced(ctx, request, &known, chosen.forced);
}
