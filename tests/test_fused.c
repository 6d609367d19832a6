/* What a convolution's forward fuses, and f32 parameters beside 16-bit data, on each kernel that
 * stores outputs. Every test keeps to two programs of each, which hold every form between them. */
#include "base/dtype.h"
#include "fixture.h"
#include "shim.h"
#include "suites.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The residual goes element by element in the first, and in vectors in the second. */
#define PIECEWISE "dtype=f16 bias-f32=1 sigmoid-mask=1 residual=1 activation=relu"
#define SILU "sigmoid-mask=1 residual=1 activation=silu layout=nhwc"

/* Outputs are ragged against the tiles. `split` has so many terms that its sums are split. */
typedef struct kernel {
    const char *profile, *path, *engine, *shape, *silu_dtype, *split;
} kernel;

static const kernel kernels[] = {
    {"", "cpu", NULL, "c=12 k=20 groups=2", "f64", NULL},
    {"", "direct", NULL, "c=16 groups=16 offset-groups=2", "f32", NULL},
    {"", "portable", NULL, "c=12 k=20 groups=2", "f16", NULL},
    {"aligned", "gather", "plain", "c=32 k=40 groups=2", "f32", "c=160 units=128"},
    {"sm86,aligned", "tensor", "mma", "c=32 k=48 groups=2", "bf16", "c=224 units=128"},
    {"sm90,large226,aligned", "halo", "mma", "c=32 k=48 groups=2 offset-groups=4", "bf16", NULL},
    {"sm90,large226,aligned", "scatter", "wgmma", "c=64 k=72", "bf16", "c=256 n=1 units=4"},
};

static const kernel *current;
static cldf_device own_device;

static void remember_device(void)
{
    own_device = shared.ctx->device;
}

static void restore_device(void)
{
    shared.ctx->device = own_device;
}

static verify_case case_on(int number, const char *form, const char *changes)
{
    current = &kernels[number];
    shared.ctx->device = with_profile(own_device, current->profile);
    const char *dtype =
        strcmp(current->silu_dtype, "f64") == 0 && !own_device.fp64 ? "f32" : current->silu_dtype;
    return case_of("n=2 in=7x10 pad=1 units=1 dtype=%s %s %s %s", dtype, current->shape, form,
                   changes);
}

static const char *current_path(void)
{
    const bool runs_here =
        strcmp(current->path, "cpu") != 0 || own_device.family == CLDF_FAMILY_CPU;
    return runs_here ? current->path : "neutral";
}

static void assert_right(verify_problem *problem)
{
    verify_verdict verdict;
    verify_run_problem(&shared, problem, current_path(), &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial,
                  "--as '%s' --path %s --case '%s'\n%s", current->profile, current_path(),
                  verify_case_format(&problem->test).text, verdict.message);
    if (current->engine)
        ck_assert_str_eq(verdict.engine, current->engine);
    verify_problem_free(problem);
}

static void assert_case(int number, const char *form, const char *changes)
{
    const verify_case test = case_on(number, form, changes);
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    assert_right(&problem);
}

START_TEST(each_form_matches_the_reference)
{
    static const char *const changes[] = {"", "values=nonfinite offsets=spread",
                                          "offsets=nan bias=0 in=7x9", "n=7 squeeze=3",
                                          "planned=1"};
    for (size_t i = 0; i < CLDF_COUNT(changes); i++) {
        assert_case(_i, PIECEWISE, changes[i]);
        assert_case(_i, SILU, changes[i]);
    }
    if (current->split) {
        assert_case(_i, PIECEWISE, current->split);
        assert_case(_i, SILU, current->split);
    }
    /* Channels-last, but no longer in aligned vectors. */
    assert_case(_i, PIECEWISE, "layout=nhwc shift=1");
    assert_case(_i, PIECEWISE, "layout=strided seed=1");
    assert_case(_i, PIECEWISE, "layout=broadcast");
    assert_case(_i, PIECEWISE, "in=7x11 squeeze=1000");
}
END_TEST

START_TEST(parameters_need_no_new_program)
{
    assert_case(_i, PIECEWISE, "");
    const int64_t builds = shim_count().builds;
    assert_case(_i, PIECEWISE, "activation=clamp clamp-low=-0.3 clamp-high=6");
    assert_case(_i, PIECEWISE, "activation=clamp clamp-low=-inf clamp-high=-1");
    assert_case(_i, PIECEWISE, "activation=leaky-relu negative-slope=0.1");
    assert_case(_i, PIECEWISE, "activation=leaky-relu negative-slope=-3");
    ck_assert_int_eq(shim_count().builds, builds);
}
END_TEST

