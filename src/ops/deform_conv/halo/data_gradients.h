/* The gradients of input, offset and mask on the "halo" path. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_DATA_GRADIENTS_H
#define CLDF_OPS_DEFORM_CONV_HALO_DATA_GRADIENTS_H

#include "ops/deform_conv/halo/blocking.h"

/* Whether the kernel can run this problem, which the path has accepted, and if so how. */
bool cldf_halo_blocking_backward(const cldf_device *device, const cldf_conv_problem *p,
                                 cldf_halo_blocking *blocking);
/* Whether it is expected to beat the paths that follow. */
bool cldf_halo_backward_wins(const cldf_device *device, const cldf_conv_problem *p);
/* The whole backward pass. Tiled products make the gradients of weight and bias. */
void cldf_halo_backward(cldf_call *call, const cldf_halo_blocking *blocking);

#endif
