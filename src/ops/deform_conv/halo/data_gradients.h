/* The gradients of input, offset and mask on the "halo" path. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_DATA_GRADIENTS_H
#define CLDF_OPS_DEFORM_CONV_HALO_DATA_GRADIENTS_H

#include "ops/deform_conv/halo/blocking.h"

/* Whether it is expected to beat the paths that follow. */
bool cldf_halo_backward_wins(const cldf_device *device, const cldf_conv_problem *p);
/* The whole backward pass. Unless weight_gradient.h can, tiled products make the gradients of
 * weight and bias. */
void cldf_halo_backward(cldf_call *call, const cldf_conv_problem *p);

#endif
