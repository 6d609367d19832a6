/* From a sample's products with its corners to the gradients of its offset and mask.
 *
 * BY_POSITION: 1 to store the gradients by the position, as reals, in place of those by the offset.
 * REAL_GRAD_MASK: 1 to store the mask's gradient as a real. */
#ifndef SAMPLING_SLOPES_CL
#define SAMPLING_SLOPES_CL

#include "sampling/geometry.cl"

/* In a smooth image, corners nearly cancel in a slope. Taking them relative to corner 0 before
 * the dot product keeps its rounding small. With 16-bit data it is small enough anyway. */
#define RELATIVE (!SHORT_DATA)

/* The derivatives by each coordinate of the position, and last by the mask. dots are the products
 * of the value's gradient with each corner. */
INLINE real4 slopes(const sample *s, const real dots[CORNERS])
{
    real result[4] = {0, 0, 0, RELATIVE ? dots[0] : 0};
    UNROLLED (int k = RELATIVE; k < CORNERS; k++) {
        result[3] += corner_weight(s->fraction, k, dots[k], NO_AXIS);
        UNROLLED (int a = 0; a < RANK; a++)
            result[a] += corner_weight(s->fraction, k, FAR(k, a) ? dots[k] : -dots[k], a);
    }
    /* A slope does not use its own axis's fraction, yet a NaN there must show. */
    UNROLLED (int a = 0; a < RANK; a++)
        result[a] = result[a] * s->mask + zero_or_nan(s->fraction[a]);
    return (real4)(result[0], result[1], result[2], result[3]);
}

#if BY_POSITION
#define GRAD_OFFSET_TYPE REAL_TYPE
#define SLOPE_SCALE(l, axis) 1
#else
#define GRAD_OFFSET_TYPE OFFSET_TYPE
#define SLOPE_SCALE(l, axis) (l)->scale[axis]
#endif
#if REAL_GRAD_MASK
#define GRAD_MASK_TYPE REAL_TYPE
#else
#define GRAD_MASK_TYPE MASK_TYPE
#endif

#define SLOPE_PARAMS                                                                               \
    BUFFER(grad_offsets), cldf_point_strides offset_layout, int wants_offsets, BUFFER(grad_masks), \
        cldf_point_strides mask_layout, int wants_masks
#define OPEN_SLOPES                                                                                \
    ((slope_results){OPEN(grad_offsets), OPEN(grad_masks), &offset_layout, &mask_layout,           \
                     wants_offsets, wants_masks})

typedef struct slope_results {
    global char *offsets, *masks;
    const cldf_point_strides *offset_layout, *mask_layout;
    int wants_offsets, wants_masks;
} slope_results;

INLINE void store_slopes(slope_results to, const cldf_geometry *g, const located *l, pixel p,
                         int group, int tap, real4 sum)
{
    if (to.wants_offsets) {
        const index_t at = point_at(g, to.offset_layout, p, group, tap);
#if PAIRS
        const float2 pair = (float2)(sum.y * SLOPE_SCALE(l, 1), sum.x * SLOPE_SCALE(l, 0));
        global char *x = to.offsets - BYTES_OF(GRAD_OFFSET_TYPE);
        if (BYTES_OF(GRAD_OFFSET_TYPE) == 2)
            *VECTORS(global uint, (global ushort *)x + at) =
                pack_pair(GRAD_OFFSET_TYPE, pair.x, pair.y);
        else
            *VECTORS(global float2, (global float *)x + at) = pair;
#else
        UNROLLED (int a = 0; a < RANK; a++)
            store_real(GRAD_OFFSET_TYPE, to.offsets, at + a * (index_t)to.offset_layout->axis,
                       ELEMENT(sum, a) * SLOPE_SCALE(l, a));
#endif
    }
    if (to.wants_masks)
        store_real(GRAD_MASK_TYPE, to.masks, point_at(g, to.mask_layout, p, group, tap), sum.w);
}

#endif
