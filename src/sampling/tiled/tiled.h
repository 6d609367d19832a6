/* Aggregation with no weights on a GPU, in tiles of rows. docs/architecture.md describes the
 * kernels. */
#ifndef CLDF_SAMPLING_TILED_TILED_H
#define CLDF_SAMPLING_TILED_TILED_H

#include "sampling/fusion.h"

/* Why the job cannot run, or NULL. */
const char *cldf_tiled_aggregation_decline(const cldf_device *device, const cldf_aggregation *job);

extern const cldf_aggregation_pass cldf_tiled_forward_pass, cldf_tiled_backward_pass;

#endif
