#include "ops/deform_conv/weights.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { GROUP = 256, SPLITS_PER_MEMBER = 8, LARGEST_TEAM = 32 };

cldf_channel_plan cldf_channel_plan_plain(const cldf_conv_problem *p)
{
    return (cldf_channel_plan){.vec = 1,
                               .packed_dtype = cldf_dtype_real(p->dtype),
                               .segment = p->group_channels,
                               .padded_segment = p->group_channels,
                               .unit = p->group_channels,
                               .group_channels = p->group_channels,
                               .group_outputs = p->group_outputs};
}

cldf_weight_layout cldf_weight_layout_of(const cldf_conv_problem *p, const cldf_channel_plan *plan,
                                         const cldf_view *view)
{
    cldf_weight_layout layout = {.output_stride = view->stride[0],
                                 .channel_stride = view->stride[1],
                                 .taps = cldf_divisor_of(p->taps),
                                 .unit = cldf_divisor_of(plan->unit),
                                 .padded_segment = cldf_divisor_of(plan->padded_segment),
                                 .padded_channels = cldf_divisor_of(plan->group_channels),
                                 .segment = (int32_t)plan->segment,
                                 .outputs = (int32_t)p->group_outputs,
                                 .groups = (int32_t)p->groups};
    for (int axis = 0; axis < 3; axis++)
        layout.kernel_size[axis] = cldf_divisor_of(p->window.kernel[axis]);
    for (int axis = 2; axis < view->rank; axis++)
        layout.tap_stride[3 - view->rank + axis] = view->stride[axis];
    return layout;
}

cldf_weight_layout cldf_bias_layout_of(const cldf_conv_problem *p, const cldf_channel_plan *plan)
{
    cldf_weight_layout layout = cldf_weight_layout_of(p, plan, &p->grad_bias);
    layout.taps = layout.unit = layout.padded_segment = layout.padded_channels = cldf_divisor_of(1);
    layout.segment = 1;
    return layout;
}

static cldf_spec spec_for(const cldf_call *call, const cldf_channel_plan *plan,
                          const cldf_view *view)
{
    cldf_spec spec = {.file = "deform_conv/weights.cl"};
    cldf_define(&spec, "DTYPE", view->dtype);
    cldf_define(&spec, "VEC", plan->vec);
    cldf_define(&spec, "PACKED_TYPE", plan->packed_dtype);
    cldf_define(&spec, "WIDE", cldf_view_is_wide(view));
    cldf_define(&spec, "GROUP", cldf_call_group_size(call, GROUP));
    return spec;
}

static cldf_grid grid_for(const cldf_call *call, int64_t items)
{
    return cldf_grid_over(items, cldf_call_group_size(call, GROUP));
}

static void check_count(cldf_call *call, int64_t padded_weights)
{
    if (padded_weights > CLDF_MAX_COUNT && call->status == CLDF_OK)
        call->status = cldf_fail(CLDF_ERROR_UNSUPPORTED, "the padded weights exceed 2^31 elements");
}

static cldf_span reserve_packed(cldf_call *call, const cldf_channel_plan *plan, int64_t count)
{
    check_count(call, count);
    return cldf_call_scratch(call, cldf_mul_sat(count, cldf_dtype_size(plan->packed_dtype)));
}

static cldf_span pack(cldf_call *call, const cldf_conv_problem *p, const cldf_channel_plan *plan,
                      const char *kernel, int64_t lines, int64_t length)
{
    const int64_t count = cldf_mul_sat(p->groups * lines, length);
    const cldf_span packed = reserve_packed(call, plan, count);
    const cldf_spec spec = spec_for(call, plan, &p->weight);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, plan, &p->weight);
    const cldf_divisor line_count = cldf_divisor_of(lines),
                       slots = cldf_divisor_of(length / plan->vec);
    CLDF_LAUNCH(call, &spec, kernel, grid_for(call, count / plan->vec), CLDF_SPAN(p->weight.span),
                CLDF_VALUE(layout), CLDF_SPAN(packed), CLDF_VALUE(line_count), CLDF_VALUE(slots));
    return packed;
}

