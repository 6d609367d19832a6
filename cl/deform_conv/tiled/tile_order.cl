/* The order of the tiles, of TILE_M by TILE_N, that make up the products of all weight groups.
 *
 * SEVERAL_LAUNCHES: 1 if an M-major product's k-blocks may not start at 0. It is a macro because
 * that one addition costs the split engine's weight gradient a quarter of its speed on an H200. */
#ifndef DEFORM_CONV_TILED_TILE_ORDER_CL
#define DEFORM_CONV_TILED_TILE_ORDER_CL

#include "common/base.cl"
#include "deform_conv/tiled/params.h"

typedef struct tile_place {
    int first_row, first_column, group, split;
    int first_k_block, end_k_block;
} tile_place;

/* Tiles with near numbers share their output positions, and so the caches. Numbers count from the
 * launch's first. `over_rows` says whether the product's K is the rows. */
INLINE tile_place tile_numbered(const cldf_conv_tiles *tiles, int number, bool over_rows)
{
    int rest = number + (over_rows ? 0 : tiles->first_work_group);
    tile_place t;
    t.first_column = peel(&rest, tiles->column_tiles) * TILE_N;
    t.group = peel(&rest, tiles->groups);
    t.first_row = peel(&rest, tiles->row_tiles) * TILE_M;
    t.split = rest;
    t.first_k_block = t.split * tiles->k_blocks_per_split;
#if SEVERAL_LAUNCHES
    t.first_k_block += tiles->first_k_block;
#endif
    t.end_k_block = min(t.first_k_block + tiles->k_blocks_per_split, tiles->k_blocks);
    return t;
}

#endif
