/* Finds the channels of a stack.
 *
 * SLABS: per stack.  SLAB_VECTORS: 1, 2 or 4, and at most 4 / SLABS.
 * OUTPUT_BLOCKS: blocks of 32 outputs per weight group. */
#ifndef DEFORM_CONV_HALO_STACK_CL
#define DEFORM_CONV_HALO_STACK_CL

#include "common/vector.cl"
#include "deform_conv/halo/params.h"

#define STACK_VECTORS (SLABS * SLAB_VECTORS)
#define STEP_FRAGMENTS (OUTPUT_BLOCKS * 4 * 32) /* Vectors of packed weights. */
STATIC_ASSERT(VEC == 8 && SHORT_DATA && STACK_VECTORS <= 4, a_step_is_32_short_channels);

typedef struct stack {
    int number;       /* Through all weight groups. */
    int offset_group; /* Of its first slab. Each further slab is the next one. */
} stack;

INLINE stack stack_numbered(int number)
{
    return (stack){number, number * SLABS};
}

#endif
