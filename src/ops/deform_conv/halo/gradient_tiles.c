#include "ops/deform_conv/halo/gradient_tiles.h"

#include "base/arith.h"

#include <math.h>

enum {
    WIDEST_TILE = 64,
    SQUARE_TILE = 16, /* The side of the largest. */
    LEAST_HALO = 3,   /* Pixels on each side. */
    MOST_HALO = 7,
    WARP_ROWS = 16,
    SCHEDULERS = 4, /* A compute unit runs that many warps at a time. */
};

/* Arrays hold y, then x. */
typedef struct shape {
    int64_t tile[2], patch[2], halo;
} shape;

static shape shape_of(const cldf_sliding *window, int64_t height, int64_t width, int64_t halo)
{
    shape s = {{height, width}, .halo = halo};
    for (int a = 0; a < 2; a++) {
        const int64_t covered = (s.tile[a] - 1) * window->stride[a + 1] +
                                (int64_t)(window->kernel[a + 1] - 1) * window->dilation[a + 1] + 1;
        s.patch[a] = cldf_round_up(covered + 2 * halo, 2);
    }
    return s;
}

static bool fits(const cldf_halo_blocking *blocking, const shape *s)
{
    return cldf_mul_sat(s->patch[0], s->patch[1]) <= blocking->patch_pixels;
}

int64_t cldf_halo_least_patch(const cldf_sliding *window)
{
    const shape least = shape_of(window, 1, 2, LEAST_HALO);
    return cldf_mul_sat(least.patch[0], least.patch[1]);
}

static int64_t tiles_along(const cldf_sliding *window, const shape *s, int a)
{
    return cldf_ceil_div(window->out[a + 1], s->tile[a]);
}

/* The share of samples that miss the patch, if offsets deviate by 2 pixels. */
static double misses(const cldf_sliding *window, const shape *s)
{
    static const double lines_lost[] = {0.088, 0.029, 0.0064, 0.001, 0.0001};
    double share = 0;
    for (int a = 0; a < 2; a++)
        share += lines_lost[s->halo - LEAST_HALO] / (double)(s->tile[a] * window->stride[a + 1]);
    return share;
}

/* An estimate for an H200. A far sample holds up its warp for about two steps. */
static double item_cycles(const cldf_halo_blocking *blocking, const shape *s)
{
    const int64_t slab_vectors = blocking->channels.slab / CLDF_HALO_VEC;
    const int64_t warps = cldf_ceil_div(s->tile[0] * s->tile[1], WARP_ROWS);
    const double busy = (double)(warps + 2 * cldf_round_up(warps, SCHEDULERS)) / 3;
    const double product = (blocking->stages ? 6.0 : 12.0) * blocking->output_blocks;
    const double step = (busy + SCHEDULERS) * (175 + product);
    const double samples = WARP_ROWS * 4.0 / (double)slab_vectors;
    const double far = fmin(2 * samples * misses(&blocking->p->window, s), 1);
    const int64_t vectors = s->patch[0] * s->patch[1] * blocking->slabs * slab_vectors;
    return blocking->stacks.steps * step * (1 + far) + 1.7 * (double)vectors + 5000;
}

static double launch_cycles(const cldf_device *device, const cldf_halo_blocking *blocking,
                            const shape *s, int64_t images)
{
    const cldf_sliding *window = &blocking->p->window;
    const int64_t items = images * cldf_halo_stack_count(blocking) * tiles_along(window, s, 0) *
                          tiles_along(window, s, 1);
    const double cycles =
        (double)cldf_ceil_div(items, device->compute_units) * item_cycles(blocking, s);
    /* Where neighbouring rows have neighbouring offsets, other widths split the sectors. */
    const int64_t run = INT64_C(1) << blocking->p->sampler.geometry.row_shift;
    return s->tile[1] % run != 0 ? 1.25 * cycles : cycles;
}

static cldf_halo_tiles tiles_of(const cldf_sliding *window, const shape *s)
{
    cldf_halo_tiles tiles = {0};
    for (int a = 0; a < 2; a++) {
        tiles.count[a] = cldf_divisor_of(tiles_along(window, s, a));
        tiles.size[a] = cldf_divisor_of(s->tile[a]);
        tiles.patch[a] = cldf_divisor_of(s->patch[a]);
        tiles.stride[a] = window->stride[a + 1];
        tiles.image[a] = window->in[a + 1];
    }
    return tiles;
}

cldf_halo_tiles cldf_halo_gradient_tiles(const cldf_device *device,
                                         const cldf_halo_blocking *blocking, int64_t images)
{
    const cldf_sliding *window = &blocking->p->window;
    const int64_t widest = cldf_min((int64_t)window->out[2] + 1, WIDEST_TILE);
    shape best = shape_of(window, 1, 2, LEAST_HALO);
    double least_cycles = INFINITY;
    for (int64_t width = 2; width <= widest; width += 2)
        for (int64_t height = blocking->threads / 2 / width; height > 0; height--) {
            height = cldf_even_piece(window->out[1], height);
            for (int64_t halo = LEAST_HALO; halo <= MOST_HALO; halo++) {
                const shape s = shape_of(window, height, width, halo);
                if (!fits(blocking, &s))
                    break;
                const double cycles = launch_cycles(device, blocking, &s, images);
                if (cycles < least_cycles) {
                    least_cycles = cycles;
                    best = s;
                }
            }
        }
    return tiles_of(window, &best);
}

double cldf_halo_cycles_per_row(const cldf_halo_blocking *blocking)
{
    const cldf_sliding *window = &blocking->p->window;
    const int64_t rows = blocking->threads / 2;
    for (int64_t side = SQUARE_TILE; side > 0; side -= 2) {
        const int64_t width = cldf_min(side, cldf_round_up(window->out[2], 2));
        const int64_t height = cldf_min(cldf_clamp(rows / width, 1, side), window->out[1]);
        const shape s = shape_of(window, height, width, LEAST_HALO + 1);
        if (fits(blocking, &s))
            return item_cycles(blocking, &s) / (double)(height * width);
    }
    return INFINITY;
}
