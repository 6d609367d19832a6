/* Sends gradients back through the samples: to the sampled images, the offsets and the masks. */
#ifndef CLDF_SAMPLING_BACKWARD_H
#define CLDF_SAMPLING_BACKWARD_H

#include "sampling/budget.h"
#include "sampling/source.h"

typedef enum cldf_spread {
    CLDF_SPREAD_GATHER,  /* Through the inverted index. */
    CLDF_SPREAD_SCATTER, /* With the device's float atomics. */
} cldf_spread;

typedef struct cldf_sampling_backward {
    const cldf_sampler
        *sampler;            /* One batch. Its grad_offset and grad_mask are written if present. */
    const cldf_image *image; /* As kernels read it. Only those two need it. */
    const cldf_image *gradient; /* The caller's, of the batch; or NULL. */
    cldf_staging staging;       /* How the caller's channels map to the source's. */
    cldf_spread spread;
    cldf_source_lines source;
    /* With CLDF_SOURCE_COLUMNS, writes the lines of some rows; source.lines is then not set. Its
     * workspace has producer_row_bytes for each. Those two are the first scratch that is taken. */
    void (*produce)(cldf_call *call, const void *user, cldf_rows rows, cldf_span lines,
                    cldf_span workspace);
    const void *user;
    int64_t producer_row_bytes;
} cldf_sampling_backward;

/* Asks for AMD's own float add. That has run only on an emulator, so it is off by default. */
extern const cldf_knob cldf_amd_add_knob;

/* Why CLDF_SPREAD_SCATTER cannot run, or NULL. */
const char *cldf_scatter_decline(const cldf_device *device, uint32_t dtype, uint32_t flags);

/* Works in chunks within the scratch budget, and gives its scratch back. */
void cldf_sample_backward(cldf_call *call, const cldf_sampling_backward *job);

#endif
