#include "verify/case.h"

#include "operators/operator.h"
#include "os/os.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

extern const verify_operator verify_deform_conv, verify_max_pool, verify_dcn, verify_deform_attn;
const verify_operator *const verify_operators[] = {&verify_deform_conv, &verify_max_pool,
                                                   &verify_dcn, &verify_deform_attn};
static const char *const op_words[] = {"deform-conv", "max-pool", "dcn", "deform-attn", NULL};
_Static_assert(CLDF_COUNT(op_words) == VERIFY_OP_COUNT + 1, "every operator needs a name");

const char *const verify_dtype_words[] = {"f32", "f16", "bf16", "f64", "i8",  "i16",  "i32",
                                          "i64", "u8",  "u16",  "u32", "u64", "none", NULL};
const char *const verify_layout_words[] = {"nchw", "nhwc", "mixed", "strided", "broadcast", NULL};
const char *const verify_offset_words[] = {"near",      "zero",      "spread", "integer", "pile",
                                           "extreme",   "nan",       "normal", "wide",    "smooth",
                                           "one-pixel", "scrambled", NULL};
static const char *const value_words[] = {"normal", "ties", "nonfinite", "tiny", NULL};
static const char *const activation_words[] = {"none", "relu", "clamp", "leaky-relu", "silu", NULL};
static const char *const grad_letters[] = {"iomwb"};

#define AT(member, type)                                                                           \
    offsetof(verify_case, member), sizeof(((verify_case *)0)->member), .kind = VERIFY_##type
/* Layer files read cells in this order, so extents come before what is given per axis. */
const verify_field verify_fields[] = {
    {"op", AT(op, WORD), .words = op_words},
    {"dtype", AT(dtype, WORD), .words = verify_dtype_words},
    {"offset_f32", AT(offset_f32, SWITCH)},
    {"mask_f32", AT(mask_f32, SWITCH)},
    {"bias_f32", AT(bias_f32, SWITCH)},
    {"grads_f32", AT(grads_f32, SWITCH)},
    {"n", AT(batch, NUMBER), 0, 1},
    {"c", AT(channels, NUMBER), 1, 1},
    {"k", AT(filters, NUMBER)},
    {"groups", AT(groups, NUMBER), 1, 1, .help = "Groups of channels that share their points"},
    {"heads", AT(groups, NUMBER), 1, 1, .brief = ""},
    {"head_width", AT(head_width, NUMBER), 1, .brief = ""},
    {"offset_groups", AT(offset_groups, NUMBER), 1, 1},
    {"in", AT(in, SIZES), 1},
    {"d", AT(extents[0], NUMBER), 1, .brief = ""},
    {"h", AT(extents[1], NUMBER), 1, .brief = ""},
    {"w", AT(extents[2], NUMBER), 1, .brief = ""},
    {"kernel", AT(kernel, AXES), 1, 3, .help = "For all axes, or per axis"},
    {"stride", AT(stride, AXES), 1, 1,
     .help = "For all axes, or per axis (default 1; pooling: the kernel)"},
    {"dilation", AT(dilation, AXES), 1, 1, .help = "For all axes, or per axis (default 1)"},
    {"padding", AT(pad, AXES), .brief = "pad",
     .help = "For all axes, per axis, or all begins then ends"},
    {"pad_end", AT(pad_end, AXES), 0, -1},
    {"mask", AT(mask, SWITCH), 0, 1},
    {"bias", AT(bias, SWITCH), 0, 1},
    {"sigmoid_mask", AT(sigmoid_mask, SWITCH)},
    {"residual", AT(residual, SWITCH)},
    {"activation", AT(activation, WORD), .words = activation_words},
    {"clamp_low", AT(clamp_low, REAL), -1},
    {"clamp_high", AT(clamp_high, REAL), -1},
    {"negative_slope", AT(negative_slope, REAL), -1},
    {"ceil", AT(ceil, SWITCH), .help = "Keep a last, partial window"},
    {"indices", AT(indices, WORD), 0, CLDF_I64, verify_dtype_words},
    {"packed", AT(packed, SWITCH), .help = "DCNv4: the offset holds the weights too"},
    {"version", AT(version, NUMBER), 1, .brief = ""},
    {"remove_center", AT(remove_center, SWITCH), .help = "Leave out the middle point"},
    {"offset_scale", AT(offset_scale, REAL), 0, 1,
     .help = "Stretches the grid and offsets (default 1)"},
    {"scale_percent", AT(scale_percent, NUMBER), 1, .brief = ""},
    {"queries", AT(queries, NUMBER), 0, 1},
    {"points", AT(points, SIZES), 1, 4, .help = "The points of each level, if they differ"},
    {"levels", AT(levels, PAIRS), 1, .help = "Heights and widths, such as 80x80,40x40"},
    {"softmax", AT(softmax, SWITCH), .help = "The weights are logits"},
    {"references", AT(references, NUMBER)},
    {"zero_slope", AT(zero_slope, SWITCH), .help = "No offset gradient at exactly -1, as in mmcv"},
    {"grads", AT(grads, LETTERS), 0, 31, grad_letters},
    {"layout", AT(layout, WORD), .words = verify_layout_words},
    {"shift", AT(shift, NUMBER)},
    {"offsets", AT(offsets, WORD), .words = verify_offset_words},
    {"values", AT(values, WORD), .words = value_words},
    {"deterministic", AT(deterministic, SWITCH), .help = "Give the same bits on every run"},
    {"allow_tf32", AT(tf32, SWITCH), .brief = "tf32", .help = "Let f32 products round to TF32"},
    {"planned", AT(planned, SWITCH)},
    {"squeeze", AT(squeeze, NUMBER), 1, 1},
    {"tuning", AT(tuning, NUMBER)},
    {"units", AT(units, NUMBER)},
    {"seed", AT(seed, NUMBER)},
    {.name = NULL},
};
_Static_assert(CLDF_COUNT(verify_fields) <= VERIFY_MAX_FIELDS, "raise VERIFY_MAX_FIELDS");

