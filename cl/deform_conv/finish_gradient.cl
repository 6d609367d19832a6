/* Turns partial sums into the gradient of the weights or of the bias.
 *
 * GROUP: the work-group size. */
#include "deform_conv/weight_place.cl"

/* 2^team_shift work-items add up the partial sums of one weight's gradient, in a fixed order.
 * Neighbours in a work-group take neighbouring sums, so `fastest` is the terms or the outputs. */
kernel GROUP_OF(GROUP) void finish_gradient(CONST_BUFFER(partials), cldf_partial_layout p,
                                            BUFFER(gradient), cldf_weight_layout w, int terms,
                                            cldf_divisor fastest, cldf_divisor outputs,
                                            int team_shift)
{
    local real shares[GROUP];
    const int id = get_local_id(0), teams = GROUP >> team_shift, member = id / teams;
    int slow = get_group_id(0) * teams + id % teams;
    const int fast = peel(&slow, fastest);
    const int term = p.term_stride == 1 ? fast : slow;
    int group = p.term_stride == 1 ? slow : fast;
    const int output = peel(&group, outputs);
    const place found = find_term(&w, group, output, term);
    const bool live = found.exists && group < w.groups && term < terms;

    global const real *sums = (global const real *)OPEN(partials) +
                              (group * p.lines + output) * p.output_stride + term * p.term_stride;
    real sum = 0;
    if (live) {
#pragma unroll 4
        for (int split = member; split < p.splits; split += 1 << team_shift)
            sum += sums[split * p.split_stride];
    }
    shares[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (live && member == 0) {
        for (int other = id + teams; other < GROUP; other += teams)
            sum += shares[other];
        store_real(DTYPE, OPEN(gradient), found.at, sum);
    }
}
