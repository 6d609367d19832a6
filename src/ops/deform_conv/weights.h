/* Weights in the layouts that kernels read, and partial sums back into their gradient.
 * cl/deform_conv/params.h explains segments, terms and units. */
#ifndef CLDF_OPS_DEFORM_CONV_WEIGHTS_H
#define CLDF_OPS_DEFORM_CONV_WEIGHTS_H

#include "deform_conv/params.h"
#include "ops/deform_conv/problem.h"

/* How a path lays out channels. All counts are channels. */
typedef struct cldf_channel_plan {
    int vec;
    uint32_t packed_dtype;
    int64_t segment, padded_segment, unit;
    int64_t group_channels, group_outputs; /* Per weight group, padded. */
} cldf_channel_plan;

/* No padding, no vectors, and one unit per tap. */
cldf_channel_plan cldf_channel_plan_plain(const cldf_conv_problem *p);

/* view is the weight or its gradient. */
cldf_weight_layout cldf_weight_layout_of(const cldf_conv_problem *p, const cldf_channel_plan *plan,
                                         const cldf_view *view);
/* Of the bias's gradient, which counts as a weight with one term. */
cldf_weight_layout cldf_bias_layout_of(const cldf_conv_problem *p, const cldf_channel_plan *plan);

/* Both return scratch that holds, for each weight group, `lines` lines of `length` elements,
 * padded with zeros.  */
/* A line of terms for each output. */
cldf_span cldf_pack_terms(cldf_call *call, const cldf_conv_problem *p,
                          const cldf_channel_plan *plan, int64_t lines, int64_t length);
/* A line of outputs for each term. */
cldf_span cldf_pack_outputs(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_channel_plan *plan, int64_t lines, int64_t length);
/* The same two matrices, `lines` by `length`, as the stream of cl/engines/mma.cl. */
cldf_span cldf_pack_fragments(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_plan *plan, int64_t lines, int64_t length,
                              bool lines_of_outputs);
/* For cl/sampling/mix.cl; the backward pass needs each group's matrix transposed. */
cldf_span cldf_pack_mixes(cldf_call *call, const cldf_conv_problem *p, bool transpose);

typedef struct cldf_partials {
    cldf_span span; /* Reals. */
    cldf_partial_layout layout;
} cldf_partials;

void cldf_finish_weight_gradient(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_channel_plan *plan, const cldf_partials *partials);
void cldf_finish_bias_gradient(cldf_call *call, const cldf_conv_problem *p,
                               const cldf_channel_plan *plan, const cldf_partials *partials);

#endif
