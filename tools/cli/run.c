/* cldeform run: turns flags and the files' shapes into one operator's problem. */
#include "base/dtype.h"
#include "operators/operator.h"
#include "run_files.h"

#include <stdlib.h>
#include <string.h>

typedef struct run {
    int op;
    file_job job;
    const char *dtype, *settings[VERIFY_MAX_FIELDS]; /* As typed, by field. */
    choice_list dtypes;
    char flags[VERIFY_MAX_FIELDS + FILE_OPERANDS][32];
} run;

/* ---- Flags ---- */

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
static cldf_status read_settings(run *self, int axes)
{
    verify_case *test = &self->job.problem.test;
    *test = verify_case_of_layer(self->op);
    self->job.problem.axes = axes;
    for (int i = 0; verify_fields[i].name; i++)
        if (self->settings[i] &&
            read_setting(&verify_fields[i], self->settings[i], axes, test) != CLDF_OK)
            return cldf_invalid("%s is \"%s\", but must be %s", self->flags[i], self->settings[i],
                                cldf_last_error());
    return verify_case_settle(test);
}

static cldf_status configure(run *self)
{
    CLDF_TRY(session_check(&self->job.session));
    CLDF_TRY(option_choices("--dtype", self->dtype, verify_dtype_words, &self->dtypes));
    if (self->dtypes.count > 1 || self->dtypes.items[0] == VERIFY_NO_INDICES)
        return cldf_invalid("--dtype is \"%s\", but takes one type", self->dtype);
    return read_settings(self, 0);
}

static const char *name_flag(char flag[32], const char *name)
{
    snprintf(flag, 32, "--%s", name);
    for (char *mark = flag; (mark = strchr(mark, '_'));)
        *mark = '-';
    return flag;
}

static void list_options(run *self, cli_option *next)
{
    const verify_operator *op = verify_operators[self->op];
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        const verify_operand *operand = &op->operands[slot];
        if (operand->name)
            *next++ =
                (cli_option){name_flag(self->flags[VERIFY_MAX_FIELDS + slot], operand->name),
                             "FILE", &self->job.files[slot], operand->help, !operand->optional};
    }
    for (int i = 0; verify_fields[i].name; i++) {
        const verify_field *field = &verify_fields[i];
        const bool required = verify_field_is_in(field, op->flags.required);
        if (required || verify_field_is_in(field, op->flags.optional))
            *next++ = (cli_option){name_flag(self->flags[i], field->name),
                                   field->kind == VERIFY_SWITCH ? NULL : "N", &self->settings[i],
                                   field->help, required};
    }
    const cli_option common[] = {
        {"--out", "DIR", &self->job.folder, "The folder for the results", true},
        {"--dtype", "T", &self->dtype, "Compute in this type (default: the input's)", false},
        {"--path", "P", &self->job.path, "Force a path: portable, neutral, or one from `info`",
         false},
        SESSION_OPTIONS(self->job.session)};
    memcpy(next, common, sizeof common);
}

/* ---- Shapes and types ---- */

static cldf_status refuse_shape(const file_job *job, int slot, const char *reason)
{
    const cldf_tensor *view = &job->arrays[slot].view;
    return cldf_invalid("%s (%s) has the shape %s, %s", job->files[slot],
                        verify_slot_name(&job->problem, slot),
                        cldf_shape_format((int)view->rank, view->shape).text, reason);
}

/* The weight tells the spatial axes, or a flag that is given per axis, or else the input. */
static cldf_status count_axes(const run *self, int *axes)
{
    const file_job *job = &self->job;
    const cldf_tensor *input = &job->arrays[VERIFY_INPUT].view;
    if (job->files[VERIFY_WEIGHT]) {
        *axes = (int)job->arrays[VERIFY_WEIGHT].view.rank - 2;
        return *axes >= 1 && *axes <= 3
                   ? CLDF_OK
                   : refuse_shape(job, VERIFY_WEIGHT,
                                  "but needs (K, C / groups) and 1 to 3 kernel axes");
    }
    *axes = input->rank > 2 ? (int)input->rank - 2 : 1;
    for (int i = 0; verify_fields[i].name; i++)
        if (verify_fields[i].kind == VERIFY_AXES && verify_fields[i].least > 0 &&
            list_length(self->settings[i]) > *axes)
            *axes = list_length(self->settings[i]);
    if (*axes == 1 && input->rank == 3)
        command_say("note: reading the shape %s as (N, C, length) for 1-D %s; if it is one image "
                    "with no batch axis, save array[None]",
                    cldf_shape_format(3, input->shape).text, verify_operators[self->op]->noun);
    return *axes <= 3 ? CLDF_OK
                      : refuse_shape(job, VERIFY_INPUT, "but needs (N, C) and 1 to 3 spatial axes");
}

