/* The "halo" path: each form of its kernels, the accuracy of its fixed-point sums pixel by pixel,
 * and when it is chosen. Without tensor cores, the kernels run on the model of a warp. */
#include "fixture.h"
#include "pixel_trials.h"
#include "pretence.h"
#include "stub_backend.h"
#include "suites.h"

#include <stdio.h>
#include <string.h>

/* Each of these is a program. The model takes a CPU 20 seconds to compile, so there only some
 * run at full size, and the others under Oclgrind. Images have several ragged tiles. */
typedef struct form {
    const char *profile, *text;
} form;

static const form full = {"sm90,large226,aligned", "dtype=f16 c=64 k=40 offset-groups=2"};
static const form narrow = {"sm90,large226", "dtype=bf16 c=32 k=24 offset-groups=4 offset-f32=1"};
static const form paired = {"sm86,large99", "dtype=f16 c=32 k=16 offset-groups=2 zero-slope=1"};
static const form sliced = {"group256,sm80", "dtype=f16 c=32 k=10 groups=2 offset-groups=4 mask=0"};
static const form staged_points = {"sm90,large226,aligned",
                                   "dtype=f16 c=64 k=24 offset-groups=8 layout=nhwc"};
static const form halved = {"sm86,large99,aligned", "dtype=f16 c=32 k=40 offset-groups=2 in=19x22"};

static verify_case case_in(const form *f, const char *text)
{
    pretend(f->profile);
    return case_of("in=19x21 pad=1 grads=iom units=2 %s %s", f->text, text);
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
    {&full, "in=5x7 n=3"}, /* Each work-group takes a whole tile, and then a stack of the third. */
    {&full, "in=37x9 stride=2x1 kernel=2x3 dilation=3x1 pad=0x2 offsets=spread"},
    {&full, "in=7x9 c=58 k=35 offsets=integer"},
    {&full, "in=7x9 c=128 k=80 groups=2 offset-groups=4 grads=i"},
    {&full, "in=7x9 grads=m layout=mixed shift=1"},
    {&narrow, "layout=nhwc"},
    {&narrow, "in=41x5 c=64 offset-groups=8 offsets=spread"},
    {&narrow, "in=9x11 n=2 c=12 kernel=1x2 offsets=extreme"},
    {&narrow, "in=9x11 offsets=nan grads=o"},
    {&narrow, "in=9x11 values=nonfinite layout=nhwc"},
    {&full, "in=5x7 n=2 grads=iomb squeeze=3"},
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
    {&narrow, "in=20x22 offset-f32=0 offsets=spread"},
};

START_TEST(the_usual_forms_match_the_reference)
{
    assert_whole_case(case_in(cases[_i].form, cases[_i].text), "halo");
}
END_TEST

START_TEST(the_other_forms_match_the_reference)
{
    assert_whole_case(case_in(gpu_cases[_i].form, gpu_cases[_i].text), "halo");
}
END_TEST

START_TEST(random_windows_match_the_reference)
{
    static const form *const forms[] = {&full, &narrow, &paired, &sliced};
    const verify_case test = case_in(forms[_i % (has_nvidia_gpu() ? 4 : 2)], "");
    assert_whole_case(with_random_window(test, _i), "halo");
}
END_TEST

START_TEST(the_sums_are_accurate_in_every_pixel)
{
    assert_pixel_trial(_i, case_in(pixel_trial_is_bf16(_i) ? &narrow : &full, ""), "halo");
}
END_TEST

const char *add_halo(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, the_usual_forms_match_the_reference, 0, CLDF_COUNT(cases));
    if (shared.ctx->device.nvidia_capability)
        tcase_add_loop_test(tests, the_other_forms_match_the_reference, 0, CLDF_COUNT(gpu_cases));
    tcase_add_loop_test(tests, random_windows_match_the_reference, 0, 16);
    tcase_add_loop_test(tests, the_sums_are_accurate_in_every_pixel, 0, pixel_trial_count);
    return shared.ctx->device.max_group_size >= 512 ? NULL : "it needs work-groups of 512";
}

/* ---- Small enough for a simulator: two warps, and tall enough for samples to miss the patch ----
 */

static const form tiny_cases[] = {
    {"small,sm90,large226", "c=64 offset-groups=2"},
    {"small,sm90,large226", "c=32 offset-groups=4 dtype=bf16"},
    {"small,sm90,large226", "c=32 offset-groups=4 layout=nhwc"},
    {"sm90,large226", "c=64 offset-groups=8 in=2x2 stride=1 layout=nhwc"}, /* With the ring. */
    {"small,sm80,large163", "c=32 kernel=1"},
    {"small,sm86,large99", "c=16"},
    {"small,sm86,large99", "c=16 offset-groups=2 zero-slope=1"},
    {"small,sm80,large99", "c=16 k=4 groups=2 offset-groups=2 mask=0"},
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
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_FORWARD));
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    staged_assert(&call, VERIFY_BOTH_CALLS);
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
    {"sm90,large226", NARROW "in=128x128 kernel=5 pad=2", "halo", "halo"},
    {"sm90,large226", NARROW "in=128x128 kernel=5 pad=2 layout=nhwc", "halo", "scatter"},
    {"sm90,large226", NARROW "dilation=9", "halo", "scatter"},
    {"sm90,large226", NARROW "n=1 in=16x16", "scatter", "scatter"},
    {"sm90,large226,wide", NARROW, "scatter", "scatter"},
    {"sm90,large226", FULL, "scatter", "binned"},
    {"sm90,large226", FULL "k=128", "scatter", "binned"},
    {"sm90,large226", FULL "k=256 kernel=7", "scatter", "binned"},
    {"sm90,large226", FULL "k=520", "scatter", "scatter"},
    {"sm90,large226", FULL "layout=nchw", "scatter", "binned"},
    {"sm90,large226", FULL "n=1 in=16x16", "scatter", "scatter"},
    {"sm90,large226", FULL "deterministic=1", "scatter", "tensor"},
    {"sm86,large99", FULL, "tensor", "binned"},
    {"sm86", FULL "n=1 in=16x16", "tensor", "binned"},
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
