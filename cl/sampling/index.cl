/* Inverts the sampling: sorts the samples of a range of rows into one list per cell.
 *
 * Cells are numbered by image, group, level and then row-major. An axis of size n has n + 1, from
 * the cell whose far corner is pixel 0. Samples that touch no pixel join no list.
 *
 * GROUP: the work-group size.
 * LISTS_BY_TAP: 1 if each tap of a group has cells of its own. */
#include "sampling/entry.cl"
#include "sampling/source.cl"

#define NO_CELL (-1)
/* Up to this length, each sample finds its place in a list by looking at all the others. */
#define SHORT_LIST 128

typedef struct listed {
    int cell;
    sample_id id;
    pixel p;
    sample s;
} listed;

/* The sample of this work-item. */
INLINE listed find_sample(points all, cldf_rows rows)
{
    const cldf_geometry *g = all.g;
    const sample_id id = sample_numbered(g, get_global_id(0));
    const pixel p = pixel_of_row(g, rows.first + min(id.row, rows.count - 1));
    const located l = locate(all, p, id.group, id.tap);
    uint cell = 0;
    UNROLLED (int a = 0; a < RANK; a++)
        cell = cell * (l.s.size[a] + 1) + l.s.cell[a] + 1;
    const int image = p.image - quotient(rows.first, g->rows);
    int plane = image * g->groups.value + id.group;
#if LISTS_BY_TAP
    plane = plane * g->taps.value + id.tap;
#endif
    cell += plane * g->cells + l.first_cell;
    return (listed){id.row < rows.count && touches_image(&l.s) ? (int)cell : NO_CELL, id, p, l.s};
}

/* One work-item counts one sample, and notes its rank: how many came to the cell before it. */
kernel GROUP_OF(GROUP) void count_samples(POINT_PARAMS, cldf_rows rows, BUFFER(counts),
                                          BUFFER(ranks))
{
    const int cell = find_sample(OPEN_POINTS, rows).cell;
    if (cell != NO_CELL)
        ((global uint *)OPEN(ranks))[get_global_id(0)] =
            atomic_inc((global uint *)OPEN(counts) + cell);
}

/* Ranks differ from run to run. For a repeatable order, one work-item first writes one sample's
 * number into its list. `crowded` gets the cells with long lists, after their count. */
kernel GROUP_OF(GROUP) void list_samples(POINT_PARAMS, cldf_rows rows, CONST_BUFFER(starts),
                                         CONST_BUFFER(ranks), BUFFER(numbers), BUFFER(crowded))
{
    const int cell = find_sample(OPEN_POINTS, rows).cell;
    if (cell == NO_CELL)
        return;
    const uint rank = ((global const uint *)OPEN(ranks))[get_global_id(0)];
    ((global uint *)OPEN(numbers))[((global const uint *)OPEN(starts))[cell] + rank] =
        get_global_id(0);
    global uint *cells = (global uint *)OPEN(crowded);
    if (rank == SHORT_LIST)
        cells[1 + atomic_inc(cells)] = cell;
}

/* One work-group sorts one long list at a time. Every comparison of this bitonic network puts the
 * smaller number first, so it works for any length by skipping partners past the end. */
kernel GROUP_OF(GROUP) void sort_long_lists(CONST_BUFFER(starts), global char *numbers_buffer,
                                            ulong numbers_offset, CONST_BUFFER(crowded))
{
    global const uint *cells = (global const uint *)OPEN(crowded);
    for (uint turn = get_group_id(0); turn < cells[0]; turn += get_num_groups(0)) {
#if RUSTICL
        /* Mesa 26.2's CPU device runs the loads of a loop that has no turns. */
        const uint cell = turn < cells[0] ? ((volatile global const uint *)cells)[1 + turn] : 0;
#else
        const uint cell = cells[1 + turn];
#endif
        global const uint *start = (global const uint *)OPEN(starts) + cell;
        global uint *list = (global uint *)OPEN(numbers) + start[0];
        const uint length = start[1] - start[0];
        for (uint run = 1, distance = 1; run < length;) {
            const uint flip = distance == run ? 2 * run - 1 : distance;
            for (uint pair = get_local_id(0); 2 * pair < length + distance; pair += GROUP) {
                const uint low = 2 * pair - (pair & (distance - 1)), high = low ^ flip;
                if (high < length) {
                    const uint a = list[low], b = list[high];
                    list[low] = min(a, b);
                    list[high] = max(a, b);
                }
            }
            barrier(CLK_GLOBAL_MEM_FENCE);
            run *= distance == 1 ? 2 : 1;
            distance = distance == 1 ? run : distance / 2;
        }
    }
}

/* How many of the list's numbers are smaller than `number`. */
INLINE uint sorted_rank(global const uint *list, uint length, uint number)
{
    uint rank = 0;
    if (length <= SHORT_LIST) {
#pragma unroll 4
        for (uint i = 0; i < length; i++)
            rank += list[i] < number;
        return rank;
    }
    for (uint end = length; rank < end;) {
        const uint middle = rank + (end - rank) / 2;
        if (list[middle] < number)
            rank = middle + 1;
        else
            end = middle;
    }
    return rank;
}

/* One work-item writes one sample's entry. The first of each block of entries also notes the
 * block's owner: its group if one cell holds the whole block. */
kernel GROUP_OF(GROUP) void write_entries(POINT_PARAMS, cldf_rows rows, CONST_BUFFER(starts),
                                          CONST_BUFFER(ranks), CONST_BUFFER(numbers), int sorted,
                                          int keys_per_row, BUFFER(entries), BUFFER(owners))
{
    const listed found = find_sample(OPEN_POINTS, rows);
    if (found.cell == NO_CELL)
        return;
    global const uint *start = (global const uint *)OPEN(starts) + found.cell;
    const uint first = start[0];
    const uint at = first + (sorted ? sorted_rank((global const uint *)OPEN(numbers) + first,
                                                  start[1] - first, get_global_id(0))
                                    : ((global const uint *)OPEN(ranks))[get_global_id(0)]);
    store_entry(OPEN(entries), at, key_of(&geometry, found.p, found.id, keys_per_row), &found.s);
    if (at % CLDF_INDEX_BLOCK == 0)
        ((global int *)OPEN(owners))[at / CLDF_INDEX_BLOCK] =
            at + CLDF_INDEX_BLOCK <= start[1] ? found.id.group : MIXED_BLOCK;
}
