/* Aggregation with no weights on a GPU, in tiles of rows. docs/kernels.md describes the kernels. */
#ifndef CLDF_SAMPLING_TILED_TILED_H
#define CLDF_SAMPLING_TILED_TILED_H

#include "sampling/aggregate.h"

/* Why the job cannot run, or NULL. */
const char *cldf_tiled_aggregation_decline(const cldf_device *device, const cldf_aggregation *job);

void cldf_tiled_aggregate_forward(cldf_call *call, const cldf_aggregation *job);
void cldf_tiled_aggregate_backward(cldf_call *call, const cldf_aggregation *job);

#endif
