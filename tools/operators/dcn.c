/* DCNv3 and DCNv4. */
#include "base/arith.h"
#include "operators/operator.h"
#include "operators/sampler.h"
#include "verify/geometry.h"

static int64_t point_count(const verify_problem *problem)
{
    return problem->taps - problem->test.remove_center;
}

/* The offset elements of one group at one position. */
static int64_t group_width(const verify_problem *problem)
{
    return cldf_mul_sat(point_count(problem), problem->test.packed ? 3 : 2);
}

static int64_t offset_width(const verify_problem *problem)
{
    return problem->tensors[VERIFY_OFFSET].view.shape[3];
}

static cldf_status describe(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    CLDF_TRY(verify_geometry_measure(problem));
    if (problem->axes != 2 || point_count(problem) == 0)
        return cldf_invalid("a dcn case needs two axes and a point");
    const int64_t n = test->batch, *out = problem->out;
    const int64_t width = cldf_min(cldf_mul_sat(test->groups, group_width(problem)), INT64_MAX - 8);
    VERIFY_DECLARE(problem, VERIFY_INPUT, NULL, n, test->in[0], test->in[1], test->channels);
    VERIFY_DECLARE(problem, VERIFY_OFFSET, NULL, n, out[0], out[1],
                   cldf_round_up(width, test->packed ? 8 : 1));
    if (!test->packed)
        VERIFY_DECLARE(problem, VERIFY_MASK, NULL, n, out[0], out[1], width / 2);
    VERIFY_DECLARE(problem, VERIFY_OUTPUT, NULL, n, out[0], out[1], test->channels);
    return CLDF_OK;
}

static verify_anchor anchor(const verify_problem *problem, int64_t element)
{
    const verify_case *test = &problem->test;
    const int64_t column = element % offset_width(problem), within = column % group_width(problem);
    if (column >= test->groups * group_width(problem))
        return (verify_anchor){.use = VERIFY_UNREAD};
    if (within >= 2 * point_count(problem))
        return (verify_anchor){.use = VERIFY_FACTOR};

    const int axis = within % 2 == 0 ? 1 : 0;
    const int64_t point = within / 2 + (test->remove_center && within / 2 >= problem->taps / 2);
    const int64_t tap = axis == 1 ? point / test->kernel[0] : point % test->kernel[0];
    const int64_t position = element / offset_width(problem) % problem->positions;
    const int64_t centre = test->dilation[axis] * (test->kernel[axis] - 1) / 2;
    const double origin = (double)(verify_geometry_place(problem, position, 0, axis) + centre) +
                          test->offset_scale * (double)(tap * test->dilation[axis] - centre);
    return (verify_anchor){.origin = origin,
                           .scale = test->offset_scale,
                           .size = test->in[axis],
                           .rest = origin,
                           .phase = (double)column + verify_geometry_phase(problem, position),
                           .scaled = true};
}

static void solve(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t points = point_count(problem), width = test->channels / test->groups;
    for (int64_t run = 0; run < test->batch * problem->positions * test->groups; run++) {
        const int64_t group = run % test->groups, row = run / test->groups;
        const int64_t first = row * offset_width(problem) + group * group_width(problem);
        for (int64_t p = 0; p < points; p++) {
            const verify_point point = {
                .image =
                    row / problem->positions * problem->pixels * test->channels + group * width,
                .output = run * width,
                .pair = first + 2 * p,
                .factor = (test->packed ? first + 2 * points : run * points) + p,
                .factor_slot = test->packed ? VERIFY_OFFSET : VERIFY_MASK};
            verify_aggregate(problem, point, (double[2]){0});
        }
    }
}

static cldf_dcn arguments(const verify_problem *problem, const cldf_tensor *const *t)
{
    const verify_case *test = &problem->test;
    const uint32_t flags = verify_sample_flags(test) | (test->packed ? CLDF_DCN_PACKED : 0) |
                           (test->remove_center ? CLDF_DCN_REMOVE_CENTER : 0);
    return CLDF_INIT(cldf_dcn, .flags = flags, .window = verify_geometry_window(problem),
                     .kernel = {(int32_t)test->kernel[0], (int32_t)test->kernel[1]},
                     .groups = (int32_t)test->groups, .offset_scale = test->offset_scale,
                     .input = t[VERIFY_INPUT], .offset = t[VERIFY_OFFSET], .mask = t[VERIFY_MASK]);
}