verify_case verify_case_default(void)
{
    verify_case test = {0};
    for (const verify_field *field = verify_fields; field->name; field++) {
        int64_t *values = (int64_t *)((char *)&test + field->offset);
        if (field->kind == VERIFY_REAL)
            *(double *)values = (double)field->fallback;
        else
            for (int i = 0; field->fallback && i < (field->kind == VERIFY_AXES ? 3 : 1); i++)
                values[i] = field->fallback;
    }
    return test;
}

verify_case verify_case_of_layer(int64_t op)
{
    verify_case test = verify_case_default();
    test.op = op;
    test.offsets = VERIFY_NOISE_2;
    test.mask = test.bias =
        !verify_field_is_in(verify_field_named("mask"), verify_operators[op]->columns.optional);
    memset(test.stride, 0, sizeof test.stride);
    return test;
}

cldf_status verify_case_settle(verify_case *test)
{
    for (int axis = 0, given = 0; axis < 3; axis++) {
        if (test->extents[axis])
            test->in[given++] = test->extents[axis];
        else if (given)
            return cldf_invalid("%c needs a value", "dhw"[axis]);
        if (!test->stride[axis])
            test->stride[axis] = verify_operators[test->op]->selects ? test->kernel[axis] : 1;
    }
    if (test->version && test->version != 3 && test->version != 4)
        return cldf_invalid("version is %" PRId64 ", but must be 3 or 4", test->version);
    test->packed |= test->version == 4;
    test->version = 3 + test->packed;
    if (test->head_width)
        test->channels = test->groups * test->head_width;
    test->head_width = test->channels / test->groups;
    if (test->scale_percent)
        test->offset_scale = (double)test->scale_percent / 100;
    if (test->channels > INT32_MAX)
        return cldf_invalid("heads times head_width is %" PRId64 ", over 2^31", test->channels);
    return CLDF_OK;
}

