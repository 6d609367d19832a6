#include "sampling/tiled/tiles.h"

#include "base/arith.h"
#include "engines/engine.h"

#include <math.h>

enum { PTX_CAPABILITY = 80 };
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

/* 0 if no number is enough. With twice as many tiles as columns, none has more than one. */
static int64_t fewest_across(const grids *g, int64_t down, int64_t most_rows)
{
    int64_t low = 1, high = 2 * g->width;
    if (largest_tile(g, down, high) > most_rows)
        return 0;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (largest_tile(g, down, middle) <= most_rows)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

bool cldf_rows_are_pixels(const cldf_sampler *sampler)
{
    int64_t positions = 0;
    for (int l = 0; l < sampler->anchor.level_count; l++)
        positions += cldf_volume(sampler->anchor.levels[l].size);
    return positions == sampler->rows;
}

cldf_tiling cldf_tiling_of(const cldf_sampler *sampler, int64_t most_rows, int64_t set)
{
    const cldf_anchor *anchor = &sampler->anchor;
    const bool on_pixels = cldf_rows_are_pixels(sampler);
    const struct cldf_level output = {.size = {1, anchor->out[1], anchor->out[2]}};
    grids g = {on_pixels ? anchor->levels : &output, on_pixels ? anchor->level_count : 1, 1, 1};
    for (int l = 0; l < g.count; l++) {
        g.height = cldf_max(g.height, g.each[l].size[1]);
        g.width = cldf_max(g.width, g.each[l].size[2]);
    }

    /* Rounding wastes less at some heights than at others, so try all that are fairly square. */
    const double ideal =
        sqrt((double)sampler->rows / (double)most_rows * (double)g.height / (double)g.width);
    int64_t best_down = 0, best_across = 0;
    for (int64_t down = cldf_clamp((int64_t)(0.75 * ideal), 1, g.height);
         best_down == 0 || (double)down < 1.33 * ideal + 1; down += 1 + down / 32) {
        const int64_t across = fewest_across(&g, down, most_rows);
        if (across > 0 && (best_down == 0 || down * across < best_down * best_across)) {
            best_down = down;
            best_across = across;
        }
    }
    return (cldf_tiling){{.height = cldf_ceil_div(unit, best_down),
                          .width = cldf_ceil_div(unit, best_across),
                          .across = cldf_divisor_of(best_across),
                          .group_sets = cldf_divisor_of(sampler->groups / set),
                          .set_shift = (int32_t)cldf_divisor_of(set).shift,
                          .rows_are_pixels = on_pixels},
                         best_down * best_across * (sampler->groups / set)};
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
    if (own.ptx)
        spec.register_limit = cldf_register_share(group, resident);
    return spec;
}
