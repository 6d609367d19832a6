/* Values from the definition, or measured with torchvision and PyTorch. The reference must give
 * them, and every path must agree with the reference on the same operands. */
#include "fixture.h"
#include "suites.h"

#include <math.h>
#include <string.h>

static const double image[9] = {1, 2, 4, 8, 16, 32, 64, 128, 256};

static void set(verify_problem *problem, int slot, const double *values)
{
    verify_tensor *tensor = &problem->tensors[slot];
    memcpy(tensor->real, values, (size_t)tensor->count * sizeof *values);
}
#define SET(problem, slot, ...) set(problem, slot, (const double[]){__VA_ARGS__})

static void expect(const verify_problem *problem, int slot, const double *values)
{
    const verify_tensor *tensor = &problem->tensors[slot];
    for (int64_t i = 0; i < tensor->count; i++)
        ck_assert_msg(tensor->real[i] == values[i] || (isnan(tensor->real[i]) && isnan(values[i])),
                      "%s[%d] is %g, not %g", verify_slot_name(problem, slot), (int)i,
                      tensor->real[i], values[i]);
}
#define EXPECT(problem, slot, ...) expect(problem, slot, (const double[]){__VA_ARGS__})

static void create(verify_case test, verify_problem *problem)
{
    ASSERT_OK(verify_problem_create(&test, problem));
}

static void finish(verify_problem *problem)
{
    assert_every_path(problem);
    verify_problem_free(problem);
}

static const struct {
    double place[2], output, grad_input[9], grad_offset[2], grad_mask, grad_weight;
} samples[] = {
    {{0.5, 0.25}, 15.625, {0.375, 0.125, 0, 0.375, 0.125}, {8.75, 4.5}, 11.25, 2.8125},
    {{1, 1}, 26, {[4] = 1}, {112, 16}, 32, 8},
    {{-0.5, 1}, 11, {[1] = 0.5}, {2, 1}, 2, 0.5},
    {{-1, 1}, 10, {0}, {2, 0}, 0, 0},
    {{-1.001F, 1}, 10, {0}, {0, 0}, 0, 0},
    {{2, 1}, 138, {[7] = 1}, {-128, 128}, 256, 64},
    {{3, 1}, 10, {0}, {0, 0}, 0, 0},
    {{1e30F, 1}, 10, {0}, {0, 0}, 0, 0},
    {{-1e30F, 1}, 10, {0}, {0, 0}, 0, 0},
    {{INFINITY, 1}, 10, {0}, {0, 0}, 0, 0},
    {{-INFINITY, 1}, 10, {0}, {0, 0}, 0, 0},
    {{NAN, 1}, NAN, {0}, {NAN, NAN}, NAN, NAN},
};

START_TEST(one_convolution_sample)
{
    verify_problem problem;
    create(case_of("in=3x3 kernel=1 stride=3"), &problem);
    set(&problem, VERIFY_INPUT, image);
    set(&problem, VERIFY_OFFSET, samples[_i].place);
    SET(&problem, VERIFY_MASK, 0.5);
    SET(&problem, VERIFY_WEIGHT, 2);
    SET(&problem, VERIFY_BIAS, 10);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, samples[_i].output);
    expect(&problem, VERIFY_GRAD_INPUT, samples[_i].grad_input);
    expect(&problem, VERIFY_GRAD_OFFSET, samples[_i].grad_offset);
    EXPECT(&problem, VERIFY_GRAD_MASK, samples[_i].grad_mask);
    EXPECT(&problem, VERIFY_GRAD_WEIGHT, samples[_i].grad_weight);
    EXPECT(&problem, VERIFY_GRAD_BIAS, 1);
    finish(&problem);
}
END_TEST

