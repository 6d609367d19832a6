/* The data gradients of the "scatter" path: one kernel from the output's gradient to atomic adds.
 */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_FUSED_SCATTER_H
#define CLDF_OPS_DEFORM_CONV_TILED_FUSED_SCATTER_H

#include "ops/deform_conv/tiled/product.h"

typedef struct cldf_fused_scatter {
    const cldf_product *product;
    cldf_span packed;
    const cldf_sampler *batch;
    cldf_staging staging;
    const cldf_image *input;       /* Laid out exactly as staging would. */
    const cldf_image *grad_output; /* Flat. */
    const cldf_image *gradient;    /* The caller's, of the batch; or NULL. */
} cldf_fused_scatter;

/* Works in runs of images within the scratch budget, and gives its scratch back. */
void cldf_run_fused_scatter(cldf_call *call, const cldf_fused_scatter *job);

#endif
