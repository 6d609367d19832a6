/* Launches cl/sampling/tiled/shards.cl. */
#include "base/arith.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/tiles.h"

enum { SMALLEST_GROUP = 64 };
enum {
    CORNERS = 4,
    LINK_BYTES = 8,
    HEAD_BYTES = 4,
    MOST_LOCAL_BYTES = 48 << 10,
    DENSE_SAMPLES_PER_PIXEL = 4
};

/* The work-group size, how many of them share a compute unit, the most pixels of a shard, and the
 * most samples of a level, image and group for which shards are used. */
enum { GROUP, RESIDENT, SHARD, MOST_SAMPLES };
static const cldf_choice shapes[] = {
    {{512, 3, 2048, 4608}}, {{256, 5, 2048, 4608}}, {{256, 4, 1024, 4608}}, {{256, 4, 1024, 0}}};
static const cldf_knob knob = {"tiled.shards", shapes, CLDF_COUNT(shapes), 0};

static int64_t link_count(const cldf_call *call, int shard)
{
    const int64_t bytes = cldf_min(call->device->local_bytes, MOST_LOCAL_BYTES) - CLDF_LOCAL_SLACK;
    return (bytes - HEAD_BYTES * (shard + 2LL)) / LINK_BYTES;
}

bool cldf_shards_suit(const cldf_call *call, const cldf_sampler *sampler, int64_t positions)
{
    /* Where samples are dense, the scatter shares more work between corners. */
    if (sampler->rows * sampler->taps > DENSE_SAMPLES_PER_PIXEL * positions)
        return false;
    const cldf_choice choice = cldf_call_choice(call, &knob);
    return sampler->rows * cldf_most_level_taps(sampler) <= choice.value[MOST_SAMPLES] &&
           link_count(call, choice.value[SHARD]) >= 2LL * CORNERS * SMALLEST_GROUP;
}

void cldf_gather_shards(cldf_call *call, const cldf_aggregation_batches *b,
                        const cldf_image *gradient)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_choice choice = cldf_call_choice(call, &knob);
    const int shard = choice.value[SHARD];
    const int64_t links = link_count(call, shard);
    const int group =
        cldf_call_group_size(call, (int)cldf_min(choice.value[GROUP], links / CORNERS / 2));
    /* Samples that are spread evenly then take one turn. */
    const int64_t corners = CORNERS * batch->rows * cldf_most_level_taps(batch);
    const int64_t least = cldf_ceil_div(corners, links - (int64_t)CORNERS * group);
    int64_t shards = 0;
    for (int l = 0; l < batch->anchor.level_count; l++) {
        const int64_t pixels = cldf_volume(batch->anchor.levels[l].size);
        shards += cldf_max(cldf_ceil_div(pixels, shard), cldf_min(least, pixels));
    }

    cldf_spec spec = cldf_tile_spec(call, batch, "sampling/tiled/shards.cl", b->vec, group,
                                    choice.value[RESIDENT]);
    cldf_define(&spec, "WIDTH", gradient->width / b->vec);
    cldf_define(&spec, "SHARD", shard);
    cldf_define(&spec, "LINKS", links);
    cldf_define(&spec, "LOCAL_BYTES", LINK_BYTES * links + HEAD_BYTES * (shard + 2LL));
    CLDF_LAUNCH(call, &spec, "gather_shards",
                CLDF_GRID(group, shards * batch->groups, batch->images, 1), CLDF_POINT_ARGS(batch),
                CLDF_SPAN(b->output->span), CLDF_INT(cldf_image_pitch(b->output) / b->vec),
                CLDF_SPAN(gradient->span), CLDF_INT(cldf_image_pitch(gradient) / b->vec),
                CLDF_INT(gradient->stride.image / b->vec), CLDF_INT(least));
}
