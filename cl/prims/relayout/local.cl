/* Stages images through a tile in local memory.
 *
 * GROUP: the work-group size.  TILE: the side of the tile, which divides it. */
#include "prims/relayout/places.cl"

#define PASSES (TILE * TILE / GROUP)
#define PASS_STEP (GROUP / TILE)

/* Where a tile's lines and columns lie on one side. An element's offset is the sum of the two. */
typedef struct tile_places {
    place position[TILE], channel[TILE];
} tile_places;

INLINE void find_places(local tile_places *side, bool given, const cldf_relayout_params *p,
                        int position, int channel, int i)
{
    const place origin = place_on(given, p, position, 0);
    place along = place_on(given, p, position + i, 0);
    along.at -= origin.at;
    side->position[i] = along;
    side->channel[i] = place_on(given, p, position, channel + i);
}

/* Element `slow` of the work-item's own position or channel. */
INLINE place element_place(local const tile_places *side, bool own_position, int fast, int slow)
{
    const place a = (own_position ? side->position : side->channel)[fast];
    const place b = (own_position ? side->channel : side->position)[slow];
    return (place){a.at + b.at, a.exists & b.exists};
}

/* One work-group moves TILE positions of TILE channels. Neighbouring work-items touch neighbouring
 * channels of the staged side, and on the given side positions if `transpose`, else channels. */
kernel GROUP_OF(GROUP) void relayout(CONST_BUFFER(from), BUFFER(to), cldf_relayout_params p,
                                     cldf_divisor channel_tiles, int transpose)
{
    local real_bits tile[TILE][TILE + 1];
    local tile_places source, target;
    int position = get_group_id(0);
    const int channel = peel(&position, channel_tiles) * TILE;
    position *= TILE;
    const int fast = get_local_id(0) % TILE, slow = get_local_id(0) / TILE;
    if (slow == 0)
        find_places(&source, STAGE, &p, position, channel, fast);
    if (slow == PASS_STEP - 1)
        find_places(&target, !STAGE, &p, position, channel, fast);
    barrier(CLK_LOCAL_MEM_FENCE);

    real_bits values[PASSES];
    UNROLLED (int i = 0; i < PASSES; i++) {
        const place found = element_place(&source, STAGE && transpose, fast, slow + i * PASS_STEP);
        values[i] = found.exists ? load_undecoded(FROM_TYPE, OPEN(from), found.at) : 0;
    }
    UNROLLED (int i = 0; i < PASSES; i++)
        tile[slow + i * PASS_STEP][fast] = values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int i = 0; i < PASSES; i++) {
        const int line = slow + i * PASS_STEP;
        const place found = element_place(&target, !STAGE && transpose, fast, line);
        const real value = decode(FROM_TYPE, transpose ? tile[fast][line] : tile[line][fast]);
        if (found.exists)
            store_real(TO_TYPE, OPEN(to), found.at, value);
    }
}
