#include "bench.h"

#include <math.h>
#include <stdio.h>

/* ---- JSON as it comes. A key is NULL inside a list. What is missing or not finite is null. ----
 */

static int depth;
static bool comma_due;

static void begin(const char *key)
{
    fputs(comma_due ? ", " : "", stdout);
    if (key)
        printf("\"%s\": ", key);
    comma_due = true;
}

void json_open(const char *key, char bracket)
{
    begin(key);
    printf(depth++ ? "%c" : "%c\n", bracket);
    comma_due = false;
}

void json_close(char bracket)
{
    printf(--depth > 1 ? "%c" : "%c\n", bracket);
    comma_due = true;
}

static void json_text(const char *key, const char *text)
{
    begin(key);
    fputs(text ? "\"" : "null", stdout);
    for (const char *c = text; c && *c; c++)
        printf((unsigned char)*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    fputs(text ? "\"" : "", stdout);
}

static void json_number(const char *key, double value)
{
    begin(key);
    if (isfinite(value))
        printf("%.15g", value);
    else
        fputs("null", stdout);
}

static void json_integers(const char *key, const int64_t *values, int count)
{
    json_open(key, '[');
    for (int i = 0; i < count; i++)
        json_number(NULL, (double)values[i]);
    json_close(']');
}

/* ---- Rows ---- */

void bench_print_layer(const char *key, const layer *row)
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
        if (!result->held.bytes[slot])
            continue;
        json_open(verify_slot_roles[slot], '{');
        json_text("file", result->evidence[slot].file);
        json_integers("shape", view->shape, (int)view->rank);
        json_integers("strides", view->strides, (int)view->rank);
        if (verify_slot_is_result(slot))
            json_number("step", (double)result->evidence[slot].step);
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

static void put_pass(const struct pass *pass, int direction)
{
    json_text(direction ? "backward_path" : "path", pass->path);
    json_text(direction ? "backward_engine" : "engine", pass->engine);
    json_number(key_of(direction, "ms"), pass->time.total_ms);
    json_number(key_of(direction, "host_ms"), pass->time.host_ms);
    json_number(key_of(direction, "bytes"), pass->bytes);
    json_number(key_of(direction, "copy_share"), pass->copy_share);
    if (!given.profile)
        return;
    json_open(key_of(direction, "kernels"), '[');
    for (const profile_kernel *kernel = pass->kernels.kernels; kernel->name; kernel++) {
        json_open(NULL, '{');
        json_text("name", kernel->name);
        json_number("launches", kernel->launches);
        json_number("ms", kernel->run_ms);
        json_number("gap_ms", kernel->gap_ms);
        json_close('}');
    }
    json_close(']');
}

void bench_print_json(const measurement *result)
{
    const variant *item = result->item;
    json_open(NULL, '{');
    json_text("name", item->row->name);
    json_text("dtype", verify_dtype_words[item->test.dtype]);
    json_text("layout", item->layout);
    json_text("offsets", verify_offset_words[item->test.offsets]);
    json_text("device", session.ctx->device.name);
    put_pass(&result->passes[CLDF_FORWARD], CLDF_FORWARD);
    put_pass(&result->passes[CLDF_BACKWARD], CLDF_BACKWARD);
    json_number("scratch_bytes", result->scratch_bytes);
    json_number("copy_gb_per_s", result->copy_bandwidth);
    json_text("case", verify_case_format(&item->test).text);
    bench_print_layer("layer", item->row);
    if (given.evidence)
        put_evidence(result);
    json_close('}');
}
