/* The product behind the path "binned": the columns' gradient of a chunk. */
#ifndef CLDF_OPS_DEFORM_CONV_BINNED_COLUMNS_H
#define CLDF_OPS_DEFORM_CONV_BINNED_COLUMNS_H

#include "ops/deform_conv/binned/chunks.h"

/* The weights, channels-last and padded: the caller's, or a copy in scratch. */
cldf_span cldf_binned_weights(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_layout *channels);
/* One launch. */
void cldf_binned_columns(cldf_call *call, const cldf_chunks *chunks, cldf_span weights,
                         cldf_rows rows, cldf_span columns);

#endif
