#include "ops/max_pool/tiled.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/max_pool/tile_choices.h"

#include <stdlib.h>

/* Limits on what is unrolled, which bound the size of a kernel and the time to compile it. */
enum { MAX_TAPS = 16, MAX_REACH = 64, MAX_CELL = 4, MAX_WINDOW_ROWS = 8, MAX_UNROLLED_TAPS = 64 };
enum { COLLECTING_GROUP = 256, SMALLEST_COLLECTING_GROUP = 16 };
/* Keeps the coordinates of a tile that hangs over the edge within 32 bits. */
enum { MAX_STRIDE = 1 << 16 };
/* Leaves room to round a launch up to whole work-groups. */
static const int64_t max_items = INT32_MAX - (1 << 16);

const char *cldf_pool_tiled_decline(const cldf_pool_problem *problem, int lane_axis)
{
    const cldf_sliding *window = &problem->window;
    if (!cldf_pool_has_unit_strides(problem, lane_axis))
        return "a tensor has another layout";
    for (int axis = 0; axis < 3; axis++) {
        if (window->kernel[axis] > MAX_TAPS || cldf_pool_reach(window, axis) > MAX_REACH ||
            window->stride[axis] > MAX_STRIDE)
            return "the window or its stride is too large";
    }
    if (cldf_pool_may_have_empty_window(window))
        return "a window may lie wholly in the padding";
    if (cldf_volume(window->in) > max_items || cldf_volume(window->out) > max_items ||
        problem->input.shape[1] > max_items)
        return "there are 2^31 channels, or that many elements in one";
    return NULL;
}

cldf_pool_tile cldf_pool_tile_wanted(const cldf_call *call, const cldf_pool_problem *problem,
                                     bool channels_last)
{
    const int stride = problem->window.stride[2];
    const cldf_choice choice =
        cldf_call_choice(call, cldf_pool_tile_knob(channels_last, problem->direction, stride == 1));
    const bool has_cells = problem->direction == CLDF_BACKWARD && stride <= MAX_CELL;
    const bool narrow_window = cldf_pool_reach(&problem->window, 2) <= MAX_TAPS / 2;
    return (cldf_pool_tile){
        .channels_last = channels_last,
        .simd = call->device->family == CLDF_FAMILY_CPU,
        .lanes = choice.value[CLDF_POOL_LANES],
        .cell = has_cells ? stride * (narrow_window ? choice.value[CLDF_POOL_COLUMNS] : 1) : 1,
        .input_run = 1,
        .inner = 1,
        .windows = choice.value[CLDF_POOL_LANES] * choice.value[CLDF_POOL_ROWS],
    };
}

int cldf_pool_aligned_width(const cldf_view *view, int axis, int wanted)
{
    if (!view->present)
        return wanted;
    int64_t width = cldf_gcd(wanted, view->alignment / cldf_dtype_size(view->dtype));
    for (int other = 0; other < view->rank; other++)
        width = cldf_gcd(width, other == axis ? view->shape[axis] : llabs(view->stride[other]));
    return (int)width;
}

/* About how many vectors a work-item loads per slice for this many rows of windows. */
static int taps_of(const cldf_pool_problem *problem, int window_rows)
{
    const cldf_sliding *window = &problem->window;
    if (problem->direction == CLDF_FORWARD)
        return ((window_rows - 1) * window->stride[1] + window->kernel[1]) * window->kernel[2];
    return (window_rows + (cldf_pool_reach(window, 1) - 1) / window->stride[1]) *
           (1 + (cldf_pool_reach(window, 2) - 1) / window->stride[2]);
}

/* A tile that lost lanes makes up for them with rows. */
static int fit_window_rows(const cldf_pool_problem *problem, const cldf_pool_tile *tile)
{
    const cldf_sliding *window = &problem->window;
    if (window->dilation[1] > 1 || window->stride[1] > MAX_CELL)
        return 1;
    int rows = (int)cldf_min(tile->windows / tile->lanes,
                             tile->simd ? MAX_WINDOW_ROWS / 2 : MAX_WINDOW_ROWS);
    while (rows > 1 && (rows > window->out[1] || taps_of(problem, rows) > MAX_UNROLLED_TAPS))
        rows /= 2;
    return rows;
}

static void define_window(cldf_spec *spec, const cldf_sliding *window)
{
    static const char *const names[3][4] = {{"KERNEL_D", "STRIDE_D", "DILATION_D", "PAD_D"},
                                            {"KERNEL_H", "STRIDE_H", "DILATION_H", "PAD_H"},
                                            {"KERNEL_W", "STRIDE_W", "DILATION_W", "PAD_W"}};
    for (int axis = 0; axis < 3; axis++) {
        cldf_define(spec, names[axis][0], window->kernel[axis]);
        cldf_define(spec, names[axis][1], window->stride[axis]);
        cldf_define(spec, names[axis][2], window->dilation[axis]);
        cldf_define(spec, names[axis][3], window->pad_begin[axis]);
    }
    cldf_define(spec, "HAS_DEPTH", window->axes == 3);
}

