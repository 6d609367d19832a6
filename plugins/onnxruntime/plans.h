/* The plans of a convolution node whose weight is constant. Each holds a packed copy of the weight,
 * so only those of the latest few input shapes are kept. */
#ifndef CLDF_ONNXRUNTIME_PLANS_H
#define CLDF_ONNXRUNTIME_PLANS_H

#include "node.h"

typedef struct plan_cache plan_cache;

/* NULL if out of memory. */
plan_cache *plans_create(void);
/* Safe with NULL. */
void plans_destroy(plan_cache *cache);
/* As cldf_deform_conv_forward. Calls may overlap, and all have the same weight and window. */
cldf_status plans_convolve(plan_cache *cache, cldf_context *ctx, const cldf_deform_conv *op,
                           const cldf_tensor *output, const cldf_launch *launch);

#endif
