/* Instructions of an NVIDIA warp, from compute capability 8.0 on, or a software model of them.
 *
 * The model needs THREADS * EXCHANGE_WORDS words of local memory, which is each function's last
 * argument. It holds barriers: all work-items must make a call together, and a loop around a call
 * is spelled WARP_LOOP.
 *
 * PTX: 0 for the model.  CACHE_HINTS: 1 if the driver knows PTX 7.4. */
#ifndef COMMON_WARP_CL
#define COMMON_WARP_CL

#include "common/vector.cl"

#if !PTX
#include "common/warp_model.cl"
#else
#define WARP_LOOP UNROLLED
#define EXCHANGE_WORDS 0

INLINE uint shared_address(local const uint4 *at)
{
    return (uint)(size_t)at;
}

/* Left alone, the compiler saves registers by moving each load down to its first use, and the warp
 * then waits for it. It moves no load across this, unless the load is marked read-only (.nc). */
INLINE void pin_loads(void)
{
    __asm__ __volatile__("bar.warp.sync -1;" ::: "memory");
}

/* Leaves nothing in the first cache level. */
INLINE uint4 load_uncached(global const uint4 *from)
{
#if CACHE_HINTS
    uint x, y, z, w;
    __asm__ __volatile__("ld.global.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                         : "l"(from));
    return (uint4)(x, y, z, w);
#else
    return *from;
#endif
}

/* Byte permutations that join the low or the high halves of two words. */
INLINE uint low_halves(uint2 words)
{
    uint joined;
    __asm__("prmt.b32 %0, %1, %2, 0x5410;" : "=r"(joined) : "r"(words.x), "r"(words.y));
    return joined;
}

INLINE uint high_halves(uint2 words)
{
    uint joined;
    __asm__("prmt.b32 %0, %1, %2, 0x7632;" : "=r"(joined) : "r"(words.x), "r"(words.y));
    return joined;
}

/* The value of the lane whose number differs in the bit `distance`. */
INLINE float from_other_lane(float value, int distance, local uint *unused)
{
    float other;
    __asm__ __volatile__("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                         : "=f"(other)
                         : "f"(value), "r"(distance)
                         : "memory");
    return other;
}

/* Four matrices of 8 lines of 16 bytes, whose addresses the warp's lanes give in order. */
INLINE uint4 load_matrices(local const uint4 *line, bool transpose, local uint *unused)
{
    uint x, y, z, w;
#define LOAD_MATRICES(modifier)                                                                    \
    __asm__ __volatile__("ldmatrix.sync.aligned.m8n8.x4" modifier                                  \
                         ".shared.b16 {%0, %1, %2, %3}, [%4];"                                     \
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w)                                      \
                         : "r"(shared_address(line))                                               \
                         : "memory")
    if (transpose)
        LOAD_MATRICES(".trans");
    else
        LOAD_MATRICES("");
    return (uint4)(x, y, z, w);
}

/* sum + a * b, for a 16 by 8 tile. Type F32 reads the words as TF32. */
INLINE float4 mma(int type, uint4 a, uint2 b, float4 sum, local uint *unused)
{
    float x = sum.x, y = sum.y, z = sum.z, w = sum.w;
#define MMA(shape, operand)                                                                        \
    __asm__ __volatile__("mma.sync.aligned." shape ".row.col.f32." operand "." operand ".f32 "     \
                         "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"         \
                         : "+f"(x), "+f"(y), "+f"(z), "+f"(w)                                      \
                         : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
    if (type == F16)
        MMA("m16n8k16", "f16");
    else if (type == BF16)
        MMA("m16n8k16", "bf16");
    else
        MMA("m16n8k8", "tf32");
    return (float4)(x, y, z, w);
}

INLINE uint round_to_tf32(uint word)
{
    uint rounded;
    __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(as_float(word)));
    return rounded;
}
#endif

#endif
