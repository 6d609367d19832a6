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
    int number; /* Through all weight groups. */
    /* Where its first slab starts. Each further slab is the next offset group. */
    int segment, segment_vector, offset_group, group_vector;
} stack;

INLINE stack stack_numbered(const cldf_halo_stacks *stacks, int number)
{
    stack s = {.number = number, .segment = number * SLABS};
    s.segment_vector = peel(&s.segment, stacks->segment_slabs) * SLAB_VECTORS;
    s.offset_group = s.segment;
    s.group_vector =
        peel(&s.offset_group, stacks->offset_segments) * stacks->segment_vectors + s.segment_vector;
    return s;
}

#endif