/* items and group_items are left for the launch to set. */
static cldf_pool_tiling tiling_of(const cldf_pool_problem *problem, const cldf_pool_tile *tile,
                                  int rows)
{
    const int32_t *size = cldf_pool_result_size(problem);
    const int64_t channels = problem->input.shape[1];
    const int64_t cells = cldf_ceil_div(size[2], tile->cell);
    const int channel_lanes = tile->channels_last ? tile->lanes : 1;
    const int column_lanes = tile->channels_last ? 1 : tile->lanes;
    return (cldf_pool_tiling){
        .inner = cldf_divisor_of(tile->inner),
        .columns = cldf_divisor_of(cldf_ceil_div(cells, column_lanes)),
        .channels = cldf_divisor_of(cldf_ceil_div(channels, channel_lanes) / tile->inner),
        .rows = cldf_divisor_of(cldf_ceil_div(size[1], rows)),
        .depth = cldf_divisor_of(size[0]),
        .last_lane_start = (int32_t)((tile->channels_last ? channels : cells) - tile->lanes),
    };
}

/* The size of a work-group that collects its results as cl/max_pool/collect.cl describes, or 0. */
static int collecting_group(const cldf_call *call, const cldf_pool_problem *problem,
                            const cldf_pool_tile *tile, int rows, int columns)
{
    if (problem->direction == CLDF_FORWARD || tile->channels_last || tile->simd ||
        tile->input_run > 1 || tile->cell == 1 || !cldf_view_is_dense(&problem->input))
        return 0;
    const int size = cldf_call_group_size(call, COLLECTING_GROUP);
    const int64_t bytes = (int64_t)size * rows * tile->cell * cldf_dtype_size(problem->input.dtype);
    const bool fits = bytes <= call->device->local_bytes / 2;
    const bool mostly_busy = size % columns <= size / 4;
    return size >= SMALLEST_COLLECTING_GROUP && fits && mostly_busy ? size : 0;
}

/* A huge batch takes several launches. */
static void launch_images(cldf_call *call, const cldf_pool_problem *problem, const cldf_spec *spec,
                          cldf_pool_tiling tiling, int group_size)
{
    const int64_t per_image = (int64_t)tiling.inner.value * tiling.columns.value *
                              tiling.channels.value * tiling.rows.value * tiling.depth.value;
    if (per_image > max_items) {
        call->status = cldf_fail(CLDF_ERROR_UNSUPPORTED, "one image has 2^31 tiles or more");
        return;
    }
    const int64_t batch = problem->input.shape[0];
    const int64_t results = cldf_pool_result(problem)->count / batch;
    const int64_t step =
        cldf_clamp(cldf_pool_results_per_launch(problem) / results, 1, max_items / per_image);
    for (int64_t first = 0; first < batch && call->status == CLDF_OK; first += step) {
        const cldf_pool_problem part = cldf_pool_from_image(problem, first);
        tiling.items = (int32_t)(cldf_min(step, batch - first) * per_image);
        cldf_pool_launch(call, &part, spec, cldf_ceil_div(tiling.items, tiling.group_items),
                         group_size, CLDF_VALUE(tiling));
    }
}

void cldf_pool_tiled_run(cldf_call *call, const cldf_pool_problem *problem,
                         const cldf_pool_tile *tile)
{
    const bool forward = problem->direction == CLDF_FORWARD;
    const int stride = problem->window.stride[1];
    const int window_rows = fit_window_rows(problem, tile);
    const int rows = forward || stride > MAX_CELL ? window_rows : window_rows * stride;

    cldf_spec spec = cldf_pool_spec(
        call->device, forward ? "max_pool/tiled_forward.cl" : "max_pool/tiled_backward.cl",
        problem);
    define_window(&spec, &problem->window);
    cldf_define(&spec, "CHANNELS_LAST", tile->channels_last);
    cldf_define(&spec, "SIMD", tile->simd && tile->lanes > 1);
    cldf_define(&spec, "LANES", tile->lanes);
    cldf_define(&spec, "CELL", tile->cell);
    cldf_define(&spec, "INPUT_RUN", tile->input_run);
    cldf_define(&spec, "ROWS", rows);
    cldf_define(&spec, "UNROLL_ROWS", taps_of(problem, window_rows) <= MAX_UNROLLED_TAPS);

    cldf_pool_tiling tiling = tiling_of(problem, tile, rows);
    const int collectors = collecting_group(call, problem, tile, rows, tiling.columns.value);
    const int group_size =
        collectors ? collectors : cldf_call_group_size(call, CLDF_POOL_GROUP_SIZE);
    tiling.group_items = group_size - collectors % tiling.columns.value;
    cldf_define(&spec, "COLLECT", collectors);
    launch_images(call, problem, &spec, tiling, group_size);
}
