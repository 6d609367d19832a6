/* Launches cl/sampling/tiled/shards.cl. */
#include "base/arith.h"
#include "base/dtype.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/teams.h"

enum { CORNERS = 4, HIT_BYTES = 8, COUNT_BYTES = 4, REST_BYTES = 32, MOST_LOCAL_BYTES = 48 << 10 };
enum { BYTES_PER_ITEM = 88 }; /* The least, of local memory. */
enum { MOST_OWN_HITS = 18 };  /* The sort holds them in registers. */
enum { DENSE_SAMPLES_PER_PIXEL = 4, SLOPE_ROWS = 128 };
/* Of a shard's gradient, all of which one compute unit has to store. */
enum { MOST_PIXELS = 4096, MOST_STORED_BYTES = 384 << 10 };

/* The work-group size, how many of them share a compute unit, and the most samples of a level,
 * image and group for which shards are used. */
enum { GROUP, RESIDENT, MOST_SAMPLES };
static const cldf_choice shapes[] = {{{512, 2, 4608}}, {{256, 4, 4608}}, {{256, 4, 0}}};
static const cldf_knob knob = {"tiled.shards", shapes, CLDF_COUNT(shapes), 0};

static int64_t local_bytes(const cldf_call *call)
{
    return cldf_min(call->device->local_bytes, MOST_LOCAL_BYTES) - CLDF_LOCAL_SLACK;
}

static int group_of(const cldf_call *call)
{
    return cldf_call_group_size(call, (int)cldf_min(cldf_call_choice(call, &knob).value[GROUP],
                                                    local_bytes(call) / BYTES_PER_ITEM));
}

/* The hits that a work-group holds. At least a fifth of its local memory is left for the pixels. */
static int64_t hits_of(const cldf_call *call)
{
    const int64_t room = local_bytes(call) * 4 / 5 / HIT_BYTES;
    return cldf_min(cldf_call_choice(call, &knob).value[MOST_SAMPLES],
                    cldf_min(room, (int64_t)MOST_OWN_HITS * group_of(call)));
}

bool cldf_shards_suit(const cldf_call *call, const cldf_sampler *sampler)
{
    /* Where samples are dense, the scatter shares more work between corners. */
    if (sampler->rows * sampler->taps > DENSE_SAMPLES_PER_PIXEL * cldf_level_positions(sampler))
        return false;
    for (int l = 0; l < sampler->anchor.level_count; l++)
        if (sampler->anchor.levels[l].size[2] > CLDF_SHARD_WIDTH)
            return false;
    const int64_t taps = cldf_most_level_taps(sampler);
    return sampler->rows * taps <= hits_of(call) &&
           cldf_max(taps, 2 * CLDF_MOST_LANES) <= group_of(call);
}

/* Every shard looks at all of its level's samples, so there are as few as will hold the pixels and
 * the hits. */
static cldf_shards cut_for(const cldf_sampler *batch, int64_t width, int64_t most_hits,
                           int64_t bytes)
{
    const int64_t corners = CORNERS * batch->rows * cldf_most_level_taps(batch);
    cldf_shards cut = {.line_shift = corners > most_hits, .column_shift = corners > 2 * most_hits};
    const int lattices = 1 << (cut.line_shift + cut.column_shift);
    const int64_t room = (bytes - corners / lattices * HIT_BYTES) / COUNT_BYTES;
    const int64_t pixel_bytes = width * cldf_dtype_size(batch->dtype);
    const int64_t pixels = cldf_min(room, cldf_min(MOST_PIXELS, MOST_STORED_BYTES / pixel_bytes));
    cut.pixels = cldf_divisor_of(pixels);
    for (int l = 0; l < batch->anchor.level_count; l++) {
        const int32_t *size = batch->anchor.levels[l].size;
        const int64_t largest = cldf_ceil_div(size[1], 1 << cut.line_shift) *
                                cldf_ceil_div(size[2], 1 << cut.column_shift);
        cut.work_groups += (int32_t)(cldf_ceil_div(largest, pixels) * lattices * batch->groups);
    }
    return cut;
}

void cldf_shards_backward(cldf_call *call, const cldf_aggregation_batches *b,
                          const cldf_image *gradient)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_team_shape shape = {group_of(call), cldf_call_choice(call, &knob).value[RESIDENT],
                                   SLOPE_ROWS, 1, 1};
    const int64_t hits = hits_of(call);
    const int64_t bytes = (local_bytes(call) / REST_BYTES - 1) * REST_BYTES;
    cldf_teams t = cldf_teams_of(call, b, "sampling/tiled/shards.cl", NULL, shape);
    const int64_t for_slopes = cldf_sampler_wants_slopes(batch) ? t.tiling.work_groups : 0;
    const cldf_shards cut = cut_for(batch, gradient->width, hits, bytes);

    cldf_define(&t.spec, "SHARD_BYTES", bytes);
    cldf_define(&t.spec, "HITS", hits);
    cldf_define(&t.spec, "LOCAL_BYTES", local_bytes(call));
    CLDF_LAUNCH(call, &t.spec, "tiled_shards",
                CLDF_GRID(shape.group, cut.work_groups + for_slopes, batch->images, 1),
                CLDF_POINT_ARGS(batch), CLDF_TILE_ARGS(t.tiling), CLDF_SPAN(b->input->span),
                CLDF_VALUE(t.layout), CLDF_SPAN(b->output->span),
                CLDF_INT(cldf_image_pitch(b->output) / b->vec), CLDF_SLOPE_ARGS(batch),
                CLDF_SPAN(gradient->span), CLDF_INT(cldf_image_pitch(gradient) / b->vec),
                CLDF_INT(gradient->stride.image / b->vec), CLDF_VALUE(cut));
}
