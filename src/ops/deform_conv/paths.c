#include "ops/deform_conv/paths.h"

static const cldf_path *const paths[] = {
    &cldf_conv_cpu_path,    &cldf_conv_grouped_path, &cldf_conv_direct_path,
    &cldf_conv_halo_path,   &cldf_conv_binned_path,  &cldf_conv_scatter_path,
    &cldf_conv_tensor_path, &cldf_conv_gather_path,  &cldf_conv_portable_path,
};

const cldf_path_table cldf_deform_conv_paths = {"deformable convolution", paths, CLDF_COUNT(paths)};
