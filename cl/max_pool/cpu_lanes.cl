/* What the kernels of the `cpu` path share: runs of any length, taken LANES elements at a time. */
#define LANES 16
#define SIMD 1
#include "max_pool/elements.cl"

#define LANE_NUMBERS ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

#define LANES_OF(type)                                                                             \
    union {                                                                                        \
        PART(type) whole;                                                                          \
        type lane[LANES];                                                                          \
    }

/* Loads `count` elements, from 1 to LANES, into a LANES_OF. The spare lanes repeat the last. */
#define LOAD_SOME(lanes, from, count)                                                              \
    do {                                                                                           \
        if ((count) == LANES)                                                                      \
            (lanes).whole = vload16(0, from);                                                      \
        else                                                                                       \
            ROLLED (int l = 0; l < LANES; l++)                                                     \
                (lanes).lane[l] = (from)[MIN(l, (count)-1)];                                       \
    } while (0)

/* Starts to fetch LANES elements, since a core that waits for each line in turn gets only a part of
 * the memory's bandwidth. This never faults, so they may lie past the tensor. */
#define PREFETCH_LANES(first) prefetch_lines((size_t)(first), LANES * sizeof *(first))
#define AHEAD 512 /* Elements from an access to its prefetch. */
#define LINE_BYTES 64

INLINE void prefetch_lines(size_t address, int bytes)
{
#if NATIVE_CLANG
    for (int line = 0; line < bytes; line += LINE_BYTES)
        __builtin_prefetch((const void *)(address + line));
#endif
}

#define STORE_SOME(type, lanes, to, count)                                                         \
    do {                                                                                           \
        if ((count) == LANES)                                                                      \
            STORE_UNALIGNED(type, LANES, to, (lanes).whole);                                       \
        else                                                                                       \
            ROLLED (int l = 0; l < (count); l++)                                                   \
                (to)[l] = (lanes).lane[l];                                                         \
    } while (0)

/* On x86, stores can bypass the caches, which saves reading the lines that they fill. They must be
 * aligned, and a work-item that has made any calls finish_streaming. */
#ifdef __SSE4_1__
#define CAN_STREAM(to) (LANES * sizeof *(to) >= LINE_BYTES && (size_t)(to) % LINE_BYTES == 0)
#define STREAM_LANES(type, lanes, to)                                                              \
    do {                                                                                           \
        typedef PART(type) __attribute__((aligned(LINE_BYTES))) lines;                             \
        __builtin_nontemporal_store((lanes).whole, (global lines *)(to));                          \
    } while (0)
#else
#define CAN_STREAM(to) false
#define STREAM_LANES(type, lanes, to)
#endif

INLINE void finish_streaming(void)
{
#ifdef __SSE4_1__
    __builtin_ia32_sfence();
#endif
}

INLINE long along_image(cldf_pool_strides s, int z, int y, int x)
{
    return z * s.depth + y * s.row + x * s.column;
}

INLINE long start_of(cldf_pool_strides s, long image, long channel)
{
    return image * s.batch + channel * s.channel;
}
