/* Sums the lists of the inverted index. `starts` begins at the first cell of the images in hand. */
#ifndef SAMPLING_LISTS_CL
#define SAMPLING_LISTS_CL

#include "sampling/entry.cl"
#include "sampling/source.cl"

#define INDEX_PARAMS CONST_BUFFER(starts), CONST_BUFFER(entries)
#define BATCH 4 /* Entries whose loads are in flight together. */

/* Where the sums of a block's entries for one corner lie. Blocks count from the images' first. */
INLINE index_t block_sum_at(uint block, int corner, int width, int vector)
{
    return ((index_t)block * CORNERS + corner) * width + vector;
}

/* Adds entries first .. end - 1 of one cell to the sums for its corners. */
INLINE void add_entries(vec sums[CORNERS], global const char *entries, uint first, uint end,
                        source from, int group, int vector)
{
    for (; first < end; first += BATCH) {
        entry e[BATCH];
        vec gradient[BATCH];
        UNROLLED (int i = 0; i < BATCH; i++)
            e[i] = load_entry(entries, min(first + i, end - 1));
        UNROLLED (int i = 0; i < BATCH; i++)
            gradient[i] = load_source(from, e[i].key, group, vector);
        UNROLLED (int i = 0; i < BATCH; i++)
            if (first + i < end)
                UNROLLED (int k = 0; k < CORNERS; k++)
                    sums[k] += corner_weight(e[i].fraction, k, e[i].mask, NO_AXIS) * gradient[i];
    }
}

/* One work-item sums one vector of one block of entries, if a single cell holds the whole block.
 * That bounds the serial work in gather, however many samples aim at one place. */
kernel void sum_blocks(cldf_geometry geometry, SOURCE_PARAMS, INDEX_PARAMS, CONST_BUFFER(owners),
                       int cells, cldf_divisor vectors, BUFFER(block_sums))
{
    global const uint *start = (global const uint *)OPEN(starts);
    int block = get_global_id(0);
    const int vector = peel(&block, vectors);
    const uint first = (start[0] / CLDF_INDEX_BLOCK + block) * CLDF_INDEX_BLOCK;
    if (first < start[0] || first + CLDF_INDEX_BLOCK > start[cells])
        return;
    const int group = ((global const int *)OPEN(owners))[first / CLDF_INDEX_BLOCK];
    if (group == MIXED_BLOCK)
        return;
    vec sums[CORNERS] = {0};
    add_entries(sums, OPEN(entries), first, first + CLDF_INDEX_BLOCK, OPEN_SOURCE, group, vector);
    UNROLLED (int k = 0; k < CORNERS; k++)
        VECTORS(global vec, OPEN(block_sums))[block_sum_at(block, k, width, vector)] = sums[k];
}

/* Adds a whole list: the entries before its first whole block, the blocks, and the rest. */
INLINE void add_list(vec sums[CORNERS], global const char *entries, uint first, uint end,
                     global const vec *block_sums, uint first_block, source from, int group,
                     int vector)
{
    uint block = (first + CLDF_INDEX_BLOCK - 1) / CLDF_INDEX_BLOCK;
    const uint end_block = end / CLDF_INDEX_BLOCK;
#pragma unroll 1
    for (;;) {
        const bool has_blocks = block < end_block;
        add_entries(sums, entries, first, has_blocks ? block * CLDF_INDEX_BLOCK : end, from, group,
                    vector);
        if (!has_blocks)
            return;
        for (; block < end_block; block++)
            UNROLLED (int k = 0; k < CORNERS; k++)
                sums[k] += block_sums[block_sum_at(block - first_block, k, from.width, vector)];
        first = end_block * CLDF_INDEX_BLOCK;
    }
}

#endif
