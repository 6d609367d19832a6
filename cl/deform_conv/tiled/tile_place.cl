/* Which tile of which product a work-group has. */
#ifndef DEFORM_CONV_TILED_TILE_PLACE_CL
#define DEFORM_CONV_TILED_TILE_PLACE_CL

#include "deform_conv/params.h"
#include "matmul/tile.cl"

typedef struct tile_place {
    int first_row, first_column, group, split;
    int first_stage, end_stage;
} tile_place;

/* Work-groups that run at the same time share their output positions, and so the caches. */
INLINE tile_place own_tile(const cldf_conv_tiles *tiles)
{
    int rest = get_group_id(0);
    tile_place t;
    t.first_column = peel(&rest, tiles->column_tiles) * TILE_N;
    t.group = peel(&rest, tiles->groups);
    t.first_row = peel(&rest, tiles->row_tiles) * TILE_M;
    t.split = rest;
    t.first_stage = t.split * tiles->stages_per_split;
    t.end_stage = min(t.first_stage + tiles->stages_per_split, tiles->stages);
    return t;
}

/* The tile's part of the packed weights, which are padded to whole tiles and stages. */
INLINE stream packed_stream(global const char *packed, const cldf_conv_tiles *tiles, tile_place t)
{
    const bool plain = ENGINE == CLDF_ENGINE_PLAIN;
    const int lines = tiles->stages * (plain ? STAGE_TERMS : STEPS);
    const int tile_slots = plain ? TILE_N / VEC : TILE_N * 2,
              pitch = tiles->column_tiles.value * tile_slots;
    const int first = t.group * lines * pitch + t.first_column / TILE_N * tile_slots;
    return (stream){packed + first * sizeof(slot), pitch, lines - 1, tile_slots - 1};
}

#endif
