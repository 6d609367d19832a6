/* Packs weights for the CPU kernels, or adds up partial sums into the gradient of the weights or
 * the bias. One work-item moves all taps of SIDE outputs by SIDE padded channels, which stay in the
 * cache meanwhile. The grid is channel blocks, output blocks, weight groups.
 *
 * DTYPE: the caller's type.  PACK: 1 to pack. */
#include "common/real.cl"
#include "deform_conv/cpu/params.h"
#include "deform_conv/weight_place.cl"

#define SIDE CLDF_CPU_WEIGHT_SIDE

INLINE void move(global char *weights, place found, global real *packed,
                 const cldf_partial_layout *p)
{
    if (PACK) {
        *packed = found.exists ? load_real(DTYPE, weights, found.at) : 0;
    } else if (found.exists) {
        real sum = *packed;
        ROLLED (int split = 1; split < p->splits; split++)
            sum += packed[split * p->split_stride];
        store_real(DTYPE, weights, found.at, sum);
    }
}

kernel GROUP_OF(1) void cpu_move_weights(BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                                         cldf_partial_layout p)
{
    const int first_channel = get_group_id(0) * SIDE, first_output = get_group_id(1) * SIDE;
    const int group = get_group_id(2);
    const int channels = min(SIDE, w.padded_channels.value - first_channel);
    const int outputs = min(SIDE, p.lines - first_output);
    global real *packed =
        (global real *)OPEN(packed) + (group * p.lines + first_output) * p.output_stride;

    ROLLED (int tap = 0; tap < w.taps.value; tap++)
        ROLLED (int channel = first_channel; channel < first_channel + channels; channel++) {
            const place first = find_weight(&w, group, first_output, channel, tap);
            global real *line = packed + (tap * w.padded_channels.value + channel) * p.term_stride;
            ROLLED (int k = 0; k < outputs; k++) {
                const place found = {first.at + k * (index_t)w.output_stride,
                                     first.exists && first_output + k < w.outputs};
                move(OPEN(weights), found, line + k * p.output_stride, &p);
            }
        }
}
