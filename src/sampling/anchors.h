/* The host's side of the anchors in cl/sampling/anchors. */
#ifndef CLDF_SAMPLING_ANCHORS_H
#define CLDF_SAMPLING_ANCHORS_H

#include "prims/window.h"
#include "sampling/params.h"

/* All that the core knows of an operator. Arrays of three hold the slowest axis first. */
typedef struct cldf_anchor {
    int32_t id, rank;
    int32_t out[3]; /* The grid of rows. */
    int32_t level_count;
    struct cldf_level {
        int32_t size[3], taps;
    } levels[CLDF_MAX_LEVELS];
    int32_t bytes; /* Those of its parameters, which only its kernel file reads. */
} cldf_anchor;

/* Each describes its anchor, and writes the parameters. */
cldf_anchor cldf_anchor_for_conv(const cldf_sliding *window, cldf_anchor_params *params);
cldf_anchor cldf_anchor_for_dcn(const cldf_sliding *window, bool remove_center, double scale,
                                uint32_t dtype, cldf_anchor_params *params);
/* points is the length of the offsets' point axis. */
cldf_anchor cldf_anchor_for_attention(const struct cldf_level *levels, int level_count,
                                      int64_t queries, int64_t points, cldf_anchor_params *params);

/* Along an axis of size n there are n + 1 cells. Sticks at INT64_MAX. */
int64_t cldf_level_cells(const struct cldf_level *level, int rank);

#endif
