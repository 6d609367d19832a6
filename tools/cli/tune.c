/* cldeform tune: measures the library's choices on this device, and saves the best. */
#include "files.h"
#include "operators/operator.h"
#include "runtime/tuning_file.h"
#include "tuner.h"

#include <stdlib.h>
#include <string.h>

typedef struct tune {
    workload_options given;
    const char *out, *knob, *verbose;
    workload work;
    verify_session session;
} tune;

static cldf_status add_built_in_layers(layer_list *layers)
{
    for (int op = 0; op < VERIFY_OP_COUNT; op++) {
        for (const verify_layer *known = verify_operators[op]->layers; known->shape; known++) {
            layer row;
            snprintf(row.name, sizeof row.name, "%s", known->name);
            snprintf(row.set, sizeof row.set, "%s", verify_operators[op]->set);
            CLDF_TRY(verify_case_compose(op, known->shape, "offsets=normal bias=0 grads=iomw",
                                         &row.test));
            if (known->tuned)
                layers_add(layers, &row);
        }
    }
    return CLDF_OK;
}

/* CPUs have no gain from 16-bit types, and need far less work to be busy. */
static cldf_status choose_layers(tune *run)
{
    workload *work = &run->work;
    const bool cpu = run->session.ctx->device.family == CLDF_FAMILY_CPU;
    if (run->given.replay && work->layers.rows->test.tuning)
        return cldf_invalid("a case with tuning= leaves nothing to tune");
    if (run->given.replay)
        return CLDF_OK;
    if (!run->given.dtype && !cpu)
        work->dtypes = (choice_list){2, {CLDF_F32, CLDF_F16}};
    if (!run->given.layout)
        work->layouts = (choice_list){2, {VERIFY_DENSE, VERIFY_CHANNELS_LAST}};
    if (run->given.layers)
        return CLDF_OK;
    if (!run->given.batch_scale && cpu)
        work->batch_scale = 1.0 / 8;
    return add_built_in_layers(&work->layers);
}

/* Finds out before the long part whether its result can be saved, and at what loss. */
static cldf_status check_destination(const char *path)
{
    pending_file probe;
    CLDF_TRY(pending_open(&probe, NULL, path));
    pending_discard(&probe);
    FILE *existing = fopen(path, "rb");
    if (!existing)
        return CLDF_OK;
    char start[sizeof CLDF_TUNING_MAGIC] = {0};
    const size_t length = fread(start, 1, sizeof start - 1, existing);
    fclose(existing);
    if (length > 0 && strcmp(start, CLDF_TUNING_MAGIC) != 0)
        return cldf_invalid("--out %s exists and is no tuning file; choose another name", path);
    return CLDF_OK;
}

static cldf_status save(const cldf_context *ctx, const char *path)
{
    char *text = NULL;
    CLDF_TRY(cldf_tuning_format(&ctx->tuning, ctx->device.name, &text));
    pending_file file;
    cldf_status status = pending_open(&file, NULL, path);
    if (status == CLDF_OK) {
        fputs(text, file.stream);
        status = pending_commit(&file);
    }
    pending_discard(&file);
    free(text);
    return status;
}

static cldf_status run_tune(tune *run)
{
    CLDF_TRY(check_destination(run->out));
    CLDF_TRY(session_open(&run->given.session, false, &run->session));
    CLDF_TRY(choose_layers(run));
    CLDF_TRY(workload_expand(&run->work));
    const cldf_context *ctx = run->session.ctx;
    printf("Tuning for %s\n", ctx->device.name);
    CLDF_TRY(tuner_run(&run->work, &run->session, run->knob, run->verbose));
    CLDF_TRY(save(ctx, run->out));
    progress_clear();
    printf("Saved %zu settings. Use them with CLDEFORM_TUNING=%s\n", ctx->tuning.count, run->out);
    return CLDF_OK;
}

int command_tune(int argc, char **argv)
{
    tune run = {0};
    const usage about = {
        "tune",
        "Measure the library's tile sizes on this device, and save the fastest. By default it\n"
        "uses built-in layers in both layouts, in f32 and, on a GPU, f16.",
        "  cldeform tune --out my-gpu.tuning\n"
        "  cldeform tune --layers my-model.csv --dtype f16 --out my-gpu.tuning\n",
        {{"--out", "FILE", &run.out, "Where to save the settings", true},
         {"--knob", "LIST", &run.knob, "Only these knobs; * matches any text", false},
         {"--verbose", NULL, &run.verbose, "Print each layer's time under each choice", false},
         TIME_OPTION(run.given),
         WORKLOAD_OPTIONS(run.given)},
    };
    int exit_status = 0;
    if (!options_parse(&about, argc, argv, &exit_status))
        return exit_status;
    exit_status = workload_configure(&run.given, workers_default_count(), &run.work) == CLDF_OK
                      ? command_finish(run_tune(&run))
                      : command_misused(about.command);
    verify_session_close(&run.session);
    workload_free(&run.work);
    return exit_status;
}
