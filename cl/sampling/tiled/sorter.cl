/* A work-group's counting sort, into WINDOW lines of WINDOW buckets. Its steps, with a barrier
 * after each, are clear_sorter, take_rank, place_lines and bucket_start. */
#ifndef SAMPLING_TILED_SORTER_CL
#define SAMPLING_TILED_SORTER_CL

#include "common/base.cl"
#include "sampling/tiled/params.h"

#define WINDOW CLDF_SORT_WINDOW
#define LINE_PITCH (WINDOW + 1)

typedef struct sorter {
    uint counts[WINDOW * LINE_PITCH]; /* Of each bucket, and then of those before it in its line. */
    uint line_starts[WINDOW], total;
} sorter;

INLINE void clear_sorter(local sorter *sort, int group)
{
    for (int i = get_local_id(0); i < WINDOW * LINE_PITCH; i += group)
        sort->counts[i] = 0;
    if (get_local_id(0) == 0)
        sort->total = 0;
}

/* An item's place within its bucket. */
INLINE uint take_rank(local sorter *sort, uint line, uint bucket)
{
    return atomic_inc(&sort->counts[line * LINE_PITCH + bucket]);
}

/* Only a line's buckets have to follow each other, so lines take their room in any order. */
INLINE void place_lines(local sorter *sort, int group)
{
    for (int line = get_local_id(0); line < WINDOW; line += group) {
        uint sum = 0;
        UNROLLED (int x = 0; x < WINDOW; x++) {
            const uint count = sort->counts[line * LINE_PITCH + x];
            sort->counts[line * LINE_PITCH + x] = sum;
            sum += count;
        }
        sort->line_starts[line] = atomic_add(&sort->total, sum);
    }
}

INLINE uint bucket_start(local const sorter *sort, uint line, uint bucket)
{
    return sort->line_starts[line] + sort->counts[line * LINE_PITCH + bucket];
}

#endif
