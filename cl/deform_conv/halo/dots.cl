/* The products of a sample's gradient with its corners, over a slab, and the slopes from those. */
#ifndef DEFORM_CONV_HALO_DOTS_CL
#define DEFORM_CONV_HALO_DOTS_CL

#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/cells.cl"

/* Where a quad shares one sample, its dots lie on the diagonal of a matrix product. That rounds the
 * gradient to the data's type. */
#define DIAGONAL (SLAB_VECTORS == 4)

/* Whether this is the lane of its slab that gets the dots. */
INLINE bool holds_dots(void)
{
    return QUAD_LANE % SLAB_VECTORS == (DIAGONAL ? QUAD / 2 : 0);
}

/* The unit that the dots of near samples come in. It keeps a gradient in the range of f16, given a
 * bound on its elements. */
INLINE float unit_of_dots(float bound)
{
    return DIAGONAL && DTYPE == F16 ? bound * 0x1p-15f + 0x1p-64f : 1;
}

/* By turn. */
INLINE void near_dots(float4 dots[PAIR], patched_image image, const cell cells[PAIR],
                      const vec gradients[PAIR], float2 units, local uint *model)
{
    uint4 rounded[PAIR];
    UNROLLED (int r = 0; r < PAIR; r++)
        rounded[r] =
            pack(DTYPE == F16 ? gradients[r] * reciprocal(ELEMENT(units, r)) : gradients[r]);
    UNROLLED (int r = 0; r < PAIR; r++) {
        UNROLLED (int turn = 0; turn < CORNERS; turn++) {
            const uint4 corner =
                *(local const uint4 *)((local const char *)image.patch +
                                       opaque(cells[r].pixels[turn] * STACK_VECTORS * 16 +
                                              opaque(OWN_VECTOR * 16)));
            if (DIAGONAL) {
                const float4 sums = multiply_vectors(rounded[0], rounded[1], corner, 0, model);
                const float2 row = r ? sums.zw : sums.xy;
                ELEMENT(dots[r], turn) = QUAD & 1 ? row.y : row.x;
            } else {
                ELEMENT(dots[r], turn) = add_dot(0, gradients[r], unpack(corner));
            }
        }
        if (!DIAGONAL)
            dots[r] = sum_over_lanes(dots[r], CORNERS, 1, SLAB_VECTORS, model);
    }
}

/* The slopes by y, x and the mask, from global memory. The whole warp must call it. */
INLINE float4 far_slopes(patched_image image, const patch *p, const located *l, vec gradient,
                         bool wanted, local uint *model)
{
    const footprint f = footprint_of(l, image.layout, p->image, p->channels.offset_group + OWN_SLAB,
                                     OWN_VECTOR % SLAB_VECTORS);
    float4 dots;
    UNROLLED (int k = 0; k < CORNERS; k++)
        ELEMENT(dots, k) = add_dot(
            0, gradient, unpack(load_or_zero(image.whole, f.at[k], wanted && f.at[k] != NOWHERE)));
    dots = sum_over_lanes(dots, CORNERS, 1, SLAB_VECTORS, model);
    return slopes(&l->s, &ELEMENT(dots, 0)).xywz;
}

/* The same for a near sample, from dots by turn in this unit. */
INLINE float4 near_slopes(const cell *c, float4 dots, float unit)
{
    const float y = c->fraction[0], x = c->fraction[1], factor = c->mask * unit;
    const float2 lines = (1 - x) * dots.even + x * dots.odd, across = dots.odd - dots.even;
    const float by_y = lines.y - lines.x, by_x = (1 - y) * across.x + y * across.y;
    return (float4)(by_y * (c->mirrored[0] ? -factor : factor),
                    by_x * (c->mirrored[1] ? -factor : factor),
                    ((1 - y) * lines.x + y * lines.y) * unit, 0);
}

#endif
