/* The inverted index, and the gather that turns it into the gradient of the sampled images. */
#ifndef CLDF_SAMPLING_INDEX_H
#define CLDF_SAMPLING_INDEX_H

#include "sampling/source.h"

typedef struct cldf_index {
    cldf_span counts, starts, totals, ranks, entries, owners;
    cldf_span numbers; /* Only for a repeatable order. */
    cldf_rows rows;    /* What it lists now. */
} cldf_index;

/* Why the sampler's cells cannot be indexed, or NULL. */
const char *cldf_index_decline(const cldf_sampler *sampler);
/* Scratch that an index needs for each of its rows, and for each image that they touch. */
int64_t cldf_index_row_bytes(const cldf_call *call, const cldf_sampler *sampler);
int64_t cldf_index_image_bytes(const cldf_sampler *sampler);
/* rows are whole images, or a part of one. */
cldf_index cldf_index_reserve(cldf_call *call, const cldf_sampler *sampler, int64_t rows);
void cldf_index_build(cldf_call *call, const cldf_sampler *sampler, const cldf_source_lines *source,
                      cldf_index *index, cldf_rows rows);

/* Scratch that gathering from this many rows needs. */
int64_t cldf_gather_bytes(const cldf_sampler *sampler, int64_t width, int64_t rows);
/* The first step of cldf_gather, for any program that includes cl/sampling/lists.cl. */
void cldf_sum_blocks(cldf_call *call, const cldf_spec *spec, const cldf_sampler *sampler,
                     const cldf_source_lines *source, const cldf_index *index, cldf_span scratch,
                     cldf_rows rows, int group);
/* Writes, or with `add` adds, the gradient of the images that `rows` touch. rows are all of the
 * index's, or whole images among them. gradient starts at the first such image. */
void cldf_gather(cldf_call *call, const cldf_sampler *sampler, const cldf_source_lines *source,
                 const cldf_index *index, cldf_span scratch, cldf_rows rows,
                 const cldf_image *gradient, bool add);

#endif
