/* One work-item sums the output's gradient over its share of the rows, into a line of `partials`.
 * Lines have `vectors` vectors, and the gradient's rows are `pitch` reals apart. */
#include "common/vector.cl"

#define RUN 64 /* Rows that are summed by themselves first, to keep rounding errors small. */

kernel GROUP_OF(1) void cpu_bias_gradient(CONST_BUFFER(gradients), long pitch, int rows,
                                          BUFFER(partials), int vectors, int add)
{
    const long share = get_group_id(0), end = rows * (share + 1) / get_num_groups(0);
    global vec *partials = VECTORS(global vec, OPEN(partials)) + share * vectors;
    if (!add)
        ROLLED (int v = 0; v < vectors; v++)
            partials[v] = 0;
    ROLLED (long first = rows * share / get_num_groups(0); first < end; first += RUN)
        ROLLED (int v = 0; v < vectors; v++) {
            vec sum = 0;
            ROLLED (long row = first; row < min(first + RUN, end); row++)
                sum += VECTORS(global const vec, OPEN(gradients))[row * (pitch / VEC) + v];
            partials[v] += sum;
        }
}
