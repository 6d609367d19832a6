/* Launches the kernels that are built on cl/sampling/tiled/team.cl. */
#include "sampling/tiled/teams.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "prims/fill.h"
#include "sampling/tiled/launches.h"

enum { WARP = 32, BUSY_ITEMS_PER_UNIT = 768, CACHE_LINE_BYTES = 128 };
enum { QUAD = 4, MOST_CLEARED_PER_ROW = 4 }; /* Pixels. */
enum { FEWEST_PASSES = 4, CLEARING_GROUP = 256 };

/* The work-group size, how many of them share a compute unit, and the most rows of a tile. */
enum { GROUP, RESIDENT, TILE_ROWS };
static const cldf_choice shapes[] = {{{128, 6, 64}},  {{256, 3, 512}}, {{256, 4, 128}},
                                     {{512, 2, 256}}, {{512, 2, 512}}, {{1024, 1, 1024}}};
static const cldf_knob forward_knob = {"tiled.forward", shapes, CLDF_COUNT(shapes), 0};
static const cldf_knob short_knob = {"tiled.slopes.short", shapes, CLDF_COUNT(shapes), 0};
static const cldf_knob float_knob = {"tiled.slopes.float", shapes, CLDF_COUNT(shapes), 0};

static int64_t lanes_of(const cldf_aggregation_batches *b)
{
    return cldf_pow2_ceil(b->input->width / b->vec);
}

/* The groups that fill a cache line. */
static int64_t groups_per_line(const cldf_aggregation_batches *b)
{
    const int64_t bytes = b->input->width * cldf_dtype_size(b->batches.batch.dtype);
    return cldf_pow2_floor(cldf_max(CACHE_LINE_BYTES / bytes, 1));
}

static int64_t items_of(const cldf_aggregation_batches *b)
{
    const cldf_sampler *batch = &b->batches.batch;
    return batch->images * batch->rows * batch->groups * lanes_of(b);
}

/* A large work-group shares the most pixels in the cache. Smaller ones spread a small layer more
 * evenly, and leave fewer warps idle in the last pass over a small image. */
static cldf_team_shape shape_of(const cldf_call *call, const cldf_knob *knob,
                                const cldf_aggregation_batches *b)
{
    const cldf_choice choice = cldf_call_choice(call, knob);
    const int group = cldf_call_group_size(call, choice.value[GROUP]);
    const int64_t wave = (int64_t)group * choice.value[RESIDENT] * call->device->compute_units;
    const int64_t image_items = b->batches.batch.rows * groups_per_line(b) * lanes_of(b);
    const int parts = items_of(b) < wave + wave / 4                  ? 4
                      : image_items < (int64_t)FEWEST_PASSES * group ? 2
                                                                     : 1;
    return (cldf_team_shape){group, choice.value[RESIDENT], choice.value[TILE_ROWS],
                             (int)cldf_clamp(group / CLDF_SMALLEST_PART, 1, parts), 1};
}

static bool has_dense_taps(const cldf_sampler *s, const cldf_points *points, int64_t size)
{
    const cldf_point_strides *stride = &points->stride;
    const int64_t level_size = s->anchor.id == CLDF_ANCHOR_ATTENTION
                                   ? size * s->geometry.anchor.attention.points.value
                                   : 0;
    const bool one_run = level_size == 0 || level_size == size * s->taps;
    return !points->present || (stride->point == size && (one_run || stride->level == level_size));
}

