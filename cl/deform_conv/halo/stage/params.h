/* Arguments of the halo kernels that multiply samples: the forward and the weights' gradient.
 *
 * Their tiles are *lines* of 16 output positions, which are the rows of one matrix instruction.
 * Their stacks are any four neighbouring vectors of a weight group, one for each lane of a quad. A
 * *stage* is the local memory for one tile and one stack. It starts with the patch, as
 * [y][x][vector]. Where they fit, it also *holds* the tile's offsets and masks, and
 * in the forward its share of the stack's weights. */
#ifndef CLDF_CL_DEFORM_CONV_HALO_STAGE_PARAMS_H
#define CLDF_CL_DEFORM_CONV_HALO_STAGE_PARAMS_H

#include "common/params.h"

#define CLDF_LINE_POSITIONS 16
#define CLDF_STAGE_ALIGNMENT 128 /* Bytes. */

/* Where a kernel reads a tile's offsets, or its masks: in the stage, or in the caller's tensor. */
typedef struct cldf_stage_points {
    int32_t line, position, channel; /* Strides in elements. */
    /* The rest is for held points. A line of them is copied in pieces of 4, 8 or 16 bytes. The
     * pieces of a run are neighbours in the caller's tensor too. */
    int32_t start, piece; /* Bytes. */
    cldf_divisor run_pieces;
    int32_t runs_are_channels; /* Otherwise a run is the channels of one position. */
} cldf_stage_points;

/* Arrays hold y, then x. */
typedef struct cldf_stages {
    cldf_divisor tiles[2];                 /* Per image. */
    cldf_divisor groups, stacks;           /* stacks is per weight group. */
    cldf_divisor offset_vectors;           /* Per offset group, padded. */
    int32_t group_vectors, output_vectors; /* Per weight group, padded. */
    int32_t lines;                         /* Of a tile. */
    int32_t patch[2], halo[2];             /* The patch's width is even. */
    /* Whether a lane's two positions are neighbours, and not half a line apart. Only for a forward
     * pass that can store them as one word. */
    int32_t paired;
    cldf_stage_points offsets, masks;
    /* The vector at which the samples' other factor lies: the output's gradient, or held weights.
     */
    int32_t factor_start;
} cldf_stages;

/* The forward's *jobs*. The first are each a whole tile of one weight group. The tiles that are
 * left would not fill a round of work-groups, so their lines are cut into parts, each of them a
 * job. */
typedef struct cldf_stage_jobs {
    int32_t count, whole;
    cldf_divisor parts;
} cldf_stage_jobs;

#endif
