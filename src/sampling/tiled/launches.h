/* The kernels of cl/sampling/tiled, each for one batch. Images are as kernels read them. */
#ifndef CLDF_SAMPLING_TILED_LAUNCHES_H
#define CLDF_SAMPLING_TILED_LAUNCHES_H

#include "sampling/aggregate.h"

enum { CLDF_MOST_LANES = 32 };

void cldf_teams_forward(cldf_call *call, const cldf_aggregation_batches *b);
/* Writes those of the batch's grad_offset and grad_mask that are present. */
void cldf_teams_slopes(cldf_call *call, const cldf_aggregation_batches *b);

/* Whether the sorting scatter can run, and the tuning wants it. */
bool cldf_sorted_scatter_suits(const cldf_call *call, const cldf_sampler *sampler, int64_t width);
/* sums are dense f32, and start at 0. */
void cldf_sorted_scatter(cldf_call *call, const cldf_aggregation_batches *b,
                         const cldf_image *sums);

/* The same for shards. gradient is evenly spaced. */
bool cldf_shards_suit(const cldf_call *call, const cldf_sampler *sampler, int64_t positions);
void cldf_gather_shards(cldf_call *call, const cldf_aggregation_batches *b,
                        const cldf_image *gradient);

#endif
