/* The host's side of cl/sampling/tiled/tile.cl. */
#ifndef CLDF_SAMPLING_TILED_TILES_H
#define CLDF_SAMPLING_TILED_TILES_H

#include "sampling/sampler.h"
#include "sampling/tiled/params.h"

/* Local memory that is left for padding, and for what a driver keeps for itself. */
enum { CLDF_LOCAL_SLACK = 256 };

/* What a kernel wants of its tiles. */
typedef struct cldf_tile_limits {
    int64_t most_rows;  /* At least the number of levels. */
    int64_t least_rows; /* Smaller tiles would take as long. */
    int64_t set;        /* The groups of a set: a power of two that divides their number. */
    int64_t slots;      /* The work-groups that the device runs at once. */
} cldf_tile_limits;

typedef struct cldf_tiling {
    cldf_row_tiles tiles;
    cldf_span order;
    int64_t work_groups; /* Per image. */
} cldf_tiling;

/* The arguments for TILE_PARAMS. */
#define CLDF_TILE_ARGS(tiling) CLDF_VALUE((tiling).tiles), CLDF_SPAN((tiling).order)

/* Whether there are as many rows as pixels, as in an encoder. */
bool cldf_rows_are_pixels(const cldf_sampler *sampler);
/* Large and nearly square tiles, whose work-groups come close to filling their last wave. order is
 * from cldf_order_rows, or NULL. */
cldf_tiling cldf_tiling_of(const cldf_sampler *sampler, const cldf_span *order,
                           cldf_tile_limits limits);

int64_t cldf_level_positions(const cldf_sampler *sampler);
int64_t cldf_most_level_taps(const cldf_sampler *sampler);

/* Whether the device has the instructions of NVIDIA's that the kernels use, or stands in for one.
 */
bool cldf_tiled_has_ptx(const cldf_device *device);

/* A spec with the macros of geometry.cl and GROUP, for `resident` work-groups on each compute unit.
 */
cldf_spec cldf_tile_spec(const cldf_call *call, const cldf_sampler *sampler, const char *file,
                         int vec, int group, int resident);

#endif
