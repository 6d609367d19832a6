/* The host's side of cl/sampling/tiled/team.cl. */
#ifndef CLDF_SAMPLING_TILED_TEAMS_H
#define CLDF_SAMPLING_TILED_TEAMS_H

#include "sampling/aggregate.h"
#include "sampling/tiled/tiles.h"

typedef struct cldf_team_shape {
    int group, resident;
    int64_t most_rows; /* Of a tile. */
    /* These two are not built into the program. */
    int parts; /* It is launched with one in so many of the work-items and rows. */
    int split; /* The teams that share a row and group. */
} cldf_team_shape;

typedef struct cldf_teams {
    cldf_spec spec;
    int group;
    cldf_tiling tiling;
    cldf_image_strides layout; /* Of the input. */
} cldf_teams;

/* order is from cldf_order_rows, or NULL. */
cldf_teams cldf_teams_of(const cldf_call *call, const cldf_aggregation_batches *b, const char *file,
                         const cldf_span *order, cldf_team_shape shape);

#endif
