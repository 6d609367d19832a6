/* The forward pass of the "halo" path. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_FORWARD_H
#define CLDF_OPS_DEFORM_CONV_HALO_FORWARD_H

#include "ops/deform_conv/halo/blocking.h"

/* Whether the kernel can run this problem, which the path has accepted, and if so how. */
bool cldf_halo_blocking_forward(const cldf_device *device, const cldf_conv_problem *p,
                                cldf_halo_blocking *blocking);
void cldf_halo_forward(cldf_call *call, const cldf_halo_blocking *blocking);

#endif
