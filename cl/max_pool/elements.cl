/* The element types of pooling, and the rule that picks a maximum.
 *
 * Arithmetic works on parts. With SIMD a part is a vector of all LANES, which is what a CPU needs.
 * Otherwise it is one lane, because GPU compilers turn vector masks into extra instructions.
 *
 * DTYPE, INDEX_TYPE: CLDF_F32 ... CLDF_U64. INDEX_TYPE is -1 with no indices. */
#include "common/real.cl"
#include "max_pool/params.h"

#define I8 4
#define I16 5
#define I32 6
#define I64 7
#define U8 8
#define U16 9
#define U32 10
#define U64 11

#define NAME_OF_0 float
#define NAME_OF_1 ushort
#define NAME_OF_2 ushort
#define NAME_OF_3 double
#define NAME_OF_4 char
#define NAME_OF_5 short
#define NAME_OF_6 int
#define NAME_OF_7 long
#define NAME_OF_8 uchar
#define NAME_OF_9 ushort
#define NAME_OF_10 uint
#define NAME_OF_11 ulong

#define STORED JOIN(NAME_OF_, DTYPE)
#define HAS_INDICES (INDEX_TYPE >= 0)
#if HAS_INDICES
#define INDEX JOIN(NAME_OF_, INDEX_TYPE)
#else
#define INDEX int
#endif

/* VALUE holds any stored value exactly. SUM adds gradients; integer sums wrap around. */
#if DTYPE <= F64
#define VALUE REAL_NAME
#define SUM REAL_NAME
#elif DTYPE == I64 || DTYPE == U64
#define VALUE STORED
#define SUM ulong
#elif DTYPE == U32
#define VALUE uint
#define SUM uint
#else
#define VALUE int
#define SUM uint
#endif

#if DTYPE == F64 || DTYPE == I64 || DTYPE == U64
#define VALUE_MASK long
#else
#define VALUE_MASK int
#endif

#define SUFFIX_1
#define SUFFIX_2 2
#define SUFFIX_4 4
#define SUFFIX_8 8
#define SUFFIX_16 16
/* VECTOR(float, 4) is float4, and VECTOR(vload_half, 1) is vload_half. */
#define VECTOR(name, width) JOIN(name, JOIN(SUFFIX_, width))

#if SIMD
#define PART_WIDTH LANES
#else
#define PART_WIDTH 1
#endif
#define PARTS (LANES / PART_WIDTH)
#define PART(name) VECTOR(name, PART_WIDTH)
#define CONVERT(type, part) PART(JOIN(convert_, type))(part)

/* Clang compiles for this very CPU, so its built-in functions are there. */
#if defined(__SSE4_1__) || defined(__aarch64__)
#define NATIVE_CLANG 1
#else
#define NATIVE_CLANG 0
#endif

/* A vector at any element's address. PoCL's own vstore takes it apart, at worst into elements. */
#if NATIVE_CLANG
#define STORE_UNALIGNED(type, width, to, vector)                                                   \
    do {                                                                                           \
        typedef VECTOR(type, width) __attribute__((aligned(sizeof(type)))) unaligned;              \
        *(global unaligned *)(to) = (vector);                                                      \
    } while (0)
#else
#define STORE_UNALIGNED(type, width, to, vector) VECTOR(vstore, width)(vector, 0, to)
#endif

INLINE PART(VALUE) widen(PART(STORED) stored)
{
#if DTYPE == F16 && SIMD
    /* The mask changes nothing, but keeps LLVM from comparing the halves, which it does singly. */
    return PART(as_float)(PART(as_uint)(PART(vload_half)(0, (const half *)&stored)) & 0xffffe000u);
#elif DTYPE == F16
    return vload_half(0, (const half *)&stored);
#elif DTYPE == BF16
    return PART(as_float)(CONVERT(uint, stored) << 16);
#else
    return CONVERT(VALUE, stored);
#endif
}

/* Exact, as value came from widen(). */
INLINE PART(STORED) narrow(PART(VALUE) value)
{
#if DTYPE == F16
    PART(ushort) stored;
    JOIN(PART(vstore_half), _rte)(value, 0, (half *)&stored);
    return stored;
#elif DTYPE == BF16
    return CONVERT(ushort, PART(as_uint)(value) >> 16);
#else
    return CONVERT(STORED, value);
#endif
}

INLINE PART(STORED) round_sum(PART(SUM) sum)
{
#if DTYPE == BF16
    union {
        PART(float) whole;
        float lane[PART_WIDTH];
    } rounded = {sum};
    UNROLLED (int l = 0; l < PART_WIDTH; l++)
        rounded.lane[l] = as_float(round_to_bf16(rounded.lane[l]));
    return narrow(rounded.whole);
#else
    return narrow(CONVERT(VALUE, sum));
#endif
}

/* Whether a later value in a window takes over: the first maximum wins, and the last NaN. The rule
 * is associative, so a window may be reduced row by row. */
INLINE PART(VALUE_MASK) takes_over(PART(VALUE) later, PART(VALUE) best)
{
    return (later > best) | (later != later);
}

typedef struct maximum {
    PART(VALUE) value;
    PART(int) at;
} maximum;

INLINE maximum merge(maximum best, maximum later)
{
    const PART(VALUE_MASK) take = takes_over(later.value, best.value);
    return (maximum){take ? later.value : best.value, CONVERT(int, take) ? later.at : best.at};
}

/* -1, which matches no element, for an index beyond 32 bits or if `missing` is not 0. */
INLINE PART(int) index_as_position(PART(INDEX) index, PART(int) missing)
{
#if INDEX_TYPE != I64 && INDEX_TYPE != U64
    const PART(int) low = CONVERT(int, index), high = 0;
#elif SIMD
    const PART(int) front = PART(as_int)(index.lo), back = PART(as_int)(index.hi);
    const PART(int) low = (PART(int))(front.even, back.even);
    const PART(int) high = (PART(int))(front.odd, back.odd);
#else
    const int low = as_int2(index).x, high = as_int2(index).y;
#endif
    return (high | missing) == 0 ? low : -1;
}
