#include "ops/deform_conv/grouped/bundles.h"

#include "base/arith.h"
#include "ops/deform_conv/tiled/product.h"

enum { VEC = CLDF_GROUPED_VEC, WARP = 32, PACKING_GROUP = 128 };
/* The rows of a work-group are neighbours, and share the pixels that they bring into the cache. */
enum { BLOCK_WARPS = 8, RESIDENT = 2 };

cldf_grouped_form cldf_grouped_form_of(const cldf_call *call, int warps, int resident)
{
    /* The model of a warp needs local memory of its own. */
    const int most = call->device->emulate_tensor_cores ? 2 : call->device->max_group_size / WARP;
    return (cldf_grouped_form){(int)cldf_clamp(most, 1, warps), resident};
}

cldf_grouped_form cldf_grouped_block_form(const cldf_call *call)
{
    return cldf_grouped_form_of(call, BLOCK_WARPS, RESIDENT);
}

cldf_spec cldf_grouped_spec(const cldf_conv_problem *p, const cldf_sampler *sampler,
                            cldf_grouped_form form, cldf_spec spec)
{
    cldf_define(&spec, "WIDTH", p->group_channels);
    cldf_define(&spec, "THREADS", (int64_t)form.warps * WARP);
    if (sampler->ptx)
        spec.register_limit = cldf_register_share(form.warps * WARP, form.resident);
    return spec;
}

cldf_bundles cldf_bundles_of(const cldf_conv_problem *p, const cldf_sampler *batch)
{
    const int64_t all = p->channels / CLDF_BUNDLE_CHANNELS;
    return (cldf_bundles){cldf_divisor_of(all), cldf_divisor_of(all / p->offset_groups),
                          (int32_t)(batch->images * batch->rows)};
}

cldf_grid cldf_grouped_grid(const cldf_bundles *bundles, cldf_grouped_form form)
{
    const int64_t runs = cldf_ceil_div(bundles->rows, (int64_t)form.warps * CLDF_BUNDLE_ROWS);
    return CLDF_GRID(form.warps * WARP, runs * bundles->all.value, 1, 1);
}

const cldf_image *cldf_grouped_batches(cldf_call *call, const cldf_conv_problem *p,
                                       bool reads_input, cldf_batches *b)
{
    *b = cldf_tiled_batches(call, p, cldf_mma_engine(call->device, p->dtype, call->flags));
    const cldf_image input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_use use = {reads_input ? CLDF_READ : CLDF_UNUSED, cldf_staging_unpadded(&input), VEC,
                          CLDF_ANY_SPACING};
    return cldf_batches_add(b, &input, use);
}

cldf_span cldf_grouped_pack(cldf_call *call, const cldf_conv_problem *p, bool transpose)
{
    const int64_t count = p->channels * p->taps * cldf_max(p->group_channels, VEC);
    cldf_check_padded_weights(call, count);
    const cldf_span packed = cldf_call_packed(call, count * (int64_t)sizeof(uint16_t));
    cldf_spec spec = cldf_weight_spec(call, &p->weight, "deform_conv/grouped/pack.cl");
    cldf_define(&spec, "VEC", VEC);
    cldf_define(&spec, "WIDTH", p->group_channels);
    const cldf_channel_layout channels = cldf_channels_unpadded(p);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, &channels, &p->weight);
    CLDF_LAUNCH(call, &spec, "grouped_pack",
                cldf_grid_over(count / VEC, cldf_call_group_size(call, PACKING_GROUP)),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_INT(transpose),
                CLDF_SPAN(packed));
    return packed;
}
