/* The "halo" path: each form of its kernels, the accuracy of its fixed-point sums pixel by pixel,
 * and when it is chosen. Without tensor cores, the kernels run on the model of a warp. */
#include "fixture.h"
#include "shim.h"
#include "stub_backend.h"
#include "suites.h"
#include "verify/layout.h"
#include "verify/rng.h"
#include "verify/scalar.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each of these is a program. The model takes a CPU 20 seconds to compile, so there only some
 * run at full size, and the others under Oclgrind. Images have several ragged tiles. */
typedef struct form {
    const char *profile, *text;
} form;

static const form full = {"sm90,large226,aligned", "dtype=f16 c=64 k=40"};
static const form narrow = {"sm90,large226", "dtype=bf16 c=32 k=24 offset-groups=4 offset-f32=1"};
static const form paired = {"sm86,large99", "dtype=f16 c=32 k=16 offset-groups=2 zero-slope=1"};
static const form sliced = {"group256,sm80", "dtype=f16 c=48 k=10 groups=2 offset-groups=3 mask=0"};
static const form many_outputs = {"sm90,large226", "dtype=f16 c=64 k=136"};
static const form most_outputs = {"sm90,large226", "dtype=bf16 c=64 k=500"};
static const form staged_points = {"sm90,large226,aligned",
                                   "dtype=f16 c=64 k=24 offset-groups=8 layout=nhwc"};
static const form halved = {"sm86,large99,aligned", "dtype=f16 c=32 k=72 in=19x22"};

static cldf_device own_device;

/* A GPU runs the profile's form of the kernels on its own instructions, if it has them. */
static void pretend(const char *words)
{
    cldf_device *device = &shared.ctx->device;
    *device = with_profile(own_device, words);
    if (own_device.nvidia_capability >= device->nvidia_capability &&
        own_device.large_local_bytes >= device->large_local_bytes) {
        device->emulate_tensor_cores = own_device.emulate_tensor_cores;
        device->check_alignment = own_device.check_alignment;
    }
    shim_enforce_limits(own_device.nvidia_capability ? NULL : device);
}

static void remember_device(void)
{
    own_device = shared.ctx->device;
}

static void restore_device(void)
{
    shared.ctx->device = own_device;
    shim_enforce_limits(NULL);
}

static verify_case case_in(const form *f, const char *text)
{
    pretend(f->profile);
    return case_of("in=19x21 pad=1 grads=iom units=2 %s %s", f->text, text);
}

static void assert_runs_whole(verify_case test)
{
    verify_verdict verdict;
    verify_run_case(&shared, &test, "halo", &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "--case '%s'\n%s",
                  verify_case_format(&test).text, verdict.message);
}

typedef struct form_case {
    const form *form;
    const char *text;
} form_case;

static const form_case cases[] = {
    {&full, "layout=nhwc"},
    {&full, "in=9x11 n=2 offsets=extreme squeeze=5"},
    {&full, "in=9x11 offsets=nan layout=strided"},
    {&full, "in=9x11 values=nonfinite"},
    {&full, "in=37x9 stride=2x1 kernel=2x3 dilation=3x1 pad=0x2 offsets=spread"},
    {&full, "in=7x9 c=67 k=35 offsets=integer"},
    {&full, "in=7x9 c=128 k=80 groups=2 grads=i"},
    {&full, "in=7x9 grads=m layout=mixed shift=1"},
    {&narrow, "layout=nhwc"},
    {&narrow, "in=41x5 c=64 offset-groups=8 offsets=spread"},
    {&narrow, "in=9x11 n=2 c=12 kernel=1x2 offsets=extreme"},
    {&narrow, "in=9x11 offsets=nan grads=o"},
    {&narrow, "in=9x11 values=nonfinite layout=nhwc"},
    {&full, "in=5x7 n=2 grads=iomb squeeze=3"},
    {&full, "in=7x9 c=128 offset-groups=2"},
    {&staged_points, "offsets=spread"},
    {&staged_points, "in=9x11 kernel=2x1 values=nonfinite grads=im"},
    {&halved, "offsets=spread"},
};

static const form_case gpu_cases[] = {
    {&full, "in=5x7 n=2 grads=iomwb squeeze=3"},
    {&paired, "in=41x9 offsets=integer"},
    {&paired, "in=5x41 offsets=spread layout=nhwc"},
    {&sliced, "in=41x5 offsets=spread"},
    {&sliced, "in=7x9 offsets=extreme layout=nhwc"},
    {&many_outputs, "layout=nhwc"},
    {&most_outputs, "in=20x22 offsets=spread"},
    {&narrow, "in=20x22 offset-f32=0 offsets=spread"},
};

