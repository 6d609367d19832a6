#include "ops/dispatch.h"

#include "ops/launch.h"
#include "ops/plan.h"
#include "ops/record.h"

#include <stdio.h>
#include <string.h>

/* One call on its way through the paths. */
typedef struct job {
    cldf_context *ctx;
    const cldf_request *request;
    cldf_launch launch;
    const cldf_path *forced;
    bool neutral;
    cldf_binding binding;
    cldf_host_layout host;
    bool started; /* Whether any path has touched the results. */
} job;

static cldf_status parse_launch(job *j, const cldf_launch *given)
{
    const cldf_launch *launch = &j->launch;
    CLDF_TRY(cldf_launch_parse(given, &j->launch));
    if (launch->plan && !(launch->flags & CLDF_PREPARE_ONLY))
        return cldf_invalid("launch.plan is set, but launch.flags is 0x%x, without "
                            "CLDF_PREPARE_ONLY; cldf_plan_run runs a plan",
                            launch->flags);
    const bool packs = launch->flags & CLDF_PACK_WEIGHTS;
    if (packs && !launch->plan)
        return cldf_invalid("launch.flags has CLDF_PACK_WEIGHTS, but launch.plan is NULL");
    if (packs && !j->request->packable)
        return cldf_invalid("launch.flags has CLDF_PACK_WEIGHTS, but the %s of %s packs none",
                            cldf_direction_name(j->request->direction),
                            j->request->table->operator_name);
    if (launch->flags & CLDF_PREPARE_ONLY && !packs)
        return CLDF_OK;
    return CLDF_BACKEND(j->ctx->backend, check_launch, launch);
}

static cldf_status select_paths(job *j)
{
    const cldf_path_table *table = j->request->table;
    const char *given = j->launch.path, *name = given ? given : j->ctx->default_path;
    j->neutral = name && strcmp(name, "neutral") == 0;
    if (!name || j->neutral)
        return CLDF_OK;
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->paths[i]->name, name) == 0)
            j->forced = table->paths[i];
    /* The environment speaks to all operators at once, and binds those that have such a path. */
    if (j->forced || (!given && j->ctx->default_path_exists))
        return CLDF_OK;
    char names[256] = "neutral";
    for (size_t i = 0; i < table->count; i++) {
        const size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, ", %s", table->paths[i]->name);
    }
    return cldf_invalid("%s is \"%s\"; the paths of %s are %s",
                        given ? "launch.path" : "CLDEFORM_PATH", name, table->operator_name, names);
}

static cldf_status check_types(const cldf_device *device, const cldf_request *request)
{
    for (size_t i = 0; i < request->view_count; i++)
        if (request->views[i]->present && request->views[i]->dtype == CLDF_F64 && !device->fp64)
            return cldf_fail(CLDF_ERROR_UNSUPPORTED, "%s has type f64, which %s does not support",
                             request->views[i]->name, device->name);
    return CLDF_OK;
}

static cldf_status prepare(job *j, const cldf_path *path, cldf_recording *recording)
{
    if (j->launch.done)
        *j->launch.done = NULL;
    if (!j->launch.plan)
        return CLDF_OK;
    return cldf_plan_create(j->ctx, j->request, &j->binding, path, recording, &j->launch);
}

static cldf_status run_path(job *j, const cldf_path *path)
{
    cldf_recording *recording;
    CLDF_TRY(cldf_record(j->ctx, j->request, path, &j->launch, &recording));
    const cldf_status status =
        j->launch.flags & CLDF_PREPARE_ONLY
            ? prepare(j, path, recording)
            : cldf_launch_submit(j->ctx, &j->launch, recording, &j->binding, &j->host, &j->started);
    if (status == CLDF_OK) {
        cldf_log(&j->ctx->logger, CLDF_LOG_TRACE, "%s %s: path %s, %zu bytes of scratch",
                 j->request->table->operator_name, cldf_direction_name(j->request->direction),
                 path->name, (size_t)recording->scratch_bytes);
        cldf_launch_report(&j->launch, path, recording);
    }
    cldf_recording_release(recording);
    return status;
}

