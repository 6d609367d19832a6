/* VEC adjacent channels as one value. Indices count whole vectors from an aligned base.
 *
 * VEC: 1, 2, 4 or 8.  PTX: 1 if NVIDIA's conversion instructions may be used. */
#ifndef COMMON_VECTOR_CL
#define COMMON_VECTOR_CL

#include "common/real.cl"

#define SHORT_DATA (BYTES_OF(DTYPE) == 2)

#if VEC == 1
typedef real vec;
#else
typedef JOIN(REAL_NAME, VEC) vec;
#endif
#define ELEMENT(vector, i) (((private real *)&(vector))[i])

/* A vector of DTYPE as memory holds it. 16-bit pairs travel as words: that gets the widest loads.
 */
#if !SHORT_DATA
typedef vec stored_vec;
#elif VEC == 1
typedef ushort stored_vec;
#elif VEC == 2
typedef uint stored_vec;
#elif VEC == 4
typedef uint2 stored_vec;
#else
typedef uint4 stored_vec;
#endif

INLINE float2 unpack_pair(int type, uint word)
{
    if (type == BF16)
        return (float2)(as_float(word << 16), as_float(word & 0xffff0000u));
#if PTX
    float low, high;
    __asm__("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
            : "=f"(low), "=f"(high)
            : "r"(word));
    return (float2)(low, high);
#else
    return vload_half2(0, (private const half *)&word);
#endif
}

INLINE uint pack_pair(int type, float low, float high)
{
    uint word;
#if PTX
    if (type == BF16)
        __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    else
        __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
#else
    if (type == BF16)
        word = round_to_bf16(low) >> 16 | (round_to_bf16(high) & 0xffff0000u);
    else
        vstore_half2_rte((float2)(low, high), 0, (private half *)&word);
#endif
    return word;
}

#if DTYPE == F64
typedef ulong real_bits;
#define AS_BITS as_ulong
#else
typedef uint real_bits;
#define AS_BITS as_uint
#endif

/* load_real in two halves, so that other work can go between a load and the wait for it. */
INLINE real_bits load_undecoded(int type, global const char *base, index_t at)
{
    if (BYTES_OF(type) == 2)
        return ((global const ushort *)base)[at];
    return ((global const real_bits *)base)[at];
}

INLINE real decode(int type, real_bits bits)
{
    return BYTES_OF(type) == 2 ? unpack_pair(type, (uint)bits).x : JOIN(as_, REAL_NAME)(bits);
}

INLINE vec unpack(stored_vec stored)
{
#if !SHORT_DATA
    return stored;
#elif VEC == 1
    return unpack_pair(DTYPE, stored).x;
#elif VEC == 2
    return unpack_pair(DTYPE, stored);
#elif VEC == 4
    return (vec)(unpack_pair(DTYPE, stored.x), unpack_pair(DTYPE, stored.y));
#else
    return (vec)(unpack_pair(DTYPE, stored.x), unpack_pair(DTYPE, stored.y),
                 unpack_pair(DTYPE, stored.z), unpack_pair(DTYPE, stored.w));
#endif
}

INLINE stored_vec pack(vec v)
{
#if !SHORT_DATA
    return v;
#elif VEC == 1
    return (ushort)pack_pair(DTYPE, v, 0);
#elif VEC == 2
    return pack_pair(DTYPE, v.s0, v.s1);
#elif VEC == 4
    return (uint2)(pack_pair(DTYPE, v.s0, v.s1), pack_pair(DTYPE, v.s2, v.s3));
#else
    return (uint4)(pack_pair(DTYPE, v.s0, v.s1), pack_pair(DTYPE, v.s2, v.s3),
                   pack_pair(DTYPE, v.s4, v.s5), pack_pair(DTYPE, v.s6, v.s7));
#endif
}

/* Reads nothing unless the vector exists. */
INLINE stored_vec load_or_zero(global const stored_vec *base, index_t at, bool exists)
{
#if PTX && !WIDE && VEC * BYTES_OF(DTYPE) == 16
    /* Spelled out, this is one address calculation and one predicated load, and never a branch. */
    uint x = 0, y = 0, z = 0, w = 0;
    __asm__ __volatile__(
        "{.reg .pred p; .reg .b64 a; setp.ne.b32 p, %6, 0; mad.wide.s32 a, %5, 16, %4;"
        "@p ld.global.v4.b32 {%0, %1, %2, %3}, [a];}"
        : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
        : "l"(base), "r"(at), "r"((int)exists));
#if SHORT_DATA
    return (uint4)(x, y, z, w);
#else
    return as_float4((uint4)(x, y, z, w));
#endif
#else
    stored_vec value = 0;
    if (exists)
        value = VECTORS(global const stored_vec, base)[at];
    return value;
#endif
}

/* type is DTYPE or REAL_TYPE. */
INLINE vec load_vec(int type, global const char *base, index_t at)
{
    if (type == DTYPE)
        return unpack(VECTORS(global const stored_vec, base)[at]);
    return VECTORS(global const vec, base)[at];
}

INLINE void store_vec(int type, global char *base, index_t at, vec value)
{
    if (type == DTYPE)
        VECTORS(global stored_vec, base)[at] = pack(value);
    else
        VECTORS(global vec, base)[at] = value;
}

INLINE real add_dot(real sum, vec a, vec b)
{
    UNROLLED (int i = 0; i < VEC; i++)
        sum += ELEMENT(a, i) * ELEMENT(b, i);
    return sum;
}

#endif
