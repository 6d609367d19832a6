#include "ops/deform_conv/binned/index.h"

#include "prims/fill.h"

enum {
    WORD = 4,
    VECTOR_BYTES = CLDF_BINNED_VECTOR_BYTES,
    GROUP = 256,
    COUNTING_GROUP = 1024, /* The more samples, the more of them share a list. */
};

/* What must start as zeros comes first. */
cldf_bin_index cldf_bin_index_reserve(cldf_call *call, const cldf_chunks *chunks)
{
    const int64_t count = chunks->index_chunks, bins = count * chunks->bins.chunk_bins.value;
    const int64_t numbers = cldf_sampler_numbers(&chunks->sampler, count * chunks->rows);
    cldf_bin_index index = {.chunks = chunks};
    index.slot_sums = cldf_call_scratch(call, chunks->bins.slots * chunks->slot_bytes);
    index.tallies = cldf_call_scratch(call, (1 + count) * 2 * WORD);
    index.counts = cldf_call_scratch(call, bins * VECTOR_BYTES);
    index.starts = cldf_call_scratch(call, bins * VECTOR_BYTES);
    index.slots = cldf_call_scratch(call, bins * WORD);
    index.pieces = cldf_call_scratch(call, count * chunks->bins.extra_pieces * 2 * WORD);
    index.ranks = cldf_call_scratch(call, numbers * WORD);
    index.entries = cldf_call_scratch(call, numbers * VECTOR_BYTES);
    return index;
}

/* The slots' sums are cleared only once: the gather leaves them zeros again. */
void cldf_bin_index_clear(cldf_call *call, cldf_bin_index *index, cldf_rows rows)
{
    const cldf_span first = rows.first == 0 ? index->slot_sums : index->tallies;
    index->rows = rows;
    cldf_zero_scratch(call, first, index->starts.offset - first.offset);
}

static cldf_spec spec_of(const cldf_bin_index *index)
{
    return cldf_sampler_spec(&index->chunks->sampler, "deform_conv/binned/index.cl",
                             CLDF_BINNED_VEC);
}

static cldf_grid over_samples(const cldf_call *call, const cldf_bin_index *index, int group)
{
    return cldf_grid_over(cldf_sampler_numbers(&index->chunks->sampler, index->rows.count),
                          cldf_call_group_size(call, group));
}

void cldf_bin_index_count(cldf_call *call, const cldf_bin_index *index)
{
    const cldf_chunks *chunks = index->chunks;
    const cldf_spec spec = spec_of(index);
    CLDF_LAUNCH(call, &spec, "binned_count", over_samples(call, index, COUNTING_GROUP),
                CLDF_POINT_ARGS(&chunks->sampler), CLDF_VALUE(chunks->bins),
                CLDF_VALUE(index->rows), CLDF_SPAN(index->counts), CLDF_SPAN(index->ranks));
}

void cldf_bin_index_place(cldf_call *call, const cldf_bin_index *index)
{
    const cldf_spec spec = spec_of(index);
    const int64_t bins = cldf_bins_of_rows(index->chunks, index->rows.count);
    CLDF_LAUNCH(call, &spec, "binned_place", cldf_grid_over(bins, GROUP), CLDF_BIN_ARGS(index),
                CLDF_INT(bins));
}

void cldf_bin_index_fill(cldf_call *call, const cldf_bin_index *index)
{
    const cldf_chunks *chunks = index->chunks;
    const cldf_spec spec = spec_of(index);
    CLDF_LAUNCH(call, &spec, "binned_list", over_samples(call, index, GROUP),
                CLDF_POINT_ARGS(&chunks->sampler), CLDF_VALUE(chunks->bins),
                CLDF_VALUE(index->rows), CLDF_SPAN(index->starts), CLDF_SPAN(index->ranks),
                CLDF_SPAN(index->entries), CLDF_SLOPE_ARGS(&chunks->sampler));
}
