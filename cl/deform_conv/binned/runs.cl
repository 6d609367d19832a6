/* The entries that reach a bin's pixels, numbered through its four runs. */
#ifndef DEFORM_CONV_BINNED_RUNS_CL
#define DEFORM_CONV_BINNED_RUNS_CL

#include "deform_conv/binned/bins.cl"

typedef struct runs {
    global const char *entries;
    int ends[RUNS];
    int shifts[RUNS]; /* From a number in the run to its place among all entries. */
} runs;

INLINE void find_runs(runs *found, global const int *counts, global const int *starts,
                      const cldf_bins *bins, int number)
{
    int count = 0;
    UNROLLED (int run = 0; run < RUNS; run++) {
        const int bin = bin_of_run(bins, number, run), lists = max(bin, 0) * LISTS;
        const int first = starts[lists + first_list_of_run(run)], last = last_list_of_run(run);
        const int end = last + 1 < LISTS ? starts[lists + last + 1]
                                         : starts[lists + last] + counts[lists + last];
        found->shifts[run] = first - count;
        found->ends[run] = count += bin >= 0 ? end - first : 0;
    }
}

/* Its cell counts from this bin's first. */
INLINE entry entry_numbered(const runs *from, int number)
{
    int shift = from->shifts[0];
    uint away = 0;
    UNROLLED (int r = 1; r < RUNS; r++)
        if (number >= from->ends[r - 1]) {
            shift = from->shifts[r];
            away = key_with_cell(0, (int2)(r / 2 * CLDF_BIN_HEIGHT, r % 2 * CLDF_BIN_WIDTH));
        }
    entry e = load_entry(from->entries, number + shift);
    e.key = (uint)e.key + away;
    return e;
}

/* The share of an entry that goes to a line or a column of the bin. */
INLINE float share_along(const entry *e, int axis, int place)
{
    const int2 cell = cell_of_key(e->key);
    const int far = axis ? cell.y : cell.x;
    /* As conditions, these would become branches. */
    return as_float((as_int(e->fraction[axis]) & -(far == place)) |
                    (as_int(1 - e->fraction[axis]) & -(far == place + 1)));
}

INLINE bool touches_pixel(const entry *e, int2 place)
{
    const uint2 ahead = as_uint2(cell_of_key(e->key) - place);
    return ahead.x < 2 && ahead.y < 2;
}

#endif
