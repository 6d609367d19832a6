#include "sampling/index.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "prims/fill.h"
#include "prims/scan.h"

enum { WORD = 4, INDEX_GROUP = 256 };

const char *cldf_index_decline(const cldf_sampler *sampler)
{
    return cldf_mul_sat(sampler->cells, sampler->groups) > CLDF_MAX_COUNT
               ? "an image has 2^31 or more cells in all its groups"
               : NULL;
}

static int64_t entry_bytes(const cldf_sampler *sampler)
{
    return (sampler->rank == 3 ? 8 : 4) * cldf_dtype_size(cldf_dtype_real(sampler->dtype));
}

static bool is_sorted(const cldf_call *call)
{
    return (call->flags & CLDF_DETERMINISTIC) != 0;
}

int64_t cldf_index_row_bytes(const cldf_call *call, const cldf_sampler *sampler)
{
    return sampler->groups * sampler->taps *
           (entry_bytes(sampler) + WORD * (1 + is_sorted(call)) + 1);
}

int64_t cldf_index_image_bytes(const cldf_sampler *sampler)
{
    return 2 * WORD * sampler->cells * sampler->groups;
}

/* The counts of the cells, and one more whose start is the number of entries. */
static int64_t count_words(const cldf_sampler *sampler, int64_t rows)
{
    const int64_t cells = cldf_ceil_div(rows, sampler->rows) * sampler->groups * sampler->cells;
    return cldf_round_up(cells + 1, CLDF_SCAN_MULTIPLE);
}

cldf_index cldf_index_reserve(cldf_call *call, const cldf_sampler *sampler, int64_t rows)
{
    const int64_t samples = rows * sampler->groups * sampler->taps;
    const int64_t words = count_words(sampler, rows), blocks = samples / CLDF_INDEX_BLOCK + 1;
    cldf_index index = {0};
    /* The list of crowded cells follows the counts, so that one launch zeroes its length too. */
    index.counts = cldf_call_scratch(call, WORD * (words + 4 + blocks));
    index.starts = cldf_call_scratch(call, WORD * words);
    index.totals = cldf_call_scratch(call, cldf_min(CLDF_SCAN_SCRATCH_BYTES, words));
    index.ranks = cldf_call_scratch(call, WORD * cldf_sampler_numbers(sampler, rows));
    index.entries = cldf_call_scratch(call, entry_bytes(sampler) * samples);
    index.owners = cldf_call_scratch(call, WORD * blocks);
    if (is_sorted(call))
        index.numbers = cldf_call_scratch(call, WORD * samples);
    return index;
}

void cldf_index_build(cldf_call *call, const cldf_sampler *sampler, const cldf_source_lines *source,
                      cldf_index *index, cldf_rows rows)
{
    const int group = cldf_call_group_size(call, INDEX_GROUP);
    /* The index reads no channels, so one program serves every vector width. */
    const cldf_source_lines keys = {
        .kind = source->kind, .dtype = sampler->dtype, .vec = 1, .mix = 1};
    cldf_spec spec = cldf_source_spec(sampler, &keys, "sampling/index.cl");
    cldf_define(&spec, "GROUP", group);
    if (sampler->lists_by_tap)
        cldf_define(&spec, "LISTS_BY_TAP", 1);
    const cldf_grid grid = cldf_grid_over(cldf_sampler_numbers(sampler, rows.count), group);
    const int64_t words = count_words(sampler, rows.count);

    index->rows = rows;
    cldf_zero_scratch(call, index->counts, WORD * (words + 1));
    CLDF_LAUNCH(call, &spec, "count_samples", grid, CLDF_POINT_ARGS(sampler), CLDF_VALUE(rows),
                CLDF_SPAN(index->counts), CLDF_SPAN(index->ranks));
    cldf_scan(call, index->counts, index->starts, index->totals, words);
    if (is_sorted(call)) {
        const cldf_span crowded = cldf_span_at(index->counts, WORD * words);
        CLDF_LAUNCH(call, &spec, "list_samples", grid, CLDF_POINT_ARGS(sampler), CLDF_VALUE(rows),
                    CLDF_SPAN(index->starts), CLDF_SPAN(index->ranks), CLDF_SPAN(index->numbers),
                    CLDF_SPAN(crowded));
        const int64_t sorters = cldf_min(grid.groups[0], 8 * call->device->compute_units);
        CLDF_LAUNCH(call, &spec, "sort_long_lists", CLDF_GRID(group, sorters, 1, 1),
                    CLDF_SPAN(index->starts), CLDF_SPAN(index->numbers), CLDF_SPAN(crowded));
    }
    CLDF_LAUNCH(call, &spec, "write_entries", grid, CLDF_POINT_ARGS(sampler), CLDF_VALUE(rows),
                CLDF_SPAN(index->starts), CLDF_SPAN(index->ranks), CLDF_SPAN(index->numbers),
                CLDF_INT(is_sorted(call)), CLDF_INT(source->keys_per_row),
                CLDF_SPAN(index->entries), CLDF_SPAN(index->owners));
}
