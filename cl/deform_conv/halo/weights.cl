/* The weights as the halo kernels read them: B fragments, in the order of their steps.
 *
 * GROUP: the work-group size. */
#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/stack.cl"
#include "deform_conv/weight_place.cl"

#define OUTPUT_VECTORS (4 * OUTPUT_BLOCKS)

/* Of a vector of a stack, within its weight group. */
INLINE int first_channel(const cldf_weight_layout *w, const cldf_halo_stacks *stacks, stack s,
                         int slab, int vector)
{
    return ((s.segment + slab) * stacks->segment_vectors + s.segment_vector + vector) * VEC -
           quotient(s.number, stacks->stacks) * w->padded_channels.value;
}

/* One work-item writes one vector of [stack][step][block][pair of a vector's outputs][lane]: the
 * channels of the lane's share. The order leaves each lane with a whole vector of outputs. */
kernel void halo_pack_forward(CONST_BUFFER(weights), cldf_weight_layout w, cldf_halo_stacks stacks,
                              BUFFER(packed))
{
    const int id = get_global_id(0), column = id % 32 / 4, fragment = id / 32 % OUTPUT_VECTORS;
    const int output = fragment / 4 * 32 + column / 2 * VEC + fragment % 4 * 2 + column % 2;
    const int step = id / (32 * OUTPUT_VECTORS);
    const stack s = stack_numbered(&stacks, step / stacks.steps);
    const share own = share_of(w.taps, step % stacks.steps, id % 4);
    const int group = quotient(s.number, stacks.stacks);
    if (group >= stacks.groups.value)
        return;
    const int first = first_channel(&w, &stacks, s, own.slab, own.vector);
    vec values;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(values, i) =
            load_weight(OPEN(weights), find_weight(&w, group, output, first + i, own.tap));
    store_vec(DTYPE, OPEN(packed), id, own.exists ? values : 0);
}

/* One work-group takes one channel of a stack.
 *
 * `packed` is [stack][step][block][pair of a vector's channels][lane] of vectors of outputs. The
 * order leaves each lane with the gradient of its share. `scales` gets 1 over each channel's size,
 * or NaN if it has none. */
kernel GROUP_OF(GROUP) void halo_pack_backward(CONST_BUFFER(weights), cldf_weight_layout w,
                                               cldf_halo_stacks stacks, BUFFER(packed),
                                               BUFFER(scales))
{
    local float shares[GROUP];
    const int id = get_local_id(0), channel = get_group_id(0) % VEC;
    const int vector = get_group_id(0) / VEC % SLAB_VECTORS;
    const int slab = get_group_id(0) / VEC % STACK_VECTORS / SLAB_VECTORS;
    const stack s = stack_numbered(&stacks, get_group_id(0) / VEC / STACK_VECTORS);
    const int group = quotient(s.number, stacks.stacks);
    const int padded_channel = first_channel(&w, &stacks, s, slab, vector) + channel;

    float squares = 0;
    for (int i = id; i < w.taps.value * OUTPUT_VECTORS; i += GROUP) {
        const int outputs = i % OUTPUT_VECTORS, tap = i / OUTPUT_VECTORS;
        vec values;
        UNROLLED (int k = 0; k < VEC; k++)
            ELEMENT(values, k) = load_weight(
                OPEN(weights), find_weight(&w, group, outputs * VEC + k, padded_channel, tap));
        UNROLLED (int k = 0; k < VEC; k++)
            squares = add_square(squares, DTYPE, ELEMENT(values, k));
        const int sample = slab * w.taps.value + tap;
        const int step = s.number * stacks.steps + sample / STEP_SAMPLES;
        const int column = (sample % STEP_SAMPLES * SLAB_VECTORS + vector) * 2 + channel % 2;
        const int fragment = (step * OUTPUT_BLOCKS + outputs / 4) * 4 + channel / 2;
        store_vec(DTYPE, OPEN(packed), fragment * 32 + column * 4 + outputs % 4, values);
    }
    shares[id] = squares;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > 0)
        return;
    for (int other = 1; other < GROUP; other++)
        squares += shares[other];
    const float size = squares == 0 ? 1 : norm_of(squares);
    ((global float *)OPEN(scales))[get_group_id(0)] = isfinite(size) ? 1 / size : NAN;
}
