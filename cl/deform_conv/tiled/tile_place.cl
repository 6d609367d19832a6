/* Which tile of which product a work-group has. */
#ifndef DEFORM_CONV_TILED_TILE_PLACE_CL
#define DEFORM_CONV_TILED_TILE_PLACE_CL

#include "deform_conv/tiled/tile_order.cl"
#include "matmul/tile.cl"

#define FEW_LOADS (RANK == 3) /* A sample has eight corners. */

INLINE tile_place own_tile(const cldf_conv_tiles *tiles)
{
    return tile_numbered(tiles, get_group_id(0), A_LAYOUT == M_MAJOR);
}

#if A_LAYOUT == K_MAJOR
INLINE b_matrix own_weights(global const char *packed, const cldf_conv_tiles *tiles, tile_place t)
{
    return packed_b(packed, tiles->k_blocks, tiles->column_tiles.value, t.group, t.first_column);
}
#endif

#endif
