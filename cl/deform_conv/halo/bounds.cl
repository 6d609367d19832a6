/* The bound that keeps fixed-point sums from overflowing.
 *
 * A row adds to a pixel of channel c at most the sum over its taps of |mask| |dY . W[c, tap]|. By
 * Cauchy and Schwarz that is at most ||dY|| ||masks|| ||W[c]||. The first two factors are the row's
 * *size*, and the last is the channel's. A size that cannot be trusted is infinite or NaN. */
#ifndef DEFORM_CONV_HALO_BOUNDS_CL
#define DEFORM_CONV_HALO_BOUNDS_CL

#include "common/real.cl"

/* Adds the square of a value that was stored as `type`. Only zeros may give a sum of 0, and squares
 * of other types than f16 can underflow. */
INLINE float add_square(float sum, int type, float value)
{
    sum += value * value;
    return type != F16 && value != 0 ? sum + FLT_MIN : sum;
}

/* Of a normal number, to about an ulp; 0 past 2^126. Exact roots and quotients are calls on NVIDIA,
 * which take registers from all around them. */
INLINE float reciprocal(float value)
{
#if PTX
    __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
#else
    return 1 / value;
#endif
}

INLINE float root(float value)
{
#if PTX
    __asm__("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
#else
    return sqrt(value);
#endif
}

/* Of a sum of squares. The product of two such norms is far from underflow. */
INLINE float norm_of(float squares)
{
    return squares > 0 && squares < 0x1p-90f ? INFINITY : root(squares);
}

#endif
