/* The "grouped" path. Without tensor cores, its kernels run on the model of a warp. */
#include "fixture.h"
#include "suites.h"

#include <math.h>
#include <string.h>

static cldf_device own_device;

static void pretend(void)
{
    own_device = shared.ctx->device;
    if (own_device.nvidia_capability < 80)
        shared.ctx->device = with_profile(own_device, "sm86");
}

static void restore_device(void)
{
    shared.ctx->device = own_device;
}

static void assert_right(const verify_problem *problem)
{
    verify_verdict verdict;
    verify_run_problem(&shared, problem, "grouped", &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "--case '%s'\n%s",
                  verify_case_format(&problem->test).text, verdict.message);
}

static void assert_case(verify_case test)
{
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    assert_right(&problem);
    verify_problem_free(&problem);
}

/* Each width is a set of programs. A CPU runs the other two widths under Oclgrind. */
#define OF_16 "dtype=f16 c=128 groups=8 "
#define OF_4 "dtype=bf16 c=64 groups=16 mask=0 zero-slope=1 "

static const char *const cases[] = {
    OF_16 "layout=nhwc n=2",
    OF_16 "offset-groups=2 offsets=extreme layout=strided",
    OF_16 "values=nonfinite layout=nhwc shift=1",
    OF_16 "offsets=nan kernel=2x1 stride=1x2 dilation=3x1",
    OF_16 "n=5 in=5x7 squeeze=3",
    OF_16 "in=17x16 kernel=1x2 offsets=pile deterministic=1", /* Lists with whole blocks. */
    OF_16 "in=17x16 kernel=1x2 grads=w units=128",
    OF_16 "grads=i",
    OF_16 "grads=m",
    OF_4 "values=nonfinite",
    OF_4 "offsets=integer layout=nhwc",
    /* Only for a GPU: */
    "dtype=f16 c=192 groups=24 offset-groups=3 values=nonfinite offset-f32=1",
    "dtype=bf16 c=128 groups=4 kernel=5 values=nonfinite",
    OF_16 "sigmoid-mask=1 residual=1 activation=silu layout=nhwc",
};
enum { GPU_CASES = 3 };

START_TEST(it_matches_the_reference)
{
    assert_case(case_of("in=7x9 pad=1 units=2 %s", cases[_i]));
}
END_TEST

START_TEST(long_sums_take_several_launches)
{
    shared.ctx->device.short_launches = true;
    assert_case(case_of(OF_16 "in=11x9 kernel=2 grads=w units=2"));
    shared.ctx->device.short_launches = false;
}
END_TEST

/* It may reach neither another weight group, nor a pixel that only other taps sample. */
START_TEST(an_infinite_factor_spoils_only_its_own_terms)
{
    const verify_case test = case_of("%s in=7x9 kernel=2 stride=2 units=2", _i / 2 ? OF_4 : OF_16);
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    problem.tensors[_i % 2 ? VERIFY_WEIGHT : VERIFY_GRAD_OUTPUT].real[17] = INFINITY;
    verify_problem_solve(&problem);
    assert_right(&problem);
    verify_problem_free(&problem);
}
END_TEST

const char *add_grouped(TCase *tests)
{
    const bool has_gpu = shared.ctx->device.nvidia_capability >= 80;
    tcase_add_unchecked_fixture(tests, pretend, restore_device);
    tcase_add_loop_test(tests, it_matches_the_reference, 0,
                        CLDF_COUNT(cases) - (has_gpu ? 0 : GPU_CASES));
    tcase_add_test(tests, long_sums_take_several_launches);
    tcase_add_loop_test(tests, an_infinite_factor_spoils_only_its_own_terms, 0, 4);
    return NULL;
}

/* Small enough for a simulator. */
static const char *const tiny_cases[] = {
    "dtype=f16 groups=8 in=3x8 kernel=1x3 offsets=pile",
    "dtype=bf16 groups=2 in=2x4 kernel=1x2 offsets=extreme",
    "dtype=f16 groups=8 in=2x3 kernel=1 sigmoid-mask=1 residual=1 activation=relu",
};

START_TEST(tiny_case)
{
    assert_case(case_of("c=64 units=1 %s", tiny_cases[_i]));
}
END_TEST

const char *add_tiny_grouped(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, pretend, restore_device);
    tcase_add_loop_test(tests, tiny_case, 0, CLDF_COUNT(tiny_cases));
    return strstr(shared.ctx->device.name, "Oclgrind") ? NULL : "it is for Oclgrind";
}
