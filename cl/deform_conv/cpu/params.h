/* What the host and the convolution's CPU kernels agree on.
 *
 * Input channels are padded with zeros, so that a vector never spans two groups of either kind.
 * A weight group's *depth* is its taps times its padded channels, with channels fastest.
 * In a depthwise layer each offset group counts as a weight group, with as many outputs. */
#ifndef CLDF_CL_DEFORM_CONV_CPU_PARAMS_H
#define CLDF_CL_DEFORM_CONV_CPU_PARAMS_H

#include "common/params.h"

#define CLDF_CPU_VEC 8           /* Channels that are sampled at once. */
#define CLDF_CPU_BLOCK_ROWS 48   /* Output positions per work-item. */
#define CLDF_CPU_BLOCK_WIDTH 256 /* Columns of a product that a work-item sums at once. */
#define CLDF_CPU_WEIGHT_DEPTH 64 /* Depth per work-item of the weight gradient. */
#define CLDF_CPU_WEIGHT_SIDE 16  /* Outputs and channels per work-item that moves weights. */

typedef struct cldf_cpu_channels {
    int32_t groups;
    cldf_divisor per_group, per_offset_group; /* Padded input channels. */
    int32_t outputs, padded_outputs;          /* Per weight group. */
} cldf_cpu_channels;

#endif
