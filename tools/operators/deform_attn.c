/* Multi-scale deformable attention. A tap is one point of one level. */
#include "base/arith.h"
#include "operators/operator.h"
#include "operators/sampler.h"

#include <math.h>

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
    if (test->references != 0 && test->references != 2 && test->references != 4)
        return cldf_invalid("references must be 0, 2 for points or 4 for boxes");
    if (test->references)
        VERIFY_DECLARE(problem, VERIFY_WEIGHT, NULL, n, test->queries, levels, test->references);
    VERIFY_DECLARE(problem, VERIFY_OUTPUT, NULL, n, test->queries, test->channels);
    return CLDF_OK;
}

/* Where a query looks, from 0 to 1. An encoder has a query at each pixel of each level. */
static double reference_point(const verify_problem *problem, int64_t query, int axis)
{
    if (problem->positions != problem->pixels || problem->test.offsets == VERIFY_SCRAMBLED)
        return rng_uniform(&(rng){(uint64_t)(2 * query + axis)});
    const int64_t *size = problem->test.levels;
    for (; query >= size[0] * size[1]; size += 2)
        query -= size[0] * size[1];
    const int64_t pixel = axis == 0 ? query / size[1] : query % size[1];
    return ((double)pixel + 0.5) / (double)size[axis];
}

/* An element of the references. Each has few bits and a factor of 3 in its sizes, so that in every
 * type, and with the usual numbers of points, positions that should be whole are. */
static double reference(const verify_problem *problem, int64_t element)
{
    const verify_case *test = &problem->test;
    const int64_t number = element % test->references, place = element / test->references;
    const int64_t levels = verify_case_levels(test), query = place / levels % test->queries;
    if (number >= 2)
        return (double)(3 * (1 + (place + number) % 3)) / 16;
    const double centre = reference_point(problem, query, number == 0 ? 1 : 0);
    return (rint(centre * 128) + (double)(place % levels % 2)) / 128;
}

/* The element of the references at which a sample's begins. */
static int64_t reference_of(const verify_problem *problem, int64_t sample)
{
    const verify_case *test = &problem->test;
    const int64_t row = sample / problem->taps / test->groups;
    return (row * verify_case_levels(test) + level_of(test, sample % problem->taps)) *
           test->references;
}

/* references is NULL for those that the checker draws. */
static verify_anchor anchor_among(const verify_problem *problem, int64_t element,
                                  const double *references)
{
    const verify_case *test = &problem->test;
    const int axis = element % 2 == 0 ? 1 : 0;
    const int64_t sample = element / 2, per_query = test->groups * problem->taps;
    const int64_t level = level_of(test, sample % problem->taps),
                  size = test->levels[2 * level + axis];
    const double rest =
        reference_point(problem, sample / per_query % test->queries, axis) * (double)size - 0.5;
    verify_anchor found = {.origin = -0.5,
                           .scale = (double)size,
                           .size = size,
                           .rest = rest,
                           .phase = (double)(sample % per_query) + rest / VERIFY_PIXELS_PER_RADIAN,
                           .scaled = true};
    if (!test->references)
        return found;
    const int64_t at = reference_of(problem, sample) + element % 2;
    found.origin += (references ? references[at] : reference(problem, at)) * (double)size;
    found.scale = 1;
    if (test->references == 4)
        found.scale = (references ? references[at + 2] : reference(problem, at + 2)) *
                      (double)size / (double)(2 * points_in(test, level));
    return found;
}

static verify_anchor anchor(const verify_problem *problem, int64_t element)
{
    return anchor_among(problem, element, NULL);
}

static void add_sample(verify_problem *problem, int64_t sample, double weight)
{
    const verify_case *test = &problem->test;
    verify_tensor *t = problem->tensors;
    const int64_t width = test->channels / test->groups;
    const int64_t run = sample / problem->taps, level = level_of(test, sample % problem->taps);
    const int64_t head = run % test->groups, n = run / test->groups / test->queries;
    const int64_t first_pixel = n * problem->pixels + level_start(test, level);
    const verify_anchor anchors[2] = {anchor_among(problem, 2 * sample, t[VERIFY_WEIGHT].real),
                                      anchor_among(problem, 2 * sample + 1, t[VERIFY_WEIGHT].real)};
    const verify_point point = {.image = first_pixel * test->channels + head * width,
                                .output = run * width,
                                .pair = 2 * sample,
                                .factor = sample,
                                .factor_slot = VERIFY_MASK,
                                .anchors = anchors,
                                .weight = &weight};
    double by_place[2];
    verify_aggregate(problem, point, by_place);
    for (int i = 0; i < 2 && test->references; i++) {
        double *gradient = t[VERIFY_GRAD_WEIGHT].real + reference_of(problem, sample) + i;
        const double by_location = by_place[i] * (double)anchors[i].size;
        gradient[0] += by_location;
        if (test->references == 4 && by_location != 0)
            gradient[2] += by_location * t[VERIFY_OFFSET].real[2 * sample + i] /
                           (double)(2 * points_in(test, level));
    }
}

static double softmax(const double *logits, int64_t count, int64_t which)
{
    double sum = 0;
    for (int64_t other = 0; other < count; other++)
        sum += exp(logits[other] - logits[which]);
    return logits[which] == -INFINITY ? 0 : 1 / sum;
}

static void solve(verify_problem *problem)
{
    const int64_t taps = problem->taps;
    const bool logits = problem->test.softmax;
    for (int64_t first = 0; first < problem->tensors[VERIFY_MASK].count; first += taps) {
        const double *given = problem->tensors[VERIFY_MASK].real + first;
        double *gradient = problem->tensors[VERIFY_GRAD_MASK].real + first, mean = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            const double weight = logits ? softmax(given, taps, tap) : given[tap];
            add_sample(problem, first + tap, weight);
            mean += weight * gradient[tap];
        }
        for (int64_t tap = 0; tap < taps && logits; tap++)
            gradient[tap] = softmax(given, taps, tap) * (gradient[tap] - mean);
    }
}

