/* Arguments of the kernels for many small weight groups, with as many outputs as channels each.
 *
 * A *bundle* is 64 neighbouring channels, which fill a cache line: some whole weight groups within
 * one offset group. A warp takes 16 rows of a bundle at a time. */
#ifndef CLDF_CL_DEFORM_CONV_GROUPED_PARAMS_H
#define CLDF_CL_DEFORM_CONV_GROUPED_PARAMS_H

#include "common/params.h"

#define CLDF_BUNDLE_CHANNELS 64
#define CLDF_BUNDLE_ROWS 16

typedef struct cldf_bundles {
    cldf_divisor all, per_offset_group;
    int32_t rows; /* Through all images of the batch. */
} cldf_bundles;

#endif