static cldf_status shape(const verify_problem *problem, const cldf_tensor *const *t,
                         cldf_tensor *output)
{
    const cldf_dcn op = arguments(problem, t);
    return cldf_dcn_shape(&op, output);
}

static cldf_status call(const verify_problem *problem, cldf_context *ctx,
                        const cldf_tensor *const *t, cldf_direction direction,
                        const cldf_launch *launch)
{
    const cldf_dcn op = arguments(problem, t);
    if (direction == CLDF_FORWARD)
        return cldf_dcn_forward(ctx, &op, t[VERIFY_OUTPUT], launch);
    const cldf_dcn_grads grads =
        CLDF_INIT(cldf_dcn_grads, .input = t[VERIFY_GRAD_INPUT], .offset = t[VERIFY_GRAD_OFFSET],
                  .mask = t[VERIFY_GRAD_MASK]);
    return cldf_dcn_backward(ctx, &op, t[VERIFY_GRAD_OUTPUT], &grads, launch);
}

static void draw_kind(verify_case *test, rng *random)
{
    test->groups = RNG_PICK(random, 1, 2, 3, 4);
    test->channels = test->groups * verify_draw_channels(random);
    test->packed = rng_one_in(random, 2);
}

static void draw_rest(verify_case *test, int64_t shrink, rng *random)
{
    verify_draw_window(test, random);
    verify_draw_input(test, shrink, random);
    const int64_t taps = test->kernel[0] * test->kernel[1];
    test->offset_scale = (double)RNG_PICK(random, 1, 2, 2, 3, 4) / 2;
    test->remove_center = taps > 1 && taps % 2 && rng_one_in(random, 3);
}

#define PLAIN "n=2 c=32 groups=2 in=9x11 pad=1"
static const verify_family families[] = {
    {USUAL, F32, verify_sampling, PLAIN},
    {USUAL, F32, verify_usual, PLAIN " packed=1 offset-scale=2"},
    {BF16 | F64, 0, verify_usual, PLAIN},
    {F16, 0, verify_mixed_types, PLAIN},
    {F32, F32, verify_piled, PLAIN " in=24x25"},
    {F32, F32, verify_usual,
     PLAIN " remove-center=1 kernel=5 stride=2 dilation=2 pad=3 offset-scale=0.5"},
    {USUAL, 0, verify_usual,
     "n=2 c=15 groups=5 in=8x7 kernel=2x3 stride=1x2 pad=1x0 pad-end=0x2 packed=1"},
    {USUAL, 0, verify_usual, "c=200 in=6x7 pad=1"},
    {USUAL, 0, verify_real_size, "n=8 c=64 groups=4 in=56x56 pad=1"},
    {F16, 0, verify_real_size, "n=16 c=256 groups=16 in=14x14 pad=1 packed=1 offset-scale=2"},
    {.shape = NULL},
};

static const verify_layer layers[] = {
    {"dcn", "n=32 c=128 groups=8 in=32x32 pad=1", true},
    {"dcn-packed", "n=64 c=64 groups=4 in=56x56 pad=1 packed=1", false},
    {"dcn-odd", "n=2 c=21 groups=3 in=17x17 pad=1", false},
    {.shape = NULL},
};

const verify_operator verify_dcn = {
    .noun = "DCN",
    .set = "dcn",
    .example = "--input x.npy --offset o.npy --mask m.npy --kernel 3 --groups 4",
    .axes = 2,
    .columns = {"version n c h w kernel groups",
                "stride padding dilation offset_scale remove_center"},
    .flags = {"kernel groups",
              "stride padding dilation offset_scale remove_center packed zero_slope deterministic"},
    .operands = {{"input", "grad_input", 2, "(N, H, W, groups * D)", false},
                 {"offset", "grad_offset", 2, "(N, Ho, Wo, groups * points * 2), or * 3 if packed",
                  false},
                 {"mask", "grad_mask", 2, "(N, Ho, Wo, groups * points), unless packed", true},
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
