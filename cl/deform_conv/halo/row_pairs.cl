/* The rows of the data gradients' tiles, and their points. A quad has a *pair* of rows that lie
 * side by side. In a step, each of its lanes takes one vector of the stack, at one tap.
 *
 * POINTS: a CLDF_HALO_POINTS value, which holds for offsets, masks and their gradients. */
#ifndef DEFORM_CONV_HALO_ROW_PAIRS_CL
#define DEFORM_CONV_HALO_ROW_PAIRS_CL

#include "common/lanes.cl"
#include "deform_conv/halo/stack.cl"
#include "sampling/slopes.cl"

STATIC_ASSERT(RANK == 2 && !WIDE, two_axes_and_32_bit_offsets);

#define PAIR 2
#define STEP_TAPS (4 / STACK_VECTORS)
#define OWN_VECTOR (QUAD_LANE % STACK_VECTORS)
#define OWN_SLAB (OWN_VECTOR / SLAB_VECTORS)
#define OWN_TAP(step) ((step)*STEP_TAPS + QUAD_LANE / STACK_VECTORS)

/* The first position of a tile, counted through all images. */
INLINE pixel first_of_tile(const cldf_halo_tiles *tiles, int number)
{
    pixel first = {.image = number};
    UNROLLED (int a = 1; a >= 0; a--)
        first.out[a] = peel(&first.image, tiles->count[a]) * tiles->size[a].value;
    return first;
}

typedef struct row_pair {
    pixel p;   /* Of the left row. If that does not exist, the tile's first position. */
    int count; /* Of the rows that exist. */
} row_pair;

INLINE row_pair own_pair(const cldf_geometry *g, const cldf_halo_tiles *tiles, pixel first)
{
    int y = LOCAL_ID / 4 * PAIR;
    const int x = first.out[1] + peel(&y, tiles->size[1]);
    const bool exists =
        y < tiles->size[0].value && first.out[0] + y < g->out[1].value && x < g->out[2].value;
    if (!exists)
        return (row_pair){first, 0};
    return (row_pair){{first.image, {first.out[0] + y, x}}, min(g->out[2].value - x, PAIR)};
}

#define STAGED (POINTS == CLDF_HALO_POINTS_STAGED)
#define ADJACENT (POINTS == CLDF_HALO_POINTS_ADJACENT)

/* A row's points of one stack, by slab and then tap. Their gradients replace them. Only the row's
 * own quad touches them. */
typedef struct staged_points {
    uint4 offsets[STAGED ? PAIR * THREADS / 4 * CLDF_HALO_STAGED_TAPS : 1];
    uint2 masks[STAGED && MASKED ? PAIR * THREADS / 4 * CLDF_HALO_STAGED_TAPS : 2];
} staged_points;

/* What stays the same through a launch. */
typedef struct all_points {
    points given;
    slope_results slopes;
    local staged_points *staged;
} all_points;

/* Where the left row's first point of the lane's slab lies, in elements. */
typedef struct pair_points {
    int offset, mask, grad_offset, grad_mask;
    int to_right; /* 1, or 0 if there is no such row. */
} pair_points;

/* With staged points, that slab is the stack's first. */
INLINE pair_points points_of_pair(const all_points *all, row_pair rows, stack channels)
{
    const cldf_geometry *g = all->given.g;
    const int group = channels.offset_group + (STAGED ? 0 : OWN_SLAB);
    return (pair_points){opaque(point_at(g, &g->offset, rows.p, group, 0)),
                         opaque(point_at(g, &g->mask, rows.p, group, 0)),
                         point_at(g, all->slopes.offset_layout, rows.p, group, 0),
                         point_at(g, all->slopes.mask_layout, rows.p, group, 0),
                         rows.count == PAIR};
}

INLINE int step_to(const cldf_point_strides *layout, int right, int tap)
{
    return right * (int)layout->out[2] + tap * (int)layout->point;
}

/* In *pieces* of four points, of which a row has one for each tap. */
INLINE int staged_row(int r)
{
    return (r * (THREADS / 4) + LOCAL_ID / 4) * CLDF_HALO_STAGED_TAPS;
}

INLINE int staged_point(const all_points *all, int r, int tap)
{
    return staged_row(r) * 4 + QUAD_LANE * all->given.g->taps.value + tap;
}

/* They are there after finish_copies and meet_lanes. */
INLINE void start_staging(const all_points *all, const pair_points *own)
{
    const cldf_geometry *g = all->given.g;
    UNROLLED (int r = 0; r < PAIR; r++) {
        global const uint4 *offsets =
            VECTORS(global const uint4,
                    all->given.offsets +
                        2 * (long)(own->offset + step_to(&g->offset, r & own->to_right, 0)));
        global const uint2 *masks = VECTORS(
            global const uint2,
            all->given.masks + 2 * (long)(own->mask + step_to(&g->mask, r & own->to_right, 0)));
        UNROLLED (int first = 0; first < CLDF_HALO_STAGED_TAPS; first += 4) {
            const int piece = first + QUAD_LANE;
            if (piece >= g->taps.value)
                continue;
            copy_vector(all->staged->offsets + staged_row(r) + piece, offsets + piece, true);
            if (MASKED)
                start_half_copy(all->staged->masks + staged_row(r) + piece, masks + piece);
        }
    }
}

