#include "ops/launch.h"

#include "base/growable.h"

cldf_status cldf_launch_parse(const cldf_launch *given, cldf_launch *launch)
{
    const uint32_t known =
        CLDF_DETERMINISTIC | CLDF_ALLOW_TF32 | CLDF_PREPARE_ONLY | CLDF_PACK_WEIGHTS;
    CLDF_TRY(cldf_growable_copy(launch, sizeof *launch, CLDF_SIZE_THROUGH(cldf_launch, report),
                                given, "launch"));
    if (launch->flags & ~known)
        return cldf_invalid("launch.flags is 0x%x, which has unknown bits", launch->flags);
    if (launch->report &&
        launch->report->struct_size < CLDF_SIZE_THROUGH(cldf_report, scratch_bytes))
        return cldf_invalid(
            "launch.report.struct_size is %u; set it to the size of the struct, %zu",
            launch->report->struct_size, sizeof(cldf_report));
    return CLDF_OK;
}

cldf_status cldf_launch_submit(const cldf_context *ctx, const cldf_launch *launch,
                               const cldf_recording *recording, const cldf_binding *binding,
                               const cldf_host_layout *host, bool *started)
{
    const cldf_submission submission = {recording, binding->slots, launch,
                                        ctx->profiler.report ? &ctx->profiler : NULL};
    if (binding->has_host_memory)
        return cldf_host_submit(ctx->backend, host, binding, &submission, started);
    return CLDF_BACKEND(ctx->backend, submit, &submission, started);
}

void cldf_launch_report(const cldf_launch *launch, const cldf_path *path,
                        const cldf_recording *recording)
{
    cldf_report *out = launch->report;
    if (!out)
        return;
    out->path = path->name;
    out->scratch_bytes = (size_t)recording->scratch_bytes;
    if (out->struct_size >= CLDF_SIZE_THROUGH(cldf_report, engine))
        out->engine = recording->engine;
}
