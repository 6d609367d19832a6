/* Which tile of which product a work-group has.
 *
 * SEVERAL_LAUNCHES: 1 if an M-major product's k-blocks may not start at 0. It is a macro because
 * that one addition costs the split engine's weight gradient a quarter of its speed on an H200. */
#ifndef DEFORM_CONV_TILED_TILE_PLACE_CL
#define DEFORM_CONV_TILED_TILE_PLACE_CL

#include "deform_conv/tiled/params.h"
#include "matmul/tile.cl"

#define FEW_LOADS (RANK == 3) /* A sample has eight corners. */

typedef struct tile_place {
    int first_row, first_column, group, split;
    int first_k_block, end_k_block;
} tile_place;

/* Work-groups that run at the same time share their output positions, and so the caches. */
INLINE tile_place own_tile(const cldf_conv_tiles *tiles)
{
    int rest = get_group_id(0) + (A_LAYOUT == K_MAJOR ? tiles->first_work_group : 0);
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

#if A_LAYOUT == K_MAJOR
INLINE b_matrix own_weights(global const char *packed, const cldf_conv_tiles *tiles, tile_place t)
{
    return packed_b(packed, tiles->k_blocks, tiles->column_tiles.value, t.group, t.first_column);
}
#endif

#endif
