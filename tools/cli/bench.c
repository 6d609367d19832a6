/* cldeform bench: times the layers of a file, or one case. */
#include "bench.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "files.h"
#include "npy.h"
#include "verify/allocate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static cldf_status measure_pass(measurement *result, cldf_direction direction)
{
    verify_trial *trial = &result->held.trial;
    struct pass *pass = &result->passes[direction];
    *pass = (struct pass){.time = {NAN, NAN}, .copy_share = NAN};
    if (!verify_trial_has(trial, direction))
        return CLDF_OK;
    CLDF_TRY(verify_trial_prepare(trial, direction));
    CLDF_TRY(verify_trial_plan(trial, NULL, direction));
    CLDF_TRY(timing_calls(trial, direction, work.time_ms, &pass->time));
    const cldf_report *report = &trial->reports[direction];
    pass->path = report->path;
    pass->engine = report->engine;
    result->scratch_bytes = fmax(result->scratch_bytes, (double)report->scratch_bytes);
    const verify_tensor *t = trial->problem->tensors;
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (verify_slot_is_touched(trial->problem, slot, direction))
            pass->bytes += (double)t[slot].count * cldf_dtype_size(t[slot].view.dtype);
    pass->copy_share = pass->bytes / pass->time.total_ms * 1e-6 / result->copy_bandwidth;
    return given.profile ? timing_profile(trial, direction, &pass->kernels) : CLDF_OK;
}

/* Saves a small file from which another program can repeat an operand or check a result: the start
 * of an operand's storage, which repeats to the end, or a result's elements at a step. A step that
 * shares no factor with the size moves through every axis. */
static void save_evidence(measurement *result, int slot)
{
    enum { MOST_SAMPLES = 8192 };
    const verify_tensor *tensor = &result->held.problem.tensors[slot];
    const int64_t size = cldf_dtype_size(tensor->view.dtype);
    const bool sampled = verify_slot_is_result(slot);
    const int64_t count = sampled ? tensor->count : buffers_period(&result->held, slot);
    int64_t step = sampled ? cldf_ceil_div(count, MOST_SAMPLES) : 1;
    while (cldf_gcd(step, count) != 1)
        step++;
    char *data = verify_allocate(count, (size_t)size), *name = result->evidence[slot].file;
    require(VERIFY_QUEUE(&session, read, data, &result->held.memory[slot], (size_t)(count * size)));
    for (int64_t i = 1; step > 1 && i < count / step; i++)
        memcpy(data + i * size, data + i * step * size, (size_t)size);
    result->evidence[slot].step = step;
    snprintf(name, sizeof result->evidence->file, "%td-%s.npy", result->item - work.variants,
             verify_slot_roles[slot]);
    const cldf_tensor saved = {.dtype = tensor->view.dtype, .rank = 1, .shape = {count / step}};
    npy_write(file_create(given.evidence, name), &(npy_array){saved, data});
    files_commit();
    free(data);
}

static cldf_status measure(measurement *result)
{
    CLDF_TRY(buffers_allocate(&result->item->problem, &result->held));
    CLDF_TRY(buffers_fill(&result->held));
    CLDF_TRY(measure_pass(result, CLDF_FORWARD));
    CLDF_TRY(measure_pass(result, CLDF_BACKWARD));
    if (given.evidence && (result->item->test.layout > VERIFY_MIXED || result->item->test.shift))
        return cldf_invalid("--evidence needs tensors with no gaps and no shift");
    for (int slot = 0; given.evidence && slot < VERIFY_SLOT_COUNT; slot++)
        if (result->held.bytes[slot])
            save_evidence(result, slot);
    return CLDF_OK;
}

/* Returns the width of the first column. */
static int print_heading(double copy_bandwidth)
{
    int width = 0;
    for (int64_t i = 0; i < work.count; i++)
        width = (int)fmax(width, (double)strlen(work.variants[i].label));
    static const char columns[] = "  path, engine              ms  host us  copy";
    printf("%s, copy bandwidth %.0f GB/s\n\n", session.ctx->device.name, copy_bandwidth);
    printf("%-*s  %-43s  %-43s  scratch\n", width, "", "forward", "backward");
    printf("%-*s%s%s      MiB\n", width, "layer", columns, columns);
    return width;
}

static void print_row(const measurement *result, int width)
{
    printf("%-*s", width, result->item->label);
    for (const struct pass *pass = result->passes; pass < result->passes + 2; pass++) {
        char path[64];
        snprintf(path, sizeof path, "%s %s", pass->path ? pass->path : "-",
                 pass->engine ? pass->engine : "");
        printf("  %-18s %9.4f %8.1f %4.0f%%", path, pass->time.total_ms, pass->time.host_ms * 1e3,
               100 * pass->copy_share);
    }
    printf("  %7.1f\n", result->scratch_bytes / (1 << 20));
    for (int direction = 0; direction < 2; direction++)
        for (const profile_kernel *k = result->passes[direction].kernels.kernels; k->name; k++)
            printf("    %-8s %-28s %4d x %9.4f ms, after gaps of %.4f ms\n",
                   verify_direction_names[direction], k->name, k->launches, k->run_ms, k->gap_ms);
}

/* Returns how many rows failed. One that fails does not stop the others. */
static int64_t measure_rows(double copy_bandwidth)
{
    const int width = given.json ? 0 : print_heading(copy_bandwidth);
    int64_t failed = 0;
    for (int64_t i = 0; i < work.count; i++) {
        measurement result = {&work.variants[i], .copy_bandwidth = copy_bandwidth};
        progress_show("Measuring %" PRId64 " of %" PRId64 ": %s", i + 1, work.count,
                      result.item->label);
        const bool good = measure(&result) == CLDF_OK;
        progress_clear();
        if (!good)
            say("%s: %s", result.item->label, cldf_last_error());
        else if (given.json)
            bench_print_json(&result);
        else
            print_row(&result, width);
        fflush(stdout);
        failed += !good;
        buffers_release(&result.held);
    }
    return failed;
}

void command_bench(void)
{
    if (!given.layers && !given.replay)
        misuse("--layers is required, or --case");
    workers_configure(false);
    workload_read();
    workload_expand();
    double copy_bandwidth = 0;
    if (!given.list) {
        workload_prebuild();
        require(session_open(false));
        require(timing_copy_bandwidth(&copy_bandwidth));
    }
    if (given.json || given.list)
        json_open(NULL, '[');
    for (int64_t i = 0; given.list && i < work.layers.count; i++)
        bench_print_layer(NULL, &work.layers.rows[i]);
    const int64_t failed = given.list ? 0 : measure_rows(copy_bandwidth);
    if (given.json || given.list)
        json_close(']');
    if (failed)
        fail("%" PRId64 " of %" PRId64 " rows could not be measured", failed, work.count);
}
