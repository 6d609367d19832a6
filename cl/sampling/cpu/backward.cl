/* All gradients of DCN and attention on a CPU, in one pass and in a fixed order.
 *
 * WANTS_INPUT, WANTS_SLOPES: which gradients to compute. */
#include "sampling/cpu/run.cl"

/* The sum of each vector's elements. */
INLINE real4 sum_each(const vec v[4])
{
#if VEC == 1
    return (real4)(v[0], v[1], v[2], v[3]);
#else
    const vec first = (vec)(v[0].even, v[1].even) + (vec)(v[0].odd, v[1].odd);
    const vec second = (vec)(v[2].even, v[3].even) + (vec)(v[2].odd, v[3].odd);
#if VEC == 2
    return (real4)(first, second);
#else
    const vec all = (vec)(first.even, second.even) + (vec)(first.odd, second.odd);
#if VEC == 4
    return all;
#else
    return all.even + all.odd;
#endif
#endif
#endif
}

/* What a work-item reads and writes. Images start at its own image and group. */
typedef struct job {
    points all;
    global const vec *image;
    global vec *sums;
    const cldf_image_strides *layout, *sums_layout;
    slope_results results;
} job;

/* Relative to corner 0, as slopes() expects of reals. */
INLINE real4 corner_products(global const vec *image, const run_corners *corners, int i,
                             const vec gradient[WIDTH])
{
    vec products[CORNERS] = {0};
    UNROLLED (int v = 0; v < WIDTH; v++) {
        const vec near = (image + corners->at[0][i])[v];
        UNROLLED (int k = 0; k < CORNERS; k++)
            products[k] += gradient[v] * (k > 0 ? (image + corners->at[k][i])[v] - near : near);
    }
    return sum_each(products);
}

INLINE void write_slopes(const job *j, const run *r, const run_points *loaded, int tap,
                         const vec gradients[RUN][WIDTH])
{
    run_corners corners;
    for (int i = 0; i < RUN; i++) {
        const located l = locate_in_run(j->all, r, loaded, i);
        set_corners(&corners, i, &l, j->layout);
    }
    real numbers[CORNERS][RUN] = {0}; /* Each sample's products, and then its slopes. */
    ROLLED (int i = 0; i < r->count; i++) {
        real4 products = corner_products(j->image, &corners, i, gradients[i]);
        UNROLLED (int k = 0; k < CORNERS; k++)
            numbers[k][i] = ELEMENT(products, k);
    }
    for (int i = 0; i < RUN; i++) {
        const located l = locate_in_run(j->all, r, loaded, i);
        const real products[] = {numbers[0][i], numbers[1][i], numbers[2][i], numbers[3][i]};
        const real4 found = clamped_slopes(&l.s, products);
        numbers[0][i] = found.x;
        numbers[1][i] = found.y;
        numbers[3][i] = found.w;
    }
    ROLLED (int i = 0; i < r->count; i++) {
        const located l = locate_in_run(j->all, r, loaded, i);
        store_slopes(j->results, j->all.g, &l, pixel_in_run(r, i), r->group, tap,
                     (real4)(numbers[0][i], numbers[1][i], 0, numbers[3][i]));
    }
}

INLINE void add_to_corners(const job *j, const run *r, const run_points *loaded,
                           const vec gradients[RUN][WIDTH])
{
    run_corners corners;
    real weights[CORNERS][RUN];
    int touches[RUN];
    for (int i = 0; i < RUN; i++) {
        const located l = locate_in_run(j->all, r, loaded, i);
        real own[CORNERS];
        clamped_weights(own, &l.s);
        UNROLLED (int k = 0; k < CORNERS; k++)
            weights[k][i] = own[k];
        set_corners(&corners, i, &l, j->sums_layout);
        touches[i] = touches_image(&l.s);
    }
    ROLLED (int i = 0; i < r->count; i++)
        if (touches[i])
            UNROLLED (int k = 0; k < CORNERS; k++)
                UNROLLED (int v = 0; v < WIDTH; v++)
                    (j->sums + corners.at[k][i])[v] += weights[k][i] * gradients[i][v];
}

INLINE void clear_level(global vec *sums, const cldf_image_strides *layout, level l)
{
    ROLLED (int y = 0; y < l.size[1]; y++)
        ROLLED (int x = 0; x < l.size[2]; x++)
            UNROLLED (int v = 0; v < WIDTH; v++)
                sums[y * axis_stride(layout, l.size[2], 0) + x * axis_stride(layout, l.size[2], 1) +
                     v] = 0;
}

/* One work-item owns one level of one group and image, and takes all the samples in it. That is
 * also the grid. The output's gradient has `pitch` vectors per position. */
kernel GROUP_OF(1) void cpu_spread(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                   CONST_BUFFER(grad_output), int pitch, BUFFER(sums),
                                   cldf_image_strides sums_layout, SLOPE_PARAMS)
{
    const int number = get_group_id(0), end_tap = end_of_level(&geometry, number);
    const level own = level_numbered(&geometry.anchor, number);
    run r = {get_group_id(2), get_group_id(1)};
    const job j = {
        OPEN_POINTS,
        VECTORS(global const vec, OPEN(image)) + level_origin(&layout, r.image, r.group, 0),
        VECTORS(global vec, OPEN(sums)) + level_origin(&sums_layout, r.image, r.group, 0),
        &layout,
        &sums_layout,
        OPEN_SLOPES};
    if (WANTS_INPUT)
        clear_level(j.sums + level_origin(&sums_layout, 0, 0, own.first_position), &sums_layout,
                    own);

    ROLLED (int row = 0; row < geometry.rows.value; row += RUN) {
        open_run(&r, &geometry, row, geometry.rows.value);
        vec gradients[RUN][WIDTH];
        ROLLED (int i = 0; i < r.count; i++) {
            global const vec *line =
                VECTORS(global const vec, OPEN(grad_output)) + line_in_run(&r, &geometry, i, pitch);
            UNROLLED (int v = 0; v < WIDTH; v++)
                gradients[i][v] = line[v];
        }
        ROLLED (int tap = own.first_tap; tap < end_tap; tap++) {
            run_points loaded;
            load_run(&loaded, j.all, &r, tap);
            if (WANTS_SLOPES)
                write_slopes(&j, &r, &loaded, tap, gradients);
            if (WANTS_INPUT)
                add_to_corners(&j, &r, &loaded, gradients);
        }
    }
}
