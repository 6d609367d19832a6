/* The reference's linear interpolation over 1, 2 or 3 axes, and its gradients. */
#ifndef OPERATORS_SAMPLER_H
#define OPERATORS_SAMPLER_H

#include "operators/operator.h"

typedef struct verify_sample {
    bool undefined; /* A coordinate is NaN. */
    int count;      /* The corners that lie inside the image. */
    struct verify_corner {
        int64_t pixel;
        double weight, slope[3];
    } corners[8];
} verify_sample;

/* size and place have `axes` entries, slowest first. */
verify_sample verify_sample_locate(const verify_case *test, int axes, const int64_t *size,
                                   const double *place);
/* Pixel p of the channel is channel[p * stride]. */
double verify_sample_value(const verify_sample *sample, const double *channel, int64_t stride);
/* Adds what a gradient of the value gives to the pixels, and to the three coordinates. */
void verify_sample_backward(const verify_sample *sample, double gradient, const double *channel,
                            double *grad_channel, int64_t stride, double grad_place[3]);

static inline uint32_t verify_sample_flags(const verify_case *test)
{
    return test->zero_slope ? CLDF_ZERO_SLOPE_AT_MINUS_ONE : 0;
}

/* The step that DCN and attention share: one weighted 2-D sample of a run of channels that lie side
 * by side, added to as many outputs. */
typedef struct verify_point {
    int64_t image;                /* The input element of the run's first channel at pixel 0. */
    int64_t output;               /* The output element of that channel. */
    int64_t pair;                 /* The offset element of x, which y follows. */
    int64_t factor;               /* The element of the weight, */
    int factor_slot;              /* in this operand. */
    const verify_anchor *anchors; /* Optional. Those of x and y, in place of the operator's. */
    const double *weight;         /* Optional. In place of the element's value. */
} verify_point;

/* Adds the point's share to the output and to every gradient, and gives those by x and y. */
void verify_aggregate(verify_problem *problem, verify_point point, double by_place[2]);

#endif
