#include "ops/max_pool/paths.h"

static const cldf_path *const paths[] = {
    &cldf_pool_cpu,
    &cldf_pool_channels_last,
    &cldf_pool_channels_first,
    &cldf_pool_portable,
};

const cldf_path_table cldf_max_pool_paths = {"max_pool", paths, CLDF_COUNT(paths)};
