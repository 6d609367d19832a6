/* A work-group's share of the work: one tile of one image's rows, in one set of groups. Rows of a
 * tile sample nearly the same pixels on every level. The grid is sets times tiles, then images.
 *
 * GROUP: the work-group size.  TILE_ROWS: at least the rows of any tile. */
#ifndef SAMPLING_TILED_TILE_CL
#define SAMPLING_TILED_TILE_CL

#include "sampling/geometry.cl"
#include "sampling/tiled/hints.cl"
#include "sampling/tiled/params.h"

typedef struct tile {
    int image, first_group;
    int count;             /* Of its rows. It may be 0. */
    local const int *rows; /* Counted within the image. */
} tile;

/* Where tile `number` starts on an axis of this size. */
INLINE int tile_edge(int number, long extent, int size)
{
    return (int)(min(number * extent, 1L << 32) * size >> 32);
}

/* Lists the tile's rows in `rows`. It ends with a barrier. */
INLINE tile open_tile(const cldf_geometry *g, const cldf_row_tiles *tiles, local int *rows)
{
    int down = get_group_id(0);
    const int set = peel(&down, tiles->group_sets), across = peel(&down, tiles->across);
    tile t = {get_group_id(1), set << tiles->set_shift, 0, rows};
    UNROLLED (int n = 0; n < LEVELS; n++) {
        const level l = level_numbered(&g->anchor, n);
        const int height = tiles->rows_are_pixels ? l.size[1] : n == 0 ? g->out[1].value : 0;
        const int width = tiles->rows_are_pixels ? l.size[2] : g->out[2].value;
        const int top = tile_edge(down, tiles->height, height);
        const int left = tile_edge(across, tiles->width, width);
        const uint wide = tile_edge(across + 1, tiles->width, width) - left;
        const uint count = (tile_edge(down + 1, tiles->height, height) - top) * wide;
        const int first = l.first_position + top * width + left;
        ROLLED (uint i = get_local_id(0); i < count; i += GROUP)
            rows[t.count + i] = first + i + i / wide * (width - wide);
        t.count += count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return t;
}

INLINE pixel pixel_in_tile(const cldf_geometry *g, const tile *t, int place)
{
    int line = t->rows[place];
    const int x = peel(&line, g->out[2]);
    return pixel_on_line(g, t->image, line, x);
}

#endif
