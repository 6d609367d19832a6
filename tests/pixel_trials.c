#include "pixel_trials.h"

#include "fixture.h"
#include "verify/layout.h"
#include "verify/rng.h"
#include "verify/scalar.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    uint32_t dtype;
    change *of[VERIFY_GRAD_OUTPUT + 1];
} trials[] = {
    {"heavy tails", CLDF_F16, {[VERIFY_GRAD_OUTPUT] = heavy_tail}},
    {"heavy tails", CLDF_BF16, {[VERIFY_GRAD_OUTPUT] = heavy_tail}},
    {"a cliff", CLDF_F16, {[VERIFY_GRAD_OUTPUT] = cliff}},
    {"a cliff", CLDF_BF16, {[VERIFY_GRAD_OUTPUT] = cliff}},
    {"mostly zeros", CLDF_F16, {[VERIFY_GRAD_OUTPUT] = sparse}},
    {"squares that underflow", CLDF_BF16, {[VERIFY_GRAD_OUTPUT] = minute}},
    {"squares that overflow", CLDF_BF16, {[VERIFY_GRAD_OUTPUT] = vast}},
    {"masks above 1", CLDF_F16, {[VERIFY_MASK] = large}},
    {"a cliff in the masks", CLDF_F16, {[VERIFY_MASK] = cliff}},
    {"one group's masks", CLDF_BF16, {[VERIFY_MASK] = faint_first_group}},
    {"faint channels", CLDF_F16, {[VERIFY_WEIGHT] = faint_channels}},
    {"weights that underflow", CLDF_BF16, {[VERIFY_WEIGHT] = minute}},
    {"optical flow", CLDF_F16, {[VERIFY_OFFSET] = flow}},
    {"optical flow", CLDF_BF16, {[VERIFY_OFFSET] = flow}},
    {"one pixel", CLDF_F16, {[VERIFY_OFFSET] = onto_one_pixel}},
    /* Here every term has the same sign, and the bound is reached. */
    {"one pixel at the bound",
     CLDF_F16,
     {NULL, onto_one_pixel, constant, constant, NULL, constant}},
    {"one pixel at the bound",
     CLDF_BF16,
     {NULL, onto_one_pixel, constant, constant, NULL, constant}},
    {"NaN and infinity", CLDF_F16, {[VERIFY_GRAD_OUTPUT] = some_not_finite}},
    {"NaN and infinity", CLDF_BF16, {[VERIFY_GRAD_OUTPUT] = some_not_finite}},
    {"infinite weights", CLDF_F16, {[VERIFY_WEIGHT] = some_not_finite}},
    {"too high a loss scale", CLDF_F16, {[VERIFY_MASK] = large, [VERIFY_GRAD_OUTPUT] = large}},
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
static void assert_every_part(const char *trial, const verify_stage *stage, bool checks_channels)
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
    for (int64_t i = 0; checks_channels && i < channels; i++)
        assert_part(trial, "channel", i, parts[pixel_parts + i], tolerance);
    free(parts);
}

const int pixel_trial_count = CLDF_COUNT(trials);

bool pixel_trial_is_bf16(int number)
{
    return trials[number].dtype == CLDF_BF16;
}

void assert_pixel_trial(int number, verify_case test, const char *path)
{
    const struct trial *trial = &trials[number];
    ck_assert_int_eq(test.dtype, trial->dtype);
    test.grads = 1 << VERIFY_INPUT;
    test.layout = VERIFY_CHANNELS_LAST;
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    for (int slot = 0; slot <= VERIFY_GRAD_OUTPUT; slot++)
        if (trial->of[slot])
            apply(trial->of[slot], &problem.tensors[slot]);
    verify_problem_solve(&problem);

    verify_stage stage;
    ASSERT_OK(verify_stage_create(&shared, &problem, &stage));
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = shared.queue, .path = path);
    ASSERT_OK(verify_stage_call(&stage, shared.ctx, CLDF_BACKWARD, &launch));
    ASSERT_OK(verify_stage_fetch(&stage, shared.queue));
    /* On one pixel a channel is a single sum, which may cancel more than rounded terms allow. */
    const bool rounds_terms = strcmp(path, "binned") == 0;
    assert_every_part(trial->name, &stage,
                      !rounds_terms || trial->of[VERIFY_OFFSET] != onto_one_pixel);
    verify_stage_free(&stage);
    verify_problem_free(&problem);
}
