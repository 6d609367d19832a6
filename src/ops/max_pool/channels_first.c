/* The pooling path for tensors whose columns are adjacent: a vector is a run of columns. */
#include "base/arith.h"
#include "ops/max_pool/paths.h"
#include "ops/max_pool/tiled.h"

enum { WIDEST_VECTOR = 16 };

static int column_axis(const cldf_pool_problem *problem)
{
    return problem->input.rank - 1;
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)device;
    (void)flags;
    return cldf_pool_tiled_decline(problem, column_axis(problem));
}

/* Whether neighbouring lanes can do the same work, one stride apart. */
static bool lanes_are_alike(const cldf_pool_problem *problem, const cldf_pool_tile *tile)
{
    return problem->direction == CLDF_FORWARD ? problem->window.dilation[2] == 1
                                              : tile->cell == problem->window.stride[2];
}

static void fit_unaligned(const cldf_pool_problem *problem, cldf_pool_tile *tile)
{
    const int64_t cells = cldf_ceil_div(cldf_pool_result_size(problem)[2], tile->cell);
    tile->lanes = (int)cldf_pow2_floor(cldf_min(tile->lanes, cells));
    tile->input_run = tile->lanes;
}

/* Halves the lanes until both their windows and the columns under them are aligned vectors. */
static void fit_aligned(const cldf_pool_problem *problem, cldf_pool_tile *tile)
{
    const int axis = column_axis(problem);
    const int stride = problem->window.stride[2];
    const int64_t covered = (int64_t)problem->window.out[2] * stride;
    const int width = problem->window.in[2];
    const bool runs_exist =
        problem->direction == CLDF_FORWARD ? covered <= width : covered >= width;

    int lanes = cldf_pool_aligned_width(&problem->output, axis, tile->lanes);
    lanes = cldf_pool_aligned_width(&problem->indices, axis, lanes);
    const int widest_run = cldf_pool_aligned_width(&problem->input, axis, WIDEST_VECTOR);
    if (runs_exist && widest_run % stride == 0) {
        tile->lanes = (int)cldf_min(lanes, widest_run / stride);
        tile->input_run = tile->lanes * stride;
    } else {
        tile->lanes = 1;
    }
}

static void run(cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    cldf_pool_tile tile = cldf_pool_tile_wanted(call, problem, false);
    if (!lanes_are_alike(problem, &tile))
        tile.lanes = 1;
    else if (tile.simd)
        fit_unaligned(problem, &tile);
    else
        fit_aligned(problem, &tile);
    cldf_pool_tiled_run(call, problem, &tile);
}

const cldf_path cldf_pool_channels_first = {
    .name = "channels_first", .decline = decline, .run = {run, run}};