cldf_status verify_case_parse(const char *text, verify_case *test)
{
    verify_case_text copy;
    *test = verify_case_default();
    if (snprintf(copy.text, sizeof copy.text, "%s", text) >= (int)sizeof copy.text)
        return cldf_invalid("a case has at most %zu characters", sizeof copy.text - 1);
    char *rest = copy.text;
    for (char *name; (name = strtok_r(rest, " \t\n", &rest));) {
        char *value = strchr(name, '=');
        if (!value)
            return cldf_invalid("'%s' in a case should be name=value", name);
        *value++ = '\0';
        const verify_field *field = verify_field_named(name);
        if (!field)
            return cldf_invalid("a case has no field named '%s'", name);
        if (verify_field_read(field, value, 0, test) != CLDF_OK)
            return cldf_invalid("%s is \"%s\", but must be %s", name, value, cldf_last_error());
    }
    return verify_case_settle(test);
}

CLDF_PRINTF(2) static void append(verify_case_text *out, const char *format, ...)
{
    const size_t used = strlen(out->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
    va_end(arguments);
}

static void append_field(verify_case_text *out, const verify_case *test, const verify_field *field)
{
    const int64_t *values;
    int count = verify_field_values(field, test, &values);
    while (field->kind == VERIFY_AXES && count > 1 && values[count - 1] == values[count - 2])
        count--;
    const bool usual = field->kind == VERIFY_REAL
                           ? *(const double *)values == (double)field->fallback
                           : count <= 1 && *values == field->fallback;
    if (field != verify_fields && (usual || count == 0))
        return;
    for (const char *c = field->brief ? field->brief : field->name; *c; c++)
        append(out, "%c", *c == '_' ? '-' : *c);
    if (field->kind == VERIFY_WORD) {
        append(out, "=%s", field->words[*values]);
    } else if (field->kind == VERIFY_REAL) {
        append(out, "=%.17g", *(const double *)values);
    } else if (field->kind == VERIFY_LETTERS) {
        append(out, "=");
        for (int bit = 0; field->words[0][bit]; bit++)
            append(out, "%.*s", (int)(*values >> bit & 1), &field->words[0][bit]);
    } else {
        append(out, "=%" PRId64, values[0]);
        for (int i = 1; i < count; i++)
            append(out, "%c%" PRId64, field->kind == VERIFY_PAIRS && i % 2 == 0 ? ',' : 'x',
                   values[i]);
    }
    append(out, " ");
}

verify_case_text verify_case_format(const verify_case *test)
{
    verify_case_text out = {""};
    for (const verify_field *field = verify_fields; field->name; field++)
        if (!field->brief || *field->brief)
            append_field(&out, test, field);
    out.text[strlen(out.text) - 1] = '\0';
    return out;
}

static int leading_sizes(const int64_t *values, size_t size)
{
    size_t count = 0;
    while (count < size / sizeof *values && values[count] != 0)
        count++;
    return (int)count;
}

int verify_field_values(const verify_field *field, const verify_case *test, const int64_t **values)
{
    *values = (const int64_t *)((const char *)test + field->offset);
    if (field->kind == VERIFY_SIZES || field->kind == VERIFY_PAIRS)
        return leading_sizes(*values, field->size);
    return field->kind == VERIFY_AXES ? verify_case_axes(test) : 1;
}

const char *verify_op_name(int64_t op)
{
    return op_words[op];
}

int verify_case_axes(const verify_case *test)
{
    return leading_sizes(test->in, sizeof test->in);
}

int verify_case_levels(const verify_case *test)
{
    return leading_sizes(test->levels, sizeof test->levels) / 2;
}

bool verify_case_is_fused(const verify_case *test)
{
    return test->sigmoid_mask || test->residual || test->activation;
}

uint32_t verify_case_flags(const verify_case *test)
{
    return (test->deterministic ? CLDF_DETERMINISTIC : 0) | (test->tf32 ? CLDF_ALLOW_TF32 : 0);
}
