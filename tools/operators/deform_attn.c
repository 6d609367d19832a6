/* Multi-scale deformable attention. A tap is one point of one level. */
#include "base/arith.h"
#include "operators/operator.h"
#include "operators/sampler.h"

static int64_t level_start(const verify_case *test, int64_t level)
{
    int64_t start = 0;
    for (int64_t earlier = 0; earlier < level; earlier++)
        start = cldf_add_sat(start, test->levels[2 * earlier] * test->levels[2 * earlier + 1]);
    return start;
}

static bool has_points_per_level(const verify_case *test)
{
    return test->points[1] != 0;
}

static int64_t points_in(const verify_case *test, int64_t level)
{
    return test->points[has_points_per_level(test) ? level : 0];
}

static int64_t level_of(const verify_case *test, int64_t tap)
{
    int64_t level = 0;
    for (; tap >= points_in(test, level); level++)
        tap -= points_in(test, level);
    return level;
}

static cldf_status describe(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t n = test->batch, heads = test->groups, levels = verify_case_levels(test);
    if (levels == 0)
        return cldf_invalid("a deform-attn case needs levels, such as levels=6x8,3x4");
    if (!points_in(test, levels - 1) || (levels < VERIFY_MAX_LEVELS && test->points[levels]))
        return cldf_invalid("points needs one number, or one for each of the %d levels",
                            (int)levels);
    problem->pixels = level_start(test, levels);
    problem->positions = test->queries;
    for (int level = 0; level < levels; level++)
        problem->taps += points_in(test, level);
    VERIFY_DECLARE(problem, VERIFY_INPUT, NULL, n, problem->pixels, heads, test->channels / heads);
    if (has_points_per_level(test)) {
        VERIFY_DECLARE(problem, VERIFY_OFFSET, NULL, n, test->queries, heads, problem->taps, 2);
        VERIFY_DECLARE(problem, VERIFY_MASK, NULL, n, test->queries, heads, problem->taps);
    } else {
        VERIFY_DECLARE(problem, VERIFY_OFFSET, NULL, n, test->queries, heads, levels, *test->points,
                       2);
        VERIFY_DECLARE(problem, VERIFY_MASK, NULL, n, test->queries, heads, levels, *test->points);
    }
    VERIFY_DECLARE(problem, VERIFY_OUTPUT, NULL, n, test->queries, test->channels);
    return CLDF_OK;
}

/* Where a query looks, from 0 to 1. An encoder has a query at each pixel of each level. */
static double reference_point(const verify_problem *problem, int64_t query, int axis)
{
    if (problem->positions != problem->pixels)
        return rng_uniform(&(rng){(uint64_t)(2 * query + axis)});
    const int64_t *size = problem->test.levels;
    for (; query >= size[0] * size[1]; size += 2)
        query -= size[0] * size[1];
    const int64_t pixel = axis == 0 ? query / size[1] : query % size[1];
    return ((double)pixel + 0.5) / (double)size[axis];
}

static verify_anchor anchor(const verify_problem *problem, int64_t element)
{
    const verify_case *test = &problem->test;
    const int axis = element % 2 == 0 ? 1 : 0;
    const int64_t sample = element / 2, per_query = test->groups * problem->taps;
    const int64_t size = test->levels[2 * level_of(test, sample % problem->taps) + axis];
    const double rest =
        reference_point(problem, sample / per_query % test->queries, axis) * (double)size - 0.5;
    return (verify_anchor){.origin = -0.5,
                           .scale = (double)size,
                           .size = size,
                           .rest = rest,
                           .phase = (double)(sample % per_query) + rest / VERIFY_PIXELS_PER_RADIAN,
                           .scaled = true};
}

static void solve(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t width = test->channels / test->groups;
    for (int64_t sample = 0; sample < problem->tensors[VERIFY_MASK].count; sample++) {
        const int64_t run = sample / problem->taps, level = level_of(test, sample % problem->taps);
        const int64_t head = run % test->groups, n = run / test->groups / test->queries;
        const int64_t first_pixel = n * problem->pixels + level_start(test, level);
        const verify_point point = {.image = first_pixel * test->channels + head * width,
                                    .output = run * width,
                                    .pair = 2 * sample,
                                    .factor = sample,
                                    .factor_slot = VERIFY_MASK};
        verify_aggregate(problem, point);
    }
}

static cldf_deform_attn arguments(const verify_problem *problem, const cldf_tensor *const *t)
{
    const verify_case *test = &problem->test;
    return CLDF_INIT(cldf_deform_attn, .flags = verify_sample_flags(test), .value = t[VERIFY_INPUT],
                     .locations = t[VERIFY_OFFSET], .weights = t[VERIFY_MASK],
                     .level_count = (size_t)verify_case_levels(test), .level_shapes = test->levels,
                     .level_points = has_points_per_level(test) ? test->points : NULL);
}

