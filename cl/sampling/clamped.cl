/* Corners that need no conditions, in two dimensions. A corner outside the image moves onto its
 * neighbour, so a sample that touches the image reads only its own corners. */
#ifndef SAMPLING_CLAMPED_CL
#define SAMPLING_CLAMPED_CL

#include "sampling/slopes.cl"

/* The near corner's vector within its image and group, and the steps to the others. */
typedef struct clamped {
    index_t near, down, across;
} clamped;

INLINE bool is_between_pixels(const sample *s, int axis)
{
    return (uint)s->cell[axis] < (uint)s->size[axis] - 1;
}

/* A sample that misses the image gets the first pixel, which costs the cache least. */
INLINE clamped clamped_corners(const located *l, const cldf_image_strides *layout)
{
    uindex_t near = level_origin(layout, 0, 0, l->first_position);
    index_t step[2];
    const bool touches = touches_image(&l->s);
    UNROLLED (int a = 0; a < 2; a++) {
        const index_t stride = axis_stride(layout, l->s.size[1], a);
        near += (uindex_t)max(l->s.cell[a], 0) * stride;
        step[a] = touches & is_between_pixels(&l->s, a) ? stride : 0;
    }
    return (clamped){touches ? near : 0, step[0], step[1]};
}

#define CLAMPED_CORNER(image, corners, k)                                                          \
    ((image) + (corners).near + FAR(k, 0) * (corners).down + FAR(k, 1) * (corners).across)

/* With the mask. Corners that have come together share their pixel's weight, as a weight of 0 would
 * turn an infinity into NaN. A sample that misses the image has weights of 0, or NaN. */
INLINE void clamped_weights(real weights[CORNERS], const sample *s)
{
    real along[2][2];
    UNROLLED (int a = 0; a < 2; a++) {
        const real far = s->fraction[a], near = 1 - far;
        const real share = 0.5f * (s->cell[a] < 0 ? far : near);
        along[a][0] = is_between_pixels(s, a) ? near : share;
        along[a][1] = is_between_pixels(s, a) ? far : share;
    }
    const real mask = touches_image(s) ? s->mask : zero_or_nan(s->mask);
    UNROLLED (int k = 0; k < CORNERS; k++)
        weights[k] = mask * along[0][FAR(k, 0)] * along[1][FAR(k, 1)];
}

/* Whether the sample adds to the output. One that misses the image does so only with NaN. */
INLINE bool reaches_output(const sample *s, const real weights[CORNERS])
{
    return touches_image(s) | (weights[0] != weights[0]);
}

/* slopes(), from the products with clamped corners. */
INLINE real4 clamped_slopes(const sample *s, const real products[CORNERS])
{
    const bool near_inside = corner_is_inside(s, 0);
    real dots[CORNERS];
    UNROLLED (int k = 0; k < CORNERS; k++) {
        const bool inside = corner_is_inside(s, k);
        dots[k] = inside ? products[k] : 0;
        if (RELATIVE && inside != near_inside)
            dots[k] += inside ? products[0] : -products[0];
    }
    return slopes(s, dots);
}

#endif
