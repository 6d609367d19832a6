/* The kernels of cl/sampling/tiled, each for one batch. Images are as kernels read them, and
 * `order` is from cldf_order_rows, or NULL. */
#ifndef CLDF_SAMPLING_TILED_LAUNCHES_H
#define CLDF_SAMPLING_TILED_LAUNCHES_H

#include "sampling/aggregate.h"

enum { CLDF_MOST_LANES = 32 };

/* The scratch for the order of one image's rows, or 0 if ordering them would not pay. */
int64_t cldf_order_bytes(const cldf_call *call, const cldf_sampler *sampler);
/* Its kernel is part of the scatter's program, so that more queries cause no new build. */
void cldf_order_define(const cldf_call *call, const cldf_sampler *sampler, cldf_spec *spec);
void cldf_order_rows(cldf_call *call, const cldf_spec *spec, const cldf_sampler *batch,
                     cldf_span order);

void cldf_teams_forward(cldf_call *call, const cldf_aggregation_batches *b);
/* Writes those of the batch's grad_offset and grad_mask that are present. Also clears `sums`, which
 * are dense f32, or NULL. */
void cldf_teams_slopes(cldf_call *call, const cldf_aggregation_batches *b, const cldf_span *order,
                       const cldf_image *sums);

/* Whether the sorting scatter can run, and the tuning wants it. */
bool cldf_sorted_scatter_suits(const cldf_call *call, const cldf_sampler *sampler, int64_t width);
cldf_spec cldf_sorted_scatter_spec(const cldf_call *call, const cldf_sampler *batch, int64_t width);
/* sums are dense f32, and start at 0. */
void cldf_sorted_scatter(cldf_call *call, const cldf_aggregation_batches *b, const cldf_span *order,
                         const cldf_image *sums);

/* The same for shards, which write the slopes too. gradient is evenly spaced. */
bool cldf_shards_suit(const cldf_call *call, const cldf_sampler *sampler);
void cldf_shards_backward(cldf_call *call, const cldf_aggregation_batches *b,
                          const cldf_image *gradient);

#endif
