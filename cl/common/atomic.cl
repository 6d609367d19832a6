/* Atomic addition of reals in global memory.
 *
 * ATOMIC_ADD: 0 for a compare-and-swap loop, 1 for cl_ext_float_atomics, 2 for the loop with
 *   amd_add beside it. 1 and 2 take f32 only.
 * PTX: 1 for NVIDIA's own f32 add in place of the loop.
 * VECTOR_ATOMICS: 1 for the four-wide f32 add of NVIDIA's compute capability 9.0 and PTX 8.1. */
#ifndef COMMON_ATOMIC_CL
#define COMMON_ATOMIC_CL

#include "common/vector.cl"

#if DTYPE == F64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define COMPARE_AND_SWAP atom_cmpxchg
#else
#define COMPARE_AND_SWAP atomic_cmpxchg
#endif

INLINE void atomic_add_real(global real *to, real value)
{
#if ATOMIC_ADD == 1
    atomic_fetch_add_explicit((volatile global atomic_float *)to, value, memory_order_relaxed,
                              memory_scope_device);
#elif PTX && DTYPE != F64
    __asm__ __volatile__("red.global.add.f32 [%0], %1;" ::"l"(to), "f"(value));
#else
    /* The first guess is 0, since a plain load would race. Comparing bits lets NaN end the loop. */
    real_bits seen = 0, expected;
    do {
        expected = seen;
        seen = COMPARE_AND_SWAP((volatile global real_bits *)to, expected,
                                AS_BITS(JOIN(as_, REAL_NAME)(expected) + value));
    } while (seen != expected);
#endif
}

#if ATOMIC_ADD == 2
/* AMD's instruction, which has no effect on fine-grained host memory. Where the compiler lacks it,
 * this has none either. So callers first try it on the memory in question. */
INLINE void amd_add(global float *to, float value)
{
#if __has_builtin(__builtin_amdgcn_global_atomic_fadd_f32)
    __builtin_amdgcn_global_atomic_fadd_f32(to, value);
#endif
}
#endif

/* Adds to base[at], if wanted. */
INLINE void atomic_add_quad(global real4 *base, index_t at, real4 value, bool wanted)
{
#if VECTOR_ATOMICS
    __asm__ __volatile__("{.reg .pred p; setp.ne.b32 p, %5, 0;"
                         "@p red.global.add.v4.f32 [%0], {%1, %2, %3, %4};}" ::"l"(base + at),
                         "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w), "r"((int)wanted));
#else
    if (wanted)
        UNROLLED (int i = 0; i < 4; i++)
            atomic_add_real((global real *)(VECTORS(global real4, base) + at) + i,
                            ELEMENT(value, i));
#endif
}

#endif
