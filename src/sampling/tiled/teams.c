/* Launches the kernels that are built on cl/sampling/tiled/team.cl. */
#include "base/arith.h"
#include "base/dtype.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/tiles.h"

enum { WARP = 32, BUSY_ITEMS_PER_UNIT = 768, WAVES = 4, CACHE_LINE_BYTES = 128 };

/* The work-group size, how many of them share a compute unit, and the most rows of a tile. */
enum { GROUP, RESIDENT, TILE_ROWS };
static const cldf_choice shapes[] = {
    {{128, 6, 64}}, {{256, 3, 128}}, {{256, 4, 128}}, {{256, 5, 128}}, {{512, 2, 256}}};
static const cldf_knob grid_knob = {"tiled.forward.grid", shapes, CLDF_COUNT(shapes), 0};
static const cldf_knob scattered_knob = {"tiled.forward.scattered", shapes, CLDF_COUNT(shapes), 0};
static const cldf_knob short_knob = {"tiled.slopes.short", shapes, CLDF_COUNT(shapes), 0};
static const cldf_knob float_knob = {"tiled.slopes.float", shapes, CLDF_COUNT(shapes), 0};

static const cldf_knob *knob_for(const cldf_sampler *batch, bool backward)
{
    if (backward)
        return batch->dtype == CLDF_F32 ? &float_knob : &short_knob;
    return batch->anchor.out[1] > 1 || cldf_rows_are_pixels(batch) ? &grid_knob : &scattered_knob;
}

typedef struct teams {
    cldf_spec spec;
    cldf_row_tiles tiles;
    cldf_grid grid;
    cldf_image_strides layout;
} teams;

/* A layer too small to fill the device gives each row and group several teams. */
static int64_t split_of(const cldf_call *call, const cldf_sampler *batch, int64_t lanes)
{
    const int64_t items = batch->images * batch->rows * batch->groups * lanes;
    const int64_t spare = BUSY_ITEMS_PER_UNIT * (int64_t)call->device->compute_units / items;
    const int64_t useful =
        cldf_min(WARP / lanes, cldf_pow2_ceil(cldf_ceil_div(batch->taps, lanes)));
    return spare >= useful ? useful : 1;
}

static teams teams_of(const cldf_call *call, const cldf_aggregation_batches *b, bool backward)
{
    const cldf_sampler *batch = &b->batches.batch;
    const int64_t width = b->input->width / b->vec, lanes = cldf_pow2_ceil(width);
    const cldf_choice choice = cldf_call_choice(call, knob_for(batch, backward));
    const int *shape = choice.value;
    const int group = cldf_call_group_size(call, shape[GROUP]);
    const int64_t split = split_of(call, batch, lanes), tasks = group / (lanes * split);
    /* A set of groups uses whole cache lines of each pixel. */
    const int64_t bytes = b->input->width * cldf_dtype_size(batch->dtype);
    const int64_t set =
        cldf_gcd(batch->groups, cldf_pow2_floor(cldf_clamp(CACHE_LINE_BYTES / bytes, 1, tasks)));

    /* Smaller tiles, in whole steps of the work-group, give a small layer enough work-groups. */
    const int64_t wanted = (int64_t)WAVES * shape[RESIDENT] * call->device->compute_units;
    const int64_t share = batch->images * batch->rows * (batch->groups / set) / wanted;
    const int64_t rows = cldf_clamp(cldf_round_up(share + 1, tasks / set),
                                    batch->anchor.level_count, shape[TILE_ROWS]);
    const cldf_tiling tiling = cldf_tiling_of(batch, rows, set);

    teams t = {cldf_tile_spec(call, batch,
                              backward ? "sampling/tiled/slopes.cl" : "sampling/tiled/forward.cl",
                              b->vec, group, shape[RESIDENT]),
               tiling.tiles, CLDF_GRID(group, tiling.work_groups, batch->images, 1),
               cldf_image_vector_strides(b->input, b->vec)};
    cldf_define(&t.spec, "TILE_ROWS", shape[TILE_ROWS]);
    cldf_define(&t.spec, "TAPS", batch->taps);
    cldf_define(&t.spec, "WIDTH", width);
    cldf_define(&t.spec, "LANES", lanes);
    cldf_define(&t.spec, "SPLIT", split);
    return t;
}

void cldf_teams_forward(cldf_call *call, const cldf_aggregation_batches *b)
{
    const teams t = teams_of(call, b, false);
    CLDF_LAUNCH(call, &t.spec, "tiled_forward", t.grid, CLDF_POINT_ARGS(&b->batches.batch),
                CLDF_VALUE(t.tiles), CLDF_SPAN(b->input->span), CLDF_VALUE(t.layout),
                CLDF_SPAN(b->output->span), CLDF_INT(cldf_image_pitch(b->output) / b->vec));
}

void cldf_teams_slopes(cldf_call *call, const cldf_aggregation_batches *b)
{
    const cldf_sampler *batch = &b->batches.batch;
    if (!cldf_sampler_wants_slopes(batch))
        return;
    const teams t = teams_of(call, b, true);
    CLDF_LAUNCH(call, &t.spec, "tiled_slopes", t.grid, CLDF_POINT_ARGS(batch), CLDF_VALUE(t.tiles),
                CLDF_SPAN(b->input->span), CLDF_VALUE(t.layout), CLDF_SPAN(b->output->span),
                CLDF_INT(cldf_image_pitch(b->output) / b->vec), CLDF_SLOPE_ARGS(batch));
}