START_TEST(the_usual_forms_match_the_reference)
{
    assert_runs_whole(case_in(cases[_i].form, cases[_i].text));
}
END_TEST

START_TEST(the_other_forms_match_the_reference)
{
    assert_runs_whole(case_in(gpu_cases[_i].form, gpu_cases[_i].text));
}
END_TEST

START_TEST(random_windows_match_the_reference)
{
    static const form *const forms[] = {&full, &narrow, &paired, &sliced};
    rng random = {(uint64_t)_i};
    verify_case test = case_in(forms[_i % (own_device.nvidia_capability ? 4 : 2)], "");
    for (int axis = 0; axis < 2; axis++) {
        test.kernel[axis] = rng_between(&random, 1, 4);
        test.stride[axis] = rng_between(&random, 1, 3);
        test.dilation[axis] = rng_between(&random, 1, 3);
        test.pad[axis] = rng_between(&random, 0, 3);
        test.in[axis] = test.kernel[axis] * test.dilation[axis] + rng_between(&random, 0, 12);
    }
    test.layout = rng_between(&random, VERIFY_DENSE, VERIFY_BROADCAST);
    test.offsets = rng_between(&random, VERIFY_NEAR, VERIFY_NAN);
    test.seed = _i;
    assert_runs_whole(test);
}
END_TEST

/* ---- Operands that are hard on fixed point ---- */

/* An element of an operand: its channel, and its position along the other two axes. */
typedef struct site {
    int64_t channel, y, x;
    rng *random; /* The same numbers for all channels of a position. */
} site;

typedef double change(double value, site at);

static double heavy_tail(double value, site at)
{
    return value * exp(2 * rng_normal(at.random)) / 16;
}

static double cliff(double value, site at)
{
    return value * (at.x < 4 ? 0x1p7 : 0x1p-11);
}

static double sparse(double value, site at)
{
    return rng_one_in(at.random, 30) ? value : 0;
}

static double minute(double value, site at)
{
    return value * (at.x < 9 ? 0x1p-100 : 0x1p-70);
}

static double vast(double value, site at)
{
    return value * (at.x < 9 ? 0x1p100 : 0x1p60);
}

static double large(double value, site at)
{
    (void)at;
    return 64 * value;
}

static double faint_first_group(double value, site at)
{
    return at.channel < 9 ? value * 0x1p-20 : value;
}

/* For weights, whose second axis is the input's channels. */
static double faint_channels(double value, site at)
{
    return at.channel == 3 ? 0 : at.channel % 5 == 0 ? value * 0x1p-13 : value;
}

static double flow(double value, site at)
{
    return value / 4 + (at.channel % 2 ? -11 : 12) + sin((double)(at.y + at.x) / 8);
}

/* Onto the centre of pixel (9, 9), under a 3 by 3 window. */
static double onto_one_pixel(double value, site at)
{
    (void)value;
    const int64_t tap = at.channel / 2 % 9;
    return (double)(10 - (at.channel % 2 ? at.x + tap % 3 : at.y + tap / 3));
}

static double constant(double value, site at)
{
    (void)value, (void)at;
    return 0.375;
}

static double some_not_finite(double value, site at)
{
    if (at.channel == 5 && at.y == at.x && at.x % 9 == 2)
        return at.x == 2 ? INFINITY : NAN;
    return value;
}

static const struct trial {
    const char *name;
    const form *form;
    change *of[VERIFY_GRAD_OUTPUT + 1];
} trials[] = {
    {"heavy tails", &full, {[VERIFY_GRAD_OUTPUT] = heavy_tail}},
    {"heavy tails", &narrow, {[VERIFY_GRAD_OUTPUT] = heavy_tail}},
    {"a cliff", &full, {[VERIFY_GRAD_OUTPUT] = cliff}},
    {"a cliff", &narrow, {[VERIFY_GRAD_OUTPUT] = cliff}},
    {"mostly zeros", &full, {[VERIFY_GRAD_OUTPUT] = sparse}},
    {"squares that underflow", &narrow, {[VERIFY_GRAD_OUTPUT] = minute}},
    {"squares that overflow", &narrow, {[VERIFY_GRAD_OUTPUT] = vast}},
    {"masks above 1", &full, {[VERIFY_MASK] = large}},
    {"a cliff in the masks", &full, {[VERIFY_MASK] = cliff}},
    {"one group's masks", &narrow, {[VERIFY_MASK] = faint_first_group}},
    {"faint channels", &full, {[VERIFY_WEIGHT] = faint_channels}},
    {"weights that underflow", &narrow, {[VERIFY_WEIGHT] = minute}},
    {"optical flow", &full, {[VERIFY_OFFSET] = flow}},
    {"optical flow", &narrow, {[VERIFY_OFFSET] = flow}},
    {"one pixel", &full, {[VERIFY_OFFSET] = onto_one_pixel}},
    /* Here every term has the same sign, and the bound is reached. */
    {"one pixel at the bound", &full, {NULL, onto_one_pixel, constant, constant, NULL, constant}},
    {"one pixel at the bound", &narrow, {NULL, onto_one_pixel, constant, constant, NULL, constant}},
    {"NaN and infinity", &full, {[VERIFY_GRAD_OUTPUT] = some_not_finite}},
    {"NaN and infinity", &narrow, {[VERIFY_GRAD_OUTPUT] = some_not_finite}},
    {"infinite weights", &full, {[VERIFY_WEIGHT] = some_not_finite}},
    {"too high a loss scale", &full, {[VERIFY_MASK] = large, [VERIFY_GRAD_OUTPUT] = large}},
};

