/* cldeform run: turns flags and the files' shapes into one operator's problem. */
#include "run.h"

#include "base/dtype.h"
#include "command.h"
#include "operators/operator.h"

#include <stdio.h>
#include <string.h>

static const verify_operator *op;
static file_job job;
static const char *settings[VERIFY_MAX_FIELDS]; /* As typed, by field. */

static void add_options(void)
{
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        const verify_operand *operand = &op->operands[slot];
        if (operand->name)
            options_add(operand->name, "FILE", &job.files[slot],
                        operand->optional ? RUN : RUN | REQUIRED, operand->help);
    }
    for (int i = 0; verify_fields[i].name; i++) {
        const verify_field *field = &verify_fields[i];
        const bool required = verify_field_is_in(field, op->flags.required);
        if (required || verify_field_is_in(field, op->flags.optional))
            options_add(field->name, field->kind == VERIFY_SWITCH ? NULL : "N", &settings[i],
                        required ? RUN | REQUIRED : RUN, field->help);
    }
}

static int list_length(const char *text)
{
    int length = text != NULL;
    for (; text && *text; text++)
        length += *text == ',' || *text == 'x';
    return length;
}

/* --padding may list every begin and then every end. */
static cldf_status read_setting(const verify_field *field, const char *text, int axes,
                                verify_case *test)
{
    const int length = list_length(text);
    if (field != verify_field_named("padding") || (axes ? length != 2 * axes : length <= 3))
        return verify_field_read(field, text, axes, test);
    const char *ends = text;
    for (int i = 0; i < length / 2; i++)
        ends += strcspn(ends, ",x") + 1;
    char begins[128];
    snprintf(begins, sizeof begins, "%.*s", (int)(ends - text - 1), text);
    CLDF_TRY(verify_field_read(field, begins, axes, test));
    return verify_field_read(verify_field_named("pad_end"), ends, axes, test);
}

/* axes is 0 until the files are read. */
static void read_settings(int64_t number, int axes)
{
    job.problem = (verify_problem){verify_case_of_layer(number), .axes = axes};
    for (int i = 0; verify_fields[i].name; i++)
        if (settings[i] &&
            read_setting(&verify_fields[i], settings[i], axes, &job.problem.test) != CLDF_OK)
            option_refuse(&settings[i], cldf_last_error());
    require(verify_case_settle(&job.problem.test));
}

static _Noreturn void refuse_shape(int slot, const char *reason)
{
    const cldf_tensor *view = &job.arrays[slot].view;
    fail("%s (%s) has the shape %s, but %s", job.files[slot], op->operands[slot].name,
         cldf_shape_format((int)view->rank, view->shape).text, reason);
}

/* The weight tells the spatial axes, or a flag that is given per axis, or else the input. */
static int count_axes(void)
{
    const int slot = job.files[VERIFY_WEIGHT] ? VERIFY_WEIGHT : VERIFY_INPUT;
    const cldf_tensor *view = &job.arrays[slot].view;
    int axes = view->rank > 2 || slot == VERIFY_WEIGHT ? (int)view->rank - 2 : 1;
    for (int i = 0; slot == VERIFY_INPUT && verify_fields[i].name; i++)
        if (verify_fields[i].kind == VERIFY_AXES && verify_fields[i].least > 0 &&
            list_length(settings[i]) > axes)
            axes = list_length(settings[i]);
    if (axes < 1 || axes > 3)
        refuse_shape(slot, "needs two axes and then 1 to 3 spatial ones");
    if (slot == VERIFY_INPUT && axes == 1 && view->rank == 3)
        say("note: reading the shape %s as (N, C, length) for 1-D %s; if it is one image with no "
            "batch axis, save array[None]",
            cldf_shape_format(3, view->shape).text, op->noun);
    return axes;
}

static void convert_operands(const choice_list *chosen)
{
    uint32_t dtype =
        chosen->count ? (uint32_t)chosen->items[0] : job.arrays[VERIFY_INPUT].view.dtype;
    if (!op->selects && !cldf_dtype_is_float(dtype) && chosen->count)
        option_refuse(&given.dtype, "f32, f16, bf16 or f64");
    if (!op->selects && !cldf_dtype_is_float(dtype))
        dtype = CLDF_F32;
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        /* Beside 16-bit data, two operands keep the precision that they were saved with, and the
         * gradient of an integer image keeps its own type. */
        const bool precise =
            (slot == VERIFY_OFFSET || slot == VERIFY_MASK) && job.arrays[slot].view.dtype != dtype;
        if (slot == VERIFY_INPUT || cldf_dtype_is_float(dtype))
            file_job_convert(&job, slot, precise ? cldf_dtype_real(dtype) : dtype);
    }
}

static void run_operator(int64_t number)
{
    const choice_list dtypes = option_choices(&given.dtype, verify_dtype_words);
    if (dtypes.count > 1 || dtypes.items[0] == VERIFY_NO_INDICES)
        option_refuse(&given.dtype, "one type");
    read_settings(number, 0);
    file_job_read(&job);
    const int axes = op->axes == VERIFY_ANY_AXES ? count_axes() : op->axes;
    /* The library reports every other wrong shape. */
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        const int least = op->operands[slot].batched_rank;
        if (job.files[slot] && least && (int)job.arrays[slot].view.rank < least + axes)
            refuse_shape(slot,
                         "has too few axes. Perhaps the batch axis is missing; save array[None]");
    }
    read_settings(number, axes);
    convert_operands(&dtypes);
    file_job_execute(&job);
}

void command_run(int argc, char **argv)
{
    static char name[48], about[2048];
    const char *word = argc > 1 ? argv[1] : "";
    int64_t number = 0;
    const bool known =
        verify_word_read(verify_field_named("op")->words, word, strlen(word), &number) == CLDF_OK;
    if (!known && !option_matches("--help,-h", word))
        misuse("run needs an operator first, not \"%s\": %s", word, cldf_last_error());
    int length = snprintf(
        about, sizeof about,
        "Run an operator on .npy files. Writes output.npy, for pooling indices.npy, and given\n"
        "--grad-output, a file such as grad_input.npy for each operand.\n\nExamples:\n");
    for (int i = 0; i < VERIFY_OP_COUNT; i++)
        if (!known || i == number)
            length += snprintf(about + length, sizeof about - (size_t)length,
                               "  cldeform run %s --out results \\\n      %s\n", verify_op_name(i),
                               verify_operators[i]->example);
    snprintf(name, sizeof name, "run %s", known ? verify_op_name(number) : "OPERATOR");
    command_name = name;
    if (known) {
        op = verify_operators[number];
        add_options();
    }
    options_parse(RUN, about, argc - known, argv + known);
    run_operator(number);
}