/* ---- Values from the definition ---- */

static void fill(verify_problem *problem, int slot, double value)
{
    for (int64_t i = 0; i < problem->tensors[slot].count; i++)
        problem->tensors[slot].real[i] = value;
}

/* Every convolution is `sum`, from one sample with a logit of 0 and so a mask of a half. */
static void create_constant(verify_case test, double sum, double bias, verify_problem *problem)
{
    ASSERT_OK(verify_problem_create(&test, problem));
    fill(problem, VERIFY_INPUT, 2);
    fill(problem, VERIFY_OFFSET, 0);
    fill(problem, VERIFY_MASK, 0);
    fill(problem, VERIFY_BIAS, bias);
    const verify_tensor *weight = &problem->tensors[VERIFY_WEIGHT];
    for (int64_t i = 0; i < weight->count; i++)
        weight->real[i] =
            i % (weight->count / problem->test.filters) == problem->taps / 2 ? sum : 0;
}

enum { VALUES = 7 };

/* The residual repeats `given`, and the output must then repeat `wanted` exactly. */
static void assert_values(verify_problem *problem, const double *given, const double *wanted)
{
    verify_tensor *residual = &problem->tensors[VERIFY_RESIDUAL],
                  *output = &problem->tensors[VERIFY_OUTPUT];
    for (int64_t i = 0; i < residual->count; i++)
        residual->real[i] = given[i % VALUES];
    verify_problem_solve(problem);
    for (int64_t i = 0; i < output->count; i++) {
        const double right = wanted[i % VALUES];
        ck_assert(output->real[i] == right || (isnan(output->real[i]) && isnan(right)));
    }
    output->exact = true;
    assert_right(problem);
}

START_TEST(activations_keep_nan_and_take_infinities_to_their_limits)
{
    static const double given[VALUES] = {NAN, -INFINITY, -1024, -2, 0, 128, INFINITY};
    static const struct {
        const char *text;
        double wanted[VALUES];
    } piecewise[] = {
        {"activation=relu", {NAN, 0, 0, 0, 0, 128, INFINITY}},
        {"activation=clamp clamp-low=-3 clamp-high=6", {NAN, -3, -3, -2, 0, 6, 6}},
        {"activation=clamp clamp-low=1 clamp-high=inf", {NAN, 1, 1, 1, 1, 128, INFINITY}},
        {"activation=clamp", {NAN, 0, 0, 0, 0, 0, 0}},
        {"activation=leaky-relu negative-slope=0.25",
         {NAN, -INFINITY, -256, -0.5, 0, 128, INFINITY}},
        {"activation=leaky-relu negative-slope=-2", {NAN, INFINITY, 2048, 4, 0, 128, INFINITY}},
        {"activation=leaky-relu", {NAN, 0, 0, 0, 0, 128, INFINITY}},
    };
    verify_problem problem;
    for (size_t i = 0; i < CLDF_COUNT(piecewise); i++) {
        create_constant(case_on(_i, PIECEWISE, piecewise[i].text), 3, -3, &problem);
        assert_values(&problem, given, piecewise[i].wanted);
    }
    create_constant(case_on(_i, SILU, ""), 3, -3, &problem);
    assert_values(&problem, (double[]){NAN, -INFINITY, -1024, 0, 128, 1024, INFINITY},
                  (double[]){NAN, 0, 0, 0, 128, 1024, INFINITY});
}
END_TEST

/* f16 holds neither the bias nor its sum with the convolution, which is past its largest number. */
START_TEST(the_output_is_rounded_once)
{
    verify_problem problem;
    create_constant(case_on(_i, PIECEWISE, ""), 3, 65600.5, &problem);
    assert_values(&problem, (double[]){-65504, -65472, -65440, -65408, -65376, -65344, -65024},
                  (double[]){99.5, 131.5, 163.5, 195.5, 227.5, 259.5, 579.5});
}
END_TEST

START_TEST(infinite_logits_close_and_open_the_mask)
{
    static const double logits[] = {-INFINITY, -1024, 1024, INFINITY};
    for (size_t i = 0; i < CLDF_COUNT(logits); i++) {
        verify_problem problem;
        create_constant(case_on(_i, PIECEWISE, ""), 3, 1, &problem);
        fill(&problem, VERIFY_MASK, logits[i]);
        const double x = logits[i] < 0 ? 1 : 7;
        assert_values(&problem, (double[VALUES]){0}, (double[]){x, x, x, x, x, x, x});
    }
}
END_TEST

/* ---- A DCNv2 block's offset branch, read as it is ---- */

