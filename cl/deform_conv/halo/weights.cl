/* The weights as halo_data_gradients reads them: B fragments, in the order of their steps.
 *
 * GROUP: the work-group size.  STAGES: as in halo/product.cl. */
#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/stack.cl"
#include "deform_conv/weight_place.cl"

#define OUTPUT_VECTORS (4 * OUTPUT_BLOCKS)

/* Of a vector of a stack, within its weight group. */
INLINE int first_channel(const cldf_weight_layout *w, const cldf_halo_stacks *stacks, stack s,
                         int slab, int vector)
{
    return ((s.offset_group + slab) * stacks->segment_vectors + vector) * VEC -
           quotient(s.number, stacks->stacks) * w->padded_channels.value;
}

/* The output that is element k of a column's vector, in the order that halo/product.cl reads. */
INLINE int output_in_vector(int vector, int k)
{
    return STAGES ? vector / 4 * 32 + k / 2 * VEC + vector % 4 * 2 + k % 2 : vector * VEC + k;
}

/* Where that vector lies in its step. */
INLINE int place_in_step(int column, int vector)
{
    return STAGES ? vector / 2 * 64 + column / 8 * 16 + vector % 2 * 8 + column % 8
                  : vector / 4 * 128 + column * 4 + vector % 4;
}

/* One work-group takes one channel of a stack. Those past the last channel zero the first sums,
 * which costs little beside the others' waiting for loads.
 *
 * `packed` is [stack][step] of 32 columns, in an order that leaves each lane with the gradient of
 * its vector. `scales` gets 1 over each channel's size, or NaN if it has none. */
kernel GROUP_OF(GROUP) void halo_pack_backward(CONST_BUFFER(weights), cldf_weight_layout w,
                                               cldf_halo_stacks stacks, BUFFER(packed),
                                               BUFFER(scales), int channels, BUFFER(zeroed),
                                               long zeroed_vectors)
{
    local float shares[GROUP];
    const bool packs = get_group_id(0) < channels;
    for (long i = get_global_id(0) - (long)channels * GROUP; !packs && i < zeroed_vectors;
         i += (get_num_groups(0) - channels) * GROUP)
        VECTORS(global uint4, OPEN(zeroed))[i] = 0;

    const int id = get_local_id(0), channel = get_group_id(0) % VEC;
    const int vector = get_group_id(0) / VEC % STACK_VECTORS;
    const stack s = stack_numbered(get_group_id(0) / VEC / STACK_VECTORS);
    const int group = quotient(s.number, stacks.stacks);
    const int padded_channel =
        first_channel(&w, &stacks, s, vector / SLAB_VECTORS, vector % SLAB_VECTORS) + channel;

    float squares = 0;
    for (int i = id; packs && i < w.taps.value * OUTPUT_VECTORS; i += GROUP) {
        int outputs = i;
        const int tap = peel(&outputs, w.taps);
        vec values;
        UNROLLED (int k = 0; k < VEC; k++)
            ELEMENT(values, k) =
                load_weight(OPEN(weights), find_weight(&w, group, output_in_vector(outputs, k),
                                                       padded_channel, tap));
        UNROLLED (int k = 0; k < VEC; k++)
            squares = add_square(squares, DTYPE, ELEMENT(values, k));
        const int lanes = tap * STACK_VECTORS + vector, step = s.number * stacks.steps + lanes / 4;
        const int column = channel / 2 * 8 + lanes % 4 * 2 + channel % 2;
        store_vec(DTYPE, OPEN(packed), step * STEP_FRAGMENTS + place_in_step(column, outputs),
                  values);
    }
    UNROLLED (int width = GROUP / 2; width > 0; width /= 2) {
        if (id >= width && id < 2 * width)
            shares[id] = squares;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < width)
            squares += shares[id + width];
    }
    const float size = squares == 0 ? 1 : norm_of(squares);
    if (packs && id == 0)
        ((global float *)OPEN(scales))[get_group_id(0)] = isfinite(size) ? 1 / size : NAN;
}