static double rounded(uint32_t dtype, double value)
{
    double element;
    scalar_store(dtype, &element, value);
    return scalar_load(dtype, &element);
}

static void apply(change *how, verify_tensor *tensor)
{
    const int64_t *shape = tensor->view.shape, positions = shape[2] * shape[3];
    for (int64_t i = 0; i < tensor->count; i++) {
        rng random = {(uint64_t)(i % positions)};
        const site at = {i / positions % shape[1], i % positions / shape[3], i % shape[3], &random};
        tensor->real[i] = rounded(tensor->view.dtype, how(tensor->real[i], at));
    }
}

/* Squared norms of a part of the input's gradient. */
typedef struct part {
    double error, size;
} part;

static void assert_part(const char *trial, const char *kind, int64_t number, part found,
                        double tolerance)
{
    ck_assert_msg(found.error <= tolerance * tolerance * found.size, "%s: %s %d is off by %.2g",
                  trial, kind, (int)number, sqrt(found.error / found.size));
}

/* Each pixel of each offset group, and each channel, must meet the whole result's tolerance by
 * itself. What is not finite, or rounds to infinity, must not come out finite. */
static void assert_every_part(const char *trial, const verify_stage *stage)
{
    const verify_problem *problem = stage->problem;
    const verify_tensor *want = &problem->tensors[VERIFY_GRAD_INPUT];
    const char *origin = stage->fetched + stage->regions[VERIFY_GRAD_INPUT].origin;
    const uint32_t dtype = want->view.dtype;
    const double tolerance = dtype == CLDF_F16 ? 1.5e-3 : 1.2e-2;
    const double subnormal_step = dtype == CLDF_F16 ? 0x1p-24 : 0;
    const int64_t channels = problem->test.channels, width = channels / problem->test.offset_groups;
    const int64_t pixel_parts = problem->test.offset_groups * problem->pixels;
    part *parts = calloc((size_t)(pixel_parts + channels), sizeof *parts);
    ck_assert_ptr_nonnull(parts);
    for (int64_t i = 0; i < want->count; i++) {
        const double got = scalar_load(dtype, origin + 2 * layout_offset(&want->view, i));
        const double right = want->real[i];
        if (!isfinite(rounded(dtype, right * (1 + tolerance)))) {
            ck_assert_msg(!isfinite(got) || isfinite(rounded(dtype, right * (1 - tolerance))),
                          "%s: element %d is %g, for %g", trial, (int)i, got, right);
            continue;
        }
        const int64_t channel = i / problem->pixels;
        const double error = fdim(fabs(got - right), subnormal_step);
        part *const owners[] = {&parts[channel / width * problem->pixels + i % problem->pixels],
                                &parts[pixel_parts + channel]};
        for (int k = 0; k < 2; k++) {
            owners[k]->error += error * error;
            owners[k]->size += right * right;
        }
    }
    for (int64_t i = 0; i < pixel_parts; i++)
        assert_part(trial, "pixel", i, parts[i], tolerance);
    for (int64_t i = 0; i < channels; i++)
        assert_part(trial, "channel", i, parts[pixel_parts + i], tolerance);
    free(parts);
}

