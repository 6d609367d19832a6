/* Stages images with work-groups of one, as on CPUs: a tile passes through private memory. */
#include "prims/relayout/places.cl"

/* An offset is a position's part plus a channel's, so a tile needs two lists of them. */
typedef struct tile_side {
    index_t position[TILE_POSITIONS], channel[TILE];
    bool exists[TILE]; /* By channel. */
} tile_side;

/* Channels past the edge repeat the last one. */
INLINE void find_side(bool given, const cldf_relayout_params *p, int position, int count,
                      int channel, tile_side *side)
{
    for (int i = 0; i < count; i++)
        side->position[i] =
            place_on(given, p, position + i, 0).at - place_on(given, p, position, 0).at;
    for (int c = 0; c < TILE; c++) {
        const place found =
            place_on(given, p, position, min(channel + c, p->staged_channels.value - 1));
        side->channel[c] = found.at;
        side->exists[c] = found.exists;
    }
}

INLINE void move(bool in, global char *base, const tile_side *side, int i, int c, real *held)
{
    const index_t at = side->position[i] + side->channel[c];
    if (in)
        *held = !STAGE || side->exists[c] ? load_real(FROM_TYPE, base, at) : 0;
    else if (STAGE || side->exists[c])
        store_real(TO_TYPE, base, at, *held);
}

/* Loads or stores the tile, in the order that is denser in memory. */
INLINE void move_tile(bool in, global char *base, const tile_side *side, int count,
                      bool positions_first, real tile[TILE_POSITIONS][TILE])
{
    if (positions_first)
        for (int c = 0; c < TILE; c++)
#pragma unroll 4
            for (int i = 0; i < count; i++)
                move(in, base, side, i, c, &tile[i][c]);
    else
        for (int i = 0; i < count; i++)
            UNROLLED (int c = 0; c < TILE; c++)
                move(in, base, side, i, c, &tile[i][c]);
}

/* One work-item moves TILE_POSITIONS positions of TILE channels. */
kernel GROUP_OF(1) void relayout(CONST_BUFFER(from), BUFFER(to), cldf_relayout_params p,
                                 cldf_divisor channel_tiles, int transpose)
{
    int position = get_group_id(0);
    const int channel = peel(&position, channel_tiles) * TILE;
    position *= TILE_POSITIONS;
    const int count = min(TILE_POSITIONS, p.positions - position);
    tile_side source, target;
    find_side(STAGE, &p, position, count, channel, &source);
    find_side(!STAGE, &p, position, count, channel, &target);
    real tile[TILE_POSITIONS][TILE];
    move_tile(true, (global char *)OPEN(from), &source, count, STAGE && transpose, tile);
    move_tile(false, OPEN(to), &target, count, !STAGE && transpose, tile);
}
