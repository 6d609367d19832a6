/* The forward and the weights' gradient of the "halo" path: each way to fill and read a stage.
 * Without tensor cores, the kernels run on the model of a warp. */
#include "fixture.h"
#include "suites.h"

static cldf_device own_device;

static void remember_device(void)
{
    own_device = shared.ctx->device;
}

static void restore_device(void)
{
    shared.ctx->device = own_device;
}

typedef struct stage_case {
    const char *profile, *text;
} stage_case;

static void assert_case(const char *profile, verify_case test, bool short_launches)
{
    cldf_device *device = &shared.ctx->device;
    *device = with_profile(own_device, profile);
    if (own_device.nvidia_capability >= 80 &&
        own_device.large_local_bytes >= device->large_local_bytes) {
        device->emulate_tensor_cores = own_device.emulate_tensor_cores;
        device->check_alignment = own_device.check_alignment;
    }
    device->short_launches = short_launches;
    verify_verdict verdict;
    verify_run_case(&shared, &test, "halo", &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "--case '%s'\n%s",
                  verify_case_format(&test).text, verdict.message);
}

#define LARGE "sm90,large226,aligned"

static const stage_case cases[] = {
    /* Held points, in pieces of each size. Work-groups take several tiles. */
    {LARGE, "layout=nhwc in=19x21"},
    {LARGE, "in=17x24 units=3 offsets=spread"}, /* The fourth tile is cut into three parts. */
    {LARGE, "in=5x20 n=3 squeeze=2 offsets=extreme"},
    {LARGE, "in=5x18 values=nonfinite"},
    {LARGE, "in=5x18 offsets=nan c=48 offset-groups=6 layout=nhwc"},
    {LARGE, "in=9x18 offsets=smooth c=64 k=80 groups=2 offset-groups=8"},
    {LARGE, "in=7x8 kernel=3x5 layout=nhwc"}, /* Two sets of taps. */
    /* The forward with its weights in place, and then its points too. */
    {"sm86,large99,aligned", "in=9x20 grads="},
    {LARGE, "in=5x19 layout=strided offsets=integer grads="},
    {LARGE, "in=7x5 kernel=2x5 dilation=2x1 c=36 k=70 groups=2 offset-groups=3 grads="},
    /* Only for a GPU: */
    {LARGE, "in=9x37 stride=2 offset-groups=1 values=nonfinite zero-slope=1 offsets=integer"},
    {LARGE, "in=19x21 dtype=bf16 k=24 offset-f32=1 mask-f32=1 layout=nhwc grads-f32=1"},
    {"sm86,large99", "in=19x24 mask=0 offsets=spread"},
    {"sm80", "in=19x21 layout=nhwc"},
};
enum { GPU_CASES = 4 };

#define USUAL "dtype=f16 c=64 k=40 offset-groups=8 pad=1 grads=wb units=1 "

START_TEST(each_form_matches_the_reference)
{
    assert_case(cases[_i].profile, case_of(USUAL "%s", cases[_i].text), false);
}
END_TEST

START_TEST(long_sums_take_several_launches)
{
    assert_case(LARGE, case_of(USUAL "n=5 in=3x4 units=4"), true);
}
END_TEST

const char *add_halo_stages(TCase *tests)
{
    const cldf_device *device = &shared.ctx->device;
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, each_form_matches_the_reference, 0,
                        CLDF_COUNT(cases) - (device->nvidia_capability ? 0 : GPU_CASES));
    tcase_add_test(tests, long_sums_take_several_launches);
    return device->max_group_size >= 384 ? NULL : "it needs work-groups of 384";
}

/* Small enough for a simulator, with three tiles for each work-group, so that a stage is reused. */
static const stage_case tiny_cases[] = {
    {"sm90,large226", "kernel=1 grads="},
    {"small,sm90,large226", "kernel=1x2 in=2x13 layout=nhwc"},
    {"small,sm90,large226", "kernel=1 c=64 offset-groups=8 in=2x13 n=1 grads="},
};

START_TEST(tiny_case)
{
    assert_case(tiny_cases[_i].profile,
                case_of("dtype=f16 n=3 c=32 k=8 offset-groups=4 in=2x12 offsets=spread grads=wb "
                        "units=1 %s",
                        tiny_cases[_i].text),
                false);
}
END_TEST

const char *add_tiny_halo_stages(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, tiny_case, 0, CLDF_COUNT(tiny_cases));
    return unless_large_oclgrind();
}
