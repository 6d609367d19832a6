#include "runtime/context.h"

#include "base/growable.h"
#include "os/os.h"
#include "runtime/tuning_file.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CACHE_LIMIT = 1 << 30 };

/* Treats "" as unset. */
static cldf_status copy_setting(const char *text, char **copy)
{
    if (!text || !*text)
        return CLDF_OK;
    *copy = strdup(text);
    return *copy ? CLDF_OK : cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for \"%s\"", text);
}

static cldf_status set_up(cldf_context *ctx, const cldf_context_params *given)
{
    cldf_context_params params = {0};
    if (given)
        CLDF_TRY(cldf_growable_copy(&params, sizeof params,
                                    CLDF_SIZE_THROUGH(cldf_context_params, tuning_file), given,
                                    "params"));
    if (params.log_level < CLDF_LOG_WARNING || params.log_level > CLDF_LOG_TRACE)
        return cldf_invalid("params.log_level is %d, outside %d..%d", params.log_level,
                            CLDF_LOG_WARNING, CLDF_LOG_TRACE);
    ctx->logger = (cldf_logger){params.log_level, params.log, params.log_user};
    ctx->cache = (cldf_disk_cache){.device = &ctx->device, .logger = &ctx->logger};
    ctx->cache.limit = params.cache_limit ? params.cache_limit : DEFAULT_CACHE_LIMIT;
    ctx->scratch_limit =
        params.scratch_limit > INT64_MAX ? INT64_MAX : (int64_t)params.scratch_limit;
    CLDF_TRY(copy_setting(params.cache_dir, &ctx->cache.folder));
    CLDF_TRY(copy_setting(cldf_getenv("CLDEFORM_PATH"), &ctx->default_path));
    const char *tuning_file =
        params.tuning_file ? params.tuning_file : cldf_getenv("CLDEFORM_TUNING");
    if (tuning_file && *tuning_file)
        CLDF_TRY(cldf_tuning_load(&ctx->tuning, tuning_file));
    if (cldf_tuning_is_foreign(&ctx->tuning, ctx->device.name) &&
        cldf_tuning_unset_switches(&ctx->tuning))
        cldf_log(&ctx->logger, CLDF_LOG_WARNING,
                 "tuning file %s: its matrix engine was proved on %s, so it stays off on %s",
                 tuning_file, ctx->tuning.device, ctx->device.name);
    CLDF_TRY(cldf_memo_create(&ctx->memo));
    CLDF_TRY(cldf_recording_cache_create(&ctx->recordings));
    return cldf_programs_create(ctx->backend, &ctx->cache, &ctx->programs);
}

cldf_status cldf_context_adopt(cldf_backend *backend, const cldf_device *device,
                               const cldf_context_params *params, cldf_context **out)
{
    *out = NULL;
    cldf_context *ctx = calloc(1, sizeof *ctx);
    if (!ctx) {
        backend->table->destroy(backend);
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a context");
    }
    ctx->backend = backend;
    ctx->device = *device;
    const cldf_status status = set_up(ctx, params);
    if (status == CLDF_OK)
        *out = ctx;
    else
        cldf_context_destroy(ctx);
    return status;
}

void cldf_context_trim(cldf_context *ctx)
{
    if (!ctx)
        return;
    ctx->backend->table->trim(ctx->backend);
    cldf_recording_cache_clear(ctx->recordings);
    cldf_programs_save(ctx->programs);
}

void cldf_context_destroy(cldf_context *ctx)
{
    if (!ctx)
        return;
    if (ctx->programs)
        cldf_programs_save(ctx->programs);
    cldf_recording_cache_destroy(ctx->recordings);
    cldf_programs_destroy(ctx->programs);
    cldf_memo_destroy(ctx->memo);
    cldf_tuning_free(&ctx->tuning);
    ctx->backend->table->destroy(ctx->backend);
    free(ctx->cache.folder);
    free(ctx->default_path);
    free(ctx);
}
