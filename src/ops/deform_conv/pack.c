#include "ops/deform_conv/pack.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { GROUP = 256, LINE_VECTORS = 8 };

cldf_span cldf_pack_weights(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_channel_layout *channels, const cldf_engine *engine,
                            cldf_weight_matrix matrix, int64_t k, int64_t n)
{
    const int64_t count = cldf_mul_sat(p->groups * k, n);
    const uint32_t dtype = engine->packs_reals ? cldf_dtype_real(p->dtype) : p->dtype;
    cldf_check_padded_weights(call, count);
    const cldf_span packed = cldf_call_packed(call, cldf_mul_sat(count, cldf_dtype_size(dtype)));
    cldf_spec spec = cldf_weight_spec(call, &p->weight, "deform_conv/pack.cl");
    cldf_define(&spec, "ENGINE", engine->number);
    cldf_define(&spec, "VEC", channels->vec);
    cldf_define(&spec, "N_IS_OUTPUT", matrix == CLDF_TERMS_BY_OUTPUTS);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, channels, &p->weight);
    /* A work-group should read neighbouring terms, which lie closer together than outputs. */
    const int64_t vectors = n * engine->packed_k / channels->vec;
    const int64_t run = matrix == CLDF_TERMS_BY_OUTPUTS
                            ? cldf_gcd(vectors, cldf_min(engine->packed_k, LINE_VECTORS))
                            : vectors;
    CLDF_LAUNCH(call, &spec, "pack_weights",
                cldf_grid_over(count / channels->vec, cldf_call_group_size(call, GROUP)),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_SPAN(packed),
                CLDF_DIVISOR(k / engine->packed_k), CLDF_DIVISOR(vectors / run), CLDF_DIVISOR(run));
    return packed;
}

cldf_span cldf_pack_mixes(cldf_call *call, const cldf_conv_problem *p, bool transpose)
{
    const cldf_channel_layout channels = cldf_channels_unpadded(p);
    const cldf_span packed = cldf_call_packed(call, p->weight.count * cldf_dtype_size(p->dtype));
    const cldf_spec spec = cldf_weight_spec(call, &p->weight, "deform_conv/direct/pack.cl");
    const cldf_weight_layout layout = cldf_weight_layout_of(p, &channels, &p->weight);
    CLDF_LAUNCH(call, &spec, "pack_mixes",
                cldf_grid_over(p->weight.count, cldf_call_group_size(call, GROUP)),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_SPAN(packed),
                CLDF_DIVISOR(p->groups), CLDF_INT(transpose));
    return packed;
}
