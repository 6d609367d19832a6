/* The lists of the bins, for the chunks of a range of rows. */
#ifndef CLDF_OPS_DEFORM_CONV_BINNED_INDEX_H
#define CLDF_OPS_DEFORM_CONV_BINNED_INDEX_H

#include "ops/deform_conv/binned/chunks.h"

typedef struct cldf_bin_index {
    const cldf_chunks *chunks;
    cldf_span slot_sums, tallies, counts, starts, slots, pieces, ranks, entries;
    cldf_rows rows; /* What it lists now. */
} cldf_bin_index;

/* The arguments for BIN_PARAMS. */
#define CLDF_BIN_ARGS(index)                                                                       \
    CLDF_VALUE((index)->chunks->bins), CLDF_SPAN((index)->counts), CLDF_SPAN((index)->tallies),    \
        CLDF_SPAN((index)->starts), CLDF_SPAN((index)->slots), CLDF_SPAN((index)->pieces)

cldf_bin_index cldf_bin_index_reserve(cldf_call *call, const cldf_chunks *chunks);

/* The steps of building it, which are one launch each. */
void cldf_bin_index_clear(cldf_call *call, cldf_bin_index *index, cldf_rows rows);
void cldf_bin_index_count(cldf_call *call, const cldf_bin_index *index);
void cldf_bin_index_place(cldf_call *call, const cldf_bin_index *index);
/* It also stores the slopes of the samples that join no list. */
void cldf_bin_index_fill(cldf_call *call, const cldf_bin_index *index);

#endif
