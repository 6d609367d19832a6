/* How the path "binned" cuts a call. cl/deform_conv/binned/params.h explains the terms. */
#ifndef CLDF_OPS_DEFORM_CONV_BINNED_CHUNKS_H
#define CLDF_OPS_DEFORM_CONV_BINNED_CHUNKS_H

#include "deform_conv/binned/params.h"
#include "ops/deform_conv/weights.h"

enum {
    CLDF_BINNED_VEC = 8,
    CLDF_BINNED_VECTOR_BYTES = 16,
    CLDF_BINNED_LINE = 64, /* Channels. A warp of the gather takes that many. */
};

typedef struct cldf_chunks {
    const cldf_conv_problem *p;
    cldf_sampler sampler;
    cldf_column_layout layout;
    cldf_bins bins;
    int64_t warps, slot_bytes;
    int64_t rows, index_chunks; /* The most of a chunk, and of an index. */
} cldf_chunks;

cldf_chunks cldf_chunks_of(const cldf_call *call, const cldf_conv_problem *p,
                           const cldf_channel_layout *channels);
/* rows start with a part. */
int64_t cldf_bins_of_rows(const cldf_chunks *chunks, int64_t rows);

#endif
