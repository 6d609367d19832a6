/* The host's side of cl/sampling/tiled/tile.cl. */
#ifndef CLDF_SAMPLING_TILED_TILES_H
#define CLDF_SAMPLING_TILED_TILES_H

#include "sampling/sampler.h"
#include "sampling/tiled/params.h"

/* Local memory that is left for padding, and for what a driver keeps for itself. */
enum { CLDF_LOCAL_SLACK = 256 };

typedef struct cldf_tiling {
    cldf_row_tiles tiles;
    int64_t work_groups; /* Per image. */
} cldf_tiling;

/* Whether there are as many rows as pixels, as in an encoder. */
bool cldf_rows_are_pixels(const cldf_sampler *sampler);
/* Few and nearly square tiles of at most most_rows, which is at least the number of levels. Sets
 * have `set` groups, a power of two that divides their number. */
cldf_tiling cldf_tiling_of(const cldf_sampler *sampler, int64_t most_rows, int64_t set);

int64_t cldf_most_level_taps(const cldf_sampler *sampler);

/* Whether the device has the instructions of NVIDIA's that the kernels use, or stands in for one.
 */
bool cldf_tiled_has_ptx(const cldf_device *device);

/* A spec with the macros of geometry.cl and GROUP, for `resident` work-groups on each compute unit.
 */
cldf_spec cldf_tile_spec(const cldf_call *call, const cldf_sampler *sampler, const char *file,
                         int vec, int group, int resident);

#endif
