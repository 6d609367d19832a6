/* The gradient of the bias, from an output's gradient whose channels are planes of whole vectors.
 *
 * GROUP: the work-group size, a power of two. */
#include "common/vector.cl"

#define RUN 64 /* Vectors that are summed by themselves first, to keep rounding errors small. */

/* One work-group sums one channel over one split of the rows, the grid's second axis. Everything
 * counts vectors. Partial sums are [split][channel]. */
kernel GROUP_OF(GROUP) void sum_planes(CONST_BUFFER(grad_output), long channel_pitch,
                                       long image_pitch, cldf_divisor plane, int vectors,
                                       int vectors_per_split, BUFFER(partials), int add)
{
    local real shares[GROUP];
    const int id = get_local_id(0), first = get_group_id(1) * vectors_per_split;
    const int end = min(first + vectors_per_split, vectors);
    global const stored_vec *channel =
        VECTORS(global const stored_vec, OPEN(grad_output)) + get_group_id(0) * channel_pitch;
    real sum = 0;
    for (int run = first + id; run < end; run += RUN * GROUP) {
        vec run_sum = 0;
#pragma unroll 4
        for (int i = run; i < min(run + RUN * GROUP, end); i += GROUP) {
            int image = i;
            const int in_plane = peel(&image, plane);
            run_sum += unpack(channel[image * image_pitch + in_plane]);
        }
        sum += add_dot(0, run_sum, 1);
    }
    for (int left = GROUP / 2; left > 0; left /= 2) {
        if (id >= left && id < 2 * left)
            shares[id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < left)
            sum += shares[id + left];
    }
    global real *partial =
        (global real *)OPEN(partials) + get_group_id(1) * get_num_groups(0) + get_group_id(0);
    if (id == 0)
        *partial = add ? *partial + sum : sum;
}
