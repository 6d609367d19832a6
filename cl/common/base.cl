/* Spellings that every kernel uses.
 *
 * RUSTICL: under that driver, Mesa's major version.
 * WIDE: 1 if element offsets need 64 bits.  CHECK_ALIGNMENT: 1 in a build for tests on a CPU. */
#ifndef COMMON_BASE_CL
#define COMMON_BASE_CL

#include "common/params.h"

/* Mesa 25.0 reads a struct that an always_inline function returns before it has been stored, while
 * 26.2 crashes in the tiled products without the attribute. Both inline every function anyway. */
#if RUSTICL && RUSTICL < 26
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
#define UNROLLED _Pragma("unroll") for
#define ROLLED _Pragma("unroll 1") for /* Where unrolling would only cost compile time. */
#define GROUP_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#define JOIN_EXPANDED(a, b) a##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define STATIC_ASSERT(condition, name) typedef char name[(condition) ? 1 : -1]

/* Casts a pointer to one to vectors: VECTORS(global const float4, bytes). Whether a misaligned
 * vector faults depends on the device and on the instruction that its compiler picks, so the
 * checking build moves such a pointer out of the address space, where every access faults. */
#if CHECK_ALIGNMENT
INLINE size_t poison_if_misaligned(size_t address, size_t alignment)
{
    return address | (size_t)(address % alignment != 0) << 54;
}
#define VECTORS(type, pointer) ((type *)poison_if_misaligned((size_t)(pointer), __alignof__(type)))
#else
#define VECTORS(type, pointer) ((type *)(pointer))
#endif

#if WIDE
typedef long index_t;
typedef ulong uindex_t;
#else
typedef int index_t;
typedef uint uindex_t;
#endif

/* A cldf_span as kernel parameters, and the pointer that it stands for. */
#define BUFFER(name) global char *restrict name##_buffer, ulong name##_offset
#define CONST_BUFFER(name) global const char *restrict name##_buffer, ulong name##_offset
#define OPEN(name) (name##_buffer + name##_offset)

/* PoCL spells out these built-in functions at length, where the CPU has an instruction. */
#if defined(__SSE4_1__) || defined(__aarch64__)
#define MUL_HI(a, b) ((uint)((ulong)(a) * (b) >> 32))
#define FLOOR(x) (sizeof(x) == 4 ? __builtin_floorf(x) : __builtin_floor(x))
#else
#define MUL_HI mul_hi
#define FLOOR floor
#endif

INLINE int quotient(int value, cldf_divisor by)
{
    return (int)((MUL_HI((uint)value, by.multiplier) + (uint)value) >> by.shift);
}

/* Divides *value in place and returns the remainder: the fastest axis of a flat index. */
INLINE int peel(int *value, cldf_divisor by)
{
    const int whole = *value;
    *value = quotient(whole, by);
    return whole - *value * by.value;
}

#endif