/* The library reports every other wrong shape. */
static cldf_status require_batch_axes(const file_job *job, int axes)
{
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        const int least = verify_operator_of(&job->problem)->operands[slot].batched_rank;
        const int missing = least + axes - (int)job->arrays[slot].view.rank;
        if (!job->files[slot] || least == 0 || missing <= 0)
            continue;
        char reason[128];
        snprintf(reason, sizeof reason, "but this layer needs %d axes: %s", least + axes,
                 missing == 1 ? "the batch axis is missing; save array[None]"
                              : "the batch axis and more are missing");
        return refuse_shape(job, slot, reason);
    }
    return CLDF_OK;
}

static cldf_status convert_operands(run *self)
{
    file_job *job = &self->job;
    const bool any_type = verify_operators[self->op]->selects;
    uint32_t dtype = job->arrays[VERIFY_INPUT].view.dtype;
    if (self->dtype)
        dtype = (uint32_t)self->dtypes.items[0];
    else if (!any_type && !cldf_dtype_is_float(dtype))
        dtype = CLDF_F32;
    if (!any_type && !cldf_dtype_is_float(dtype))
        return cldf_invalid("--dtype is %s, but must be f32, f16, bf16 or f64", self->dtype);
    for (int slot = 0; slot < FILE_OPERANDS; slot++) {
        /* Beside 16-bit data, two operands keep the precision that they were saved with, and the
         * gradient of an integer image keeps its own type. */
        const bool precise =
            (slot == VERIFY_OFFSET || slot == VERIFY_MASK) && job->arrays[slot].view.dtype != dtype;
        if (slot == VERIFY_INPUT || cldf_dtype_is_float(dtype))
            CLDF_TRY(file_job_convert(job, slot, precise ? cldf_dtype_real(dtype) : dtype));
    }
    return CLDF_OK;
}

static cldf_status execute(run *self)
{
    int axes = verify_operators[self->op]->axes;
    CLDF_TRY(file_job_read(&self->job));
    if (axes == VERIFY_ANY_AXES)
        CLDF_TRY(count_axes(self, &axes));
    CLDF_TRY(require_batch_axes(&self->job, axes));
    CLDF_TRY(read_settings(self, axes));
    CLDF_TRY(convert_operands(self));
    return file_job_execute(&self->job);
}

static int run_operator(int op, int argc, char **argv)
{
    run self = {.op = op};
    char command[48], example[200];
    snprintf(command, sizeof command, "run %s", verify_op_name(op));
    snprintf(example, sizeof example, "  cldeform %s --out results \\\n      %s\n", command,
             verify_operators[op]->example);
    usage about = {
        command,
        "Run this operator on .npy files. Writes output.npy, for pooling indices.npy, and given\n"
        "--grad-output, a file such as grad_input.npy for each operand.",
        .examples = example};
    list_options(&self, about.options);
    int exit_status = 0;
    if (!options_parse(&about, argc, argv, &exit_status))
        return exit_status;
    exit_status =
        configure(&self) == CLDF_OK ? command_finish(execute(&self)) : command_misused(command);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        free(self.job.arrays[slot].data);
    return exit_status;
}

int command_run(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    int64_t op = 0;
    if (verify_word_read(verify_field_named("op")->words, name, strlen(name), &op) == CLDF_OK)
        return run_operator((int)op, argc - 1, argv + 1);
    if (strcmp(name, "--help") != 0 && strcmp(name, "-h") != 0) {
        cldf_set_error("run needs an operator first, not \"%s\": %s", name, cldf_last_error());
        return command_misused("run");
    }
    puts("Run one operator on .npy files. `cldeform run OPERATOR --help` lists its options.\n\n"
         "Usage: cldeform run OPERATOR [OPTIONS]\n\nExamples:");
    for (op = 0; op < VERIFY_OP_COUNT; op++)
        printf("  cldeform run %s --out results \\\n      %s\n", verify_op_name(op),
               verify_operators[op]->example);
    return EXIT_SUCCESS;
}