/* Makes offset and mask the first and last channels of one tensor. Returns its storage. */
static char *join_points(staged *call, bool channels_last, int64_t *bytes)
{
    cldf_tensor *t = call->stage.tensors, branch = t[VERIFY_OFFSET];
    branch.shape[1] += t[VERIFY_MASK].shape[1];
    (channels_last ? layout_set_channels_last : layout_set_dense)(&branch);
    const int64_t size = cldf_dtype_size(branch.dtype);
    *bytes = layout_count(&branch) * size;
    char *storage = malloc((size_t)*bytes);
    for (int slot = VERIFY_OFFSET; slot <= VERIFY_MASK; slot++) {
        const int64_t first =
            slot == VERIFY_MASK ? t[VERIFY_OFFSET].shape[1] * branch.strides[1] : 0;
        memcpy(t[slot].strides, branch.strides, sizeof branch.strides);
        t[slot].memory = (cldf_memory){.offset = (size_t)(first * size)};
        for (int64_t i = 0; i < call->problem.tensors[slot].count; i++)
            scalar_store(branch.dtype, storage + (first + layout_offset(&t[slot], i)) * size,
                         call->problem.tensors[slot].real[i]);
    }
    return storage;
}

static void assert_with_joined_points(verify_case test, bool on_host)
{
    staged call;
    staged_open(&call, test);
    int64_t bytes;
    char *storage = join_points(&call, test.layout == VERIFY_CHANNELS_LAST, &bytes);
    cldf_memory device;
    ASSERT_OK(VERIFY_DEVICE(&shared, allocate, (size_t)bytes, NULL, false, &device));
    ASSERT_OK(verify_session_fill(&shared, device, bytes, storage, bytes));
    const cldf_memory host = {.offset = (uintptr_t)storage, .kind = CLDF_MEMORY_HOST};
    for (int slot = VERIFY_OFFSET; slot <= VERIFY_MASK; slot++) {
        cldf_memory *memory = &call.stage.tensors[slot].memory;
        *memory = verify_memory_at(on_host ? host : device, (int64_t)memory->offset);
    }
    shared.ctx->device.compute_units = (int)test.units;
    call.launch.path = current_path();
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_FORWARD));
    staged_assert(&call, VERIFY_FORWARD_CALL);
    VERIFY_DEVICE(&shared, release, &device);
    free(storage);
    staged_close(&call);
}

START_TEST(offset_and_mask_may_be_views_of_one_tensor)
{
    for (int on_host = 0; on_host < 2; on_host++) {
        assert_with_joined_points(case_on(_i, PIECEWISE, ""), on_host);
        assert_with_joined_points(case_on(_i, SILU, ""), on_host);
    }
}
END_TEST

/* ---- Gradients ---- */

/* Each is 33 times the 49 by 43 positions, which f16 cannot reach. */
START_TEST(f32_gradients_hold_what_the_data_cannot)
{
    static const char *const shapes[] = {"c=16", "c=8 groups=8"};
    const verify_case test =
        case_of("dtype=f16 grads-f32=1 grads=wb in=51x45 offsets=zero %s", shapes[_i]);
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    fill(&problem, VERIFY_INPUT, 1);
    fill(&problem, VERIFY_MASK, 1);
    fill(&problem, VERIFY_GRAD_OUTPUT, 33);
    verify_problem_solve(&problem);
    for (int slot = VERIFY_GRAD_WEIGHT; slot <= VERIFY_GRAD_BIAS; slot++) {
        ck_assert_double_eq(problem.tensors[slot].real[5], 69531);
        problem.tensors[slot].exact = true;
    }
    problem.tensors[VERIFY_OUTPUT].used = false;
    if (_i == 0) {
        assert_every_path(&problem);
        verify_problem_free(&problem);
    } else {
        current = &(const kernel){"", "direct", .engine = NULL};
        assert_right(&problem);
    }
}
END_TEST

const char *add_fused(TCase *tests)
{
    const int count = CLDF_COUNT(kernels);
    tcase_add_checked_fixture(tests, remember_device, restore_device);
    tcase_add_loop_test(tests, each_form_matches_the_reference, 0, count);
    tcase_add_loop_test(tests, parameters_need_no_new_program, 0, count);
    tcase_add_loop_test(tests, activations_keep_nan_and_take_infinities_to_their_limits, 0, count);
    tcase_add_loop_test(tests, the_output_is_rounded_once, 0, count);
    tcase_add_loop_test(tests, infinite_logits_close_and_open_the_mask, 0, count);
    tcase_add_loop_test(tests, offset_and_mask_may_be_views_of_one_tensor, 0, count);
    tcase_add_loop_test(tests, f32_gradients_hold_what_the_data_cannot, 0, 2);
    return NULL;
}
