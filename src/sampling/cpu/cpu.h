/* Aggregation with no weights on a CPU. */
#ifndef CLDF_SAMPLING_CPU_CPU_H
#define CLDF_SAMPLING_CPU_CPU_H

#include "sampling/aggregate.h"

/* Whether a group's sums are few enough for the kernels to hold. */
bool cldf_cpu_aggregation_fits(const cldf_aggregation *job);

void cldf_cpu_aggregate_forward(cldf_call *call, const cldf_aggregation *job);
void cldf_cpu_aggregate_backward(cldf_call *call, const cldf_aggregation *job);

#endif
