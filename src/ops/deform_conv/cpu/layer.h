/* How the convolution's CPU kernels see a problem. cl/deform_conv/cpu/params.h has the terms. */
#ifndef CLDF_OPS_DEFORM_CONV_CPU_LAYER_H
#define CLDF_OPS_DEFORM_CONV_CPU_LAYER_H

#include "deform_conv/cpu/params.h"
#include "ops/deform_conv/weights.h"
#include "sampling/batches.h"

typedef struct cldf_cpu_layer {
    /* The caller's problem, in which a depthwise layer has one weight group per offset group, each
     * with a single input channel, and the sampler reads reals. */
    cldf_conv_problem problem;
    bool depthwise;
    uint32_t real;
    int tile_width;
    cldf_cpu_channels channels;
    cldf_channel_layout weights;
    cldf_staging input_staging;
} cldf_cpu_layer;

int64_t cldf_cpu_padded_channels(const cldf_conv_problem *problem);
/* Whether the padded channels and weights can be counted in 32 bits, as the kernels need. */
bool cldf_cpu_layer_fits(const cldf_conv_problem *problem);
cldf_cpu_layer cldf_cpu_layer_of(const cldf_call *call, const cldf_conv_problem *problem);

/* A spec with the macros of cl/deform_conv/cpu/block.cl. */
cldf_spec cldf_cpu_spec(const cldf_cpu_layer *layer, const cldf_sampler *sampler, const char *file);

#endif
