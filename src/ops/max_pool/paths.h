/* The ways to run max pooling. Each takes a cldf_pool_problem. */
#ifndef CLDF_OPS_MAX_POOL_PATHS_H
#define CLDF_OPS_MAX_POOL_PATHS_H

#include "ops/dispatch.h"

extern const cldf_path cldf_pool_cpu, cldf_pool_channels_last, cldf_pool_channels_first,
    cldf_pool_portable;
extern const cldf_path_table cldf_max_pool_paths;

#endif
