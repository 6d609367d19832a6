/* Deformable convolution. */
#include "base/arith.h"
#include "base/dtype.h"
#include "operators/operator.h"
#include "operators/sampler.h"
#include "verify/allocate.h"
#include "verify/geometry.h"

#include <math.h>
#include <stdlib.h>

static cldf_status describe(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    CLDF_TRY(verify_geometry_measure(problem));
    CLDF_TRY(verify_require_divisor("groups", test->groups, test->filters));
    CLDF_TRY(verify_require_divisor("offset_groups", test->offset_groups, test->channels));
    const int64_t n = test->batch, samples = cldf_mul_sat(test->offset_groups, problem->taps);
    VERIFY_DECLARE(problem, VERIFY_INPUT, test->in, n, test->channels);
    VERIFY_DECLARE(problem, VERIFY_OFFSET, problem->out, n, cldf_mul_sat(samples, problem->axes));
    if (test->mask)
        VERIFY_DECLARE(problem, VERIFY_MASK, problem->out, n, samples);
    VERIFY_DECLARE(problem, VERIFY_WEIGHT, test->kernel, test->filters,
                   test->channels / test->groups);
    VERIFY_DECLARE(problem, VERIFY_BIAS, NULL, test->filters);
    problem->tensors[VERIFY_BIAS].used = test->bias;
    if (test->residual)
        VERIFY_DECLARE(problem, VERIFY_RESIDUAL, problem->out, n, test->filters);
    VERIFY_DECLARE(problem, VERIFY_OUTPUT, problem->out, n, test->filters);
    return CLDF_OK;
}

static verify_anchor anchor(const verify_problem *problem, int64_t element)
{
    const int64_t position = element % problem->positions, channel = element / problem->positions;
    const int axis = (int)(channel % problem->axes);
    const int64_t tap = channel / problem->axes % problem->taps;
    const double origin = (double)verify_geometry_place(problem, position, tap, axis);
    return (verify_anchor){.origin = origin,
                           .scale = 1,
                           .size = problem->test.in[axis],
                           .rest = origin,
                           .phase = (double)channel + verify_geometry_phase(problem, position)};
}

/* Copies of four tensors with the filters of a group side by side, which makes layers of real size
 * quick enough to check: the weights, and one position's outputs. */
typedef struct product {
    double *weight, *grad_weight, *output, *grad_output;
} product;

/* Adds one entry of the column matrix to the output and to the weight gradient, and returns the
 * entry's own gradient. */
static double apply_weights(const verify_problem *problem, product p, int64_t c, int64_t tap,
                            double entry)
{
    const verify_case *test = &problem->test;
    const int64_t filters = test->filters / test->groups;
    const int64_t first = c / (test->channels / test->groups) * filters;
    const int64_t row = (c * problem->taps + tap) * filters;
    double gradient = 0;
    for (int64_t k = 0; k < filters; k++) {
        p.output[first + k] += p.weight[row + k] * entry;
        p.grad_weight[row + k] += p.grad_output[first + k] * entry;
        gradient += p.grad_output[first + k] * p.weight[row + k];
    }
    return gradient;
}

