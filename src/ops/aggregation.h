/* What DCN and attention have in common once validated: each output is a weighted sum of samples
 * of its own channel. Both operators run on these paths. */
#ifndef CLDF_OPS_AGGREGATION_H
#define CLDF_OPS_AGGREGATION_H

#include "ops/dispatch.h"
#include "sampling/fusion.h"

typedef struct cldf_aggregation_problem {
    cldf_sampler sampler;
    /* Reads the input, or its gradient, as images. */
    cldf_image (*image_of)(const cldf_view *view, int64_t groups);
    cldf_view input, offset, mask;
    cldf_view output; /* In the backward pass, its gradient. */
    cldf_view grad_input, grad_offset, grad_mask;
    cldf_view unused_gradient; /* A part of grad_offset that is set to zero. May be empty. */
    cldf_fusion fusion;
} cldf_aggregation_problem;

extern const cldf_path_table cldf_dcn_paths, cldf_deform_attn_paths;

cldf_status cldf_aggregation_dispatch(cldf_context *ctx, const cldf_path_table *table,
                                      cldf_direction direction, cldf_aggregation_problem *problem,
                                      const cldf_launch *launch);

#endif
