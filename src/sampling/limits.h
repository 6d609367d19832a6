/* Refuses what the kernels' 31-bit counts cannot hold. */
#ifndef CLDF_SAMPLING_LIMITS_H
#define CLDF_SAMPLING_LIMITS_H

#include "prims/window.h"

/* Every count that kernels keep in an int stays below this, with room for rounding up. */
enum { CLDF_MAX_COUNT = INT32_MAX - (1 << 20) };

/* An image's positions, and a row's work. */
cldf_status cldf_sampler_check_window(const cldf_sliding *window);
cldf_status cldf_sampler_check_row(int64_t channels, int64_t taps);

#endif
