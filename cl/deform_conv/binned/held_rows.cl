/* A warp's rows of the output's gradient, as fragments of A. A quad has two adjacent rows of each
 * 16, and each of its lanes one vector of each *block* of outputs.
 *
 * GRADIENT: a CLDF_GRADIENT value.  ROW_BLOCKS: the warp's rows, in 16s.
 * OUTPUT_LINES: a weight group's outputs, in 64s. */
#ifndef DEFORM_CONV_BINNED_HELD_ROWS_CL
#define DEFORM_CONV_BINNED_HELD_ROWS_CL

#include "common/lanes.cl"
#include "deform_conv/binned/params.h"

#define BLOCK_OUTPUTS (4 * VEC)
#define OUTPUT_BLOCKS (2 * OUTPUT_LINES)

typedef struct held_rows {
    uint4 fragments[ROW_BLOCKS][2 * OUTPUT_BLOCKS];
} held_rows;

INLINE int start_of_row(const cldf_gradient_rows *rows, int row)
{
    int image = rows->first + row;
    const int x = peel(&image, rows->size[1]), y = peel(&image, rows->size[0]);
    return image * (int)rows->stride.image + y * (int)rows->stride.axis[1] +
           x * (int)rows->stride.axis[2];
}

/* The left row is in the low half. */
INLINE uint load_both_rows(global const ushort *gradient, int2 starts, int skip)
{
    if (GRADIENT == CLDF_GRADIENT_PAIRS)
        return *VECTORS(global const uint, gradient + (starts.x + skip));
    return gradient[starts.x + skip] | (uint)gradient[starts.y + skip] << 16;
}

/* Of both rows, the vector from output `first` on. Only `may_end` ones can lie past the outputs. */
INLINE void load_vectors(uint4 fragments[2], global const ushort *gradient, int2 starts, int step,
                         int first, int outputs, bool may_end)
{
    uint4 left, right;
    if (GRADIENT == CLDF_GRADIENT_VECTORS) {
        const bool exists = !may_end || first < outputs;
        const int2 at = starts + (exists ? first : 0);
        /* Masking also gives the words new registers, in the order that a fragment needs. */
        left = *VECTORS(global const uint4, gradient + at.x) & opaque(-exists);
        right = *VECTORS(global const uint4, gradient + at.y) & opaque(-exists);
    } else {
        UNROLLED (int word = 0; word < 4; word++) {
            uint2 both;
            UNROLLED (int i = 0; i < 2; i++) {
                const int output = first + 2 * word + i;
                const bool exists = !may_end || output < outputs;
                ((uint *)&both)[i] =
                    load_both_rows(gradient, starts, (exists ? output : 0) * step) & -exists;
            }
            ((uint *)&left)[word] = low_halves(both);
            ((uint *)&right)[word] = high_halves(both);
        }
    }
    fragments[0] = (uint4)(left.x, right.x, left.y, right.y);
    fragments[1] = (uint4)(left.z, right.z, left.w, right.w);
}

/* gradient starts at the weight group. Rows past the count repeat earlier ones. */
INLINE void hold_rows(held_rows *held, global const ushort *gradient,
                      const cldf_gradient_rows *rows, int outputs, int own_row)
{
    UNROLLED (int b = 0; b < ROW_BLOCKS; b++) {
        const int left = min(own_row + 16 * b, (rows->count - 1) & ~1);
        const int2 starts =
            (int2)(start_of_row(rows, left), start_of_row(rows, min(left + 1, rows->count - 1)));
        UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
            load_vectors(held->fragments[b] + 2 * block, gradient, starts, rows->stride.channel,
                         block * BLOCK_OUTPUTS + QUAD_LANE * VEC, outputs,
                         block >= OUTPUT_BLOCKS - 2);
    }
}

#endif
