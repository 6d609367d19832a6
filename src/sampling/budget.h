/* How much of a call's work is done at once: by the scratch that it needs, and by its duration. */
#ifndef CLDF_SAMPLING_BUDGET_H
#define CLDF_SAMPLING_BUDGET_H

#include "sampling/sampler.h"

/* The scratch that staged copies should aim for: what the tuning asks, within the limit. */
int64_t cldf_sampling_budget(const cldf_call *call);
/* The same for a chunk of the column matrix or of the inverted index. */
int64_t cldf_sampling_chunk_budget(const cldf_call *call);
/* The most images that a batch may have, if each needs bytes_per_image of scratch. */
int64_t cldf_sampler_batch_size(const cldf_call *call, const cldf_sampler *sampler,
                                int64_t bytes_per_image);
/* The most rows for one launch, with groups of `width` channels. Their samples' channels can be
 * numbered in 31 bits, which also keeps a launch short enough for a display's watchdog. */
int64_t cldf_rows_per_launch(const cldf_sampler *sampler, int64_t width);

#endif