/* Stores the gradients that have replaced the staged points. */
INLINE void unstage_slopes(const all_points *all, const pair_points *own, int rows)
{
    const slope_results to = all->slopes;
    meet_lanes();
    UNROLLED (int r = 0; r < PAIR; r++) {
        global char *offsets =
            to.offsets + 2 * (long)(own->grad_offset + step_to(to.offset_layout, r, 0));
        global char *masks = to.masks + 2 * (long)(own->grad_mask + step_to(to.mask_layout, r, 0));
        UNROLLED (int first = 0; first < CLDF_HALO_STAGED_TAPS; first += 4) {
            const int piece = first + QUAD_LANE;
            const bool exists = r < rows && piece < all->given.g->taps.value;
            if (exists && to.wants_offsets)
                VECTORS(global uint4, offsets)[piece] = all->staged->offsets[staged_row(r) + piece];
            if (MASKED && exists && to.wants_masks)
                VECTORS(global uint2, masks)[piece] = all->staged->masks[staged_row(r) + piece];
        }
    }
    meet_lanes();
}

/* One number of both rows, as it was loaded. Nothing waits for the load until bits_of_row. */
typedef uint2 loaded_pair;

INLINE loaded_pair load_pair(int type, global const char *base, int at, int to_right)
{
    if (ADJACENT)
        return *VECTORS(global const uint, (global const ushort *)base + at);
    return (uint2)(load_undecoded(type, base, at), load_undecoded(type, base, at + to_right));
}

INLINE uint bits_of_row(loaded_pair loaded, int r)
{
    return r == 0 ? loaded.x : ADJACENT ? loaded.x >> 16 : loaded.y;
}

INLINE loaded_pair load_masks(const all_points *all, const pair_points *own, int tap)
{
    const cldf_point_strides *layout = &all->given.g->mask;
    local const ushort *staged = (local const ushort *)all->staged->masks;
    if (!MASKED)
        return 0;
    if (STAGED)
        return (uint2)(staged[staged_point(all, 0, tap)], staged[staged_point(all, 1, tap)]);
    return load_pair(MASK_TYPE, all->given.masks, own->mask + step_to(layout, 0, tap),
                     step_to(layout, own->to_right, 0));
}

typedef struct loaded_points {
    loaded_pair y, x, mask; /* With staged points, y holds both coordinates. */
} loaded_points;

INLINE loaded_points load_points(const all_points *all, const pair_points *own, int tap)
{
    const cldf_point_strides *layout = &all->given.g->offset;
    local const uint *staged = (local const uint *)all->staged->offsets;
    loaded_points loaded = {.mask = load_masks(all, own, tap)};
    if (STAGED) {
        loaded.y = (uint2)(staged[staged_point(all, 0, tap)], staged[staged_point(all, 1, tap)]);
        return loaded;
    }
    const int at = own->offset + step_to(layout, 0, tap);
    const int to_right = step_to(layout, own->to_right, 0);
    loaded.y = load_pair(OFFSET_TYPE, all->given.offsets, at, to_right);
    loaded.x = load_pair(OFFSET_TYPE, all->given.offsets, at + (int)layout->axis, to_right);
    return loaded;
}

INLINE point point_of_row(const loaded_points *loaded, int r)
{
    const uint y = bits_of_row(loaded->y, r);
    return (point){{y, STAGED ? y >> 16 : bits_of_row(loaded->x, r)}, bits_of_row(loaded->mask, r)};
}

INLINE void store_pair(int type, global char *base, int at, int to_right, float2 values, int rows)
{
    if (ADJACENT && rows > 0)
        *VECTORS(global uint, (global ushort *)base + at) = pack_pair(type, values.x, values.y);
    UNROLLED (int r = 0; r < PAIR; r++)
        if (!ADJACENT && r < rows)
            store_real(type, base, at + r * to_right, r ? values.y : values.x);
}

/* The gradients by y, x and the mask. Each has both rows. */
typedef struct pair_slopes {
    float2 by[3];
} pair_slopes;

INLINE void set_slopes(pair_slopes *pair, int r, float4 of_row)
{
    UNROLLED (int i = 0; i < 3; i++)
        ELEMENT(pair->by[i], r) = ELEMENT(of_row, i);
}

/* Of the first `rows` rows. */
INLINE void store_pair_slopes(const all_points *all, const pair_points *own, int tap,
                              const pair_slopes *found, int rows)
{
    if (STAGED) {
        UNROLLED (int r = 0; r < PAIR; r++) {
            const int at = staged_point(all, r, tap);
            ((local uint *)all->staged->offsets)[at] =
                pack_pair(OFFSET_TYPE, ELEMENT(found->by[0], r), ELEMENT(found->by[1], r));
            if (MASKED)
                ((local ushort *)all->staged->masks)[at] =
                    pack_pair(MASK_TYPE, ELEMENT(found->by[2], r), 0);
        }
        return;
    }
    const slope_results to = all->slopes;
    UNROLLED (int a = 0; a < 2; a++)
        store_pair(OFFSET_TYPE, to.offsets,
                   own->grad_offset + step_to(to.offset_layout, 0, tap) +
                       a * (int)to.offset_layout->axis,
                   step_to(to.offset_layout, 1, 0), found->by[a], to.wants_offsets ? rows : 0);
    if (MASKED)
        store_pair(MASK_TYPE, to.masks, own->grad_mask + step_to(to.mask_layout, 0, tap),
                   step_to(to.mask_layout, 1, 0), found->by[2], to.wants_masks ? rows : 0);
}

#endif
