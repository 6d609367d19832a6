/* Turns partial sums into the gradient of the weights or of the bias.
 *
 * GROUP: the work-group size.  VEC: above 1, so many terms of a slab are one vector of the sums. */
#include "common/vector.cl"
#include "deform_conv/weight_place.cl"

/* 2^team_shift work-items add up the partial sums of VEC weights' gradients, in a fixed order.
 * Neighbours in a work-group take neighbouring sums, so `fastest` is the terms or the outputs. */
kernel GROUP_OF(GROUP) void finish_gradient(CONST_BUFFER(partials), cldf_partial_layout p,
                                            BUFFER(gradient), cldf_weight_layout w, int terms,
                                            cldf_divisor fastest, cldf_divisor outputs,
                                            int team_shift)
{
    local vec shares[GROUP];
    const int id = get_local_id(0), teams = GROUP >> team_shift, member = id / teams;
    int slow = get_group_id(0) * teams + id % teams;
    const int fast = peel(&slow, fastest);
    const int term = p.term_stride == 1 ? fast * VEC : slow;
    int group = p.term_stride == 1 ? slow : fast;
    const int output = peel(&group, outputs);
    const place found = find_term(&w, group, output, term);
    const bool live = found.exists && group < w.groups && term < terms;

    global const real *sums = (global const real *)OPEN(partials) +
                              (group * p.lines + output) * p.output_stride + term * p.term_stride;
    vec sum = 0;
    if (live) {
#pragma unroll 4
        for (int split = member; split < p.splits; split += 1 << team_shift)
            sum += *VECTORS(global const vec, sums + split * p.split_stride);
    }
    shares[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (live && member == 0) {
        for (int other = id + teams; other < GROUP; other += teams)
            sum += shares[other];
        UNROLLED (int i = 0; i < VEC; i++) {
            const place own = later_term(&w, found, i);
            if (own.exists)
                store_real(DTYPE, OPEN(gradient), own.at, ELEMENT(sum, i));
        }
    }
}
