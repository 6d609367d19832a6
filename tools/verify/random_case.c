/* Draws cases that are small enough for the reference to take a few milliseconds. */
#include "base/arith.h"
#include "base/dtype.h"
#include "operators/operator.h"

enum { MAX_PRODUCTS = 4000000, MAX_SAMPLED_VALUES = 200000 };
/* A large pooling window over many channels has no small case at all. */
enum { MOST_ATTEMPTS = 200 };

int64_t verify_draw_channels(rng *random)
{
    return RNG_PICK(random, 1, 2, 3, 4, 8, 8, 16, 16, 20, 32, 32, 64, 67, 128, 200, 264);
}

void verify_draw_window(verify_case *test, rng *random)
{
    const bool square = rng_one_in(random, 2);
    for (int axis = 0; axis < verify_case_axes(test); axis++) {
        test->kernel[axis] = square ? 3 : RNG_PICK(random, 1, 2, 2, 3, 4, 5, 7);
        test->stride[axis] = RNG_PICK(random, 1, 1, 1, 2, 2, 3);
        test->dilation[axis] = RNG_PICK(random, 1, 1, 1, 1, 2, 3);
        test->pad[axis] = rng_between(random, 0, test->kernel[axis] / 2 + 1);
        test->pad_end[axis] = rng_one_in(random, 4) ? rng_between(random, 0, 3) : test->pad[axis];
    }
}

void verify_draw_input(verify_case *test, int64_t shrink, rng *random)
{
    const int axes = verify_case_axes(test);
    const int64_t most_extra = (axes == 1 ? 150 : axes == 2 ? 20 : 6) / shrink;
    for (int axis = 0; axis < axes; axis++) {
        const int64_t reach = test->dilation[axis] * (test->kernel[axis] - 1) + 1;
        test->in[axis] = cldf_max(1, reach - test->pad[axis] - test->pad_end[axis]) +
                         rng_between(random, 0, most_extra);
    }
}

static verify_case draw_kind(rng *random)
{
    verify_case test = verify_case_default();
    test.op =
        rng_one_in(random, 2) ? CLDF_OP_DEFORM_CONV : rng_between(random, 1, VERIFY_OP_COUNT - 1);
    test.dtype = RNG_PICK(random, CLDF_F32, CLDF_F32, CLDF_F32, CLDF_F16, CLDF_F16, CLDF_F16,
                          CLDF_BF16, CLDF_F64);
    if (cldf_dtype_size((uint32_t)test.dtype) == 2 && rng_one_in(random, 4)) {
        test.offset_f32 = !rng_one_in(random, 4);
        test.mask_f32 = !rng_one_in(random, 4);
    }
    test.tuning = rng_one_in(random, 3) ? rng_between(random, 1, 16) : 0;
    const verify_operator *op = verify_operators[test.op];
    const int64_t axes =
        op->axes == VERIFY_ANY_AXES ? RNG_PICK(random, 1, 2, 2, 2, 2, 3) : op->axes;
    for (int axis = 0; axis < axes; axis++)
        test.in[axis] = 1;
    op->draw_kind(&test, random);
    return test;
}

static void draw_details(verify_case *test, rng *random)
{
    test->grads = rng_one_in(random, 2) ? 31 : rng_between(random, 1, 31);
    test->layout = rng_between(random, VERIFY_DENSE, VERIFY_BROADCAST);
    test->shift = RNG_PICK(random, 0, 0, 0, 0, 0, 1, 2, 3, 4);
    test->offsets = rng_one_in(random, 2) ? VERIFY_NEAR : rng_between(random, 0, VERIFY_NAN);
    test->values = rng_one_in(random, 3) ? rng_between(random, 0, VERIFY_NONFINITE) : VERIFY_NORMAL;
    test->deterministic = rng_one_in(random, 4);
    test->units = RNG_PICK(random, 0, 0, 1, 7, 128);
    test->squeeze = RNG_PICK(random, 1, 1, 1, 2, 4, 16);
    test->zero_slope = verify_operators[test->op]->anchor && rng_one_in(random, 4);
    test->planned = rng_one_in(random, 4);
}

static bool is_small(const verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t sampled = test->batch * test->channels * problem->positions * problem->taps;
    const int64_t fan = problem->tensors[VERIFY_WEIGHT].used && !test->references
                            ? test->filters / test->groups
                            : 1;
    return sampled <= MAX_SAMPLED_VALUES && sampled * fan <= MAX_PRODUCTS;
}

verify_case verify_random_case(int64_t kind, int64_t seed)
{
    const verify_case start = draw_kind(&(rng){~(uint64_t)kind});
    rng random = {(uint64_t)seed};
    verify_case test;
    verify_problem problem;
    int64_t attempt = 0;
    do {
        test = start;
        test.batch = RNG_PICK(&random, 1, 1, 2, 2, 3, 5);
        verify_operators[test.op]->draw_rest(&test, 1 + attempt++ / 8, &random);
    } while (verify_problem_describe(&test, &problem) != CLDF_OK ||
             (!is_small(&problem) && attempt < MOST_ATTEMPTS));
    if (rng_one_in(&random, 50))
        test.batch = 0;
    test.seed = seed;
    draw_details(&test, &random);
    return test;
}
