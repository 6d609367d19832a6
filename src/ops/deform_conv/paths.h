/* The paths of deformable convolution. Each takes a cldf_conv_problem with at least one image. */
#ifndef CLDF_OPS_DEFORM_CONV_PATHS_H
#define CLDF_OPS_DEFORM_CONV_PATHS_H

#include "ops/deform_conv/problem.h"
#include "ops/dispatch.h"

extern const cldf_path_table cldf_deform_conv_paths;

extern const cldf_path cldf_conv_cpu_path;
extern const cldf_path cldf_conv_direct_path;
extern const cldf_path cldf_conv_grouped_path;
extern const cldf_path cldf_conv_binned_path;
extern const cldf_path cldf_conv_halo_path;
extern const cldf_path cldf_conv_scatter_path;
extern const cldf_path cldf_conv_tensor_path;
extern const cldf_path cldf_conv_gather_path;
extern const cldf_path cldf_conv_portable_path;

#endif
