/* Max pooling. Integers are compared as integers, so all 64 bits count. */
#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/geometry.h"
#include "verify/scalar.h"

#include <math.h>

static cldf_status describe(verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t n = test->batch, c = test->channels;
    CLDF_TRY(verify_geometry_measure(problem));
    VERIFY_DECLARE(problem, VERIFY_INPUT, test->in, n, c);
    VERIFY_DECLARE(problem, VERIFY_OUTPUT, problem->out, n, c);
    problem->tensors[VERIFY_OUTPUT].exact = true;
    if (test->indices == VERIFY_NO_INDICES) {
        problem->test.grads = 0;
        return CLDF_OK;
    }
    if (cldf_dtype_is_float((uint32_t)test->indices))
        return cldf_invalid("the case's indices must have an integer type");
    VERIFY_DECLARE(problem, VERIFY_INDICES, problem->out, n, c);
    VERIFY_DECLARE(problem, VERIFY_GIVEN_INDICES, problem->out, n, c);
    problem->tensors[VERIFY_INDICES].exact = true;
    return CLDF_OK;
}

/* -1 in the padding. */
static int64_t pixel_under(const verify_problem *problem, int64_t position, int64_t tap)
{
    int64_t pixel = 0;
    for (int axis = 0; axis < problem->axes; axis++) {
        const int64_t place = verify_geometry_place(problem, position, tap, axis);
        if (place < 0 || place >= problem->test.in[axis])
            return -1;
        pixel = pixel * problem->test.in[axis] + place;
    }
    return pixel;
}

static bool beats(const verify_tensor *input, int64_t later, int64_t best)
{
    if (cldf_dtype_is_float(input->view.dtype))
        return input->real[later] > input->real[best] || isnan(input->real[later]);
    if (scalar_is_unsigned(input->view.dtype))
        return input->bits[later] > input->bits[best];
    return input->integer[later] > input->integer[best];
}

static int64_t winner(const verify_problem *problem, int64_t plane, int64_t position)
{
    int64_t best = -1;
    for (int64_t tap = 0; tap < problem->taps; tap++) {
        const int64_t pixel = pixel_under(problem, position, tap);
        if (pixel >= 0 &&
            (best < 0 || beats(&problem->tensors[VERIFY_INPUT], plane + pixel, plane + best)))
            best = pixel;
    }
    return best;
}

/* Every fifth index of an "extreme" case lies outside the plane. The last of these is inside it
 * for code that looks at only the low half of a 64-bit index. */
static int64_t given_index(const verify_problem *problem, int64_t element, int64_t index)
{
    if (problem->test.offsets != VERIFY_EXTREME || element % 5 != 0)
        return index;
    const bool wide = cldf_dtype_size((uint32_t)problem->test.indices) == 8;
    const int64_t bad[] = {-1, problem->pixels, INT64_MAX, wide ? index + (1LL << 32) : -1};
    return bad[element / 5 % 4];
}

static void solve(verify_problem *problem)
{
    verify_tensor *t = problem->tensors;
    const uint32_t dtype = t[VERIFY_INPUT].view.dtype;
    for (int64_t y = 0; y < t[VERIFY_OUTPUT].count; y++) {
        const int64_t plane = y / problem->positions * problem->pixels;
        const int64_t index = winner(problem, plane, y % problem->positions);
        if (cldf_dtype_is_float(dtype))
            t[VERIFY_OUTPUT].real[y] = index < 0 ? -INFINITY : t[VERIFY_INPUT].real[plane + index];
        else
            t[VERIFY_OUTPUT].integer[y] =
                index < 0 ? scalar_lowest_integer(dtype) : t[VERIFY_INPUT].integer[plane + index];
        if (!t[VERIFY_INDICES].used)
            continue;
        t[VERIFY_INDICES].integer[y] = index;
        t[VERIFY_GIVEN_INDICES].integer[y] = given_index(problem, y, index);
        if (index < 0 || given_index(problem, y, index) != index)
            continue;
        if (cldf_dtype_is_float(dtype))
            t[VERIFY_GRAD_INPUT].real[plane + index] += t[VERIFY_GRAD_OUTPUT].real[y];
        else
            t[VERIFY_GRAD_INPUT].bits[plane + index] += t[VERIFY_GRAD_OUTPUT].bits[y];
    }
}

static cldf_max_pool arguments(const verify_problem *problem, const cldf_tensor *const *t)
{
    cldf_max_pool op = CLDF_INIT(cldf_max_pool, .flags = problem->test.ceil ? CLDF_POOL_CEIL : 0,
                                 .window = verify_geometry_window(problem),
                                 .input = t[VERIFY_INPUT], .indices = t[VERIFY_INDICES]);
    for (int axis = 0; axis < problem->axes; axis++)
        op.kernel[axis] = (int32_t)problem->test.kernel[axis];
    return op;
}

static cldf_status shape(const verify_problem *problem, const cldf_tensor *const *t,
                         cldf_tensor *output)
{
    const cldf_max_pool op = arguments(problem, t);
    return cldf_max_pool_shape(&op, output);
}

static cldf_status call(const verify_problem *problem, cldf_context *ctx,
                        const cldf_tensor *const *t, cldf_direction direction,
                        const cldf_launch *launch)
{
    cldf_max_pool op = arguments(problem, t);
    if (direction == CLDF_FORWARD)
        return cldf_max_pool_forward(ctx, &op, t[VERIFY_OUTPUT], launch);
    op.input = NULL;
    op.indices = t[VERIFY_GIVEN_INDICES];
    return cldf_max_pool_backward(ctx, &op, t[VERIFY_GRAD_OUTPUT], t[VERIFY_GRAD_INPUT], launch);
}

