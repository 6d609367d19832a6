/* Aggregation with no weights on a CPU. */
#ifndef CLDF_SAMPLING_CPU_CPU_H
#define CLDF_SAMPLING_CPU_CPU_H

#include "sampling/aggregate.h"

/* Why the job cannot run, or NULL. */
const char *cldf_cpu_aggregation_decline(const cldf_device *device, const cldf_aggregation *job);

void cldf_cpu_aggregate_forward(cldf_call *call, const cldf_aggregation *job);
void cldf_cpu_aggregate_backward(cldf_call *call, const cldf_aggregation *job);

#endif
