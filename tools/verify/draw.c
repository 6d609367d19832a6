#include "base/arith.h"
#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <math.h>

/* No case reads both the residual and grad_output, so they share their numbers. */
static rng seeded(const verify_problem *problem, int slot, int stream)
{
    const uint64_t number = (uint64_t)(slot - (slot > VERIFY_RESIDUAL));
    return (rng){((uint64_t)problem->test.seed * (VERIFY_SLOT_COUNT - 1) + number) * 2 +
                 (uint64_t)stream};
}

static void scatter_axes(cldf_tensor *view, rng *random)
{
    int order[CLDF_MAX_RANK] = {0};
    for (int i = 0; i < (int)view->rank; i++) {
        const int64_t other = rng_between(random, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
    int64_t stride = rng_one_in(random, 4) ? 2 : 1;
    for (uint32_t i = 0; i < view->rank; i++) {
        view->strides[order[i]] = rng_one_in(random, 4) ? -stride : stride;
        stride = cldf_mul_sat(stride, view->shape[order[i]] + RNG_PICK(random, 0, 0, 1, 2));
    }
}

void verify_draw_strides(verify_problem *problem, int slot)
{
    cldf_tensor *view = &problem->tensors[slot].view;
    rng random = seeded(problem, slot, 0);
    const int64_t layout = problem->test.layout;
    layout_set_dense(view);
    if (layout == VERIFY_CHANNELS_LAST ? verify_operator_of(problem)->channels_first
                                       : layout == VERIFY_MIXED && rng_one_in(&random, 2))
        layout_set_channels_last(view);
    if (layout == VERIFY_STRIDED)
        scatter_axes(view, &random);
    if (layout != VERIFY_BROADCAST || slot > VERIFY_GRAD_OUTPUT)
        return;
    /* Along its last axis, a packed tensor would make factors of infinite offsets. */
    const bool packed = problem->test.packed && slot == VERIFY_OFFSET;
    const int64_t chosen = rng_between(&random, 0, view->rank - 1 - packed);
    for (uint32_t axis = 0; axis < view->rank; axis++)
        if (axis == chosen || slot == VERIFY_GRAD_OUTPUT)
            view->strides[axis] = 0;
}

static double draw_extreme(rng *random)
{
    static const double magnitudes[] = {INFINITY, 1e30, 0x1p31, 0x1p32, 0x1p63, 3e9, 65504, 0x1p15};
    const double magnitude = magnitudes[rng_between(random, 0, CLDF_COUNT(magnitudes) - 1)];
    return rng_one_in(random, 2) ? magnitude : -magnitude;
}

static double draw_place(int64_t pattern, verify_anchor anchor, rng *random)
{
    switch (pattern) {
    case VERIFY_ZERO:
        return anchor.rest;
    case VERIFY_SPREAD:
        return rng_uniform(random) * (double)(anchor.size + 2) - 1.5;
    case VERIFY_INTEGER:
        return (double)rng_between(random, -2, anchor.size + 1);
    case VERIFY_PILE:
        return floor((double)(anchor.size - 1) / 2) + 0.2 + 0.6 * rng_uniform(random);
    case VERIFY_ONE_PIXEL:
        return floor((double)anchor.size / 2) - 0.25;
    case VERIFY_SMOOTH:
        return anchor.rest + 3 * sin(anchor.phase);
    case VERIFY_NOISE_2:
    case VERIFY_SCRAMBLED:
        return anchor.rest + rng_normal(random) * 2;
    case VERIFY_NOISE_16:
        return anchor.rest + rng_normal(random) * 16;
    default:
        return anchor.rest + rng_normal(random);
    }
}

double verify_draw_offset(const verify_problem *problem, int64_t element, rng *random)
{
    const verify_anchor anchor = verify_operator_of(problem)->anchor(problem, element);
    if (anchor.use != VERIFY_COORDINATE)
        return anchor.use == VERIFY_FACTOR ? rng_normal(random) : NAN;
    if (problem->test.offsets == VERIFY_EXTREME && rng_one_in(random, 10))
        return draw_extreme(random);
    const double value =
        (draw_place(problem->test.offsets, anchor, random) - anchor.origin) / anchor.scale;
    /* Offset gradients jump at whole coordinates. Where the operator scales a value first, a
     * coarse grid keeps single precision exact, and so on the reference's side of the jump. */
    return anchor.scaled ? rint(value * 0x1p14) * 0x1p-14 : value;
}

static double draw_pixel(const verify_case *test, rng *random)
{
    if (test->values == VERIFY_TIES)
        return (double)rng_between(random, -1, 1);
    if (test->values == VERIFY_NONFINITE && verify_operators[test->op]->selects &&
        !rng_one_in(random, 8))
        return rng_one_in(random, 12) ? NAN : -INFINITY;
    return rng_normal(random) * (test->values == VERIFY_TINY ? 0x1p-14 : 1);
}

static void draw_reals(verify_problem *problem, int slot, rng *random)
{
    const verify_case *test = &problem->test;
    verify_tensor *tensor = &problem->tensors[slot];
    for (int64_t i = 0; i < tensor->count; i++) {
        if (slot == VERIFY_OFFSET)
            tensor->real[i] = verify_draw_offset(problem, i, random);
        else if (slot == VERIFY_WEIGHT && verify_operator_of(problem)->weight)
            tensor->real[i] = verify_operator_of(problem)->weight(problem, i);
        else
            tensor->real[i] = slot == VERIFY_INPUT ? draw_pixel(test, random) : rng_normal(random);
    }
    /* Only a few, so that most results stay finite and are compared. */
    static const double spoilers[] = {NAN, INFINITY, -INFINITY};
    const int64_t last = tensor->count - 1;
    if ((slot == VERIFY_INPUT || slot == VERIFY_RESIDUAL) && test->values == VERIFY_NONFINITE)
        for (int i = 0; i < 3; i++)
            tensor->real[i == 0 && slot == VERIFY_INPUT ? 0 : rng_between(random, 0, last)] =
                spoilers[i];
    if (slot == VERIFY_OFFSET && test->offsets == VERIFY_NAN)
        for (int i = 0; i < 2; i++) {
            const int64_t element = rng_between(random, 0, last);
            if (verify_operator_of(problem)->anchor(problem, element).use == VERIFY_COORDINATE)
                tensor->real[element] = NAN;
        }
    for (int64_t i = 0; i < tensor->count; i++) {
        double element;
        scalar_store(tensor->view.dtype, &element, tensor->real[i]);
        tensor->real[i] = scalar_load(tensor->view.dtype, &element);
    }
}

static void draw_integers(const verify_case *test, verify_tensor *tensor, rng *random)
{
    const uint32_t dtype = tensor->view.dtype;
    for (int64_t i = 0; i < tensor->count; i++) {
        /* Below the lowest value, the type wraps around to its highest. */
        const uint64_t near_an_end = (uint64_t)scalar_lowest_integer(dtype) +
                                     (uint64_t)RNG_PICK(random, 0, 0, 0, 0, 0, 0, 1, -1, -2);
        int64_t element;
        scalar_store_integer(
            dtype, &element,
            (int64_t)(test->values == VERIFY_NORMAL ? rng_bits(random) : near_an_end));
        tensor->integer[i] = scalar_load_integer(dtype, &element);
    }
}

/* Elements that share an address take the value of the first. */
static void broadcast(verify_tensor *tensor)
{
    int64_t inner = 1;
    for (int axis = (int)tensor->view.rank - 1; axis >= 0; axis--) {
        const int64_t size = tensor->view.shape[axis];
        for (int64_t i = 0; tensor->view.strides[axis] == 0 && i < tensor->count; i++)
            tensor->integer[i] = tensor->integer[i - i / inner % size * inner];
        inner *= size;
    }
}

void verify_draw_values(verify_problem *problem, int slot)
{
    verify_tensor *tensor = &problem->tensors[slot];
    rng random = seeded(problem, slot, 1);
    if (tensor->count == 0)
        return;
    if (cldf_dtype_is_float(tensor->view.dtype))
        draw_reals(problem, slot, &random);
    else
        draw_integers(&problem->test, tensor, &random);
    broadcast(tensor);
}