cldf_span cldf_pack_terms(cldf_call *call, const cldf_conv_problem *p,
                          const cldf_channel_plan *plan, int64_t lines, int64_t length)
{
    return pack(call, p, plan, "pack_terms", lines, length);
}

cldf_span cldf_pack_outputs(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_channel_plan *plan, int64_t lines, int64_t length)
{
    return pack(call, p, plan, "pack_outputs", lines, length);
}

cldf_span cldf_pack_fragments(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_plan *plan, int64_t lines, int64_t length,
                              bool lines_of_outputs)
{
    const int64_t count = cldf_mul_sat(p->groups * lines, length);
    const cldf_span packed = reserve_packed(call, plan, count);
    const cldf_spec spec = spec_for(call, plan, &p->weight);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, plan, &p->weight);
    const cldf_divisor steps = cldf_divisor_of(lines / plan->vec / 2),
                       pairs = cldf_divisor_of(length / 16);
    CLDF_LAUNCH(call, &spec, "pack_fragments", grid_for(call, count / plan->vec),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_SPAN(packed), CLDF_VALUE(steps),
                CLDF_VALUE(pairs), CLDF_INT(lines_of_outputs));
    return packed;
}

cldf_span cldf_pack_mixes(cldf_call *call, const cldf_conv_problem *p, bool transpose)
{
    const cldf_channel_plan plan = cldf_channel_plan_plain(p);
    const cldf_span packed = cldf_call_scratch(call, p->weight.count * cldf_dtype_size(p->dtype));
    const cldf_spec spec = spec_for(call, &plan, &p->weight);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, &plan, &p->weight);
    const cldf_divisor groups = cldf_divisor_of(p->groups);
    CLDF_LAUNCH(call, &spec, "pack_mixes", grid_for(call, p->weight.count),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_SPAN(packed),
                CLDF_VALUE(groups), CLDF_INT(transpose));
    return packed;
}

static void finish(cldf_call *call, const cldf_conv_problem *p, const cldf_channel_plan *plan,
                   const cldf_view *gradient, const cldf_weight_layout *layout,
                   const cldf_partials *partials)
{
    const cldf_spec spec = spec_for(call, plan, gradient);
    const int64_t terms = (int64_t)layout->taps.value * layout->padded_channels.value;
    check_count(call, p->outputs * terms);
    const int64_t team = cldf_pow2_floor(cldf_clamp(partials->layout.splits / SPLITS_PER_MEMBER, 1,
                                                    cldf_call_group_size(call, LARGEST_TEAM)));
    const cldf_divisor fastest =
        cldf_divisor_of(partials->layout.term_stride == 1 ? terms : p->outputs);
    const cldf_divisor outputs = cldf_divisor_of(p->group_outputs);
    CLDF_LAUNCH(call, &spec, "finish_gradient", grid_for(call, p->outputs * terms * team),
                CLDF_SPAN(partials->span), CLDF_VALUE(partials->layout), CLDF_SPAN(gradient->span),
                CLDF_VALUE(*layout), CLDF_INT(terms), CLDF_VALUE(fastest), CLDF_VALUE(outputs),
                CLDF_INT(__builtin_ctzll((uint64_t)team)));
}

void cldf_finish_weight_gradient(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_channel_plan *plan, const cldf_partials *partials)
{
    const cldf_weight_layout layout = cldf_weight_layout_of(p, plan, &p->grad_weight);
    finish(call, p, plan, &p->grad_weight, &layout, partials);
}

void cldf_finish_bias_gradient(cldf_call *call, const cldf_conv_problem *p,
                               const cldf_channel_plan *plan, const cldf_partials *partials)
{
    const cldf_weight_layout layout = cldf_bias_layout_of(p, plan);
    finish(call, p, plan, &p->grad_bias, &layout, partials);
}
