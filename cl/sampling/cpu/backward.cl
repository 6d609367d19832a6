/* All gradients of DCN and attention on a CPU, in one pass and in a fixed order.
 *
 * WANTS_INPUT, WANTS_SLOPES: which gradients to compute. */
#include "sampling/cpu/corners.cl"
#include "sampling/slopes.cl"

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

/* Relative to corner 0, as slopes() expects of reals. */
INLINE real4 corner_products(global const vec *image, const corners *c, const vec gradient[WIDTH])
{
    vec products[CORNERS] = {0};
    UNROLLED (int v = 0; v < WIDTH; v++) {
        const vec near = load_corner(image, c, 0, v);
        UNROLLED (int k = 0; k < CORNERS; k++)
            products[k] += gradient[v] * (k > 0 ? load_corner(image, c, k, v) - near : near);
    }
    return sum_each(products);
}

INLINE void add_to_corners(global vec *sums, const corners *c, const vec gradient[WIDTH])
{
    UNROLLED (int k = 0; k < CORNERS; k++)
        if (c->inside[k])
            UNROLLED (int v = 0; v < WIDTH; v++)
                (sums + c->at[k])[v] += c->weight[k] * gradient[v];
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
    const int number = get_group_id(0), group = get_group_id(1), image = get_group_id(2);
    const level own = level_numbered(&geometry.anchor, number);
    const int end_tap = end_of_level(&geometry, number);
    global const vec *values = VECTORS(global const vec, OPEN(image));
    global vec *sums = VECTORS(global vec, OPEN(sums));
    if (WANTS_INPUT)
        clear_level(sums + level_origin(&sums_layout, image, group, own.first_position),
                    &sums_layout, own);

    ROLLED (int row = 0; row < geometry.rows.value; row++) {
        const pixel p = pixel_of_row(&geometry, image * geometry.rows.value + row);
        global const vec *line = VECTORS(global const vec, OPEN(grad_output)) +
                                 (flat_index(&geometry, p) * (index_t)pitch + group * WIDTH);
        vec gradient[WIDTH];
        UNROLLED (int v = 0; v < WIDTH; v++)
            gradient[v] = line[v];
        ROLLED (int tap = own.first_tap; tap < end_tap; tap++) {
            const located l = locate(OPEN_POINTS, p, group, tap);
            if (WANTS_SLOPES) {
                real4 dots;
                WITH_CORNERS(c, &l, &layout, image, group,
                             dots = corner_products(values, &c, gradient));
                store_slopes(OPEN_SLOPES, &geometry, &l, p, group, tap,
                             slopes(&l.s, (const real *)&dots));
            }
            if (WANTS_INPUT)
                WITH_CORNERS(c, &l, &sums_layout, image, group, add_to_corners(sums, &c, gradient));
        }
    }
}
