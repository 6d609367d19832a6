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
#define LINE_BYTES 64

INLINE void prefetch_lines(size_t address, int bytes)
{
#if defined(__SSE4_1__) || defined(__aarch64__)
    for (int line = 0; line < bytes; line += LINE_BYTES)
        __builtin_prefetch((const void *)(address + line));
#endif
}

#define STORE_SOME(lanes, to, count)                                                               \
    do {                                                                                           \
        if ((count) == LANES)                                                                      \
            vstore16((lanes).whole, 0, to);                                                        \
        else                                                                                       \
            ROLLED (int l = 0; l < (count); l++)                                                   \
                (to)[l] = (lanes).lane[l];                                                         \
    } while (0)

INLINE long along_image(cldf_pool_strides s, int z, int y, int x)
{
    return z * s.depth + y * s.row + x * s.column;
}

INLINE long start_of(cldf_pool_strides s, long image, long channel)
{
    return image * s.batch + channel * s.channel;
}
