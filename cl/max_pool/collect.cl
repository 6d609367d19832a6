/* Stores through local memory. Rows of odd width make the backward's stores fill each memory sector
 * piecemeal, which GPUs are slow at. In a dense tensor, a work-group with whole strips of rows has
 * one run of results, so it can collect them first and then write aligned vectors. */
#include "max_pool/tile.cl"

/* The work-group's results, as elements of a dense tensor. */
typedef struct result_run {
    index_t first;
    int count;
} result_run;

#define LINE_BYTES 128
#define COLLECTED_VECTORS ((int)(COLLECT * ROWS * CELL * sizeof(STORED) + LINE_BYTES) / 16)

INLINE index_t strip_start(const cldf_pool_tiling *tiling, const int size[3], int item)
{
    int slice = quotient(item, tiling->columns);
    const int strip = peel(&slice, tiling->rows);
    return (slice * (index_t)size[1] + strip * ROWS) * size[2];
}

INLINE result_run find_run(const cldf_pool_tiling *tiling, const int size[3])
{
    const int item = get_group_id(0) * tiling->group_items;
    const index_t first = strip_start(tiling, size, item);
    const index_t end = strip_start(tiling, size, min(item + tiling->group_items, tiling->items));
    return (result_run){first, (int)(end - first)};
}

/* Local memory mirrors global memory from the start of a cache line. */
INLINE int lead_of(global const void *address)
{
    return (int)((size_t)address % LINE_BYTES);
}

INLINE void write_run(global char *to, int bytes, local const uint4 *collected)
{
    const int id = get_local_id(0), first = lead_of(to), end = first + bytes;
    const int first_vector = (first + 15) / 16, end_vector = MAX(end / 16, first_vector);
    UNROLLED (int pass = 0; pass < COLLECTED_VECTORS; pass += COLLECT) {
        const int v = pass + id;
        if (v >= first_vector && v < end_vector)
            *VECTORS(global uint4, to + (v * 16 - first)) = collected[v];
    }
    if (id >= 16)
        return;
    const int head = first + id, tail = end_vector * 16 + id;
    if (head < min(first_vector * 16, end))
        to[head - first] = ((local const char *)collected)[head];
    if (tail < end)
        to[tail - first] = ((local const char *)collected)[tail];
}
