/* One work-item sums, over its share of the rows, the weight gradient of WEIGHT_DEPTH of a weight
 * group's depth by up to BLOCK_WIDTH outputs. It samples the input anew, a few rows at a time.
 * `partials` has a line of all padded outputs for each share and depth, or if DEPTHWISE, tap. */
#include "deform_conv/cpu/block.cl"

#define WEIGHT_DEPTH CLDF_CPU_WEIGHT_DEPTH
#define SAMPLE_PITCH (WEIGHT_DEPTH + VEC) /* The last tile reads past the depth. */
#define SUM_ROWS (DEPTHWISE ? 1 : SAMPLE_PITCH)
#define STEP_ROWS 64

/* sums has one entry per depth, from `first` on. */
INLINE void add_depthwise(matrix gradients, cldf_divisor channels, int rows, int first, int depth,
                          const real *samples, real *sums)
{
    ROLLED (int d = 0; d < depth; d += VEC) {
        int tap = first + d;
        const matrix column = submatrix(gradients, 0, peel(&tap, channels));
        vec sum = 0;
        ROLLED (long row = 0; row < rows; row++)
            sum += *VECTORS(const vec, samples + row * SAMPLE_PITCH + d) *
                   *VECTORS(global const vec, submatrix(column, row, 0).at);
        *VECTORS(vec, sums + d) += sum;
    }
}

INLINE void store_partial(global real *to, const real *sum, bool add)
{
    *VECTORS(global vec, to) = *VECTORS(const vec, sum) + (add ? *VECTORS(global vec, to) : 0);
}

/* The grid is depth blocks, column blocks of all groups, shares. */
kernel GROUP_OF(1) void cpu_weight_gradient(POINT_PARAMS, MATRIX_PARAMS(gradients),
                                            cldf_cpu_channels channels, CONST_BUFFER(input),
                                            cldf_image_strides layout, BUFFER(partials),
                                            long share_pitch, int rows, int add)
{
    const int first = get_group_id(0) * WEIGHT_DEPTH;
    const int depth = min(WEIGHT_DEPTH, geometry.taps.value * channels.per_group.value - first);
    const int group = get_group_id(1) % channels.groups, share = get_group_id(2);
    const int first_column = get_group_id(1) / channels.groups * BLOCK_WIDTH;
    const int first_output = group * channels.padded_outputs + first_column;
    const int width = DEPTHWISE ? depth : min(BLOCK_WIDTH, channels.padded_outputs - first_column);
    const int end = (long)rows * (share + 1) / get_num_groups(2);
    const images input = {VECTORS(global const vec, OPEN(input)), &layout};

    ALIGNED real samples[STEP_ROWS * SAMPLE_PITCH], sums[SUM_ROWS * SUM_PITCH];
    clear_block(samples, SAMPLE_PITCH, STEP_ROWS, SAMPLE_PITCH);
    clear_block(sums, SUM_PITCH, SUM_ROWS, width);
    ROLLED (int row = (long)rows * share / get_num_groups(2); row < end; row += STEP_ROWS) {
        const int count = min(STEP_ROWS, end - row);
        const matrix gradients = submatrix(OPEN_MATRIX(gradients), row, first_output);
        pixel pixels[STEP_ROWS];
        list_pixels(&geometry, row, count, pixels);
        sample_block(OPEN_POINTS, input, &channels, group, pixels, count, first, depth, samples,
                     SAMPLE_PITCH);
        if (DEPTHWISE)
            add_depthwise(gradients, channels.per_group, count, first, depth, samples, sums);
        else
            multiply_block((left_factor){samples, 1, SAMPLE_PITCH}, gradients, depth, width, count,
                           sums);
    }

    const long pitch = channels.groups * channels.padded_outputs;
    global real *partials = (global real *)OPEN(partials) + share * share_pitch + first_output;
    ROLLED (int d = 0; d < (DEPTHWISE ? 1 : depth); d++)
        ROLLED (int column = 0; column < width; column += VEC) {
            int line = first + (DEPTHWISE ? column : d);
            const int output = DEPTHWISE ? peel(&line, channels.per_group) : column;
            store_partial(partials + line * pitch + output, sums + d * SUM_PITCH + column, add);
        }
}
