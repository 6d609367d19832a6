#include "bench_output.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "json.h"

#include <stdio.h>
#include <string.h>

static double scratch_bytes(const measurement *result)
{
    return (double)cldf_max((int64_t)result->passes[CLDF_FORWARD].report.scratch_bytes,
                            (int64_t)result->passes[CLDF_BACKWARD].report.scratch_bytes);
}

/* The bytes that a direction must read or write at least once. */
static double traffic(const verify_problem *problem, int direction)
{
    double bytes = 0;
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const verify_tensor *tensor = &problem->tensors[slot];
        if (verify_slot_is_touched(problem, slot, (cldf_direction)direction))
            bytes += (double)tensor->count * cldf_dtype_size(tensor->view.dtype);
    }
    return bytes;
}

static double copy_share(const bench_output *out, const measurement *result, int direction)
{
    const double ms = result->passes[direction].time.total_ms;
    return traffic(&result->item->problem, direction) / ms * 1e-6 / out->copy_bandwidth;
}

/* ---- Table ---- */

static int label_width(const workload *work)
{
    int64_t width = 0;
    for (int64_t i = 0; i < work->count; i++)
        width = cldf_max(width, (int64_t)strlen(work->variants[i].label));
    return (int)width;
}

static void print_row(const bench_output *out, const measurement *result)
{
    printf("%-*s", label_width(out->work), result->item->label);
    for (int direction = 0; direction < 2; direction++) {
        const struct pass *pass = &result->passes[direction];
        const cldf_report *report = &pass->report;
        char path[64];
        snprintf(path, sizeof path, "%s %s", report->path ? report->path : "",
                 report->engine ? report->engine : "");
        if (report->path)
            printf("  %-18s %9.4f %8.1f %4.0f%%", path, pass->time.total_ms,
                   pass->time.host_ms * 1e3, 100 * copy_share(out, result, direction));
        else
            printf("  %-43s", "-");
    }
    printf("  %7.1f\n", scratch_bytes(result) / (1 << 20));
    for (int direction = 0; direction < 2; direction++) {
        const profile *kernels = &result->passes[direction].kernels;
        for (const struct profile_kernel *k = kernels->kernels;
             k < kernels->kernels + kernels->count; k++)
            printf("    %-8s %-28s %4d x %9.4f ms, after gaps of %.4f ms\n",
                   verify_direction_names[direction], k->name, k->launches, k->run_ms, k->gap_ms);
    }
}

/* ---- JSON ---- */

static void put_layer(const char *key, const layer *row)
{
    json_open(key, '{');
    json_text("operator", verify_op_name(row->test.op));
    json_text("name", row->name);
    json_text("set", row->set);
    for (const verify_field *field = verify_fields; field->name; field++) {
        const int64_t *values;
        const int count = verify_field_values(field, &row->test, &values);
        const bool is_extent = values >= row->test.extents && values < row->test.extents + 3;
        if (is_extent || !layers_have(row->test.op, field))
            continue;
        if (field->kind == VERIFY_PAIRS) {
            json_open(field->name, '[');
            for (int i = 0; i < count; i += 2)
                json_integers(NULL, values + i, 2);
            json_close(']');
        } else if (field->kind == VERIFY_AXES || count > 1) {
            json_integers(field->name, values, count);
        } else {
            json_number(field->name,
                        field->kind == VERIFY_REAL ? *(const double *)values : (double)*values);
        }
    }
    if (verify_case_axes(&row->test))
        json_integers("size", row->test.in, verify_case_axes(&row->test));
    json_close('}');
}

static void put_evidence(const measurement *result)
{
    json_open("evidence", '{');
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const cldf_tensor *view = &result->item->problem.tensors[slot].view;
        if (!result->files[slot][0])
            continue;
        json_open(verify_slot_roles[slot], '{');
        json_text("file", result->files[slot]);
        json_integers("shape", view->shape, (int)view->rank);
        json_integers("strides", view->strides, (int)view->rank);
        if (verify_slot_is_result(slot))
            json_number("step", (double)result->steps[slot]);
        json_close('}');
    }
    json_close('}');
}

static const char *key_of(int direction, const char *name)
{
    static char key[32];
    snprintf(key, sizeof key, "%s_%s", verify_direction_names[direction], name);
    return key;
}

static void put_pass(const bench_output *out, const measurement *result, int direction)
{
    const struct pass *pass = &result->passes[direction];
    json_text(direction ? "backward_path" : "path", pass->report.path);
    json_text(direction ? "backward_engine" : "engine", pass->report.engine);
    json_number(key_of(direction, "ms"), pass->time.total_ms);
    json_number(key_of(direction, "host_ms"), pass->time.host_ms);
    json_number(key_of(direction, "bytes"), traffic(&result->item->problem, direction));
    json_number(key_of(direction, "copy_share"), copy_share(out, result, direction));
    if (!out->with_profile)
        return;
    json_open(key_of(direction, "kernels"), '[');
    for (int i = 0; i < pass->kernels.count; i++) {
        json_open(NULL, '{');
        json_text("name", pass->kernels.kernels[i].name);
        json_number("launches", pass->kernels.kernels[i].launches);
        json_number("ms", pass->kernels.kernels[i].run_ms);
        json_number("gap_ms", pass->kernels.kernels[i].gap_ms);
        json_close('}');
    }
    json_close(']');
}

static void put_row(const bench_output *out, const measurement *result)
{
    const variant *item = result->item;
    json_open(NULL, '{');
    json_text("name", item->row->name);
    json_text("dtype", verify_dtype_words[item->test.dtype]);
    json_text("layout", item->layout);
    json_text("offsets", verify_offset_words[item->test.offsets]);
    json_text("device", out->device);
    put_pass(out, result, CLDF_FORWARD);
    put_pass(out, result, CLDF_BACKWARD);
    json_number("scratch_bytes", scratch_bytes(result));
    json_number("copy_gb_per_s", out->copy_bandwidth);
    json_text("case", verify_case_format(&item->test).text);
    put_layer("layer", item->row);
    if (out->with_evidence)
        put_evidence(result);
    json_close('}');
}

/* ---- Either ---- */

void bench_output_begin(const bench_output *out)
{
    progress_clear();
    if (out->json) {
        json_open(NULL, '[');
        return;
    }
    const int width = label_width(out->work);
    printf("%s, copy bandwidth %.0f GB/s\n\n", out->device, out->copy_bandwidth);
    printf("%-*s  %-43s  %-43s  %s\n%-*s", width, "", "forward", "backward", "scratch", width,
           "layer");
    for (int direction = 0; direction < 2; direction++)
        printf("  %-18s %9s %8s %5s", "path, engine", "ms", "host us", "copy");
    printf("  %7s\n", "MiB");
}

void bench_output_row(bench_output *out, const measurement *result)
{
    progress_clear();
    (out->json ? put_row : print_row)(out, result);
    out->printed++;
    fflush(stdout);
}

void bench_output_end(const bench_output *out)
{
    progress_clear();
    if (out->json)
        json_close(']');
}

void bench_output_layers(const layer_list *layers)
{
    json_open(NULL, '[');
    for (int64_t i = 0; i < layers->count; i++)
        put_layer(NULL, &layers->rows[i]);
    json_close(']');
}