/* Each operator has its one sample at (-1, 1), above the pixel of value 2, and then just below. */
static const struct {
    const char *shape;
    double on_border[2], inside[2], slope[2];
} border_samples[] = {
    {"in=3x3 kernel=1 stride=3", {-1, 1}, {-0.875, 1}, {2, 0}},
    {"op=dcn in=3x3 kernel=1 stride=3", {1, -1}, {1, -0.875}, {0, 2}},
    {"op=deform-attn points=1 levels=2x4", {0.375, -0.25}, {0.375, -0.1875}, {0, 4}},
};

START_TEST(the_flag_drops_the_slope_at_exactly_minus_one)
{
    const int op = _i / 3, y = op > 0;
    const bool flagged = _i % 3 > 0, inside = _i % 3 == 2;
    verify_problem problem;
    create(case_of("%s zero-slope=%d", border_samples[op].shape, flagged), &problem);
    set(&problem, VERIFY_INPUT, image);
    set(&problem, VERIFY_OFFSET, inside ? border_samples[op].inside : border_samples[op].on_border);
    SET(&problem, VERIFY_MASK, 1);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    if (op == 0)
        SET(&problem, VERIFY_WEIGHT, 1);
    verify_problem_solve(&problem);
    if (inside)
        ck_assert(problem.tensors[VERIFY_GRAD_OFFSET].real[y] == border_samples[op].slope[y]);
    else
        expect(&problem, VERIFY_GRAD_OFFSET, flagged ? (double[]){0, 0} : border_samples[op].slope);
    finish(&problem);
}
END_TEST

/* In single precision, 60000 + offset keeps only 8 bits of the fraction. */
START_TEST(precision_does_not_depend_on_the_image_size)
{
    assert_case_on_every_path(case_of("c=16 in=1x60001 kernel=1x3 stride=1x500"));
    assert_case_on_every_path(case_of("dtype=f16 c=16 in=1x601 kernel=1x3 stride=1x5"));
}
END_TEST

/* Broadcast operands repeat their products, so the rounding errors of the sum all lean one way. */
START_TEST(a_long_sum_of_repeated_terms_stays_accurate)
{
    ck_assert(
        try_case(case_of("c=201 k=3 groups=3 offset-groups=3 in=3x7x4 stride=2x1x3 pad=2x0x2 "
                         "pad-end=1x0x2 grads= layout=broadcast shift=1 offsets=zero seed=9403"),
                 "portable"));
}
END_TEST

/* The second point of a 2 x 2 kernel lies below the first, and its pair is (dx, dy). */
START_TEST(dcn_orders_points_by_column_and_pairs_by_x)
{
    verify_problem problem;
    create(case_of("op=dcn in=3x3 kernel=2 stride=3 scale-percent=200"), &problem);
    set(&problem, VERIFY_INPUT, image);
    SET(&problem, VERIFY_OFFSET, 0, 0, 0.125, -0.75, 0, 0, 0, 0);
    SET(&problem, VERIFY_MASK, 0, 1, 0, 0);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, 5.625);
    EXPECT(&problem, VERIFY_GRAD_OFFSET, 0, 0, 9, 17.5, 0, 0, 0, 0);
    EXPECT(&problem, VERIFY_GRAD_MASK, 1, 5.625, 4, 256);
    finish(&problem);
}
END_TEST

START_TEST(packed_dcn_closes_the_gap_of_the_centre)
{
    verify_problem problem;
    create(case_of("op=dcn in=3x3 kernel=1x3 stride=3 packed=1 remove-center=1"), &problem);
    set(&problem, VERIFY_INPUT, image);
    SET(&problem, VERIFY_OFFSET, 0, 0, 0, 1, 3, 0.5, NAN, NAN);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, 19);
    EXPECT(&problem, VERIFY_GRAD_OFFSET, 3, 21, -16, 112, 1, 32, 0, 0);
    finish(&problem);
}
END_TEST