cldf_teams cldf_teams_of(const cldf_call *call, const cldf_aggregation_batches *b, const char *file,
                         const cldf_span *order, cldf_team_shape shape)
{
    const cldf_sampler *batch = &b->batches.batch;
    const int group = shape.group / shape.parts;
    const int64_t tasks = group / (lanes_of(b) * shape.split);
    /* A set of groups uses whole cache lines of each pixel, and fills a pass with a small image. */
    const int64_t wanted =
        cldf_max(groups_per_line(b), cldf_pow2_ceil(cldf_ceil_div(tasks, batch->rows)));
    const int64_t set = cldf_gcd(batch->groups, cldf_min(wanted, tasks));
    const cldf_tile_limits limits = {shape.most_rows / shape.parts, tasks / set, set,
                                     (int64_t)shape.resident * shape.parts *
                                         call->device->compute_units};
    cldf_teams t = {cldf_tile_spec(call, batch, file, b->vec, shape.group, shape.resident), group,
                    cldf_tiling_of(batch, order, limits),
                    cldf_image_vector_strides(b->input, b->vec)};
    t.tiling.tiles.pass_rows = (int32_t)(tasks / set);
    cldf_define(&t.spec, "TILE_ROWS", shape.most_rows);
    cldf_define(&t.spec, "TAPS", batch->taps);
    cldf_define(&t.spec, "WIDTH", b->input->width / b->vec);
    cldf_define(&t.spec, "LANES", lanes_of(b));
    cldf_define(&t.spec, "DENSE_TAPS",
                has_dense_taps(batch, &batch->offset, 2) &&
                    has_dense_taps(batch, &batch->mask, 1) &&
                    has_dense_taps(batch, &batch->grad_offset, 2) &&
                    has_dense_taps(batch, &batch->grad_mask, 1));
    return t;
}

void cldf_teams_forward(cldf_call *call, const cldf_aggregation_batches *b)
{
    const cldf_sampler *batch = &b->batches.batch;
    cldf_team_shape shape = shape_of(call, &forward_knob, b);
    /* A layer too small to fill the device gives each row and group several teams. */
    const int64_t lanes = lanes_of(b);
    const int64_t split = cldf_min(WARP / lanes, cldf_pow2_ceil(cldf_ceil_div(batch->taps, lanes)));
    if (split * items_of(b) <= BUSY_ITEMS_PER_UNIT * (int64_t)call->device->compute_units)
        shape.split = (int)split;
    cldf_teams t = cldf_teams_of(call, b, "sampling/tiled/forward.cl", NULL, shape);
    cldf_define(&t.spec, "SPLIT", split);
    cldf_define(&t.spec, "OWN_SOFTMAX", batch->softmax);
    CLDF_LAUNCH(call, &t.spec, shape.split > 1 ? "tiled_forward_split" : "tiled_forward",
                CLDF_GRID(t.group, t.tiling.work_groups, batch->images, 1), CLDF_POINT_ARGS(batch),
                CLDF_TILE_ARGS(t.tiling), CLDF_SPAN(b->input->span), CLDF_VALUE(t.layout),
                CLDF_SPAN(b->output->span), CLDF_INT(cldf_image_pitch(b->output) / b->vec));
}

void cldf_teams_slopes(cldf_call *call, const cldf_aggregation_batches *b, const cldf_span *order,
                       const cldf_image *sums)
{
    const cldf_sampler *batch = &b->batches.batch;
    const int64_t positions = cldf_level_positions(batch);
    const cldf_span cleared = sums ? sums->span : (cldf_span){0};
    int64_t quads = sums ? positions * sums->groups * sums->width / QUAD : 0;
    if (!cldf_sampler_wants_slopes(batch)) {
        cldf_zero_scratch(call, cleared, batch->images * quads * QUAD * (int64_t)sizeof(float));
        return;
    }
    const cldf_team_shape shape =
        shape_of(call, batch->dtype == CLDF_F32 ? &float_knob : &short_knob, b);
    const cldf_teams t = cldf_teams_of(call, b, "sampling/tiled/slopes.cl", order, shape);
    if (quads > 0 && positions > MOST_CLEARED_PER_ROW * batch->rows) {
        const int64_t all = batch->images * quads;
        CLDF_LAUNCH(call, &t.spec, "clear_sums",
                    cldf_grid_over(all, cldf_call_group_size(call, CLEARING_GROUP)),
                    CLDF_SPAN(cleared), CLDF_INT(all));
        quads = 0;
    }
    CLDF_LAUNCH(call, &t.spec, "tiled_slopes",
                CLDF_GRID(t.group, t.tiling.work_groups, batch->images, 1), CLDF_POINT_ARGS(batch),
                CLDF_TILE_ARGS(t.tiling), CLDF_SPAN(b->input->span), CLDF_VALUE(t.layout),
                CLDF_SPAN(b->output->span), CLDF_INT(cldf_image_pitch(b->output) / b->vec),
                CLDF_SLOPE_ARGS(batch), CLDF_SPAN(cleared), CLDF_INT(quads));
}
