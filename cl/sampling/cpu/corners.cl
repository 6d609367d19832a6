/* What the CPU's kernels for DCN and attention share. Work-groups hold one work-item, and all
 * images hold reals.
 *
 * WIDTH: the vectors of a group. */
#include "sampling/geometry.cl"

/* Where a sample's corners lie in one image, in vectors. */
typedef struct corners {
    long at[CORNERS];
    real weight[CORNERS];
    bool inside[CORNERS];
} corners;

INLINE bool is_interior(const sample *s)
{
    return ((uint)s->cell[0] < (uint)s->size[0] - 1) & ((uint)s->cell[1] < (uint)s->size[1] - 1);
}

INLINE corners corners_of(const located *l, const cldf_image_strides *layout, int image, int group,
                          bool interior)
{
    const long down = axis_stride(layout, l->s.size[1], 0);
    const long across = axis_stride(layout, l->s.size[1], 1);
    /* Unsigned, because the products may wrap around for samples far outside. */
    const ulong near = level_origin(layout, image, group, l->first_position) +
                       (ulong)l->s.cell[0] * down + (ulong)l->s.cell[1] * across;
    corners c;
    UNROLLED (int k = 0; k < CORNERS; k++) {
        c.at[k] = near + FAR(k, 0) * down + FAR(k, 1) * across;
        c.weight[k] = corner_weight(l->s.fraction, k, l->s.mask, NO_AXIS);
        c.inside[k] = interior || corner_is_inside(&l->s, k);
    }
    return c;
}

/* Runs the statement with the sample's corners as `name`. The usual case, that none is outside, has
 * a copy of its own, from which the compiler drops every test. */
#define WITH_CORNERS(name, l, layout, image, group, statement)                                     \
    do {                                                                                           \
        if (is_interior(&(l)->s)) {                                                                \
            const corners name = corners_of(l, layout, image, group, true);                        \
            statement;                                                                             \
        } else {                                                                                   \
            const corners name = corners_of(l, layout, image, group, false);                       \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

INLINE vec load_corner(global const vec *image, const corners *c, int corner, int vector)
{
    vec value = 0;
    if (c->inside[corner])
        value = (image + c->at[corner])[vector];
    return value;
}
