/* Launches cl/sampling/tiled/order.cl. */
#include "base/arith.h"
#include "sampling/tiled/launches.h"
#include "sampling/tiled/tiles.h"

#include <math.h>

enum { GROUP = 1024, OWN_ROWS = 12 };
enum { PATCH_ROWS = 256 }; /* A run of so many rows should be about square. */
enum { FEWEST_ROWS = 8 * PATCH_ROWS, FEWEST_SAMPLES_PER_UNIT = 8192 };

int64_t cldf_order_bytes(const cldf_call *call, const cldf_sampler *s)
{
    const bool scattered = s->anchor.id == CLDF_ANCHOR_ATTENTION && !cldf_rows_are_pixels(s);
    const bool share_pixels =
        s->rows >= FEWEST_ROWS && s->rows * s->taps >= cldf_level_positions(s);
    const bool outlast_the_launch = s->images * s->rows * s->groups >=
                                    FEWEST_SAMPLES_PER_UNIT * call->device->compute_units / s->taps;
    const bool pays = scattered && share_pixels && outlast_the_launch;
    return pays ? s->rows * (int64_t)sizeof(int32_t) : 0;
}

void cldf_order_define(const cldf_call *call, const cldf_sampler *sampler, cldf_spec *spec)
{
    const bool may_order = sampler->anchor.id == CLDF_ANCHOR_ATTENTION;
    cldf_define(spec, "ORDER_GROUP", may_order ? cldf_call_group_size(call, GROUP) : 0);
    cldf_define(spec, "ORDER_ROWS", OWN_ROWS);
}

void cldf_order_rows(cldf_call *call, const cldf_spec *spec, const cldf_sampler *batch,
                     cldf_span order)
{
    /* The finest level tells most exactly where a row lies. */
    const struct cldf_level *levels = batch->anchor.levels, *finest = levels;
    int64_t tap = 0;
    for (int64_t l = 0, first_tap = 0; l < batch->anchor.level_count; first_tap += levels[l++].taps)
        if (cldf_volume(levels[l].size) > cldf_volume(finest->size)) {
            finest = &levels[l];
            tap = first_tap;
        }
    const int group = cldf_call_group_size(call, GROUP);
    const int64_t span = cldf_even_piece(batch->rows, (int64_t)group * OWN_ROWS);
    const double strips = sqrt((double)span / PATCH_ROWS * finest->size[2] / finest->size[1]);

    CLDF_LAUNCH(call, spec, "order_rows",
                CLDF_GRID(group, cldf_ceil_div(batch->rows, span), batch->images, 1),
                CLDF_POINT_ARGS(batch), CLDF_INT(tap),
                CLDF_INT(cldf_clamp((int64_t)strips, 1, CLDF_SORT_WINDOW)), CLDF_INT(span),
                CLDF_SPAN(order));
}
