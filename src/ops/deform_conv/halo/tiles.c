#include "ops/deform_conv/halo/tiles.h"

#include "base/arith.h"

enum {
    WIDEST_TILE = 64,
    LEAST_HALO = 3, /* Pixels on each side. */
    MOST_HALO = 8,
    ROUND_ROWS = 64, /* A compute unit runs four warps at a time. */
};

typedef struct extent {
    int64_t height, width;
} extent;

/* Of a patch. Axis 1 is y, as in the window's own arrays. */
static int64_t patch_side(const cldf_sliding *window, int axis, int64_t positions, int64_t halo)
{
    const int64_t side = (positions - 1) * window->stride[axis] +
                         (int64_t)(window->kernel[axis] - 1) * window->dilation[axis] + 1 +
                         2 * halo;
    return axis == 1 ? side : cldf_round_up(side + 2, 4) - 2;
}

static int64_t patch_pixels(const cldf_sliding *window, extent tile, int64_t halo)
{
    return cldf_mul_sat(patch_side(window, 1, tile.height, halo),
                        patch_side(window, 2, tile.width, halo));
}

bool cldf_halo_has_tiles(const cldf_halo_blocking *blocking)
{
    return patch_pixels(&blocking->p->window, (extent){1, 1}, LEAST_HALO) <=
           blocking->group.patch_pixels;
}

static int64_t rounds_of(const cldf_device *device, const cldf_halo_blocking *blocking, extent tile,
                         int64_t copies)
{
    const cldf_sliding *window = &blocking->p->window;
    const int64_t tiles =
        cldf_ceil_div(window->out[1], tile.height) * cldf_ceil_div(window->out[2], tile.width);
    return cldf_ceil_div(tiles * copies, device->compute_units);
}

/* In steps of one row. Warps with no rows give the others only a part of their time, and a pixel of
 * the patch costs half a step. */
static int64_t cost_of(const cldf_device *device, const cldf_halo_blocking *blocking, extent tile,
                       int64_t copies)
{
    const int64_t rows =
        (2 * cldf_round_up(tile.height * tile.width, ROUND_ROWS) + blocking->group.threads / 2) / 3;
    const int64_t cost =
        rounds_of(device, blocking, tile, copies) *
        (rows * blocking->stacks.steps + patch_pixels(&blocking->p->window, tile, LEAST_HALO) / 2);
    /* Where neighbouring rows have neighbouring offsets, other widths split the sectors. */
    const int64_t run = INT64_C(1) << blocking->p->sampler.geometry.row_shift;
    return blocking->whole_groups && tile.width % run != 0 ? cost + cost / 4 : cost;
}

static extent best_tile(const cldf_device *device, const cldf_halo_blocking *blocking,
                        int64_t copies)
{
    const cldf_sliding *window = &blocking->p->window;
    const int64_t rows = blocking->group.threads / 2;
    extent best = {1, 1};
    int64_t least_cost = INT64_MAX;
    for (int64_t width = 1; width <= cldf_min(window->out[2], cldf_min(WIDEST_TILE, rows));
         width++) {
        const int64_t lines =
            blocking->group.patch_pixels / patch_side(window, 2, width, LEAST_HALO);
        const int64_t spare = lines - patch_side(window, 1, 1, LEAST_HALO);
        if (spare < 0)
            break;
        const int64_t tallest = cldf_min(spare / window->stride[1] + 1, rows / width);
        const extent tile = {cldf_even_piece(window->out[1], tallest), width};
        const int64_t cost = cost_of(device, blocking, tile, copies);
        if (cost < least_cost) {
            least_cost = cost;
            best = tile;
        }
    }
    return best;
}

cldf_halo_tiles cldf_halo_tiles_for(const cldf_device *device, const cldf_halo_blocking *blocking,
                                    int64_t copies)
{
    const cldf_sliding *window = &blocking->p->window;
    const extent tile = best_tile(device, blocking, copies);
    int64_t halo = LEAST_HALO;
    while (halo < MOST_HALO && patch_pixels(window, tile, halo + 1) <= blocking->group.patch_pixels)
        halo++;
    cldf_halo_tiles tiles = {0};
    for (int axis = 1; axis <= 2; axis++) {
        const int64_t size = axis == 1 ? tile.height : tile.width;
        const int64_t side = patch_side(window, axis, size, halo);
        tiles.count[axis - 1] = cldf_divisor_of(cldf_ceil_div(window->out[axis], size));
        tiles.size[axis - 1] = cldf_divisor_of(size);
        tiles.patch[axis - 1] = cldf_divisor_of(side);
        tiles.stride[axis - 1] = window->stride[axis];
        tiles.image[axis - 1] = window->in[axis];
    }
    return tiles;
}

int64_t cldf_halo_tile_count(const cldf_halo_tiles *tiles)
{
    return (int64_t)tiles->count[0].value * tiles->count[1].value;
}

double cldf_halo_use(const cldf_device *device, const cldf_halo_blocking *blocking, int64_t copies)
{
    const int64_t rounds = rounds_of(device, blocking, best_tile(device, blocking, copies), copies);
    const int64_t places = cldf_max(rounds, blocking->group.resident) * device->compute_units *
                           blocking->group.threads / 2;
    return (double)(blocking->p->sampler.rows * copies) / (double)places;
}
