/* Arguments of the kernels that keep their part of the image in local memory.
 *
 * A work-group takes a *tile*, which is a rectangle of output positions. Its *patch* is the
 * rectangle of pixels that its windows cover, and a halo around those for the offsets. Slabs are 1,
 * 2 or 4 vectors wide. A patch holds one *stack* at a time: a single slab, or up to four that are
 * each a whole offset group.
 *
 * A row's samples in a stack are numbered by slab, then tap. One *step* takes as many of them as
 * make four vectors, which is one for each of the four lanes that share a row. */
#ifndef CLDF_CL_DEFORM_CONV_HALO_PARAMS_H
#define CLDF_CL_DEFORM_CONV_HALO_PARAMS_H

#include "common/params.h"

/* How the channels are cut. */
typedef struct cldf_halo_stacks {
    cldf_divisor groups, stacks; /* stacks is per weight group. */
    cldf_divisor segment_slabs, offset_segments;
    int32_t segment_vectors, output_vectors; /* Padded. The second is per weight group. */
    int32_t steps;                           /* Per stack. */
} cldf_halo_stacks;

/* How the positions are cut. Arrays hold y, then x. */
typedef struct cldf_halo_tiles {
    cldf_divisor count[2]; /* Per image. */
    cldf_divisor size[2];
    cldf_divisor patch[2]; /* Its width leaves 2 when divided by 4. */
    int32_t stride[2], image[2];
} cldf_halo_tiles;

#endif
