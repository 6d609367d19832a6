/* How kernels find the caller's weights, and partial sums back into their gradient.
 * cl/deform_conv/params.h explains segments, terms and slabs. */
#ifndef CLDF_OPS_DEFORM_CONV_WEIGHTS_H
#define CLDF_OPS_DEFORM_CONV_WEIGHTS_H

#include "deform_conv/params.h"
#include "ops/deform_conv/problem.h"

/* How a path lays out channels. All counts are channels. */
typedef struct cldf_channel_layout {
    int vec;
    int64_t segment, padded_segment, slab;
    int64_t group_channels, group_outputs; /* Per weight group, padded. */
} cldf_channel_layout;

/* No padding, no vectors, and one slab per tap. */
cldf_channel_layout cldf_channels_unpadded(const cldf_conv_problem *p);

/* view is the weight or its gradient. */
cldf_weight_layout cldf_weight_layout_of(const cldf_conv_problem *p,
                                         const cldf_channel_layout *channels,
                                         const cldf_view *view);
/* Of the bias's gradient, which counts as a weight with one term. */
cldf_weight_layout cldf_bias_layout_of(const cldf_conv_problem *p,
                                       const cldf_channel_layout *channels);

/* For a kernel that reads the weights or writes a gradient through weight_place.cl. */
cldf_spec cldf_weight_spec(const cldf_call *call, const cldf_view *view, const char *file);
/* Fails the call if kernels cannot count that many in 32 bits. */
void cldf_check_padded_weights(cldf_call *call, int64_t count);

typedef struct cldf_partials {
    cldf_span span; /* Reals. */
    cldf_partial_layout layout;
} cldf_partials;

void cldf_finish_weight_gradient(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_channel_layout *channels,
                                 const cldf_partials *partials);
void cldf_finish_bias_gradient(cldf_call *call, const cldf_conv_problem *p,
                               const cldf_channel_layout *channels, const cldf_partials *partials);

#endif
