/* The gradients of weight and bias on the "halo" path. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_WEIGHT_GRADIENT_H
#define CLDF_OPS_DEFORM_CONV_HALO_WEIGHT_GRADIENT_H

#include "ops/deform_conv/halo/stages.h"
#include "ops/deform_conv/tiled/passes.h"

typedef struct cldf_halo_weights {
    cldf_parameter_pass pass;
    cldf_stage_plan plan;
    cldf_partials sums;
} cldf_halo_weights;

/* The pass, which lies in *weights; or NULL where a tiled product is faster or there is no room. */
cldf_parameter_pass *cldf_halo_weights_for(const cldf_device *device, const cldf_conv_problem *p,
                                           cldf_halo_weights *weights);

#endif