START_TEST(the_sums_are_accurate_in_every_pixel)
{
    const struct trial *trial = &trials[_i];
    const verify_case test = case_in(trial->form, "grads=i layout=nhwc");
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    for (int slot = 0; slot <= VERIFY_GRAD_OUTPUT; slot++)
        if (trial->of[slot])
            apply(trial->of[slot], &problem.tensors[slot]);
    verify_problem_solve(&problem);

    verify_stage stage;
    ASSERT_OK(verify_stage_create(&shared, &problem, &stage));
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = shared.queue, .path = "halo");
    ASSERT_OK(verify_stage_call(&stage, shared.ctx, CLDF_BACKWARD, &launch));
    ASSERT_OK(verify_stage_fetch(&stage, shared.queue));
    assert_every_part(trial->name, &stage);
    verify_stage_free(&stage);
    verify_problem_free(&problem);
}
END_TEST

const char *add_halo(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, the_usual_forms_match_the_reference, 0, CLDF_COUNT(cases));
    if (shared.ctx->device.nvidia_capability)
        tcase_add_loop_test(tests, the_other_forms_match_the_reference, 0, CLDF_COUNT(gpu_cases));
    tcase_add_loop_test(tests, random_windows_match_the_reference, 0, 16);
    tcase_add_loop_test(tests, the_sums_are_accurate_in_every_pixel, 0, CLDF_COUNT(trials));
    return shared.ctx->device.max_group_size >= 512 ? NULL : "it needs work-groups of 512";
}

/* ---- Small enough for a simulator: two warps, and tall enough for samples to miss the patch ----
 */

static const form tiny_cases[] = {
    {"small,sm90,large226", "c=64"},
    {"small,sm90,large226", "c=32 offset-groups=4 dtype=bf16"},
    {"small,sm90,large226", "c=32 k=136 in=3x3 kernel=1"},
    {"small,sm90,large226", "c=32 offset-groups=4 layout=nhwc"},
    {"sm90,large226", "c=64 in=2x2 stride=1"},
    {"small,sm80,large163", "c=32 kernel=1"},
    {"small,sm86,large99", "c=16"},
    {"small,sm86,large99", "c=16 offset-groups=2 zero-slope=1"},
    {"small,sm80,large99", "c=16 k=4 groups=2 mask=0"},
};

START_TEST(tiny_case)
{
    pretend(tiny_cases[_i].profile);
    staged call;
    staged_open(&call,
                case_of("dtype=f16 k=8 in=130x4 kernel=2x1 stride=70x1 offsets=spread grads=iom "
                        "units=1 %s",
                        tiny_cases[_i].text));
    call.launch.path = "halo";
    const bool has_own_forward = call.problem.test.filters <= 64;
    if (has_own_forward)
        ASSERT_OK(staged_call(&call, shared.ctx, CLDF_FORWARD));
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    staged_assert(&call, has_own_forward ? VERIFY_BOTH_CALLS : VERIFY_BACKWARD_CALL);
    staged_close(&call);
}
END_TEST

const char *add_tiny_halo(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, tiny_case, 0, CLDF_COUNT(tiny_cases));
    return unless_large_oclgrind();
}

/* ---- The choice, on the stub back end ---- */

#define NARROW "n=4 c=64 offset-groups=8 in=96x96 pad=1 dtype=f16 "
#define FULL "n=4 c=64 in=96x96 pad=1 dtype=f16 layout=nhwc "

static const struct {
    const char *profile, *text, *forward, *backward;
} choices[] = {
    {"sm90,large226", NARROW, "halo", "halo"},
    {"sm90,large226", NARROW "dtype=bf16 layout=nhwc", "halo", "halo"},
    {"sm86,large99", NARROW, "halo", "halo"},
    {"sm80", NARROW, "halo", "halo"},
    {"sm90,large226", FULL "groups=4", "grouped", "grouped"},
    {"sm90,large226", FULL "groups=4 n=1 in=7x7", "grouped", "scatter"},
    {"sm86", "dtype=f16 n=1 c=64 groups=4 in=2048x2048 pad=1 layout=nhwc", "grouped", "grouped"},
    {"sm86", "dtype=f16 n=1 c=64 groups=4 in=2160x3840 pad=1 layout=nhwc", "grouped", "tensor"},
    {"sm75", NARROW, "gather", "gather"},
    {"sm90,large226", NARROW "deterministic=1", "halo", "tensor"},
    {"sm90,large226", NARROW "grads=w", "halo", "scatter"},
    {"sm90,large226", NARROW "dtype=f32", "scatter", "scatter"},
    {"sm90,large226", NARROW "kernel=1 pad=0", "scatter", "scatter"},
    {"sm90,large226", NARROW "dilation=9", "halo", "scatter"},
    {"sm90,large226", NARROW "n=1 in=16x16", "scatter", "scatter"},
    {"sm90,large226,wide", NARROW, "scatter", "scatter"},
    {"sm90,large226", FULL, "scatter", "halo"},
    {"sm90,large226", FULL "k=128", "scatter", "scatter"},
    {"sm90,large226", FULL "k=256 kernel=7", "scatter", "halo"},
    {"sm90,large226", FULL "k=512 kernel=7", "scatter", "scatter"},
    {"sm90,large226", FULL "layout=nchw", "scatter", "scatter"},
    {"sm90,large226", FULL "layout=nchw c=128 k=64", "scatter", "halo"},
    {"sm90,large226", FULL "stride=2", "scatter", "scatter"},
    {"sm86,large99", FULL, "tensor", "tensor"},
    {"sm86", FULL, "tensor", "tensor"},
};

