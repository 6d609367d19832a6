/* The pooling path for tensors whose channels are adjacent: a vector is a run of channels. */
#include "base/arith.h"
#include "ops/max_pool/paths.h"
#include "ops/max_pool/tiled.h"

enum { CHANNEL_AXIS = 1 };
/* Work-items side by side that still read whole cache lines together. */
enum { NARROWEST_INNER = 16, WIDEST_INNER = 32 };

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)device;
    (void)flags;
    return cldf_pool_tiled_decline(problem, CHANNEL_AXIS);
}

/* A single channel is both layouts at once, and has its vectors along the columns. */
static bool defer(const cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    return problem->input.shape[CHANNEL_AXIS] == 1 &&
           !cldf_pool_channels_first.decline(call->device, problem, call->flags);
}

static int fit_lanes(const cldf_pool_problem *problem, const cldf_pool_tile *tile)
{
    if (tile->simd)
        return (int)cldf_pow2_floor(cldf_min(tile->lanes, problem->input.shape[CHANNEL_AXIS]));
    int lanes = cldf_pool_aligned_width(&problem->input, CHANNEL_AXIS, tile->lanes);
    lanes = cldf_pool_aligned_width(&problem->output, CHANNEL_AXIS, lanes);
    return cldf_pool_aligned_width(&problem->indices, CHANNEL_AXIS, lanes);
}

/* Where windows overlap much, a work-group takes fewer channels and more columns, so that the
 * neighbours which read the same data share a cache. */
static int fit_inner(const cldf_pool_problem *problem, const cldf_pool_tile *tile)
{
    const int64_t vectors = cldf_ceil_div(problem->input.shape[CHANNEL_AXIS], tile->lanes);
    const int64_t block = cldf_gcd(vectors, WIDEST_INNER);
    const bool overlaps = problem->window.kernel[2] > 2 * problem->window.stride[2];
    return (int)(overlaps && !tile->simd && block >= NARROWEST_INNER ? block : vectors);
}

static void run(cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    cldf_pool_tile tile = cldf_pool_tile_wanted(call, problem, true);
    tile.lanes = fit_lanes(problem, &tile);
    tile.inner = fit_inner(problem, &tile);
    cldf_pool_tiled_run(call, problem, &tile);
}

const cldf_path cldf_pool_channels_last = {
    .name = "channels_last", .decline = decline, .defer = defer, .run = {run, run}};
