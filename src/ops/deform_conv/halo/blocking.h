/* How the data gradients cut a convolution. cl/deform_conv/halo/params.h explains the terms. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_BLOCKING_H
#define CLDF_OPS_DEFORM_CONV_HALO_BLOCKING_H

#include "deform_conv/halo/params.h"
#include "ops/deform_conv/weights.h"

enum {
    CLDF_HALO_VEC = 8,
    CLDF_HALO_BLOCK = 32,        /* Outputs. */
    CLDF_HALO_MOST_OUTPUTS = 64, /* Per weight group. */
};

typedef struct cldf_halo_blocking {
    const cldf_conv_problem *p;
    cldf_channel_layout channels;
    int slabs, output_blocks; /* Per stack, and per weight group. */
    cldf_halo_stacks stacks;
    int threads;      /* Two for each row of a tile. */
    int patch_pixels; /* The most. */
    int stages;       /* Of a ring for the weights, or 0. */
    int points;       /* A CLDF_HALO_POINTS value. */
} cldf_halo_blocking;

/* Whether the kernel can run this problem, which the path has accepted, and if so how. The channels
 * are padded as the tiled products pad them, so that both can read one staged copy. */
bool cldf_halo_blocking_of(const cldf_device *device, const cldf_conv_problem *p,
                           cldf_halo_blocking *blocking);
int64_t cldf_halo_stack_count(const cldf_halo_blocking *blocking); /* Of all weight groups. */

cldf_spec cldf_halo_spec(const cldf_device *device, const cldf_halo_blocking *blocking,
                         const cldf_sampler *sampler);

typedef struct cldf_halo_packed {
    cldf_span weights;
    cldf_span scales; /* What cl/deform_conv/halo/bounds.cl needs of each channel. */
} cldf_halo_packed;

cldf_halo_packed cldf_halo_reserve_packed(cldf_call *call, const cldf_halo_blocking *blocking);
/* Packs the weights, and in the same launch does what cldf_zero_scratch does. */
void cldf_halo_pack_and_zero(cldf_call *call, const cldf_halo_blocking *blocking,
                             const cldf_halo_packed *packed, cldf_span zeroed, int64_t bytes);

#endif