static void draw_kind(verify_case *test, rng *random)
{
    verify_draw_window(test, random);
    test->channels = verify_draw_channels(random);
    if (rng_one_in(random, 5))
        test->dtype = rng_between(random, CLDF_I8, CLDF_U64);
    test->indices = RNG_PICK(random, CLDF_I64, CLDF_I64, CLDF_I64, CLDF_I32, CLDF_I16, CLDF_U16,
                             CLDF_I8, CLDF_U8, VERIFY_NO_INDICES);
    test->offset_f32 = test->mask_f32 = 0;
}

static void draw_rest(verify_case *test, int64_t shrink, rng *random)
{
    verify_draw_input(test, shrink, random);
    test->ceil = rng_one_in(random, 3);
    int64_t pixels = 1;
    for (int axis = 0; axis < verify_case_axes(test); axis++)
        pixels *= test->in[axis];
    if ((test->indices == CLDF_I8 || test->indices == CLDF_U8) && pixels >= INT8_MAX)
        test->indices = CLDF_I32;
}

enum { WIDEST = 1 << CLDF_I64 | 1 << CLDF_U64, INTEGERS = (2 << CLDF_U64) - (1 << CLDF_I8) };
/* clang-format off */
static const char *const pooling[] = {
    "", "layout=nhwc", "layout=strided", "layout=broadcast", "shift=1", "layout=nhwc shift=1",
    "values=ties", "values=ties layout=nhwc", "values=nonfinite", "values=nonfinite layout=nhwc",
    "offsets=extreme", "offsets=extreme layout=nhwc deterministic=1",
    "indices=none", "indices=none layout=nhwc values=nonfinite", "n=0", NULL};
/* clang-format on */
static const char *const hard_values[] = {"values=ties", "values=ties layout=nhwc units=8",
                                          "values=nonfinite",
                                          "values=nonfinite layout=nhwc planned=1", NULL};
static const char *const pooled_integers[] = {"", "values=ties layout=nhwc", NULL};
static const char *const index_types[] = {"indices=i32", "indices=i16 layout=nhwc", "indices=u16",
                                          "indices=i8",  "indices=u8 layout=nhwc",  NULL};

static const verify_family families[] = {
    {USUAL, F32, pooling, "n=2 c=16 in=19x24 stride=2 pad=1"},
    {USUAL | BF16 | F64, F16, verify_layouts, "n=2 c=8 in=12x32 kernel=2 stride=2"},
    {USUAL, F32, verify_layouts, "n=2 c=67 in=13x37 pad=1"},
    {USUAL, 0, verify_layouts, "n=2 c=3 in=14x21 stride=2 ceil=1"},
    {F32, 0, verify_layouts, "c=20 in=15x17 kernel=13 pad=6"},
    {F32, F32, verify_layouts,
     "n=2 c=5 in=9x14 kernel=2x4 stride=3x2 dilation=2x3 pad=3x1 pad-end=1x5 ceil=1"},
    {F32, 0, verify_layouts, "n=2 c=12 in=7x7 kernel=7"},
    {F32, F32, hard_values, "n=2 c=85 in=6x19 kernel=6x19"},
    {F32, F32, hard_values, "c=3 in=7x40 kernel=2x35 stride=3 pad=1"},
    {USUAL, 0, verify_layouts, "n=2 c=12 in=131 kernel=4 stride=3 pad=2"},
    {USUAL, F32, verify_layouts, "n=2 c=12 in=5x8x9 stride=2 pad=1"},
    {F32, 0, index_types, "n=2 c=16 in=9x12 stride=2 pad=1"},
    {INTEGERS, WIDEST, pooled_integers, "n=2 c=19 in=9x21 kernel=2 pad=2"},
    {USUAL, 0, verify_layouts, "n=4 c=64 in=112x112 stride=2 pad=1"},
    {F32, 0, verify_layouts, "n=2 c=80 in=128x128 pad=1"},
    {.shape = NULL},
};

static const verify_layer layers[] = {
    {"pool-3x3", "n=32 c=64 in=96x96 stride=2 pad=1", true},
    {"pool-2x2", "n=32 c=128 in=64x64 kernel=2 stride=2", true},
    {"pool-sliding", "n=16 c=64 in=64x64 pad=1", true},
    {"pool-odd", "n=8 c=67 in=21x21 kernel=5 pad=2", false},
    {"pool-1d", "n=32 c=64 in=4000 stride=2 pad=1 indices=i32", false},
    {"pool-3d", "n=4 c=64 in=32x32x32 stride=2 pad=1 indices=i32", false},
    {"pool-huge", "n=160 c=64 in=512x512 stride=2 pad=1", false},
    {.shape = NULL},
};

const verify_operator verify_max_pool = {
    .noun = "pooling",
    .set = "pool",
    .example = "--input x.npy --kernel 3 --stride 2 --padding 1",
    .axes = VERIFY_ANY_AXES,
    .channels_first = true,
    .selects = true,
    .columns = {"n c w kernel", "d h stride padding dilation ceil"},
    .flags = {"kernel", "stride padding dilation ceil"},
    .operands = {{"input", "grad_input", 2, "(N, C, H, W), or with 1 or 3 spatial axes", false},
                 [VERIFY_GRAD_OUTPUT] = {"grad_output", NULL, 2, "Also compute the gradient",
                                         true}},
    .describe = describe,
    .solve = solve,
    .shape = shape,
    .call = call,
    .draw_kind = draw_kind,
    .draw_rest = draw_rest,
    .families = families,
    .layers = layers,
};
