/* Gradients against the forward call alone, with no trust in a second formula: the adjoint
 * identity for the operands that enter linearly, and finite differences for the others. */
#include "fixture.h"
#include "suites.h"
#include "verify/case_list.h"
#include "verify/layout.h"
#include "verify/rng.h"

#include <math.h>

enum { REFERENCE_CASES = 200, LIBRARY_CASES = 40 };

/* Fills in every result from the operands. */
typedef void solver(verify_problem *problem);

static void solve_on_device(verify_problem *problem)
{
    verify_stage stage;
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = shared.queue);
    ASSERT_OK(verify_stage_create(&shared, problem, &stage));
    ASSERT_OK(verify_stage_call(&stage, shared.ctx, CLDF_FORWARD, &launch));
    ASSERT_OK(verify_stage_call(&stage, shared.ctx, CLDF_BACKWARD, &launch));
    ASSERT_OK(verify_stage_fetch(&stage, shared.queue));
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++) {
        verify_tensor *result = &problem->tensors[slot];
        const double *origin = (const double *)(stage.fetched + stage.regions[slot].origin);
        for (int64_t i = 0; slot != VERIFY_INDICES && i < result->count; i++)
            result->real[i] = origin[layout_offset(&result->view, i)];
    }
    verify_stage_free(&stage);
}

/* Moves one operand, and compares the change of <output, grad_output> with the gradient's
 * prediction. Steps are positive, since the gradient at a whole coordinate is one-sided. */
static void assert_slope(const verify_problem *problem, solver *solve, int slot, double step,
                         double tolerance)
{
    verify_problem moved;
    verify_problem_copy(problem, &moved);
    const verify_tensor *t = problem->tensors;
    rng random = {(uint64_t)slot};
    double predicted = 0, measured = 0, squares = 0;
    for (int64_t i = 0; i < t[slot].count; i++) {
        const double change = step * rng_uniform(&random);
        const double term = change * t[VERIFY_GRAD_INPUT + slot].real[i];
        moved.tensors[slot].real[i] += change;
        predicted += term;
        squares += term * term;
    }
    solve(&moved);
    for (int64_t i = 0; i < t[VERIFY_OUTPUT].count; i++)
        if (moved.tensors[VERIFY_OUTPUT].real[i] != t[VERIFY_OUTPUT].real[i])
            measured += (moved.tensors[VERIFY_OUTPUT].real[i] - t[VERIFY_OUTPUT].real[i]) *
                        t[VERIFY_GRAD_OUTPUT].real[i];
    verify_problem_free(&moved);
    ck_assert_msg(fabs(measured - predicted) <= tolerance * fmax(sqrt(squares), step),
                  "%s predicts %.12g, but the change is %.12g in '%s'",
                  verify_slot_name(problem, VERIFY_GRAD_INPUT + slot), predicted, measured,
                  verify_case_format(&problem->test).text);
}

/* Attention's reference points take the weight's slot. */
static bool is_linear(const verify_case *test, int slot)
{
    if (test->op == CLDF_OP_MAX_POOL || slot == VERIFY_OFFSET)
        return false;
    return !(slot == VERIFY_MASK && test->softmax) && !(slot == VERIFY_WEIGHT && test->references);
}

static void assert_gradients(verify_case test, solver *solve)
{
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    solve(&problem);
    for (int slot = VERIFY_INPUT; slot <= VERIFY_BIAS; slot++) {
        const bool linear = is_linear(&test, slot);
        if (problem.tensors[slot].used)
            assert_slope(&problem, solve, slot, linear ? 1 : 1e-9, linear ? 1e-11 : 1e-4);
    }
    verify_problem_free(&problem);
}

/* A random case with finite results, all its gradients, and no two elements at one address. */
static verify_case smooth_case(int64_t kind, int64_t seed)
{
    verify_case test = verify_random_case(kind, seed);
    test.dtype = CLDF_F64;
    test.offset_f32 = test.mask_f32 = test.bias_f32 = test.grads_f32 = 0;
    test.sigmoid_mask = test.residual = test.activation = 0; /* These have no backward. */
    test.clamp_low = test.clamp_high = test.negative_slope = 0;
    test.indices = CLDF_I64;
    test.tuning = 0;
    test.grads = 31;
    test.values = VERIFY_NORMAL;
    /* Zero offsets put samples at -1, where a zero slope is by convention not the derivative. */
    const bool may_be_zero = test.op != CLDF_OP_DEFORM_ATTN && !test.zero_slope;
    test.offsets = test.offsets == VERIFY_ZERO && may_be_zero ? VERIFY_ZERO : VERIFY_NEAR;
    test.layout = test.layout == VERIFY_BROADCAST ? VERIFY_DENSE : test.layout;
    return test;
}

START_TEST(the_reference_is_consistent)
{
    assert_gradients(smooth_case(_i, _i), verify_problem_solve);
}
END_TEST

START_TEST(the_library_is_consistent)
{
    const int op = _i % VERIFY_OP_COUNT;
    const verify_case test = smooth_case(first_kind(op, CLDF_F64), _i);
    assert_gradients(test, solve_on_device);
}
END_TEST

const char *add_calculus(TCase *tests)
{
    tcase_add_loop_test(tests, the_reference_is_consistent, 0, REFERENCE_CASES);
    tcase_add_loop_test(tests, the_library_is_consistent, 0, LIBRARY_CASES);
    return shared.ctx->device.fp64 ? NULL : "finite differences need f64";
}
