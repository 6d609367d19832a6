#include "ops/record.h"

#include "base/arith.h"

#include <inttypes.h>

/* What a recording depends on, beyond problem, device and tuning. It has no padding. */
typedef struct choice {
    const cldf_path_table *table;
    const cldf_path *path;
    int64_t scratch_limit;
    uint32_t direction, flags;
} choice;

cldf_status cldf_path_check(const cldf_device *device, const cldf_request *request,
                            const cldf_path *path, uint32_t flags)
{
    const char *reason = path->decline ? path->decline(device, request->problem, flags) : NULL;
    if (!reason)
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_UNSUPPORTED, "the path \"%s\" cannot run this %s on %s: %s",
                     path->name, request->table->operator_name, device->name, reason);
}

static bool has_results(const cldf_request *request)
{
    for (size_t i = 0; i < request->view_count; i++)
        if (request->views[i]->is_result && request->views[i]->count > 0)
            return true;
    return false;
}

static cldf_call run_once(const cldf_context *ctx, const cldf_device *device,
                          const cldf_request *request, const choice *chosen)
{
    cldf_call call = {.device = device,
                      .flags = chosen->flags,
                      .tuning = &ctx->tuning,
                      .programs = ctx->programs,
                      .views = request->views,
                      .view_count = request->view_count,
                      .packed_view = chosen->flags & CLDF_PACK_WEIGHTS ? request->packable : NULL,
                      .scratch_limit = chosen->scratch_limit};
    call.status = cldf_recording_create(&call.recording);
    if (call.status == CLDF_OK && has_results(request)) {
        (request->trivial ? request->trivial
                          : chosen->path->run[request->direction])(&call, request->problem);
        call.recording->engine = call.engine;
    }
    if (call.status != CLDF_OK) {
        cldf_recording_release(call.recording);
        call.recording = NULL;
    }
    return call;
}

/* A kernel's own work-group limit shows only once it is built. The path then starts again, as if
 * that were the device's limit. Likewise, no driver promises to build the large local arrays. */
static cldf_status run_within_limits(const cldf_context *ctx, const cldf_request *request,
                                     const choice *chosen, cldf_recording **recording)
{
    const cldf_path *path = chosen->path;
    cldf_device device = ctx->device;
    for (;;) {
        const cldf_call call = run_once(ctx, &device, request, chosen);
        *recording = call.recording;
        if (call.refused_group_size > 0) {
            device.max_group_size = call.refused_group_size;
            CLDF_TRY(cldf_path_check(&device, request, path, chosen->flags));
            continue;
        }
        if (call.status != CLDF_ERROR_BUILD || device.large_local_bytes == 0)
            return call.status;
        device.large_local_bytes = 0;
        if (path->decline && path->decline(&device, request->problem, chosen->flags))
            return call.status;
        cldf_log(&ctx->logger, CLDF_LOG_INFO, "the path \"%s\" tries smaller local arrays: %s",
                 path->name, cldf_last_error());
    }
}

static cldf_status record_anew(cldf_context *ctx, const cldf_request *request, const choice *chosen,
                               cldf_recording **recording)
{
    const cldf_trial trial = {request->table, chosen->path, request->direction,
                              request->views[0]->dtype,
                              chosen->flags & ~(uint32_t)CLDF_PACK_WEIGHTS};
    cldf_status status = CLDF_OK;
    if (ctx->self_test && has_results(request) && !request->trivial)
        status = ctx->self_test(ctx, &trial);
    if (status == CLDF_OK)
        status = run_within_limits(ctx, request, chosen, recording);
    if (ctx->backend->table->rest_compiler)
        ctx->backend->table->rest_compiler(ctx->backend);
    return status;
}

static cldf_status find_or_record(cldf_context *ctx, const cldf_request *request,
                                  const choice *chosen, cldf_recording **recording)
{
    const cldf_tuning *tuning = &ctx->tuning;
    const cldf_recording_key key = {
        .problem = cldf_bytes_of(request->problem, request->problem_size),
        .choice = cldf_bytes_of(chosen, sizeof *chosen),
        .device = cldf_bytes_of(&ctx->device, sizeof ctx->device),
        .tuning = cldf_bytes_of(tuning->settings, tuning->count * sizeof *tuning->settings)};
    /* An observer of the knobs has to see them being read. */
    cldf_recording_cache *cache = tuning->observe ? NULL : ctx->recordings;
    *recording = cache ? cldf_recording_cache_find(cache, &key) : NULL;
    if (*recording)
        return CLDF_OK;
    CLDF_TRY(record_anew(ctx, request, chosen, recording));
    if (cache)
        cldf_recording_cache_add(cache, &key, *recording);
    return CLDF_OK;
}

cldf_status cldf_record(cldf_context *ctx, const cldf_request *request, const cldf_path *path,
                        const cldf_launch *launch, cldf_recording **recording)
{
    const int64_t wanted = ctx->scratch_limit ? ctx->scratch_limit : ctx->device.global_bytes / 4;
    choice chosen = {request->table, path, cldf_min(wanted, ctx->device.max_alloc_bytes),
                     request->direction, launch->flags & ~(uint32_t)CLDF_PREPARE_ONLY};
    const char *bound = "scratch_limit";
    cldf_status status = find_or_record(ctx, request, &chosen, recording);
    /* Paths leave headroom under a limit, so a workspace that is large enough must not be one. */
    if (status == CLDF_OK && launch->workspace &&
        (size_t)(*recording)->scratch_bytes > launch->workspace->size) {
        cldf_recording_release(*recording);
        chosen.scratch_limit = (int64_t)launch->workspace->size;
        bound = "launch.workspace";
        status = find_or_record(ctx, request, &chosen, recording);
    }
    if (status == CLDF_ERROR_SCRATCH)
        cldf_set_error("%s, and %s allows %" PRId64, cldf_last_error(), bound,
                       chosen.scratch_limit);
    return status;
}
