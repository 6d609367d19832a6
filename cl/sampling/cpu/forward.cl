/* The forward pass of DCN and attention on a CPU. */
#include "sampling/cpu/run.cl"

INLINE void add_tap(vec sums[RUN][WIDTH], points all, const run *r, int tap,
                    global const vec *image, const cldf_image_strides *layout)
{
    run_points loaded;
    load_run(&loaded, all, r, tap);
    run_corners corners;
    real weights[CORNERS][RUN];
    int counts[RUN];
    for (int i = 0; i < RUN; i++) {
        const located l = locate_in_run(all, r, &loaded, i);
        real own[CORNERS];
        clamped_weights(own, &l.s);
        UNROLLED (int k = 0; k < CORNERS; k++)
            weights[k][i] = own[k];
        set_corners(&corners, i, &l, layout);
        counts[i] = reaches_output(&l.s, own);
    }
    ROLLED (int i = 0; i < r->count; i++)
        if (counts[i])
            UNROLLED (int v = 0; v < WIDTH; v++) {
                vec sum = sums[i][v];
                UNROLLED (int k = 0; k < CORNERS; k++)
                    sum += weights[k][i] * (image + corners.at[k][i])[v];
                sums[i][v] = sum;
            }
}

/* One work-item computes `count` rows of one group. The grid is shares of rows, groups, images.
 * The output has `pitch` vectors per position. */
kernel GROUP_OF(1) void cpu_aggregate(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                      BUFFER(output), int pitch, int count)
{
    const int first = get_group_id(0) * count, end = min(first + count, geometry.rows.value);
    run r = {get_group_id(2), get_group_id(1)};
    global const vec *image =
        VECTORS(global const vec, OPEN(image)) + level_origin(&layout, r.image, r.group, 0);
    ROLLED (int row = first; row < end; row += RUN) {
        open_run(&r, &geometry, row, end);
        vec sums[RUN][WIDTH] = {0};
        ROLLED (int tap = 0; tap < geometry.taps.value; tap++)
            add_tap(sums, OPEN_POINTS, &r, tap, image, &layout);
        ROLLED (int i = 0; i < r.count; i++) {
            global vec *to =
                VECTORS(global vec, OPEN(output)) + line_in_run(&r, &geometry, i, pitch);
            UNROLLED (int v = 0; v < WIDTH; v++)
                to[v] = sums[i][v];
        }
    }
}
