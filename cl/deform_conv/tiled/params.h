/* Arguments of the convolution's tiled products. */
#ifndef CLDF_CL_DEFORM_CONV_TILED_PARAMS_H
#define CLDF_CL_DEFORM_CONV_TILED_PARAMS_H

#include "deform_conv/params.h"

/* The fused scatter takes at most this many of a tile's columns at a time. */
#define CLDF_SCATTER_PASS 64
/* From this many vectors per slab on, work-items share a sample's footprint. */
#define CLDF_SHARED_FOOTPRINT_VECTORS 4

/* How work-groups share out the products of all weight groups. */
typedef struct cldf_conv_tiles {
    cldf_divisor row_tiles, column_tiles, groups, splits;
    cldf_divisor offset_vectors, group_vectors; /* Input vectors per offset and per weight group. */
    int32_t slabs, outputs, output_vectors;     /* Per weight group. */
    int32_t k_blocks, k_blocks_per_split;
    /* A long product takes several launches, which each have a range of its rows. So they start at
     * a work-group if A is K-major. If it is M-major they start at a k-block, and end at k_blocks.
     */
    int32_t first_work_group, first_k_block;
    int32_t launched; /* If A is K-major, the tiles of this launch. */
} cldf_conv_tiles;

#endif
