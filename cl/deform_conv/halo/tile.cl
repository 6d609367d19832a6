/* A tile's rows: 16 for each warp, and two of those for each quad. */
#ifndef DEFORM_CONV_HALO_TILE_CL
#define DEFORM_CONV_HALO_TILE_CL

#include "deform_conv/halo/lanes.cl"
#include "deform_conv/halo/stack.cl"
#include "sampling/geometry.cl"

#define OWN_ROWS 2
/* Indexing would keep the array in memory where the loop over rows is rolled. */
#define OF_ROW(array, r) ((r) ? (array)[1] : (array)[0])
STATIC_ASSERT(RANK == 2 && !WIDE, two_axes_and_32_bit_offsets);

/* The first position of a tile, counted through all images. */
INLINE pixel tile_numbered(const cldf_halo_tiles *tiles, int number)
{
    pixel first = {.image = number};
    UNROLLED (int a = 1; a >= 0; a--)
        first.out[a] = peel(&first.image, tiles->count[a]) * tiles->size[a].value;
    return first;
}

/* A row that does not exist has the position of the nearest one that does. */
typedef struct tile_row {
    pixel p;
    bool exists;
} tile_row;

INLINE tile_row row_of_tile(const cldf_geometry *g, const cldf_halo_tiles *tiles, pixel first,
                            int number)
{
    int within[2] = {number};
    within[1] = peel(&within[0], tiles->size[1]);
    tile_row row = {first, true};
    UNROLLED (int a = 0; a < 2; a++) {
        const int size = min(tiles->size[a].value, g->out[AXIS(a)].value - first.out[a]);
        row.exists &= within[a] < size;
        row.p.out[a] += min(within[a], size - 1);
    }
    return row;
}

/* Positions are 0 within a row's own offsets, masks and their gradients. */
#define OWN_POSITION ((pixel){0})

/* The bytes up to a row's first point. Left to itself, the compiler would work them out afresh for
 * every sample. */
INLINE long row_bytes(const cldf_geometry *g, const cldf_point_strides *layout, pixel p, int type)
{
    return (long)(int)opaque(point_at(g, layout, p, 0, 0)) * BYTES_OF(type);
}

/* It holds no pointer to a kernel's parameter: NVIDIA's compiler would then copy that to memory. */
typedef struct own_rows {
    tile_row at[OWN_ROWS];
    global const char *offsets[OWN_ROWS], *masks[OWN_ROWS];
    bool in_use; /* Whether any row of the warp may exist. */
} own_rows;

INLINE own_rows find_own_rows(points all, const cldf_halo_tiles *tiles, pixel first)
{
    const cldf_geometry *g = all.g;
    own_rows rows;
    UNROLLED (int r = 0; r < OWN_ROWS; r++) {
        rows.at[r] = row_of_tile(g, tiles, first, WARP * 16 + r * 8 + QUAD);
        rows.offsets[r] = all.offsets + row_bytes(g, &g->offset, rows.at[r].p, OFFSET_TYPE);
        rows.masks[r] = all.masks + (MASKED ? row_bytes(g, &g->mask, rows.at[r].p, MASK_TYPE) : 0);
    }
    rows.in_use = any_lane(rows.at[0].exists || rows.at[1].exists);
    return rows;
}

INLINE point load_own_point(const cldf_geometry *g, const own_rows *rows, int r, int group, int tap)
{
    return load_point((points){rows->offsets[r], rows->masks[r], g}, OWN_POSITION, group, tap);
}

/* A lane's share of a step, and its point in each row. */
typedef struct step_points {
    share own;
    point of_row[OWN_ROWS];
} step_points;

INLINE step_points load_step(const cldf_geometry *g, const own_rows *rows, stack channels, int step)
{
    step_points s = {share_of(g->taps, step, QUAD_LANE)};
    UNROLLED (int r = 0; r < OWN_ROWS; r++)
        s.of_row[r] = load_own_point(g, rows, r, channels.offset_group + s.own.slab, s.own.tap);
    return s;
}

#endif