static cldf_status run_forced(job *j, const cldf_path *path)
{
    CLDF_TRY(cldf_path_check(&j->ctx->device, j->request, path, j->launch.flags));
    return run_path(j, path);
}

/* Whether the path is for this round: the first, or the second for those that deferred. */
static bool is_candidate(const job *j, const cldf_path *path, bool second_round)
{
    const cldf_context *ctx = j->ctx;
    const cldf_request *request = j->request;
    if (j->neutral && path->vendor_code)
        return false;
    const char *reason =
        path->decline ? path->decline(&ctx->device, request->problem, j->launch.flags) : NULL;
    if (reason) {
        cldf_log(&ctx->logger, CLDF_LOG_TRACE, "the path \"%s\" cannot run this %s on %s: %s",
                 path->name, request->table->operator_name, ctx->device.name, reason);
        return false;
    }
    const cldf_call call = {
        .device = &ctx->device, .flags = j->launch.flags, .tuning = &ctx->tuning};
    if (path->is_off && path->is_off(&call, request->problem))
        return false;
    return second_round == (path->defer && path->defer(&call, request->problem));
}

/* A cause that lasts, such as an old compiler, would otherwise warn on every call. */
static void warn_once(const job *j, const cldf_path *path, cldf_status status)
{
    const char *operator_name = j->request->table->operator_name;
    char cause[256];
    (void)snprintf(cause, sizeof cause, "warned of %s, %s, %d", operator_name, path->name, status);
    const bool is_new = cldf_memo_add(j->ctx->memo, cause, "");
    cldf_log(&j->ctx->logger, is_new ? CLDF_LOG_WARNING : CLDF_LOG_TRACE,
             "%s: the path \"%s\" gives way to the next: %s", operator_name, path->name,
             cldf_last_error());
}

/* Results are overwritten, never added to, so a path that fails halfway leaves nothing that the
 * next one would not replace. If none succeeds, the error is that of the first path to touch the
 * results: a later one's, such as a failed build, would promise that they are untouched. */
static cldf_status run_best(job *j)
{
    const cldf_path_table *table = j->request->table;
    cldf_status failure = CLDF_OK, latest = CLDF_OK;
    const cldf_path *tried = NULL;
    char message[CLDF_MESSAGE_SIZE];
    for (size_t turn = 0; turn < 2 * table->count; turn++) {
        const bool second_round = turn >= table->count, touched_before = j->started;
        const cldf_path *path = table->paths[second_round ? turn - table->count : turn];
        if (!is_candidate(j, path, second_round))
            continue;
        if (tried)
            warn_once(j, tried, latest);
        latest = run_path(j, path);
        if (latest == CLDF_OK)
            return CLDF_OK;
        tried = path;
        if (!touched_before) {
            failure = latest;
            (void)snprintf(message, sizeof message, "%s", cldf_last_error());
        }
    }
    if (failure != CLDF_OK)
        return cldf_fail(failure, "%s", message);
    /* Every path declined, and the last one says why. */
    return run_forced(j, table->paths[table->count - 1]);
}

cldf_status cldf_dispatch(cldf_context *ctx, const cldf_request *request, const cldf_launch *launch)
{
    if (!ctx)
        return cldf_invalid("ctx is NULL");
    job j = {.ctx = ctx, .request = request};
    CLDF_TRY(parse_launch(&j, launch));
    CLDF_TRY(select_paths(&j));
    CLDF_TRY(check_types(&ctx->device, request));
    if (j.launch.plan)
        CLDF_TRY(cldf_plan_admit(&ctx->device, request, &j.launch));
    CLDF_TRY(cldf_bind(ctx->backend, &j.launch, request->views, request->view_count, &j.binding));
    if (j.binding.has_host_memory)
        CLDF_TRY(cldf_host_lay_out(&ctx->device, &j.binding, &j.host));
    return j.forced ? run_forced(&j, j.forced) : run_best(&j);
}