static double logistic(double x)
{
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double activate(const verify_case *test, double x)
{
    if (isnan(x))
        return x;
    switch (test->activation) {
    case CLDF_ACTIVATION_RELU:
        return fmax(x, 0);
    case CLDF_ACTIVATION_CLAMP:
        return fmin(fmax(x, test->clamp_low), test->clamp_high);
    case CLDF_ACTIVATION_LEAKY_RELU:
        return x >= 0 ? x : test->negative_slope == 0 ? 0 : test->negative_slope * x;
    case CLDF_ACTIVATION_SILU:
        return x == -INFINITY ? 0 : x * logistic(x);
    default:
        return x;
    }
}

/* A row is one tap of one offset group of one image. */
static void solve_sample(verify_problem *problem, product p, int64_t row, int64_t position)
{
    const verify_case *test = &problem->test;
    verify_tensor *t = problem->tensors;
    const int64_t tap = row % problem->taps, group = row / problem->taps % test->offset_groups;
    const int64_t n = row / problem->taps / test->offset_groups;
    const int64_t mask_at = row * problem->positions + position;
    const int64_t offset_at = row * problem->axes * problem->positions + position;

    double place[3] = {0}, grad_place[3] = {0}, grad_mask = 0;
    for (int axis = 0; axis < problem->axes; axis++)
        place[axis] = (double)verify_geometry_place(problem, position, tap, axis) +
                      t[VERIFY_OFFSET].real[offset_at + axis * problem->positions];
    const verify_sample sample = verify_sample_locate(test, problem->axes, test->in, place);
    const double given = test->mask ? t[VERIFY_MASK].real[mask_at] : 1;
    const double mask = test->sigmoid_mask ? logistic(given) : given;

    const int64_t width = test->channels / test->offset_groups;
    for (int64_t c = group * width; c < (group + 1) * width; c++) {
        const int64_t plane = (n * test->channels + c) * problem->pixels;
        const double value = verify_sample_value(&sample, t[VERIFY_INPUT].real + plane, 1);
        const double gradient = apply_weights(problem, p, c, tap, mask * value);
        grad_mask += gradient * value;
        verify_sample_backward(&sample, gradient * mask, t[VERIFY_INPUT].real + plane,
                               t[VERIFY_GRAD_INPUT].real + plane, 1, grad_place);
    }
    for (int axis = 0; axis < problem->axes; axis++)
        t[VERIFY_GRAD_OFFSET].real[offset_at + axis * problem->positions] = grad_place[axis];
    if (test->mask)
        t[VERIFY_GRAD_MASK].real[mask_at] = grad_mask;
}

static void solve_position(verify_problem *problem, product p, int64_t n, int64_t position)
{
    const verify_case *test = &problem->test;
    verify_tensor *t = problem->tensors;
    const int64_t first = n * test->filters * problem->positions + position;
    for (int64_t k = 0; k < test->filters; k++) {
        p.output[k] = test->bias ? t[VERIFY_BIAS].real[k] : 0;
        p.grad_output[k] = t[VERIFY_GRAD_OUTPUT].real[first + k * problem->positions];
        t[VERIFY_GRAD_BIAS].real[k] += p.grad_output[k];
    }
    const int64_t rows = test->offset_groups * problem->taps;
    for (int64_t row = n * rows; row < (n + 1) * rows; row++)
        solve_sample(problem, p, row, position);
    for (int64_t k = 0; k < test->filters; k++) {
        const int64_t at = first + k * problem->positions;
        const double residual = test->residual ? t[VERIFY_RESIDUAL].real[at] : 0;
        t[VERIFY_OUTPUT].real[at] = activate(test, p.output[k] + residual);
    }
}

/* Where an element of the weight lies in its copy. */
static int64_t transposed(const verify_problem *problem, int64_t element)
{
    const int64_t filters = problem->test.filters / problem->test.groups;
    const int64_t terms = problem->tensors[VERIFY_WEIGHT].count / problem->test.filters;
    return (element / terms / filters * terms + element % terms) * filters +
           element / terms % filters;
}

static void solve(verify_problem *problem)
{
    verify_tensor *t = problem->tensors;
    const int64_t weights = t[VERIFY_WEIGHT].count, filters = problem->test.filters;
    double *all = verify_allocate(2 * (weights + filters), sizeof *all);
    const product p = {all, all + weights, all + 2 * weights, all + 2 * weights + filters};
    for (int64_t i = 0; i < weights; i++)
        p.weight[transposed(problem, i)] = t[VERIFY_WEIGHT].real[i];
    for (int64_t i = 0; i < problem->test.batch * problem->positions; i++)
        solve_position(problem, p, i / problem->positions, i % problem->positions);
    for (int64_t i = 0; i < weights; i++)
        t[VERIFY_GRAD_WEIGHT].real[i] = p.grad_weight[transposed(problem, i)];
    free(all);
}

static cldf_deform_conv arguments(const verify_problem *problem, const cldf_tensor *const *t)
{
    const verify_case *test = &problem->test;
    const uint32_t sigmoid = test->sigmoid_mask ? CLDF_CONV_SIGMOID_MASK : 0;
    return CLDF_INIT(cldf_deform_conv, .flags = verify_sample_flags(test) | sigmoid,
                     .window = verify_geometry_window(problem), .input = t[VERIFY_INPUT],
                     .offset = t[VERIFY_OFFSET], .mask = t[VERIFY_MASK], .weight = t[VERIFY_WEIGHT],
                     .bias = t[VERIFY_BIAS], .residual = t[VERIFY_RESIDUAL],
                     .activation = (uint32_t)test->activation, .clamp_low = test->clamp_low,
                     .clamp_high = test->clamp_high, .negative_slope = test->negative_slope);
}

static cldf_status shape(const verify_problem *problem, const cldf_tensor *const *t,
                         cldf_tensor *output)
{
    const cldf_deform_conv op = arguments(problem, t);
    return cldf_deform_conv_shape(&op, output);
}

static cldf_status call(const verify_problem *problem, cldf_context *ctx,
                        const cldf_tensor *const *t, cldf_direction direction,
                        const cldf_launch *launch)
{
    const cldf_deform_conv op = arguments(problem, t);
    if (direction == CLDF_FORWARD)
        return cldf_deform_conv_forward(ctx, &op, t[VERIFY_OUTPUT], launch);
    const cldf_deform_conv_grads grads = CLDF_INIT(
        cldf_deform_conv_grads, .input = t[VERIFY_GRAD_INPUT], .offset = t[VERIFY_GRAD_OFFSET],
        .mask = t[VERIFY_GRAD_MASK], .weight = t[VERIFY_GRAD_WEIGHT], .bias = t[VERIFY_GRAD_BIAS]);
    return cldf_deform_conv_backward(ctx, &op, t[VERIFY_GRAD_OUTPUT], &grads, launch);
}

static void draw_kind(verify_case *test, rng *random)
{
    enum { MAX_WEIGHTS_PER_TAP = 30000 };
    do {
        const bool depthwise = rng_one_in(random, 5);
        const int64_t width =
            depthwise ? RNG_PICK(random, 1, 1, 2, 4) : verify_draw_channels(random);
        test->groups = depthwise ? RNG_PICK(random, 3, 8, 24) : RNG_PICK(random, 1, 1, 1, 2, 3);
        test->channels = test->groups * width;
        const bool square = depthwise ? !rng_one_in(random, 4) : rng_one_in(random, 2);
        test->filters = test->groups * (square ? width : verify_draw_channels(random));
    } while (test->channels * test->filters / test->groups > MAX_WEIGHTS_PER_TAP);
    test->offset_groups = cldf_gcd(test->channels, RNG_PICK(random, 1, 1, 1, 2, 3, 4, 8));
    test->mask = !rng_one_in(random, 4);
    test->tf32 = test->dtype == CLDF_F32 && rng_one_in(random, 6);
    if (cldf_dtype_size((uint32_t)test->dtype) == 2) {
        test->bias_f32 = rng_one_in(random, 4);
        test->grads_f32 = rng_one_in(random, 4);
    }
    if (rng_one_in(random, 4)) {
        test->sigmoid_mask = test->mask && rng_one_in(random, 2);
        test->residual = rng_one_in(random, 2);
        test->activation = rng_between(random, CLDF_ACTIVATION_NONE, CLDF_ACTIVATION_SILU);
    }
}

static void draw_rest(verify_case *test, int64_t shrink, rng *random)
{
    verify_draw_window(test, random);
    verify_draw_input(test, shrink, random);
    test->bias = rng_one_in(random, 2);
    if (test->activation == CLDF_ACTIVATION_CLAMP) {
        test->clamp_low =
            rng_one_in(random, 4) ? -INFINITY : (double)rng_between(random, -9, 1) / 3;
        test->clamp_high =
            rng_one_in(random, 4) ? INFINITY : (double)rng_between(random, 1, 18) / 3;
    }
    if (test->activation == CLDF_ACTIVATION_LEAKY_RELU)
        test->negative_slope = (double)RNG_PICK(random, 0, 1, 10, 20, -50, 150) / 100;
}

#define PLAIN "n=2 c=16 in=9x11 pad=1"
#define DEPTHWISE "n=2 c=8 groups=8 in=9x11 pad=1"
static const char *const optional[] = {"mask=0", "bias=0", "mask=0 bias=0 layout=nhwc", NULL};
static const char *const spoiled[] = {"values=nonfinite", "offsets=nan layout=nhwc", NULL};
static const char *const long_sums[] = {"units=1", "layout=nhwc deterministic=1", NULL};
/* With verify_sampling, every subset of the gradients. */
static const char *const subsets[] = {
    "grads=w",   "grads=iw",   "grads=ow",  "grads=iow",  "grads=mw",   "grads=imw",
    "grads=omw", "grads=iomw", "grads=b",   "grads=ib",   "grads=ob",   "grads=iob",
    "grads=mb",  "grads=imb",  "grads=omb", "grads=iomb", "grads=wb",   "grads=iwb",
    "grads=owb", "grads=iowb", "grads=mwb", "grads=imwb", "grads=omwb", NULL};

/* Each list needs few programs: ReLU, clamp and leaky ReLU share theirs. */
#define BLOCK " sigmoid-mask=1 residual=1 activation=relu"
static const char *const blocks[] = {
    "",
    "values=nonfinite",
    "offsets=nan bias=0",
    "n=5 squeeze=12 planned=1",
    "units=128",
    "n=0",
    "activation=clamp clamp-low=-0.3 clamp-high=6 values=nonfinite",
    "activation=leaky-relu negative-slope=0.1 layout=nhwc shift=1",
    NULL};
static const char *const fused[] = {
    "residual=1 activation=silu layout=nhwc values=nonfinite",
    "residual=1 activation=silu layout=nhwc n=5 squeeze=3 units=128",
    "residual=1 layout=strided",
    "residual=1 layout=broadcast",
    "activation=relu",
    NULL};
static const char *const f32_parameters[] = {"bias-f32=1 grads-f32=1", "grads-f32=1 n=0",
                                             "bias-f32=1 grads=wb layout=strided", NULL};

/* With few compute units, a ring's work-groups take several tiles each. */
static const char *const rings[] = {"units=3",
                                    "units=2 layout=nhwc values=nonfinite offsets=spread", NULL};

static const verify_family families[] = {
    {USUAL, F32, verify_sampling, PLAIN},
    {USUAL, F32, verify_sampling, DEPTHWISE},
    {USUAL, F32, optional, PLAIN},
    {USUAL, F32, optional, DEPTHWISE},
    {F16 | BF16 | F64, F16, verify_usual, PLAIN},
    {BF16 | F64, 0, verify_usual, DEPTHWISE},
    {F16 | BF16, 0, verify_mixed_types, PLAIN},
    {F16, 0, verify_mixed_types, DEPTHWISE},
    {F32, 0, verify_layouts, PLAIN " tf32=1"},
    {USUAL, F32, verify_piled, PLAIN " in=24x25"},
    {F32, F32, verify_piled, DEPTHWISE " in=24x25"},
    /* Enough cells for a two-level prefix sum, and enough rows for sums to be cut into runs. */
    {USUAL, F32, long_sums, PLAIN " in=101x103 kernel=1x2 pad=0"},
    {F32, 0, long_sums, DEPTHWISE " in=101x103 kernel=1x2 pad=0"},
    {USUAL, F32, verify_layouts, PLAIN " in=2x2"},
    {USUAL, F32, verify_layouts, PLAIN " in=1x1 n=37"},
    {USUAL, F32, verify_layouts, PLAIN " kernel=1 pad=0"},
    {USUAL, F32, verify_layouts, PLAIN " kernel=2x5 stride=2x1 dilation=3x1 pad=0x3 pad-end=2x1"},
    {USUAL, F32, verify_usual,
     "n=2 c=6 k=4 groups=2 offset-groups=3 in=7x9 kernel=3x2 stride=2x1 pad=1x2 dilation=1x2"},
    {USUAL, 0, verify_usual, "n=2 c=3 k=20 in=17x19 kernel=7 stride=2 pad=3"},
    {USUAL, F32, verify_usual, "c=67 k=35 in=9x15 pad=1"},
    {USUAL, 0, verify_usual, "c=200 k=136 in=7x10 pad=1"},
    {USUAL | BF16, 0, verify_usual, "c=256 k=272 in=5x7 pad=1"},
    {USUAL, 0, verify_usual, "n=2 c=128 in=9x8 pad=1 offset-groups=2"},
    {USUAL, 0, rings, "n=3 c=64 k=60 in=19x21 pad=1"},
    {USUAL, 0, rings, "n=3 c=64 k=136 in=19x21 kernel=1"},
    {F32, 0, rings, "n=3 c=96 k=72 in=19x21 pad=1"},
    {F32, 0, rings, "n=3 c=64 k=72 in=19x21 pad=1 tf32=1"},
    {USUAL, 0, verify_usual, "n=2 c=64 in=13x14 pad=1 offset-groups=8"},
    {F16, 0, spoiled, "n=2 c=64 in=13x14 pad=1 offset-groups=8"},
    {USUAL, 0, verify_usual, "n=2 c=96 k=64 groups=2 offset-groups=3 in=8x9 pad=1"},
    {USUAL, 0, verify_usual, "n=2 c=128 groups=4 in=9x8 kernel=5 pad=2"},
    {F16, F16, verify_usual, "n=2 c=64 groups=8 in=9x8 pad=1"},
    {BF16, 0, spoiled, "n=2 c=64 groups=16 in=9x8 pad=1"},
    {F16, 0, spoiled, "n=2 c=128 groups=8 in=9x11 pad=1"},
    {F16, 0, verify_piled, "c=64 groups=4 in=24x25 pad=1"},
    {USUAL, 0, verify_usual, "n=2 c=64 groups=16 offset-groups=2 in=9x8 pad=1"},
    {USUAL, 0, verify_usual, "n=2 c=67 k=134 groups=67 in=9x8 pad=1 stride=2"},
    {USUAL, 0, verify_usual, "n=2 c=8 groups=8 offset-groups=8 in=9x8 pad=1"},
    {USUAL, F32, verify_usual, "n=2 c=16 in=77 pad=4 dilation=4"},
    {USUAL, 0, verify_usual, "n=2 c=40 groups=40 in=150 pad=16 dilation=16"},
    {USUAL, F32, verify_usual, "n=2 c=16 in=4x5x6 pad=1 stride=1x1x2"},
    {F32, 0, verify_usual, "c=6 k=4 groups=2 offset-groups=3 in=4x5x6 kernel=2x1x3 pad=1x0x1"},
    {F32, F32, subsets, PLAIN},
    {F32, F32, subsets, DEPTHWISE},
    {F16, F16, blocks, DEPTHWISE BLOCK " bias-f32=1"},
    {USUAL | BF16 | F64, 0, blocks, PLAIN BLOCK},
    {USUAL, 0, fused, PLAIN},
    {F16, 0, fused, DEPTHWISE},
    {F16, 0, verify_usual, "n=2 c=128 k=136 in=7x10 pad=1 bias-f32=1" BLOCK},
    {F32, 0, verify_layouts, "c=6 k=4 groups=2 offset-groups=3 in=4x5x6 kernel=2x1x3" BLOCK},
    {F16 | BF16, 0, f32_parameters, PLAIN},
    {F16, 0, f32_parameters, DEPTHWISE},
    {USUAL, 0, verify_real_size, "n=2 c=128 in=50x84 pad=1"},
    {F16, 0, verify_real_size, "n=3 c=256 k=272 in=25x42 pad=1"},
    {USUAL, 0, verify_real_size, "n=2 c=64 in=90x80 pad=1 offset-groups=8"},
    {F16, 0, verify_real_size, "n=2 c=256 groups=16 in=50x84 pad=1"},
    {USUAL, 0, verify_real_size, "n=4 c=96 groups=96 in=56x56 kernel=5 pad=2"},
    {.shape = NULL},
};

static const verify_layer layers[] = {
    {"conv-64", "n=8 c=64 in=96x96 pad=1", true},
    {"conv-128", "n=8 c=128 in=64x64 pad=1", true},
    {"conv-256", "n=8 c=256 in=48x48 pad=1", true},
    /* Too wide for "binned", so they reach the tiles that it leaves to other layers. */
    {"conv-wide-64", "n=4 c=640 k=64 in=32x32 pad=1", true},
    {"conv-wide-128", "n=4 c=640 k=128 in=32x32 pad=1", true},
    {"conv-wide-256", "n=4 c=640 k=256 in=32x32 pad=1", true},
    {"conv-narrow", "n=4 c=64 in=128x128 pad=1 offset-groups=8", true},
    {"conv-grouped", "n=8 c=240 groups=15 in=48x48 pad=1 mask=0", true},
    {"conv-depthwise", "n=8 c=128 groups=128 in=48x48 pad=1 mask=0", true},
    {"conv-resnext", "n=8 c=256 groups=16 in=48x48 pad=1 mask=0", false},
    {"conv-small", "c=256 in=32x32 pad=1", false},
    {"conv-7x7", "c=64 k=256 in=256x256 kernel=7 pad=3", false},
    {"conv-1x1", "c=64 k=256 in=256x256 kernel=1", false},
    {"conv-odd", "n=3 c=67 k=35 in=45x45 stride=2 pad=1", false},
    {"conv-1d", "n=2 c=512 groups=512 in=4000 pad=1 mask=0", false},
    {"conv-3d", "n=2 c=32 in=32x32x32 pad=1", false},
    {"conv-block", "n=8 c=128 in=64x64 pad=1" BLOCK, false},
    {"conv-block-narrow", "n=4 c=64 in=128x128 pad=1 offset-groups=8" BLOCK " activation=silu",
     false},
    {"conv-huge", "n=160 c=64 in=512x512 pad=1", false},
    {.shape = NULL},
};

const verify_operator verify_deform_conv = {
    .noun = "convolution",
    .set = "conv",
    .example = "--input x.npy --offset o.npy --weight w.npy --padding 1",
    .axes = VERIFY_ANY_AXES,
    .channels_first = true,
    .columns = {"n c k w kernel", "d h stride padding dilation groups offset_groups mask bias"},
    .flags = {"", "stride padding dilation zero_slope deterministic allow_tf32"},
    .operands = {{"input", "grad_input", 2, "(N, C, H, W), or with 1 or 3 spatial axes", false},
                 {"offset", "grad_offset", 2, "(N, offset groups * taps * 2, Ho, Wo)", false},
                 {"mask", "grad_mask", 2, "(N, offset groups * taps, Ho, Wo)", true},
                 {"weight", "grad_weight", 0, "(K, C / groups, kh, kw)", false},
                 {"bias", "grad_bias", 0, "(K,)", true},
                 [VERIFY_GRAD_OUTPUT] = {"grad_output", NULL, 2, "Also compute the gradients",
                                         true}},
    .describe = describe,
    .anchor = anchor,
    .solve = solve,
    .shape = shape,
    .call = call,
    .draw_kind = draw_kind,
    .draw_rest = draw_rest,
    .families = families,
    .layers = layers,
};
