/* The convolution as tiled products, on any engine. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_PASSES_H
#define CLDF_OPS_DEFORM_CONV_TILED_PASSES_H

#include "ops/deform_conv/tiled/product.h"

void cldf_tiled_forward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine);
/* `data` is the product behind the gradients of input, offset and mask: CLDF_PRODUCT_COLUMNS and a
 * gather, or CLDF_PRODUCT_FUSED. */
void cldf_tiled_backward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine,
                         cldf_product_kind data);

#endif
