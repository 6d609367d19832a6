#include "ops/deform_conv/cpu/weights.h"

#include "base/arith.h"
#include "base/dtype.h"

enum {
    CACHE_LINE = 64,
    ITEMS_PER_CORE = 8,       /* Enough to keep the cores level. */
    FEWEST_SHARE_ROWS = 256,  /* Below this, adding up the shares costs more than they gain. */
    MOST_SHARE_ROWS = 1 << 18 /* Above this, a share's sums lose accuracy. */
};

static void move_weights(cldf_call *call, const cldf_view *view, cldf_weight_layout layout,
                         const cldf_partials *packed)
{
    cldf_spec spec = cldf_weight_spec(call, view, "deform_conv/cpu/weights.cl");
    cldf_define(&spec, "PACK", !view->is_result);
    const cldf_grid grid =
        CLDF_GRID(1, cldf_ceil_div(layout.padded_channels.value, CLDF_CPU_WEIGHT_SIDE),
                  cldf_ceil_div(packed->layout.lines, CLDF_CPU_WEIGHT_SIDE), layout.groups);
    CLDF_LAUNCH(call, &spec, "cpu_move_weights", grid, CLDF_SPAN(view->span), CLDF_VALUE(layout),
                CLDF_SPAN(packed->span), CLDF_VALUE(packed->layout));
}

static int64_t padded_outputs(const cldf_cpu_layer *layer)
{
    return (int64_t)layer->channels.groups * layer->channels.padded_outputs;
}

/* An odd number of cache lines, so that a column spreads over all cache sets. */
static int64_t odd_pitch(const cldf_cpu_layer *layer, int64_t length)
{
    const int64_t line = CACHE_LINE / cldf_dtype_size(layer->real);
    return (cldf_ceil_div(length, line) | 1) * line;
}

cldf_cpu_matrix cldf_cpu_pack(cldf_call *call, const cldf_cpu_layer *layer, bool backward)
{
    const cldf_conv_problem *p = &layer->problem;
    const int64_t terms = p->taps * layer->weights.group_channels, outputs = padded_outputs(layer);
    const bool transpose = backward && !layer->depthwise;
    /* The last tile of the last tap may read past the terms, for sums that nothing uses. */
    const int64_t pitch = odd_pitch(layer, transpose ? terms + layer->tile_width : outputs);
    const int64_t count = (transpose ? outputs : terms) * pitch;
    const cldf_partials packed = {cldf_call_packed(call, count * cldf_dtype_size(layer->real)),
                                  {.output_stride = transpose ? pitch : 1,
                                   .term_stride = transpose ? 1 : pitch,
                                   .splits = 1,
                                   .lines = layer->channels.padded_outputs}};
    move_weights(call, &p->weight, cldf_weight_layout_of(p, &layer->weights, &p->weight), &packed);
    return (cldf_cpu_matrix){packed.span, pitch};
}

cldf_partials cldf_cpu_reserve_sums(cldf_call *call, const cldf_cpu_layer *layer, int64_t terms,
                                    int64_t rows, int64_t items)
{
    const int64_t pitch = padded_outputs(layer),
                  bytes = terms * pitch * cldf_dtype_size(layer->real);
    const int64_t for_speed =
        cldf_min(cldf_ceil_div((int64_t)ITEMS_PER_CORE * call->device->compute_units, items),
                 rows / FEWEST_SHARE_ROWS);
    const int64_t shares = cldf_clamp(cldf_max(for_speed, cldf_ceil_div(rows, MOST_SHARE_ROWS)), 1,
                                      cldf_call_scratch_left(call) / 4 / bytes);
    return (cldf_partials){cldf_call_scratch(call, shares * bytes),
                           {.split_stride = terms * pitch,
                            .output_stride = 1,
                            .term_stride = pitch,
                            .splits = (int32_t)shares,
                            .lines = layer->channels.padded_outputs}};
}

void cldf_cpu_finish_sums(cldf_call *call, const cldf_cpu_layer *layer, const cldf_partials *weight,
                          const cldf_partials *bias)
{
    const cldf_conv_problem *p = &layer->problem;
    if (p->grad_weight.present)
        move_weights(call, &p->grad_weight,
                     cldf_weight_layout_of(p, &layer->weights, &p->grad_weight), weight);
    if (p->grad_bias.present)
        move_weights(call, &p->grad_bias, cldf_bias_layout_of(p, &layer->weights), bias);
}
