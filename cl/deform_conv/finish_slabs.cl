/* Turns partial sums into a dense gradient of the weights, with vector loads and adjacent stores.
 *
 * A *block* is one output's slabs of the same channels, at every tap. It is in one piece on both
 * sides: [tap][channel] in the partial sums, and [channel][tap] in the gradient. Channels are not
 * padded, and slabs are whole vectors of VEC reals.
 *
 * GROUP: the work-group size.  CAPACITY: reals of local memory. */
#include "common/vector.cl"
#include "deform_conv/params.h"

/* One work-group transposes `share` of the blocks, which fit in CAPACITY. */
kernel GROUP_OF(GROUP) void finish_slabs(CONST_BUFFER(partials), cldf_partial_layout p,
                                         BUFFER(gradient), cldf_divisor slab_vectors,
                                         cldf_divisor taps, cldf_divisor blocks_per_output,
                                         cldf_divisor outputs, int blocks, int share)
{
    local real turned[CAPACITY];
    const int first = get_group_id(0) * share, size = slab_vectors.value * VEC * taps.value;
    const int count = min(share, blocks - first) * size;
    for (int i = get_local_id(0); i < count / VEC; i += GROUP) {
        int own_block = i;
        const int vector = peel(&own_block, slab_vectors), tap = peel(&own_block, taps);
        int group = first + own_block;
        const int block = peel(&group, blocks_per_output), output = peel(&group, outputs);
        const long at = (group * p.lines + output) * p.output_stride + block * size +
                        (tap * slab_vectors.value + vector) * VEC;
        global const vec *sums =
            VECTORS(global const vec, (global const real *)OPEN(partials) + at);
        vec sum = 0;
#pragma unroll 4
        for (int split = 0; split < p.splits; split++)
            sum += sums[split * (p.split_stride / VEC)];
        UNROLLED (int e = 0; e < VEC; e++)
            turned[own_block * size + (vector * VEC + e) * taps.value + tap] = ELEMENT(sum, e);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < count; i += GROUP)
        store_real(DTYPE, OPEN(gradient), first * size + i, turned[i]);
}
