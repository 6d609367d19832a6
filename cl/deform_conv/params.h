/* Arguments of the convolution's kernels.
 *
 * A *segment* is a run of channels that share both a weight group and an offset group. Staging may
 * pad it with zeros. A weight group's sums run over its *terms*, which are ordered by block of
 * padded channels, then tap, then channel in the block. One block at one tap is a *slab*: channels
 * that one sample serves. */
#ifndef CLDF_CL_DEFORM_CONV_PARAMS_H
#define CLDF_CL_DEFORM_CONV_PARAMS_H

#include "common/params.h"

/* Finds the caller's weights, or their gradient. Everything counts elements. */
typedef struct cldf_weight_layout {
    int64_t output_stride, channel_stride, tap_stride[3];
    cldf_divisor kernel_size[3], taps;
    cldf_divisor slab, padded_segment, padded_channels; /* The last is per weight group. */
    int32_t segment, outputs, groups;                   /* outputs is per weight group. */
} cldf_weight_layout;

/* Partial sums of the weights' gradient. Output k of group g is number g * lines + k. */
typedef struct cldf_partial_layout {
    int64_t split_stride, output_stride, term_stride;
    int32_t splits, lines;
} cldf_partial_layout;

#endif
