/* Linear interpolation in 1, 2 or 3 dimensions, with zeros outside the image, and its slopes.
 *
 * RANK: the number of spatial axes. Corner k is one step further along axis a if FAR(k, a). */
#ifndef SAMPLING_SAMPLE_CL
#define SAMPLING_SAMPLE_CL

#include "common/vector.cl"

#define CORNERS (1 << RANK)
#define FAR(corner, axis) ((corner) >> (RANK - 1 - (axis)) & 1)
#define AXIS(a) (3 - RANK + (a)) /* From an index below RANK to one into an array of three. */

/* Further than any image reaches, and near enough to add to a coordinate. */
#define FAR_AWAY ((real)(1 << 30))

#if WIDE
#define NOWHERE LONG_MIN
#else
#define NOWHERE INT_MIN
#endif

typedef struct sample {
    int cell[RANK]; /* The near corner. */
    real fraction[RANK];
    real mask;
    int size[RANK]; /* Of the image. */
} sample;

/* Where a sample reads: each corner's vector, or NOWHERE, and its weight times the mask. */
typedef struct __attribute__((aligned(16))) footprint {
    index_t at[CORNERS];
    real weight[CORNERS];
} footprint;

/* Puts the sample at base + offset. The fraction comes from the offset alone, so its precision does
 * not depend on the image's size. Infinite, huge and NaN offsets all land outside, and NaN lives
 * on in the fraction. */
INLINE void place_axis(sample *s, int axis, int base, real offset)
{
    const real whole = FLOOR(offset);
    s->fraction[axis] = offset == whole ? 0 : offset - whole;
    s->cell[axis] = base + (int)fmin(fmax(whole, -FAR_AWAY), FAR_AWAY);
}

#if RUSTICL && DTYPE != F64
/* Mesa 26.2 cannot link fma for its CPU device. Products of 12-bit halves are exact, and where the
 * largest of them cancels c, so is their sum. */
INLINE float fused(float a, float b, float c)
{
    const float a_high = as_float(as_uint(a) & 0xfffff000u), a_low = a - a_high;
    const float b_high = as_float(as_uint(b) & 0xfffff000u), b_low = b - b_high;
    const float largest = a_high * b_high + c;
    return fabs(largest) < FAR_AWAY ? largest + (a_high * b_low + a_low * b_high) + a_low * b_low
                                    : largest;
}
#else
#define fused fma
#endif

/* Puts the sample at base + shift + scale * offset. The product is never rounded by itself. */
INLINE void place_scaled_axis(sample *s, int axis, int base, real shift, real scale, real offset)
{
#if PTX && DTYPE != F64
    /* Rounding down never passes a whole number. The conversion saturates, and the sum with the
     * base then wraps around to a place that is still outside. */
    float below;
    int whole;
    __asm__("fma.rm.f32 %0, %1, %2, %3;" : "=f"(below) : "f"(scale), "f"(offset), "f"(shift));
    __asm__("cvt.rmi.s32.f32 %0, %1;" : "=r"(whole) : "f"(fmax(below, -FAR_AWAY)));
    const float part = fabs(fused(scale, offset, shift - whole));
    __asm__("min.NaN.f32 %0, %1, 0f3F800000;" : "=f"(s->fraction[axis]) : "f"(part));
    s->cell[axis] = (int)((uint)base + whole);
#else
    const real rounded = fused(scale, offset, shift);
    const real whole = fmin(fmax((real)FLOOR(rounded), -FAR_AWAY), FAR_AWAY);
    const real fraction = fabs(rounded) >= FAR_AWAY ? 0 : fused(scale, offset, shift - whole);
    const bool rounded_up = fraction < 0;
    s->fraction[axis] = rounded_up ? fraction + 1 : fraction;
    s->cell[axis] = base + (int)whole - rounded_up;
#endif
}

/* Mesa folds a product with 0 even if the other factor may be NaN. */
INLINE real zero_or_nan(real value)
{
#if RUSTICL
    return isnan(value) ? value : 0;
#else
    return value * 0;
#endif
}

INLINE bool corner_is_inside(const sample *s, int corner)
{
    bool inside = true;
    UNROLLED (int a = 0; a < RANK; a++)
        inside &= (uint)s->cell[a] + FAR(corner, a) < (uint)s->size[a];
    return inside;
}

INLINE bool touches_image(const sample *s)
{
    bool touches = true;
    UNROLLED (int a = 0; a < RANK; a++)
        touches &= (uint)s->cell[a] + 1 <= (uint)s->size[a];
    return touches;
}

/* scale times the corner's weight along every axis but `except`. */
INLINE real corner_weight(const real *fraction, int corner, real scale, int except)
{
    UNROLLED (int a = 0; a < RANK; a++)
        if (a != except)
            scale *= FAR(corner, a) ? fraction[a] : 1 - fraction[a];
    return scale;
}
#define NO_AXIS (-1)

/* origin is the vector at the image's first pixel. */
INLINE footprint footprint_at(const sample *s, index_t origin, const index_t stride[RANK])
{
    /* Unsigned, because the products wrap around for samples far outside. */
    uindex_t near = origin;
    UNROLLED (int a = 0; a < RANK; a++)
        near += (uindex_t)(index_t)s->cell[a] * stride[a];
    footprint f;
    UNROLLED (int k = 0; k < CORNERS; k++) {
        uindex_t at = near;
        UNROLLED (int a = 0; a < RANK; a++)
            at += FAR(k, a) * stride[a];
        f.at[k] = corner_is_inside(s, k) ? (index_t)at : NOWHERE;
        f.weight[k] = corner_weight(s->fraction, k, s->mask, NO_AXIS);
    }
    return f;
}

typedef struct corner_values {
    stored_vec at[CORNERS];
} corner_values;

/* Corners outside are never loaded, so a non-finite pixel spoils only samples that touch it. */
INLINE corner_values load_corners(global const stored_vec *image, const footprint *f)
{
    corner_values values;
    UNROLLED (int k = 0; k < CORNERS; k++)
        values.at[k] = load_or_zero(image, f->at[k], f->at[k] != NOWHERE);
    return values;
}

INLINE vec blend(const corner_values *values, const footprint *f)
{
    vec sum = f->weight[0] * unpack(values->at[0]);
    UNROLLED (int k = 1; k < CORNERS; k++)
        sum += f->weight[k] * unpack(values->at[k]);
    return sum;
}

INLINE vec interpolate(global const stored_vec *image, const footprint *f)
{
    const corner_values values = load_corners(image, f);
    return blend(&values, f);
}

#endif
