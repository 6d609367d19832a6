/* Launches cl/sampling/tiled/shards.cl. */
#include "base/arith.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/teams.h"

enum { CORNERS = 4, HIT_BYTES = 8, COUNT_BYTES = 4, REST_BYTES = 32, MOST_LOCAL_BYTES = 48 << 10 };
enum { BYTES_PER_ITEM = REST_BYTES + 7 * HIT_BYTES }; /* The least, of local memory. */
enum { MOST_OWN_HITS = 16 };                          /* The sort holds them in registers. */
enum { DENSE_SAMPLES_PER_PIXEL = 4, SLOPE_ROWS = 128 };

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

bool cldf_shards_suit(const cldf_call *call, const cldf_sampler *sampler)
{
    /* Where samples are dense, the scatter shares more work between corners. */
    if (sampler->rows * sampler->taps > DENSE_SAMPLES_PER_PIXEL * cldf_level_positions(sampler))
        return false;
    const int64_t taps = cldf_most_level_taps(sampler);
    return sampler->rows * taps <= cldf_call_choice(call, &knob).value[MOST_SAMPLES] &&
           cldf_max(taps, 2 * CLDF_MOST_LANES) <= group_of(call);
}

/* Every shard looks at all of its level's samples, so there are as few as will hold the pixels, and
 * take one turn for samples that are spread about evenly. */
static cldf_shards cut_for(const cldf_sampler *batch, int64_t pixels, int64_t hits)
{
    const int64_t corners = CORNERS * batch->rows * cldf_most_level_taps(batch);
    const int64_t least = cldf_ceil_div(corners, hits - hits / 8);
    int64_t shards = 0;
    for (int l = 0; l < batch->anchor.level_count; l++) {
        const int64_t all = cldf_volume(batch->anchor.levels[l].size);
        shards += cldf_max(cldf_ceil_div(all, pixels), cldf_min(least, all));
    }
    return (cldf_shards){cldf_divisor_of(pixels), (int32_t)least,
                         (int32_t)(shards * batch->groups)};
}

void cldf_shards_backward(cldf_call *call, const cldf_aggregation_batches *b,
                          const cldf_image *gradient)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_team_shape shape = {group_of(call), cldf_call_choice(call, &knob).value[RESIDENT],
                                   SLOPE_ROWS, false};
    const int64_t spare_bytes = (int64_t)REST_BYTES * shape.group;
    const int64_t hits = cldf_min((local_bytes(call) - spare_bytes - 2 * REST_BYTES) / HIT_BYTES,
                                  (int64_t)MOST_OWN_HITS * shape.group);
    cldf_teams t = cldf_teams_of(call, b, "sampling/tiled/shards.cl", NULL, shape);
    const int64_t for_slopes = cldf_sampler_wants_slopes(batch) ? t.tiling.work_groups : 0;
    const cldf_shards cut = cut_for(batch, spare_bytes / COUNT_BYTES, hits);

    cldf_define(&t.spec, "SHARD", spare_bytes / COUNT_BYTES);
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