/* On the 2 x 4 level, (0.25, 0.5) lies midway between the pixels 2, 4, 32 and 64. */
START_TEST(attention_locations_span_each_level)
{
    verify_problem problem;
    create(case_of("op=deform-attn points=1 levels=1x1,2x4"), &problem);
    set(&problem, VERIFY_INPUT, image);
    SET(&problem, VERIFY_OFFSET, 0, 0.5, 0.25, 0.5);
    SET(&problem, VERIFY_MASK, 1, 2);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, 51.5);
    EXPECT(&problem, VERIFY_GRAD_OFFSET, 1, -0.5, 136, 180);
    EXPECT(&problem, VERIFY_GRAD_MASK, 0.5, 25.5);
    finish(&problem);
}
END_TEST

/* The first point reads the 1 x 1 level, and the other two the pixels 2 and 256 of the second. */
START_TEST(levels_may_differ_in_their_points)
{
    verify_problem problem;
    create(case_of("op=deform-attn points=1,2 levels=1x1,2x4"), &problem);
    set(&problem, VERIFY_INPUT, image);
    SET(&problem, VERIFY_OFFSET, 0.5, 0.5, 0.125, 0.25, 0.875, 0.75);
    SET(&problem, VERIFY_MASK, 3, 5, 0.5);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, 141);
    EXPECT(&problem, VERIFY_GRAD_INPUT, 3, 5, 0, 0, 0, 0, 0, 0, 0.5);
    EXPECT(&problem, VERIFY_GRAD_MASK, 1, 2, 256);
    finish(&problem);
}
END_TEST

/* Both ways put two samples on the pixels 4 and 8, and their equal logits weigh a half each. */
START_TEST(fused_attention_takes_logits_and_offsets)
{
    const bool box = _i;
    verify_problem problem;
    create(case_of("op=deform-attn points=3 levels=2x4 softmax=1 references=%d", box ? 4 : 2),
           &problem);
    set(&problem, VERIFY_INPUT, image);
    SET(&problem, VERIFY_WEIGHT, 0.375, 0.25, 0.75, 0.75);
    SET(&problem, VERIFY_OFFSET, box ? 2 : 1, 0, box ? 4 : 2, 0, 0, 0);
    SET(&problem, VERIFY_MASK, 1000, 1000, -INFINITY);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1);
    verify_problem_solve(&problem);
    EXPECT(&problem, VERIFY_OUTPUT, 6);
    EXPECT(&problem, VERIFY_GRAD_MASK, -1, 1, 0);
    EXPECT(&problem, VERIFY_GRAD_OFFSET, box ? 1 : 2, box ? 7.5 : 30, box ? -2 : -4, box ? 15 : 60,
           0, 0);
    EXPECT(&problem, VERIFY_GRAD_WEIGHT, -8, 180, -8, 0);
    finish(&problem);
}
END_TEST

#define LOW (-INFINITY)
/* The output gradient is 1 everywhere. */
static const struct {
    const char *shape;
    double input[5], output[5];
    int64_t indices[5];
    double grad_input[5];
} windows[] = {
    {"in=2x2", {1, 5, 5, 5}, {5}, {1}, {0, 1}},
    {"in=2x2", {NAN, 9, NAN, 2}, {NAN}, {2}, {0, 0, 1}},
    {"in=2x2", {LOW, LOW, LOW, LOW}, {LOW}, {0}, {1}},
    {"in=2x2", {LOW, NAN, LOW, LOW}, {NAN}, {1}, {0, 1}},
    {"in=1x2 pad=1x0 stride=2", {LOW, LOW}, {LOW}, {0}, {1}},
    {"in=5 stride=2 ceil=1", {1, 2, 3, 4, 5}, {2, 4, 5}, {1, 3, 4}, {0, 1, 0, 1, 1}},
    {"in=5 stride=2 ceil=1 pad=1", {1, 2, 3, 4, 5}, {1, 3, 5}, {0, 2, 4}, {1, 0, 1, 0, 1}},
    {"in=5 pad=1 dilation=2", {5, 1, 4, 2, 3}, {1, 5, 2, 4, 2}, {1, 0, 3, 2, 3}, {1, 1, 1, 2, 0}},
    {"in=1 pad=1 dilation=2", {7}, {LOW}, {-1}, {0}},
};

