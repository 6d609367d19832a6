/* Arguments of the data gradients' kernels.
 *
 * A work-group takes a *tile*, which is a rectangle of output positions. Its *patch* is the
 * rectangle of pixels that its windows cover, and a halo around those for the offsets. Each offset
 * group is one slab, of 1, 2 or 4 vectors. A patch holds one *stack* at a time: slabs of up to four
 * vectors in all.
 *
 * One *step* takes the stack at as many taps as make four vectors, which is one for each of the
 * four lanes that share a row. */
#ifndef CLDF_CL_DEFORM_CONV_HALO_PARAMS_H
#define CLDF_CL_DEFORM_CONV_HALO_PARAMS_H

#include "common/params.h"

/* How the data gradients reach offsets, masks and their gradients. The last two take 16-bit values
 * that are aligned to what they move at once. */
#define CLDF_HALO_POINTS_ANY 0
#define CLDF_HALO_POINTS_ADJACENT 1 /* Two rows at once, as NCHW has them. */
#define CLDF_HALO_POINTS_STAGED 2   /* A row's four slabs at once, through local memory. */
#define CLDF_HALO_STAGED_TAPS 9     /* The most. */

/* How the channels are cut. */
typedef struct cldf_halo_stacks {
    cldf_divisor groups, stacks;             /* stacks is per weight group. */
    int32_t segment_vectors, output_vectors; /* Padded. The second is per weight group. */
    int32_t steps;                           /* Per stack. */
} cldf_halo_stacks;

/* How the positions are cut. Arrays hold y, then x. */
typedef struct cldf_halo_tiles {
    cldf_divisor count[2]; /* Per image. */
    cldf_divisor size[2];  /* The width is even. */
    cldf_divisor patch[2]; /* Both sides are even. */
    int32_t stride[2], image[2];
} cldf_halo_tiles;

/* How many *items*, each a tile by a stack, a work-group takes. */
typedef struct cldf_halo_runs {
    int32_t whole;  /* As whole tiles. */
    int32_t others; /* Of those that are left. The first `longer` work-groups take one more. */
    int32_t longer;
} cldf_halo_runs;

#endif
