/* The forward pass of the "halo" path. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_FORWARD_H
#define CLDF_OPS_DEFORM_CONV_HALO_FORWARD_H

#include "ops/deform_conv/halo/stages.h"

/* Whether the kernel can run this problem, which the path has accepted, and if so how. */
bool cldf_halo_plan_forward(const cldf_device *device, const cldf_conv_problem *p,
                            cldf_stage_plan *plan);
/* Whether it is then faster than a tiled product. */
bool cldf_halo_forward_wins(const cldf_device *device, const cldf_conv_problem *p);
void cldf_halo_forward(cldf_call *call, const cldf_stage_plan *plan);

#endif
