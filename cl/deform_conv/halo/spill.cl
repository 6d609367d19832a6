/* Adds to the f32 sums of the input's gradient in global memory.
 *
 * ADD_WIDTH: 1 or 4, the floats of one atomic add. Their layout counts such *pieces*. */
#ifndef DEFORM_CONV_HALO_SPILL_CL
#define DEFORM_CONV_HALO_SPILL_CL

#include "common/atomic.cl"
#include "deform_conv/halo/cells.cl"

#define VECTOR_PIECES (VEC / ADD_WIDTH)

typedef struct input_sums {
    global float *all;
    const cldf_image_strides *layout;
} input_sums;

INLINE void add_float(global float *to, float value, bool wanted)
{
#if PTX
    __asm__ __volatile__(
        "{.reg .pred p; setp.ne.b32 p, %2, 0; @p red.global.add.f32 [%0], %1;}" ::"l"(to),
        "f"(value), "r"((int)wanted));
#else
    if (wanted)
        atomic_add_real(to, value);
#endif
}

INLINE void add_piece(global float *sums, int at, const float *piece, float weight, bool wanted)
{
#if ADD_WIDTH == 4
    atomic_add_quad(VECTORS(global float4, sums), at,
                    weight * (float4)(piece[0], piece[1], piece[2], piece[3]), wanted);
#else
    add_float(sums + at, weight * piece[0], wanted);
#endif
}

/* Four adds of one lane. The first two are of one vector, and the others of a second. */
typedef struct four_adds {
    int4 at;
    float4 weights;
    vec vectors[2];
} four_adds;

/* Lanes two apart pool their samples. One takes the left corners of both, and one the right. */
INLINE void pool_columns(four_adds *adds, local uint *model)
{
    const bool right = QUAD_LANE & 2;
    const float4 lefts = (float4)(as_float2(adds->at.even), adds->weights.even);
    const float4 rights = (float4)(as_float2(adds->at.odd), adds->weights.odd);
    const float4 got = four_from_other_lane(right ? lefts : rights, 2, model);
    const float4 first = right ? got : lefts, second = right ? rights : got;
    adds->at = as_int4((float4)(first.lo, second.lo));
    adds->weights = (float4)(first.hi, second.hi);
    const vec own = adds->vectors[0];
    const vec other =
        (vec)(four_from_other_lane(own.lo, 2, model), four_from_other_lane(own.hi, 2, model));
    adds->vectors[0] = right ? other : own;
    adds->vectors[1] = right ? own : other;
}

/* Among VECTOR_PIECES neighbouring quads, piece i of quad j becomes piece j of quad i. */
INLINE vec transpose_pieces(vec own, local uint *model)
{
    WARP_LOOP (int bit = VECTOR_PIECES / 2; bit > 0; bit /= 2) {
        const float4 got = four_from_other_lane(QUAD & bit ? own.lo : own.hi, 4 * bit, model);
        own = QUAD & bit ? (vec)(got, own.hi) : (vec)(own.lo, got);
        if (ADD_WIDTH == 1)
            own = own.s04152637;
    }
    return own;
}

/* Adds a lane's vector to the corners of its sample, if wanted. The whole warp must call it.
 *
 * Atomic adds are paid for by the run of neighbouring addresses in one instruction. So lanes trade
 * their work until they add whole pixels together, or with narrow slabs two pixels side by side. */
INLINE void spill(input_sums sums, const patch *p, const located *l, vec gradient, bool wanted,
                  local uint *model)
{
    const footprint f = footprint_of(l, sums.layout, p->image, p->channels.offset_group + OWN_SLAB,
                                     OWN_VECTOR % SLAB_VECTORS * VECTOR_PIECES);
    const vec pieces = transpose_pieces(gradient, model);
    four_adds adds = {wanted ? (int4)(f.at[0], f.at[1], f.at[2], f.at[3]) : NOWHERE,
                      bilinear_weights(l->s.fraction, l->s.mask),
                      {pieces, pieces}};
    if (SLAB_VECTORS < 4)
        pool_columns(&adds, model);
    const int piece = QUAD % VECTOR_PIECES;
    WARP_LOOP (int owner = 0; owner < VECTOR_PIECES; owner++) {
        if (!any_lane(wanted && piece == owner))
            continue;
        const int distance = 4 * (piece ^ owner);
        const float4 at = four_from_other_lane(as_float4(adds.at), distance, model);
        const float4 weights = four_from_other_lane(adds.weights, distance, model);
        WARP_LOOP (int k = 0; k < 4; k++)
            add_piece(sums.all + piece * ADD_WIDTH, as_int(ELEMENT(at, k)),
                      &ELEMENT(adds.vectors[k / 2], owner * ADD_WIDTH), ELEMENT(weights, k),
                      as_int(ELEMENT(at, k)) != NOWHERE);
        rejoin();
    }
}

#endif
