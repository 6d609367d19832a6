#include "operators/sampler.h"

#include "operators/operator.h"

#include <math.h>

/* Bit a of `corner` picks the far side on axis a. */
static void add_corner(verify_sample *sample, int axes, const int64_t *size, const double *place,
                       int corner)
{
    struct verify_corner entry = {.weight = 1, .slope = {1, 1, 1}};
    for (int axis = 0; axis < axes; axis++) {
        const int far = corner >> axis & 1;
        const double cell = floor(place[axis]), fraction = place[axis] - cell;
        if (cell + far < 0 || cell + far >= (double)size[axis])
            return;
        const double share = far ? fraction : 1 - fraction, sign = far ? 1 : -1;
        entry.pixel = entry.pixel * size[axis] + (int64_t)cell + far;
        entry.weight *= share;
        for (int along = 0; along < 3; along++)
            entry.slope[along] *= along == axis ? sign : share;
    }
    sample->corners[sample->count++] = entry;
}

verify_sample verify_sample_locate(const verify_case *test, int axes, const int64_t *size,
                                   const double *place)
{
    verify_sample sample = {0};
    bool is_outside = false;
    for (int axis = 0; axis < axes; axis++) {
        sample.undefined |= isnan(place[axis]) != 0;
        is_outside |= test->zero_slope && place[axis] == -1;
    }
    for (int corner = 0; corner < 1 << axes && !sample.undefined && !is_outside; corner++)
        add_corner(&sample, axes, size, place, corner);
    return sample;
}

double verify_sample_value(const verify_sample *sample, const double *channel, int64_t stride)
{
    double value = sample->undefined ? NAN : 0;
    for (int i = 0; i < sample->count; i++)
        value += sample->corners[i].weight * channel[sample->corners[i].pixel * stride];
    return value;
}

void verify_sample_backward(const verify_sample *sample, double gradient, const double *channel,
                            double *grad_channel, int64_t stride, double grad_place[3])
{
    for (int axis = 0; axis < 3 && sample->undefined; axis++)
        grad_place[axis] = NAN;
    for (int i = 0; i < sample->count; i++) {
        const struct verify_corner *corner = &sample->corners[i];
        grad_channel[corner->pixel * stride] += gradient * corner->weight;
        for (int axis = 0; axis < 3; axis++)
            grad_place[axis] += gradient * corner->slope[axis] * channel[corner->pixel * stride];
    }
}

void verify_aggregate(verify_problem *problem, verify_point point, double by_place[2])
{
    verify_tensor *t = problem->tensors;
    const verify_anchor x =
        point.anchors ? point.anchors[0] : verify_operator_of(problem)->anchor(problem, point.pair);
    const verify_anchor y = point.anchors
                                ? point.anchors[1]
                                : verify_operator_of(problem)->anchor(problem, point.pair + 1);
    const double *pair = t[VERIFY_OFFSET].real + point.pair;
    const verify_sample sample = verify_sample_locate(
        &problem->test, 2, (int64_t[]){y.size, x.size},
        (double[]){y.origin + y.scale * pair[1], x.origin + x.scale * pair[0]});

    const int64_t channels = problem->test.channels;
    const double factor = point.weight ? *point.weight : t[point.factor_slot].real[point.factor];
    double grad_place[3] = {0};
    for (int64_t d = 0; d < channels / problem->test.groups; d++) {
        const double *channel = t[VERIFY_INPUT].real + point.image + d;
        const double value = verify_sample_value(&sample, channel, channels);
        const double gradient = t[VERIFY_GRAD_OUTPUT].real[point.output + d];
        t[VERIFY_OUTPUT].real[point.output + d] += factor * value;
        t[VERIFY_GRAD_INPUT + point.factor_slot].real[point.factor] += gradient * value;
        verify_sample_backward(&sample, gradient * factor, channel,
                               t[VERIFY_GRAD_INPUT].real + point.image + d, channels, grad_place);
    }
    t[VERIFY_GRAD_OFFSET].real[point.pair] = x.scale * grad_place[1];
    t[VERIFY_GRAD_OFFSET].real[point.pair + 1] = y.scale * grad_place[0];
    by_place[0] = grad_place[1];
    by_place[1] = grad_place[0];
}
