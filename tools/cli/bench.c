/* cldeform bench: times the layers of a file, or one case. */
#include "base/arith.h"
#include "base/dtype.h"
#include "bench_output.h"
#include "files.h"
#include "npy.h"
#include "verify/allocate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SAMPLES = 8192 };

typedef struct bench {
    workload_options given;
    const char *json, *profile, *list, *evidence;
    workload work;
    verify_session session;
} bench;

/* Saves a small file from which another program can repeat an operand or check a result: the start
 * of an operand's storage, which repeats to the end, or a result's elements at a step. A step that
 * shares no factor with the size moves through every axis. */
static cldf_status save_evidence(const bench *run, const buffers *held, int slot,
                                 measurement *result)
{
    const verify_tensor *tensor = &held->problem.tensors[slot];
    const int64_t size = cldf_dtype_size(tensor->view.dtype);
    const int64_t read = verify_slot_is_result(slot) ? tensor->count : buffers_period(held, slot);
    int64_t step = verify_slot_is_result(slot) ? cldf_ceil_div(read, MOST_SAMPLES) : 1;
    while (cldf_gcd(step, read) != 1)
        step++;
    result->steps[slot] = step;
    snprintf(result->files[slot], sizeof result->files[slot], "%td-%s.npy",
             result->item - run->work.variants, verify_slot_roles[slot]);

    char *data = verify_allocate(read, (size_t)size);
    const npy_array array = {{.dtype = tensor->view.dtype, .rank = 1, .shape = {read / step}},
                             data};
    cldf_status status =
        VERIFY_QUEUE(&run->session, read, data, &held->memory[slot], (size_t)(read * size));
    for (int64_t i = 1; step > 1 && i < read / step; i++)
        memcpy(data + i * size, data + i * step * size, (size_t)size);
    pending_file file = {0};
    if (status == CLDF_OK &&
        (status = pending_open(&file, run->evidence, result->files[slot])) == CLDF_OK) {
        npy_write(file.stream, &array);
        status = pending_commit(&file);
    }
    pending_discard(&file);
    free(data);
    return status;
}

static cldf_status measure(const bench *run, const buffers *held, verify_trial *trial,
                           measurement *result)
{
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        struct pass *pass = &result->passes[direction];
        pass->time = (timing){NAN, NAN};
        if (!verify_trial_has(trial, direction))
            continue;
        CLDF_TRY(verify_trial_prepare(trial, direction));
        if (direction == CLDF_FORWARD)
            CLDF_TRY(buffers_fill(held));
        CLDF_TRY(timing_calls(trial, direction, run->work.time_ms, &pass->time));
        pass->report = trial->reports[direction];
        if (run->profile)
            CLDF_TRY(timing_profile(trial, direction, &pass->kernels));
    }
    const verify_case *test = &held->problem.test;
    if (run->evidence && (test->layout > VERIFY_MIXED || test->shift))
        return cldf_invalid("--evidence needs tensors with no gaps and no shift");
    for (int slot = 0; run->evidence && slot < VERIFY_SLOT_COUNT; slot++)
        if (held->bytes[slot])
            CLDF_TRY(save_evidence(run, held, slot, result));
    return CLDF_OK;
}

/* A row that fails does not stop the others. */
static void measure_row(const bench *run, const variant *item, bench_output *out)
{
    measurement result = {.item = item};
    buffers held;
    verify_trial trial;
    cldf_status status = buffers_allocate(&run->session, &item->problem, &held);
    verify_trial_begin(&trial, &run->session, &held.problem, run->given.path);
    if (status == CLDF_OK)
        status = measure(run, &held, &trial, &result);
    if (status == CLDF_OK)
        bench_output_row(out, &result);
    else
        command_say("%s: %s", item->label, cldf_last_error());
    buffers_release(&held);
}

static cldf_status run_bench(bench *run)
{
    workload *work = &run->work;
    CLDF_TRY(workload_expand(work));
    if (run->list) {
        bench_output_layers(&work->layers);
        return CLDF_OK;
    }
    if (run->evidence)
        CLDF_TRY(file_make_folder(run->evidence));
    workload_prebuild(work, (crew){0});
    CLDF_TRY(session_open(&run->given.session, false, &run->session));

    bench_output out = {work, run->session.ctx->device.name, .json = run->json,
                        .with_profile = run->profile, .with_evidence = run->evidence};
    CLDF_TRY(timing_copy_bandwidth(&run->session, &out.copy_bandwidth));
    bench_output_begin(&out);
    for (int64_t i = 0; i < work->count; i++) {
        progress_show("Measuring %" PRId64 " of %" PRId64 ": %s", i + 1, work->count,
                      work->variants[i].label);
        measure_row(run, &work->variants[i], &out);
    }
    bench_output_end(&out);
    if (out.printed < work->count)
        return cldf_invalid("%" PRId64 " of %" PRId64 " rows could not be measured",
                            work->count - out.printed, work->count);
    return CLDF_OK;
}

int command_bench(int argc, char **argv)
{
    bench run = {0};
    const usage about = {
        "bench",
        "Time the forward and backward calls of each layer in a file, by default in f32 and\n"
        "NCHW, or of one case. A LIST has commas between its values, and each combination is run.",
        "  cldeform bench --layers tools/layers/conv.csv --dtype f16 --layout nhwc\n"
        "  cldeform bench --layers tools/layers/conv.csv --name 'resnet-*' --profile\n"
        "  cldeform bench --case 'op=max-pool n=8 c=64 in=112x112 stride=2 pad=1' --json\n",
        {TIME_OPTION(run.given),
         {"--json", NULL, &run.json, "Print a JSON list, with an object for each row", false},
         {"--profile", NULL, &run.profile, "Add each kernel's launches, time and gaps", false},
         {"--list", NULL, &run.list, "Only print the layers as they were read, as JSON", false},
         {"--evidence", "DIR", &run.evidence, "Save the operands and samples of the results",
          false},
         WORKLOAD_OPTIONS(run.given)},
    };
    int exit_status = 0;
    if (!options_parse(&about, argc, argv, &exit_status))
        return exit_status;
    cldf_status status = workload_configure(&run.given, 1, &run.work);
    if (status == CLDF_OK && !run.given.layers && !run.given.replay)
        status = cldf_invalid("--layers is required, or --case");
    exit_status =
        status == CLDF_OK ? command_finish(run_bench(&run)) : command_misused(about.command);
    verify_session_close(&run.session);
    workload_free(&run.work);
    return exit_status;
}
