/* Loads and stores of the floating-point types, as `real`: the type of coordinates and sums.
 * Functions take the stored type as a constant, and the compiler keeps one branch.
 *
 * DTYPE: the data's type, which decides real. */
#ifndef COMMON_REAL_CL
#define COMMON_REAL_CL

#include "common/base.cl"

#define F32 0
#define F16 1
#define BF16 2
#define F64 3
#define BYTES_OF(type) ((type) == F64 ? 8 : (type) == F32 ? 4 : 2)

#if DTYPE == F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL_NAME double
#define REAL_TYPE F64
#else
#define REAL_NAME float
#define REAL_TYPE F32
#endif
typedef REAL_NAME real;
typedef JOIN(REAL_NAME, 4) real4;

/* Of a real or a vector of them. */
#define SIGMOID(x) (1 / (1 + exp(-(x))))

/* The upper 16 bits are value rounded to the nearest bf16. A NaN must not carry into the sign. */
INLINE uint round_to_bf16(float value)
{
    const uint bits = as_uint(value);
    return value != value ? 0x7fc00000u : bits + 0x7fffu + (bits >> 16 & 1u);
}

INLINE real load_real(int type, global const char *base, index_t at)
{
    if (type == F16)
        return vload_half(0, (global const half *)base + at);
    if (type == BF16)
        return as_float((uint)((global const ushort *)base)[at] << 16);
    return ((global const real *)base)[at];
}

INLINE void store_real(int type, global char *base, index_t at, real value)
{
    if (type == F16)
        vstore_half_rte((float)value, 0, (global half *)base + at);
    else if (type == BF16)
        ((global ushort *)base)[at] = (ushort)(round_to_bf16((float)value) >> 16);
    else
        ((global real *)base)[at] = value;
}

#endif
