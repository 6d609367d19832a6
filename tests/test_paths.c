/* Every path against the reference. The profile on the command line decides which kernels run. */
#include "fixture.h"
#include "suites.h"
#include "verify/case_list.h"

#include <stdlib.h>
#include <string.h>

static verify_case_list quick;

static void free_quick(void)
{
    free(quick.items);
}

static bool needs_other_hardware(const char *path)
{
    const cldf_device *device = &shared.ctx->device;
    if (strcmp(path, "cpu") == 0)
        return device->family != CLDF_FAMILY_CPU;
    if (strcmp(path, "tiled") == 0)
        return device->family == CLDF_FAMILY_CPU;
    if (strcmp(path, "tensor") == 0 || strcmp(path, "halo") == 0 || strcmp(path, "binned") == 0 ||
        strcmp(path, "grouped") == 0)
        return device->nvidia_capability < 80;
    return strcmp(path, "scatter") == 0 && device->nvidia_capability < 90;
}

/* Runs last. A path that declined every case would otherwise pass unseen. */
START_TEST(no_path_was_left_out)
{
    const char *path;
    for (size_t i = 0; (path = cldf_path_name(_i, i)); i++)
        ck_assert_msg(runs_on_path(_i, i) > 0 || needs_other_hardware(path), "%s never ran on %s",
                      verify_op_name(_i), path);
}
END_TEST

START_TEST(quick_case)
{
    assert_case_on_every_path(quick.items[_i]);
}
END_TEST

const char *add_quick_cases(TCase *tests)
{
    if (verify_list_add_fixed(&quick, true) != CLDF_OK)
        abort();
    tcase_add_unchecked_fixture(tests, NULL, free_quick);
    tcase_add_loop_test(tests, quick_case, 0, (int)quick.count);
    tcase_add_loop_test(tests, no_path_was_left_out, 0, VERIFY_OP_COUNT);
    return NULL;
}

/* One kind of each operator keeps the compiles few. `cldeform check --random` draws many. */
START_TEST(random_case)
{
    static const uint32_t dtypes[VERIFY_OP_COUNT] = {CLDF_F32, CLDF_BF16, CLDF_F16, CLDF_F32};
    const int op = _i % VERIFY_OP_COUNT;
    assert_case_on_every_path(verify_random_case(first_kind(op, dtypes[op]), _i));
}
END_TEST

const char *add_random_cases(TCase *tests)
{
    tcase_add_loop_test(tests, random_case, 0, 400);
    return NULL;
}

/* Small enough for a simulator, and ragged, so that every tile has idle lanes. */
static const char *const tiny_cases[] = {
    "op=deform-conv c=12 k=9 in=3x5 kernel=2 pad=1x0 offsets=extreme units=1",
    "op=deform-conv c=12 k=9 in=3x5 kernel=2 pad=1x0 offsets=pile deterministic=1 layout=nhwc",
    "op=deform-conv n=2 c=3 groups=3 in=3x4 kernel=2 offsets=spread",
    "op=deform-conv c=16 k=65 in=3x3 kernel=2 grads=w tuning=3", /* A tile that prefetches. */
    "op=max-pool c=5 in=5x19 stride=2 pad=1 offsets=extreme",
    "op=max-pool c=5 in=5x19 stride=2 pad=1 layout=nhwc",
    "op=dcn c=8 groups=2 in=3x4 pad=1 offsets=extreme",
    "op=deform-attn c=8 groups=2 queries=3 points=2 levels=3x4,1x2 deterministic=1",
    "op=deform-attn c=24 groups=2 queries=3 points=3,2 levels=3x4,1x2 softmax=1 references=4",
};

START_TEST(tiny_case)
{
    assert_case_on_every_path(case_of("%s", tiny_cases[_i]));
}
END_TEST

/* What only other devices select: the sorting scatter with each kind of add, ordered rows, and
 * shards on two lattices. */
static const struct {
    const char *profile, *text;
} tiny_tiled_cases[] = {
    {"sm80", "op=dcn c=8 groups=2 in=3x4 pad=1 grads=i"},
    {"sm90", "op=dcn c=64 groups=2 in=3x4 pad=1 grads=io"},
    {"sm90", "op=deform-attn c=4 queries=2050 points=4 levels=9x7 grads=i units=1"},
    {"small", "op=deform-attn c=4 queries=110 points=4 levels=11x11 offsets=pile grads=i units=1"},
};

START_TEST(tiny_tiled_case)
{
    const cldf_device real = shared.ctx->device;
    shared.ctx->device = with_profile(real, tiny_tiled_cases[_i].profile);
    const bool ran = try_case(case_of("%s", tiny_tiled_cases[_i].text), "tiled");
    shared.ctx->device = real;
    ck_assert(ran);
}
END_TEST

const char *add_tiny_cases(TCase *tests)
{
    if (shared.ctx->device.family != CLDF_FAMILY_CPU)
        tcase_add_loop_test(tests, tiny_tiled_case, 0, CLDF_COUNT(tiny_tiled_cases));
    tcase_add_loop_test(tests, tiny_case, 0, CLDF_COUNT(tiny_cases));
    tcase_add_loop_test(tests, no_path_was_left_out, 0, VERIFY_OP_COUNT);
    return NULL;
}

static const char *const tensor_cases[] = {
    "dtype=f16 layout=nhwc",
    "dtype=f16 offsets=extreme squeeze=5",
    "dtype=f16 offsets=nan deterministic=1",
    "dtype=f16 c=67 k=35 n=1",
    "dtype=bf16 layout=nhwc",
    "dtype=f32 layout=nhwc",
    "dtype=f32 values=nonfinite",
    "dtype=f32 tf32=1",
};

/* Both directions must run, except that the fused scatter is never deterministic. */
START_TEST(tensor_case)
{
    const verify_case test =
        case_of("%s %s", plain_cases[CLDF_OP_DEFORM_CONV], tensor_cases[_i / 2]);
    const char *path = _i % 2 && !needs_other_hardware("scatter") ? "scatter" : "tensor";
    verify_verdict verdict;
    verify_run_case(&shared, &test, path, &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED, "%s, %s: %s", path, tensor_cases[_i / 2],
                  verdict.message);
    ck_assert_msg(!verdict.partial || test.deterministic, "%s, %s: %s", path, tensor_cases[_i / 2],
                  verdict.message);
}
END_TEST

const char *add_tensor_cases(TCase *tests)
{
    tcase_add_loop_test(tests, tensor_case, 0, 2 * CLDF_COUNT(tensor_cases));
    return !needs_other_hardware("tensor")
               ? NULL
               : "the device has no tensor cores, and the profile is not sm80 or later";
}