START_TEST(one_pooling_row)
{
    verify_problem problem;
    create(case_of("op=max-pool kernel=2 %s", windows[_i].shape), &problem);
    set(&problem, VERIFY_INPUT, windows[_i].input);
    SET(&problem, VERIFY_GRAD_OUTPUT, 1, 1, 1, 1, 1);
    verify_problem_solve(&problem);
    expect(&problem, VERIFY_OUTPUT, windows[_i].output);
    expect(&problem, VERIFY_GRAD_INPUT, windows[_i].grad_input);
    ck_assert_mem_eq(problem.tensors[VERIFY_INDICES].integer, windows[_i].indices,
                     (size_t)problem.positions * sizeof(int64_t));
    finish(&problem);
}
END_TEST

START_TEST(a_window_of_the_smallest_integer_picks_its_first_pixel)
{
    verify_problem problem;
    create(case_of("op=max-pool dtype=i64 in=3 kernel=2 stride=2 pad=1"), &problem);
    memcpy(problem.tensors[VERIFY_INPUT].integer, (int64_t[]){INT64_MIN, INT64_MAX - 1, INT64_MAX},
           3 * sizeof(int64_t));
    verify_problem_solve(&problem);
    ck_assert_int_eq(problem.tensors[VERIFY_OUTPUT].integer[0], INT64_MIN);
    ck_assert_int_eq(problem.tensors[VERIFY_INDICES].integer[0], 0);
    ck_assert_int_eq(problem.tensors[VERIFY_INDICES].integer[1], 2);
    finish(&problem);
}
END_TEST

/* Eight channels are half a vector of AVX-512, so a block of weights may start between two. */
START_TEST(ones_give_the_centre_a_gradient_of_taps_times_outputs)
{
    verify_problem problem;
    create(case_of("c=8 k=16 in=8x8 pad=1 mask=0 offsets=zero"), &problem);
    for (int slot = VERIFY_INPUT; slot <= VERIFY_GRAD_OUTPUT; slot++)
        for (int64_t i = 0; slot != VERIFY_OFFSET && i < problem.tensors[slot].count; i++)
            problem.tensors[slot].real[i] = 1;
    verify_problem_solve(&problem);
    ck_assert_double_eq(problem.tensors[VERIFY_GRAD_INPUT].real[4 * 8 + 4], 144);
    finish(&problem);
}
END_TEST

const char *add_semantics(TCase *tests)
{
    tcase_add_loop_test(tests, one_convolution_sample, 0, CLDF_COUNT(samples));
    tcase_add_loop_test(tests, the_flag_drops_the_slope_at_exactly_minus_one, 0,
                        3 * CLDF_COUNT(border_samples));
    tcase_add_test(tests, levels_may_differ_in_their_points);
    tcase_add_loop_test(tests, fused_attention_takes_logits_and_offsets, 0, 2);
    tcase_add_test(tests, precision_does_not_depend_on_the_image_size);
    tcase_add_test(tests, a_long_sum_of_repeated_terms_stays_accurate);
    tcase_add_test(tests, ones_give_the_centre_a_gradient_of_taps_times_outputs);
    tcase_add_test(tests, dcn_orders_points_by_column_and_pairs_by_x);
    tcase_add_test(tests, packed_dcn_closes_the_gap_of_the_centre);
    tcase_add_test(tests, attention_locations_span_each_level);
    tcase_add_loop_test(tests, one_pooling_row, 0, CLDF_COUNT(windows));
    tcase_add_test(tests, a_window_of_the_smallest_integer_picks_its_first_pixel);
    return NULL;
}
