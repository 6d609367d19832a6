/* Packs the weights in the layouts that kernels on a GPU read. */
#ifndef CLDF_OPS_DEFORM_CONV_PACK_H
#define CLDF_OPS_DEFORM_CONV_PACK_H

#include "engines/engine.h"
#include "ops/deform_conv/weights.h"

typedef enum cldf_weight_matrix {
    CLDF_TERMS_BY_OUTPUTS,
    CLDF_OUTPUTS_BY_TERMS,
} cldf_weight_matrix;

/* Each weight group's matrix as the engine's B, padded with zeros to k by n. The plain engine's is
 * row-major. */
cldf_span cldf_pack_weights(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_channel_layout *channels, const cldf_engine *engine,
                            cldf_weight_matrix matrix, int64_t k, int64_t n);
/* For cl/sampling/mix.cl; the backward pass needs each group's matrix transposed. */
cldf_span cldf_pack_mixes(cldf_call *call, const cldf_conv_problem *p, bool transpose);

#endif
