#include "workload.h"

#include "base/arith.h"
#include "files.h"
#include "operators/operator.h"
#include "verify/allocate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_LAYER_FILE_BYTES = 1 << 22 };

cldf_status workload_configure(const workload_options *given, int64_t default_jobs, workload *work)
{
    *work = (workload){.given = given, .batch_scale = 1, .jobs = default_jobs};
    CLDF_TRY(session_check(&given->session));
    CLDF_TRY(option_choices("--dtype", given->dtype, verify_dtype_words, &work->dtypes));
    CLDF_TRY(option_choices("--layout", given->layout, verify_layout_words, &work->layouts));
    CLDF_TRY(option_choices("--offsets", given->offsets, verify_offset_words, &work->patterns));
    CLDF_TRY(option_positive("--batch-scale", given->batch_scale, &work->batch_scale));
    CLDF_TRY(option_integer("--jobs", given->jobs, 0, MAX_WORKERS, &work->jobs));
    CLDF_TRY(option_positive("--time", given->time, &work->time_ms));
    if (!given->replay)
        return CLDF_OK;
    if (given->layers)
        return cldf_invalid("--case excludes --layers");
    layer row = {.name = "case"};
    CLDF_TRY(verify_case_parse(given->replay, &row.test));
    CLDF_TRY(verify_problem_describe(&row.test, &(verify_problem){0}));
    layers_add(&work->layers, &row);
    return CLDF_OK;
}

static cldf_status read_layers(const char *path, layer_list *layers)
{
    char *bytes = NULL;
    size_t size = 0;
    CLDF_TRY(file_read(path, MAX_LAYER_FILE_BYTES, &bytes, &size));
    const cldf_status status = layers_parse(bytes, size, layers);
    free(bytes);
    if (status != CLDF_OK)
        return cldf_fail(status, "%s: %s", path, cldf_last_error());
    if (layers->ignored[0])
        command_say("warning: %s: ignoring the unknown columns %s", path, layers->ignored);
    return CLDF_OK;
}

static cldf_status select_rows(workload *work)
{
    const workload_options *given = work->given;
    int64_t kept = 0;
    for (int64_t i = 0; i < work->layers.count; i++) {
        layer row = work->layers.rows[i];
        if (!option_matches(given->set, row.set) || !option_matches(given->name, row.name))
            continue;
        const double batch = ceil((double)row.test.batch * work->batch_scale * (1 - 1e-12));
        if (batch > INT32_MAX)
            return cldf_invalid("--batch-scale gives %s a batch of %g", row.name, batch);
        row.test.batch = (int64_t)batch;
        row.test.deterministic |= given->deterministic != NULL;
        row.test.tf32 |= given->allow_tf32 != NULL;
        work->layers.rows[kept++] = row;
    }
    work->layers.count = kept;
    if (kept == 0)
        return cldf_invalid("no layer matches --set %s and --name %s",
                            given->set ? given->set : "*", given->name ? given->name : "*");
    return CLDF_OK;
}

/* An operator with one layout, or with no offsets, gets one variant for a whole list of them. */
static cldf_status add_variant(workload *work, const layer *row, int type, int layout, int pattern)
{
    verify_case test = row->test;
    const verify_operator *op = verify_operators[test.op];
    test.dtype = work->dtypes.count ? work->dtypes.items[type] : test.dtype;
    test.layout = work->layouts.count ? work->layouts.items[layout] : test.layout;
    test.offsets =
        work->patterns.count && op->anchor ? work->patterns.items[pattern] : test.offsets;
    const bool one_layout = !op->channels_first && test.layout <= VERIFY_CHANNELS_LAST;
    if ((one_layout && layout > 0) || (!op->anchor && pattern > 0))
        return CLDF_OK;

    work->variants = verify_grow(work->variants, work->count, sizeof(variant));
    variant *item = &work->variants[work->count++];
    item->row = row;
    item->test = test;
    item->layout = verify_layout_words[one_layout ? VERIFY_CHANNELS_LAST : test.layout];
    const bool usual = test.offsets == VERIFY_NOISE_2;
    snprintf(item->label, sizeof item->label, "%s %s %s%s%s", row->name,
             verify_dtype_words[test.dtype], item->layout, usual ? "" : " ",
             usual ? "" : verify_offset_words[test.offsets]);
    const cldf_status status = verify_problem_describe(&test, &item->problem);
    return status == CLDF_OK ? CLDF_OK
                             : cldf_fail(status, "%s: %s", item->label, cldf_last_error());
}

cldf_status workload_expand(workload *work)
{
    if (work->given->layers)
        CLDF_TRY(read_layers(work->given->layers, &work->layers));
    CLDF_TRY(select_rows(work));
    for (int type = 0; type < cldf_max(work->dtypes.count, 1); type++)
        for (int layout = 0; layout < cldf_max(work->layouts.count, 1); layout++)
            for (int pattern = 0; pattern < cldf_max(work->patterns.count, 1); pattern++)
                for (int64_t i = 0; i < work->layers.count; i++)
                    CLDF_TRY(add_variant(work, &work->layers.rows[i], type, layout, pattern));
    return CLDF_OK;
}

void workload_free(workload *work)
{
    free(work->variants);
    free(work->layers.rows);
}

static void show_build(const crew *team, const task *done, const verify_verdict *verdict)
{
    (void)done, (void)verdict;
    progress_show("Building kernels: %" PRId64 " of %" PRId64, team->finished, team->count);
}

void workload_prebuild(const workload *work, crew team)
{
    for (int64_t i = team.count ? work->count : 0; i < work->count; i++)
        workers_add(&team, (task){.test = &work->variants[i].test, .path = work->given->path});
    team.options = &work->given->session;
    team.jobs = work->jobs;
    team.only_build = true;
    team.on_done = show_build;
    if (work->jobs > 1 && session_cache_dir())
        workers_run(&team);
    else
        free(team.tasks);
}
