/* What the host passes to the pooling kernels. Spatial arrays are depth, height, width. */
#ifndef CLDF_CL_MAX_POOL_PARAMS_H
#define CLDF_CL_MAX_POOL_PARAMS_H

#include "common/params.h"

typedef struct cldf_pool_strides {
    int64_t batch, channel, depth, row, column;
} cldf_pool_strides;

typedef struct cldf_pool_tensors {
    cldf_pool_strides input, output, indices;
    int32_t in[3], out[3];
} cldf_pool_tensors;

/* How the tiled kernels number their work-items. Fastest first, channels-last counts inner,
 * columns, channels, rows, depth, batch; channels-first has no inner, and channels after depth. */
typedef struct cldf_pool_tiling {
    cldf_divisor inner, columns, channels, rows, depth;
    int32_t items;
    int32_t group_items;     /* Those that work in each work-group, when it collects its results. */
    int32_t last_lane_start; /* The greatest channel or column at which a vector still fits. */
} cldf_pool_tiling;

typedef struct cldf_pool_axis {
    cldf_divisor stride, dilation;
    int32_t taps, pad;
} cldf_pool_axis;

/* One launch of the portable kernels covers the result's elements first .. end - 1. */
typedef struct cldf_pool_walk {
    int64_t first, end, channel_count;
    cldf_divisor channels, size[3];
    cldf_pool_axis axis[3];
    int32_t channels_fastest, padding;
} cldf_pool_walk;

typedef struct cldf_pool_sizes {
    cldf_divisor size[3];
} cldf_pool_sizes;

#endif