static verify_session open_stub(const char *words)
{
    cldf_device device = with_profile(stub_device(CLDF_FAMILY_CPU), words);
    device.emulate_tensor_cores = false;
    verify_session stub;
    ASSERT_OK(stub_open(&device, &stub));
    return stub;
}

static const char *path_for(cldf_context *ctx, const char *text, cldf_direction direction)
{
    const verify_case test = case_of("%s", text);
    verify_problem problem;
    ASSERT_OK(verify_problem_describe(&test, &problem));
    cldf_report report = CLDF_INIT(cldf_report, .path = NULL);
    const cldf_launch launch = CLDF_INIT(cldf_launch, .report = &report,
                                         .flags = verify_case_flags(&test) | CLDF_PREPARE_ONLY);
    ASSERT_OK(verify_problem_call(&problem, ctx, NULL, direction, &launch));
    return report.path;
}

START_TEST(it_is_chosen_where_it_wins)
{
    cldf_context *ctx = open_stub(choices[_i].profile).ctx;
    ck_assert_str_eq(path_for(ctx, choices[_i].text, CLDF_FORWARD), choices[_i].forward);
    ck_assert_str_eq(path_for(ctx, choices[_i].text, CLDF_BACKWARD), choices[_i].backward);
    cldf_context_destroy(ctx);
}
END_TEST

static cldf_backend_table willing;

static cldf_status refuse_patches(cldf_backend *self, const cldf_program_text *text, void **program)
{
    if (strstr(text->options, "-DPATCH_PIXELS") || strstr(text->options, "-DSTAGE_VECTORS"))
        return cldf_fail(CLDF_ERROR_BUILD, "too much shared data");
    return willing.compile(self, text, program);
}

START_TEST(a_driver_that_refuses_the_kernels_gets_the_next_path)
{
    cldf_context *ctx = open_stub("sm90,large226").ctx;
    const cldf_backend_table *own = ctx->backend->table;
    cldf_backend_table refusing = willing = *own;
    refusing.compile = refuse_patches;
    ctx->backend->table = &refusing;
    const char *forward = path_for(ctx, NARROW, CLDF_FORWARD);
    const char *backward = path_for(ctx, NARROW, CLDF_BACKWARD);
    ctx->backend->table = own;
    cldf_context_destroy(ctx);
    ck_assert_str_eq(forward, "scatter");
    ck_assert_str_eq(backward, "scatter");
}
END_TEST

static int transposing_programs;

static cldf_status count_transposing(cldf_backend *self, const cldf_program_text *text,
                                     void **program)
{
    transposing_programs += strstr(text->source, "movmatrix") != NULL;
    return willing.compile(self, text, program);
}

START_TEST(an_old_driver_is_not_asked_for_movmatrix)
{
    cldf_context *ctx = open_stub("sm90,large226").ctx;
    snprintf(ctx->device.driver, sizeof ctx->device.driver, "%s", _i ? "520.61" : "515.65");
    const cldf_backend_table *own = ctx->backend->table;
    cldf_backend_table counting = willing = *own;
    counting.compile = count_transposing;
    ctx->backend->table = &counting;
    transposing_programs = 0;
    const char *path = path_for(ctx, NARROW, CLDF_BACKWARD);
    ctx->backend->table = own;
    cldf_context_destroy(ctx);
    ck_assert_str_eq(path, "halo");
    ck_assert_int_eq(transposing_programs, _i);
}
END_TEST

const char *add_halo_choice(TCase *tests)
{
    tcase_add_loop_test(tests, it_is_chosen_where_it_wins, 0, CLDF_COUNT(choices));
    tcase_add_loop_test(tests, an_old_driver_is_not_asked_for_movmatrix, 0, 2);
    tcase_add_test(tests, a_driver_that_refuses_the_kernels_gets_the_next_path);
    return NULL;
}
