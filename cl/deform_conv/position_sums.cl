/* Gradients that are plain sums over all output positions: that of the bias, and with MIX above 0,
 * that of the small weight groups of sampling/mix.cl.
 *
 * GROUP: the work-group size. */
#include "common/vector.cl"
#if MIX
#include "sampling/geometry.cl"
#include "sampling/mix.cl"
#endif

#define SUMS MAX(MIX, 1)
#define RUN 64 /* Rows that are summed by themselves first, to keep rounding errors small. */

/* An *item* is a vector of the bias, or a tap's vector of weights. A work-group takes 2^item_shift
 * items over one split of the rows, the grid's second axis. Its work-items share out those rows.
 * Partial sums are [split][tap][MIX][vector]; grad_output has `pitch` vectors per position. */
kernel GROUP_OF(GROUP) void sum_positions(
#if MIX
    POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout, cldf_divisor width,
#endif
    CONST_BUFFER(grad_output), int pitch, cldf_divisor vectors, int items, int item_shift,
    int first_row, int end_row, int rows_per_split, BUFFER(partials), int add)
{
    local vec shares[GROUP];
    const int id = get_local_id(0), sharers = GROUP >> item_shift;
    const int item = (get_group_id(0) << item_shift) + (id & ((1 << item_shift) - 1));
    int tap = min(item, items - 1);
    const int vector = peel(&tap, vectors);
    const long first = first_row + get_group_id(1) * (long)rows_per_split;
    const int end = min(first + rows_per_split, (long)end_row);

    vec sums[SUMS] = {0};
    for (int run = min(first, (long)end_row) + (id >> item_shift); run < end;
         run += RUN * sharers) {
        vec run_sums[SUMS] = {0};
#pragma unroll 4
        for (int row = run; row < min(run + RUN * sharers, end); row += sharers) {
            const vec gradient = load_vec(DTYPE, OPEN(grad_output), row * (index_t)pitch + vector);
#if MIX
            int group = vector;
            const int in_group = peel(&group, width);
            const pixel p = pixel_at(&geometry, row);
            const located l = locate(OPEN_POINTS, p, group, tap);
            const footprint f = footprint_of(&l, &layout, p.image, group, in_group);
            const vec value = interpolate(VECTORS(global const stored_vec, OPEN(image)), &f);
            UNROLLED (int j = 0; j < MIX; j++)
                run_sums[j] += gradient * spread(value, j);
#else
            run_sums[0] += gradient;
#endif
        }
        UNROLLED (int j = 0; j < SUMS; j++)
            sums[j] += run_sums[j];
    }

    global vec *out = VECTORS(global vec, OPEN(partials)) + get_group_id(1) * (size_t)items * SUMS;
    UNROLLED (int j = 0; j < SUMS; j++) {
        shares[id] = sums[j];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id >> item_shift == 0 && item < items) {
            global vec *partial = out + (tap * SUMS + j) * vectors.value + vector;
            vec sum = 0;
            for (int other = id; other < GROUP; other += 1 << item_shift)
                sum += shares[other];
            *partial = add ? *partial + sum : sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