static cldf_status shape(const verify_problem *problem, const cldf_tensor *const *t,
                         cldf_tensor *output)
{
    const cldf_deform_attn op = arguments(problem, t);
    return cldf_deform_attn_shape(&op, output);
}

static cldf_status call(const verify_problem *problem, cldf_context *ctx,
                        const cldf_tensor *const *t, cldf_direction direction,
                        const cldf_launch *launch)
{
    const cldf_deform_attn op = arguments(problem, t);
    if (direction == CLDF_FORWARD)
        return cldf_deform_attn_forward(ctx, &op, t[VERIFY_OUTPUT], launch);
    const cldf_deform_attn_grads grads =
        CLDF_INIT(cldf_deform_attn_grads, .value = t[VERIFY_GRAD_INPUT],
                  .locations = t[VERIFY_GRAD_OFFSET], .weights = t[VERIFY_GRAD_MASK]);
    return cldf_deform_attn_backward(ctx, &op, t[VERIFY_GRAD_OUTPUT], &grads, launch);
}

static void draw_kind(verify_case *test, rng *random)
{
    test->groups = RNG_PICK(random, 1, 2, 3, 4);
    test->channels = test->groups * verify_draw_channels(random);
}

static void draw_rest(verify_case *test, int64_t shrink, rng *random)
{
    test->queries = rng_between(random, 1, 1 + 60 / shrink);
    const int64_t levels = rng_between(random, 1, 5);
    for (int64_t i = 0; i < 2 * levels; i++)
        test->levels[i] = rng_between(random, 1, 14);
    for (int64_t level = rng_one_in(random, 3) ? levels - 1 : 0; level >= 0; level--)
        test->points[level] = RNG_PICK(random, 1, 2, 3, 4, 4, 8);
}

#define PLAIN "n=2 c=32 groups=2 queries=37 levels=7x9,4x5,1x2"
static const verify_family families[] = {
    {USUAL, F32, verify_sampling, PLAIN},
    {BF16 | F64, 0, verify_usual, PLAIN},
    {F16, 0, verify_mixed_types, PLAIN},
    {USUAL, F32, verify_usual, PLAIN " points=3,6,1"},
    {F32, F32, verify_piled, PLAIN " queries=700"},
    {USUAL, 0, verify_usual, "n=2 c=256 groups=8 queries=19 levels=12x17,6x9,3x5,2x3"},
    {USUAL, 0, verify_sampling, "n=2 c=64 groups=2 queries=108 levels=8x10,4x6,2x2"}, /* Encoder. */
    {USUAL, F32, verify_sampling,
     "n=2 c=32 groups=2 queries=21 levels=9x11,4x5,1x2"}, /* Decoder. */
    {F32 | F16, 0, verify_piled, "c=24 queries=1100 levels=50x45,3x2"},
    {USUAL, F32, verify_usual, "n=2 c=21 groups=3 queries=5 points=3 levels=5x4"},
    {F32, 0, verify_usual, "c=200 queries=9 points=1 levels=3x4,6x2"},
    {USUAL, 0, verify_real_size, "c=256 groups=8 queries=5376 levels=64x64,32x32,16x16"},
    {F16, 0, verify_real_size, "n=2 c=256 groups=8 queries=300 levels=80x80,40x40,20x20"},
    {.shape = NULL},
};

static const verify_layer layers[] = {
    {"attention", "n=4 c=256 groups=8 queries=5376 levels=64x64,32x32,16x16", true},
    {"attention-decoder", "n=4 c=256 groups=8 queries=300 levels=64x64,32x32,16x16", true},
    {"attention-odd", "n=2 c=21 groups=3 queries=320 levels=16x16,8x8", false},
    {.shape = NULL},
};

const verify_operator verify_deform_attn = {
    .noun = "attention",
    .set = "attention",
    .example = "--value v.npy --locations l.npy --weights w.npy --levels 8x8,4x4",
    .columns = {"n queries heads head_width points levels", ""},
    .flags = {"levels", "points zero_slope deterministic"},
    .operands = {{"value", "grad_value", 4, "(N, positions, heads, D)", false},
                 {"locations", "grad_locations", 5, "(N, queries, heads, levels, points, 2)",
                  false},
                 {"weights", "grad_weights", 4, "(N, queries, heads, levels, points)", false},
                 [VERIFY_GRAD_OUTPUT] = {"grad_output", NULL, 3, "Also compute the gradients",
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
