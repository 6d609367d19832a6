/* Samples into a block. Each lane finds one sample, so a warp finds those of two blocks at once and
 * shares their footprints through local memory.
 *
 * IN_FLIGHT: the rows whose corners a team loads together. It defaults to all four. */
#ifndef DEFORM_CONV_GROUPED_SAMPLES_CL
#define DEFORM_CONV_GROUPED_SAMPLES_CL

#include "deform_conv/grouped/block.cl"

#ifndef IN_FLIGHT
#define IN_FLIGHT TEAM_ROWS
#endif

typedef struct footprints {
    int4 at[2 * ROWS];
    float4 weights[2 * ROWS];
} footprints;

/* layout counts vectors. The footprint points to the bundle's first. */
INLINE void share_footprint(local footprints *shared, const cldf_geometry *g,
                            const cldf_image_strides *layout, bundle b, pixel p, int tap, point own)
{
    const located l = locate_point(g, p, tap, own);
    const footprint f = footprint_of(&l, layout, p.image, b.offset_group, b.first_vector);
    shared->at[LANE] = (int4)(f.at[0], f.at[1], f.at[2], f.at[3]);
    shared->weights[LANE] = (float4)(f.weight[0], f.weight[1], f.weight[2], f.weight[3]);
}

/* image starts at the lane's vector of a bundle. */
INLINE corner_values load_shared_corners(global const uint4 *image, local const footprints *shared,
                                         int sample)
{
    const int4 at = shared->at[sample];
    const footprint f = {{at.x, at.y, at.z, at.w}};
    return load_corners(image, &f);
}

/* `which` is 0 for the first 16 footprints, and 1 for the others. */
INLINE void sample_block(local block *to, global const char *image, local const footprints *shared,
                         int which)
{
    global const uint4 *own = VECTORS(global const uint4, image) + TEAM_LANE;
    UNROLLED (int first = 0; first < TEAM_ROWS; first += IN_FLIGHT) {
        corner_values corners[IN_FLIGHT];
        UNROLLED (int i = 0; i < IN_FLIGHT; i++)
            corners[i] =
                load_shared_corners(own, shared, which * ROWS + (first + i) * TEAMS + TEAM);
        pin_loads();
        UNROLLED (int i = 0; i < IN_FLIGHT; i++) {
            const int row = (first + i) * TEAMS + TEAM;
            const float4 weights = shared->weights[which * ROWS + row];
            const footprint f = {.weight = {weights.x, weights.y, weights.z, weights.w}};
            VECTOR_IN(to, row, TEAM_LANE) = pack(blend(&corners[i], &f));
        }
    }
}

/* For a warp that keeps its rows, and goes through the taps. */
typedef struct tap_walk {
    bundle b;
    int first_row;
    pixel p;
    point next;
} tap_walk;

INLINE int walked_tap(const cldf_geometry *g, int even_tap)
{
    return min(even_tap + LANE / ROWS, g->taps.value - 1);
}

/* Work-groups are numbered by rows, then bundle. */
INLINE tap_walk start_walk(points all, const cldf_bundles *bundles)
{
    int number = get_group_id(0);
    tap_walk walk = {bundle_numbered(bundles, peel(&number, bundles->all))};
    walk.first_row = (number * WARPS + WARP) * ROWS;
    walk.p = pixel_or_last(all.g, bundles, walk.first_row + LANE % ROWS);
    walk.next = load_point(all, walk.p, walk.b.offset_group, walked_tap(all.g, 0));
    return walk;
}

/* Afterwards, half `tap % 2` of the footprints is that tap's. */
INLINE void walk_to(int tap, tap_walk *walk, local footprints *shared, points all,
                    const cldf_image_strides *layout)
{
    const bundle b = walk->b;
    if (tap % 2 == 0) {
        share_footprint(shared, all.g, layout, b, walk->p, walked_tap(all.g, tap), walk->next);
        walk->next = load_point(all, walk->p, b.offset_group, walked_tap(all.g, tap + 2));
    }
    meet_lanes();
}

#endif
