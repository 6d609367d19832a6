/* The layout of tensor cores' operands in local memory. A *line* is 8 vectors of 16 bytes. Each
 * *run* of 8 lines is aligned to its size, and swizzled: then neither a line's vectors share a
 * bank, nor do the same vectors of a run's lines. */
#ifndef COMMON_LINES_CL
#define COMMON_LINES_CL

#include "common/base.cl"

#define LINE_VECTORS 8
#define LINE_VALUES (LINE_VECTORS * VEC)
#define SWIZZLE_BYTES 1024
#define BLOCK_VECTORS (LINE_VALUES * LINE_VECTORS) /* A square of values. */

INLINE int swizzled(int line, int vector)
{
    return line * LINE_VECTORS + (vector ^ (line & 7));
}

/* The memory needs SWIZZLE_BYTES to spare. */
INLINE local uint4 *first_run_in(local uint4 *memory)
{
    return memory + -(uint)(size_t)memory % SWIZZLE_BYTES / sizeof(uint4);
}

#endif
