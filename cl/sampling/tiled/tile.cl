/* A work-group's share of the work: one tile of one image's rows, in one set of groups. Rows of a
 * tile sample nearly the same pixels on every level. The grid is sets times tiles, then images.
 *
 * TILE_ROWS: at least the rows of any tile.  ONE_LINE: 1 only if the output's grid is one line. */
#ifndef SAMPLING_TILED_TILE_CL
#define SAMPLING_TILED_TILE_CL

#include "sampling/geometry.cl"
#include "sampling/tiled/hints.cl"
#include "sampling/tiled/params.h"

#define TILE_PARAMS cldf_row_tiles tiles, CONST_BUFFER(order)
#define OPEN_TILING ((tiling){&tiles, (global const int *)OPEN(order)})

typedef struct tiling {
    const cldf_row_tiles *tiles;
    global const int *order;
} tiling;

typedef struct tile {
    int image, first_group, set_shift, pass_rows;
    int count;             /* Of its rows. It may be 0. */
    local const int *rows; /* Counted within the image. */
    uint task;             /* For team.cl: this work-item's, among those of a pass. */
} tile;

/* Where tile `number` starts on an axis of this size. */
INLINE int tile_edge(int number, long extent, int size)
{
    return (int)(min(number * extent, 1L << 32) * size >> 32);
}

/* Lists in `rows` those of the image's work-group `number`. It ends with a barrier. */
INLINE tile open_tile(const cldf_geometry *g, tiling from, int number, local int *rows)
{
    const cldf_row_tiles *tiles = from.tiles;
    const bool on_pixels = tiles->rows_lie == CLDF_ROWS_ON_PIXELS;
    int down = number;
    const int set = peel(&down, tiles->group_sets), across = peel(&down, tiles->across);
    tile t = {get_group_id(1), set << tiles->set_shift, tiles->set_shift, tiles->pass_rows,
              .rows = rows};
    UNROLLED (int n = 0; n < LEVELS; n++) {
        if (n > 0 && !on_pixels)
            break;
        const level l = level_numbered(&g->anchor, n);
        const int height = on_pixels ? l.size[1] : g->out[1].value;
        const int width = on_pixels ? l.size[2] : g->out[2].value;
        const int top = tile_edge(down, tiles->height, height);
        const int left = tile_edge(across, tiles->width, width);
        const uint wide = tile_edge(across + 1, tiles->width, width) - left;
        const uint count = (tile_edge(down + 1, tiles->height, height) - top) * wide;
        const int first = l.first_position + top * width + left;
        ROLLED (uint i = get_local_id(0); i < count; i += get_local_size(0))
            rows[t.count + i] = n == 0 && tiles->rows_lie == CLDF_ROWS_IN_ORDER
                                    ? from.order[t.image * width + first + i]
                                    : first + i + i / wide * (width - wide);
        t.count += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return t;
}

INLINE pixel pixel_in_image(const cldf_geometry *g, int image, int row)
{
    const int x = ONE_LINE ? row : peel(&row, g->out[2]);
    return pixel_on_line(g, image, ONE_LINE ? 0 : row, x);
}

INLINE pixel pixel_in_tile(const cldf_geometry *g, const tile *t, int place)
{
    return pixel_in_image(g, t->image, t->rows[place]);
}

#endif