static cldf_deform_attn arguments(const verify_problem *problem, const cldf_tensor *const *t)
{
    const verify_case *test = &problem->test;
    return CLDF_INIT(cldf_deform_attn,
                     .flags = verify_sample_flags(test) | (test->softmax ? CLDF_ATTN_SOFTMAX : 0),
                     .references = t[VERIFY_WEIGHT], .value = t[VERIFY_INPUT],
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
    const cldf_deform_attn_grads grads = CLDF_INIT(
        cldf_deform_attn_grads, .value = t[VERIFY_GRAD_INPUT], .locations = t[VERIFY_GRAD_OFFSET],
        .weights = t[VERIFY_GRAD_MASK], .references = t[VERIFY_GRAD_WEIGHT]);
    return cldf_deform_attn_backward(ctx, &op, t[VERIFY_GRAD_OUTPUT], &grads, launch);
}

static void draw_kind(verify_case *test, rng *random)
{
    test->groups = RNG_PICK(random, 1, 2, 3, 4);
    test->channels = test->groups * verify_draw_channels(random);
    test->softmax = rng_one_in(random, 3);
    test->references = RNG_PICK(random, 0, 0, 0, 2, 4);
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

static const char *const fused[] = {"",
                                    "offsets=integer",
                                    "offsets=extreme",
                                    "offsets=nan",
                                    "values=nonfinite",
                                    "layout=strided",
                                    "layout=broadcast",
                                    "n=5 squeeze=9",
                                    "deterministic=1",
                                    "grads=w",
                                    NULL};

#define PLAIN "n=2 c=32 groups=2 queries=37 levels=7x9,4x5,1x2"
static const verify_family families[] = {
    {USUAL, F32, verify_sampling, PLAIN},
    {BF16 | F64, 0, verify_usual, PLAIN},
    {F16, 0, verify_mixed_types, PLAIN},
    {USUAL, F32, verify_usual, PLAIN " points=3,6,1"},
    {USUAL, F32, fused, PLAIN " softmax=1 references=4 points=3,6,1"},
    {USUAL | BF16 | F64, 0, verify_usual, PLAIN " softmax=1 references=2 grads=iom"},
    {F16, 0, verify_mixed_types, PLAIN " softmax=1 references=2"},
    {F32, 0, verify_usual, PLAIN " softmax=1"},
    {F32, 0, verify_usual, PLAIN " references=4 grads=ow"},
    {F32, F32, verify_piled, PLAIN " queries=700"},
    {USUAL, 0, verify_usual, "n=2 c=256 groups=8 queries=19 levels=12x17,6x9,3x5,2x3"},
    {USUAL, 0, verify_sampling, "n=2 c=64 groups=2 queries=108 levels=8x10,4x6,2x2"}, /* Encoder. */
    {USUAL, F32, verify_sampling,
     "n=2 c=32 groups=2 queries=21 levels=9x11,4x5,1x2"}, /* Decoder. */
    {F32 | F16, 0, verify_piled, "c=24 queries=1100 levels=50x45,3x2"},
    {USUAL, F32, verify_usual, "n=2 c=21 groups=3 queries=5 points=3 levels=5x4"},
    {F32, 0, verify_usual, "c=200 queries=9 points=1 levels=3x4,6x2"},
    {USUAL, 0, verify_real_size, "c=256 groups=8 queries=5376 levels=64x64,32x32,16x16"},
    {F16, 0, verify_real_size,
     "n=2 c=256 groups=8 queries=5376 levels=64x64,32x32,16x16 softmax=1 references=2 grads=iom"},
    {F16, 0, verify_real_size, "n=2 c=256 groups=8 queries=6000 levels=64x64,32x32,16x16"},
    {F16, 0, verify_real_size, "n=2 c=256 groups=8 queries=300 levels=80x80,40x40,20x20"},
    {.shape = NULL},
};

static const verify_layer layers[] = {
    {"attention", "n=4 c=256 groups=8 queries=5376 levels=64x64,32x32,16x16", true},
    {"attention-decoder", "n=4 c=256 groups=8 queries=300 levels=64x64,32x32,16x16", true},
    {"attention-cross",
     "n=4 c=256 groups=8 queries=6000 levels=64x64,32x32,16x16 softmax=1 references=2", false},
    {"attention-odd", "n=2 c=21 groups=3 queries=320 levels=16x16,8x8", false},
    {.shape = NULL},
};

const verify_operator verify_deform_attn = {
    .noun = "attention",
    .set = "attention",
    .example = "--value v.npy --locations l.npy --weights w.npy --levels 8x8,4x4",
    .columns = {"n queries heads head_width points levels", "softmax references"},
    .flags = {"levels", "points softmax zero_slope deterministic"},
    .operands = {{"value", "grad_value", 4, "(N, positions, heads, D)", false},
                 {"locations", "grad_locations", 5, "(N, queries, heads, levels, points, 2)",
                  false},
                 {"weights", "grad_weights", 4, "(N, queries, heads, levels, points)", false},
                 {"references", "grad_references", 4,
                  "(N, queries, levels, 2 or 4); locations are then offsets", true},
                 [VERIFY_GRAD_OUTPUT] = {"grad_output", NULL, 3, "Also compute the gradients",
                                         true}},
    .describe = describe,
    .anchor = anchor,
    .weight = reference,
    .solve = solve,
    .shape = shape,
    .call = call,
    .draw_kind = draw_kind,
    .draw_rest = draw_rest,
    .families = families,
    .layers = layers,
};
