#include "sampling/tiled/tiles.h"

#include "base/arith.h"
#include "engines/engine.h"

#include <math.h>

enum { PTX_CAPABILITY = 80, MORE_WAVES = 2 };
static const int64_t unit = INT64_C(1) << 32;

/* The grids that the rows lie on. */
typedef struct grids {
    const struct cldf_level *each;
    int count;
    int64_t height, width; /* The largest. */
} grids;

static int64_t longest_side(int64_t size, int64_t tiles)
{
    return cldf_min(size, cldf_ceil_div(cldf_ceil_div(unit, tiles) * size, unit));
}

static int64_t largest_tile(const grids *g, int64_t down, int64_t across)
{
    int64_t rows = 0;
    for (int l = 0; l < g->count; l++)
        rows += longest_side(g->each[l].size[1], down) * longest_side(g->each[l].size[2], across);
    return rows;
}

typedef struct cut {
    int64_t down, across, largest;
} cut;

/* Rounding wastes less at some heights than at others, so this tries all that are fairly square.
 * With twice as many tiles as pixels on each axis, none has more than one of a level. */
static cut cut_into(const grids *g, int64_t most_tiles)
{
    const double ideal = sqrt((double)most_tiles * (double)g->height / (double)g->width);
    const int64_t most_down = cldf_min(most_tiles, 2 * g->height);
    const int64_t last = cldf_clamp((int64_t)(1.5 * ideal) + 1, 1, most_down);
    cut best = {.largest = INT64_MAX};
    for (int64_t down = last; down >= cldf_clamp((int64_t)(ideal / 1.5), 1, last);
         down -= 1 + down / 32) {
        const int64_t across = cldf_min(most_tiles / down, 2 * g->width);
        const int64_t largest = largest_tile(g, down, across);
        if (largest < best.largest ||
            (largest == best.largest && down * across < best.down * best.across))
            best = (cut){down, across, largest};
    }
    return best;
}

/* In rows. A tile also pays for its start, and for the pixels around it. */
static double cost_of(cut c, int64_t copies, const cldf_tile_limits *limits)
{
    const double rows = (double)cldf_max(c.largest, limits->least_rows);
    return (double)cldf_ceil_div(c.down * c.across * copies, limits->slots) *
           (rows + 2 * sqrt(rows));
}

/* Each tile has `copies` work-groups. */
static cut best_cut(const grids *g, int64_t rows, int64_t copies, const cldf_tile_limits *limits)
{
    int64_t tiles = cldf_ceil_div(rows, limits->most_rows);
    cut best;
    while ((best = cut_into(g, tiles)).largest > limits->most_rows)
        tiles += 1 + tiles / 32;
    const int64_t waves = cldf_ceil_div(best.down * best.across * copies, limits->slots);
    for (int64_t more = 0; more <= MORE_WAVES; more++) {
        const cut other = cut_into(g, cldf_min((waves + more) * limits->slots / copies,
                                               cldf_ceil_div(rows, limits->least_rows)));
        if (other.largest <= limits->most_rows &&
            cost_of(other, copies, limits) < cost_of(best, copies, limits))
            best = other;
    }
    return best;
}

int64_t cldf_level_positions(const cldf_sampler *sampler)
{
    int64_t positions = 0;
    for (int l = 0; l < sampler->anchor.level_count; l++)
        positions += cldf_volume(sampler->anchor.levels[l].size);
    return positions;
}

bool cldf_rows_are_pixels(const cldf_sampler *sampler)
{
    return cldf_level_positions(sampler) == sampler->rows;
}

cldf_tiling cldf_tiling_of(const cldf_sampler *sampler, const cldf_span *order,
                           cldf_tile_limits limits)
{
    const cldf_anchor *anchor = &sampler->anchor;
    const bool on_pixels = !order && cldf_rows_are_pixels(sampler);
    const struct cldf_level output = {.size = {1, anchor->out[1], anchor->out[2]}};
    grids g = {on_pixels ? anchor->levels : &output, on_pixels ? anchor->level_count : 1, 1, 1};
    for (int l = 0; l < g.count; l++) {
        g.height = cldf_max(g.height, g.each[l].size[1]);
        g.width = cldf_max(g.width, g.each[l].size[2]);
    }
    const int64_t sets = sampler->groups / limits.set;
    const cut c = best_cut(&g, sampler->rows, sampler->images * sets, &limits);
    return (cldf_tiling){{.height = cldf_ceil_div(unit, c.down),
                          .width = cldf_ceil_div(unit, c.across),
                          .across = cldf_divisor_of(c.across),
                          .group_sets = cldf_divisor_of(sets),
                          .set_shift = (int32_t)cldf_divisor_of(limits.set).shift,
                          .rows_lie = order       ? CLDF_ROWS_IN_ORDER
                                      : on_pixels ? CLDF_ROWS_ON_PIXELS
                                                  : CLDF_ROWS_ON_OUTPUT},
                         order ? *order : (cldf_span){0},
                         c.down * c.across * sets};
}

int64_t cldf_most_level_taps(const cldf_sampler *sampler)
{
    int64_t most = 0;
    for (int l = 0; l < sampler->anchor.level_count; l++)
        most = cldf_max(most, sampler->anchor.levels[l].taps);
    return most;
}

bool cldf_tiled_has_ptx(const cldf_device *device)
{
    return cldf_takes_ptx(device, PTX_CAPABILITY, 0);
}

cldf_spec cldf_tile_spec(const cldf_call *call, const cldf_sampler *sampler, const char *file,
                         int vec, int group, int resident)
{
    cldf_sampler own = *sampler;
    own.ptx = cldf_tiled_has_ptx(call->device) && !call->device->emulate_tensor_cores;
    cldf_spec spec = cldf_sampler_spec(&own, file, vec);
    cldf_define(&spec, "GROUP", group);
    cldf_define(&spec, "ONE_LINE", sampler->anchor.id == CLDF_ANCHOR_ATTENTION);
    if (own.ptx)
        spec.register_limit = cldf_register_share(group, resident);
    return spec;
}
