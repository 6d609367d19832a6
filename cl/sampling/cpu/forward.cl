/* The forward pass of DCN and attention on a CPU. */
#include "sampling/cpu/corners.cl"

INLINE void add_sample(vec sums[WIDTH], global const vec *image, const corners *c)
{
    UNROLLED (int v = 0; v < WIDTH; v++)
        sums[v] += (c->weight[0] * load_corner(image, c, 0, v) +
                    c->weight[1] * load_corner(image, c, 1, v)) +
                   (c->weight[2] * load_corner(image, c, 2, v) +
                    c->weight[3] * load_corner(image, c, 3, v));
}

/* One work-item computes `count` rows of one group. The grid is runs of rows, groups, images.
 * The output has `pitch` vectors per position. */
kernel GROUP_OF(1) void cpu_aggregate(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                      BUFFER(output), int pitch, int count)
{
    const int first = get_group_id(0) * count, end = min(first + count, geometry.rows.value);
    const int group = get_group_id(1), image = get_group_id(2);
    global const vec *values = VECTORS(global const vec, OPEN(image));
    ROLLED (int row = first; row < end; row++) {
        const pixel p = pixel_of_row(&geometry, image * geometry.rows.value + row);
        vec sums[WIDTH];
        UNROLLED (int v = 0; v < WIDTH; v++)
            sums[v] = 0;
        ROLLED (int tap = 0; tap < geometry.taps.value; tap++) {
            const located l = locate(OPEN_POINTS, p, group, tap);
            WITH_CORNERS(c, &l, &layout, image, group, add_sample(sums, values, &c));
        }
        global vec *to = VECTORS(global vec, OPEN(output)) +
                         (flat_index(&geometry, p) * (index_t)pitch + group * WIDTH);
        UNROLLED (int v = 0; v < WIDTH; v++)
            to[v] = sums[v];
    }
}
