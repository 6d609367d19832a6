/* The "binned" path. Without tensor cores, its kernels run on the model of a warp. */
#include "fixture.h"
#include "pixel_trials.h"
#include "pretence.h"
#include "suites.h"

#include <math.h>

/* Each of these is a set of programs, and the output's gradient has one for each of its forms. */
#define WGMMA "sm90,large226,aligned", "dtype=f16 c=96 k=40 "
#define MMA "sm86,aligned", "dtype=bf16 c=64 k=200 zero-slope=1 offset-f32=1 "

typedef struct form {
    const char *profile, *text;
} form;

static const form cases[] = {
    {WGMMA "layout=nhwc n=3"},
    {WGMMA "in=8x9 n=2"},
    {WGMMA "layout=strided offsets=extreme"},
    {WGMMA "offsets=nan layout=nhwc shift=1"},
    {WGMMA "values=nonfinite layout=nhwc"},
    {WGMMA "values=nonfinite in=8x9 offsets=integer"},
    {WGMMA "c=67 k=35 offsets=spread"},
    {WGMMA "c=88 layout=nhwc in=3x5"},
    {WGMMA "c=192 k=80 groups=2 offset-groups=2 layout=nhwc in=4x5"},
    {WGMMA "c=90 k=24 groups=3 layout=mixed"},
    {WGMMA "c=192 offset-groups=2 layout=broadcast in=4x5"},
    /* Crowded bins: in pieces, with too few slots, and in an image of several parts. */
    {WGMMA "in=12x11 n=2 offsets=pile layout=nhwc"},
    {WGMMA "in=8x9 kernel=5 pad=2 grads=i"},
    {WGMMA "in=20x18 offsets=pile squeeze=2"},
    {WGMMA "in=13x15 n=2 offsets=spread squeeze=2"},
    {WGMMA "in=4x5 n=7 squeeze=3 layout=nhwc"},
    {WGMMA "in=12x11 offsets=pile grads=om"},
    {WGMMA "grads=i layout=nhwc"},
    {WGMMA "in=4x6 n=2 grads=iomwb planned=1"}, /* The input is staged in its gradient. */
    {WGMMA "c=128 in=4x6 n=7 squeeze=2"},       /* And so it is for each chunk. */
    {"sm86,large99,aligned", "dtype=f16 c=64 k=72 n=3 in=6x12 grads=wb units=1"}, /* Planes. */
    {MMA "layout=nhwc n=5"},
    {MMA "layout=nhwc in=19x8 stride=2x1 offsets=integer"},
};

static verify_case case_in(form f)
{
    pretend(f.profile);
    return case_of("in=7x9 pad=1 grads=iom units=2 %s", f.text);
}

START_TEST(it_matches_the_reference)
{
    assert_whole_case(case_in(cases[_i]), "binned");
}
END_TEST

START_TEST(random_windows_match_the_reference)
{
    assert_whole_case(with_random_window(case_in((form){WGMMA}), _i), "binned");
}
END_TEST

/* It may reach only the pixels and samples that have a term with it. */
START_TEST(an_infinite_factor_spoils_only_its_own_terms)
{
    static const int slots[] = {VERIFY_GRAD_OUTPUT, VERIFY_WEIGHT};
    const verify_case test = case_in((form){WGMMA "layout=nhwc offsets=spread grads=io"});
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    problem.tensors[slots[_i]].real[31] = INFINITY;
    verify_problem_solve(&problem);
    verify_verdict verdict;
    verify_run_problem(&shared, &problem, "binned", &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "%s", verdict.message);
    verify_problem_free(&problem);
}
END_TEST

START_TEST(the_sums_are_accurate_in_every_pixel)
{
    const form f = pixel_trial_is_bf16(_i) ? (form){MMA "in=19x21"} : (form){WGMMA "in=19x21"};
    assert_pixel_trial(_i, case_in(f), "binned");
}
END_TEST

const char *add_binned(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, it_matches_the_reference, 0, CLDF_COUNT(cases));
    tcase_add_loop_test(tests, random_windows_match_the_reference, 0, 12);
    tcase_add_loop_test(tests, an_infinite_factor_spoils_only_its_own_terms, 0, 2);
    tcase_add_loop_test(tests, the_sums_are_accurate_in_every_pixel, 0, pixel_trial_count);
    return shared.ctx->device.max_group_size >= 256 ? NULL : "it needs work-groups of 256";
}

/* Small enough for a simulator. These have the other tiles, rings and counts of warps. */
static const form tiny_cases[] = {
    {"sm90,large226", "c=32 k=8 in=8x9 kernel=3 pad=1 offsets=pile mask=0"},
    {"sm90,large226", "c=32 k=136 in=13x10 dtype=bf16 layout=nhwc"},
    {"sm90,large226", "c=32 k=264 in=1x3"},
    {"sm86,large99", "c=32 k=72 in=2x2 kernel=2 pad=1 stride=2"},
    {"sm80", "c=32 k=264 in=1x2"},
    {"sm80", "c=480 k=8 in=1x2 layout=nhwc"},
};

START_TEST(tiny_case)
{
    pretend(tiny_cases[_i].profile);
    staged call;
    staged_open(&call, case_of("dtype=f16 kernel=1 grads=io units=1 %s", tiny_cases[_i].text));
    call.launch.path = "binned";
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    staged_close(&call);
}
END_TEST

const char *add_tiny_binned(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, tiny_case, 0, CLDF_COUNT(tiny_cases));
    return unless_large_oclgrind();
}
