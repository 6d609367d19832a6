/* Attention that takes logits, or offsets from references, on any of its paths. The kernels that
 * sample apply both on the fly, from the frames of cl/sampling/anchors/frames.cl. */
#ifndef CLDF_SAMPLING_FUSION_H
#define CLDF_SAMPLING_FUSION_H

#include "sampling/aggregate.h"

typedef struct cldf_fusion {
    bool softmax;
    cldf_view references, grad_references; /* Either may be absent. */
} cldf_fusion;

/* One direction of one path. */
typedef struct cldf_aggregation_pass {
    void (*run)(cldf_call *call, const cldf_aggregation *job);
    bool loads_pairs; /* Its kernels have a variant for aligned (x, y) pairs. */
    bool own_softmax; /* It normalises logits itself, and needs no normalisers in the frames. */
} cldf_aggregation_pass;

/* Whether its tensors, or its scratch for one image, need 64-bit offsets. */
bool cldf_fusion_is_wide(const cldf_fusion *fusion, const cldf_sampler *sampler);
/* Runs the pass, with whatever the fusion asks for before and after it. */
void cldf_run_fused(cldf_call *call, const cldf_fusion *fusion, const cldf_aggregation *job,
                    cldf_aggregation_pass pass);

#endif
