#include "ops/deform_conv/weights.h"

#include "base/arith.h"

enum { GROUP = 256, SPLITS_PER_MEMBER = 4, LARGEST_TEAM = 32, VEC = 4 };
/* Of finish_slabs.cl: reals of local memory, and that a work-group should have; the most splits. */
enum { SLAB_CAPACITY = 4096, SLAB_SHARE = 2048, SLAB_SPLITS = 15 };

cldf_channel_layout cldf_channels_unpadded(const cldf_conv_problem *p)
{
    return (cldf_channel_layout){.vec = 1,
                                 .segment = p->group_channels,
                                 .padded_segment = p->group_channels,
                                 .slab = p->group_channels,
                                 .group_channels = p->group_channels,
                                 .group_outputs = p->group_outputs};
}

cldf_weight_layout cldf_weight_layout_of(const cldf_conv_problem *p,
                                         const cldf_channel_layout *channels, const cldf_view *view)
{
    cldf_weight_layout layout = {.output_stride = view->stride[0],
                                 .channel_stride = view->stride[1],
                                 .taps = cldf_divisor_of(p->taps),
                                 .slab = cldf_divisor_of(channels->slab),
                                 .padded_segment = cldf_divisor_of(channels->padded_segment),
                                 .padded_channels = cldf_divisor_of(channels->group_channels),
                                 .segment = (int32_t)channels->segment,
                                 .outputs = (int32_t)p->group_outputs,
                                 .groups = (int32_t)p->groups};
    for (int axis = 0; axis < 3; axis++)
        layout.kernel_size[axis] = cldf_divisor_of(p->window.kernel[axis]);
    for (int axis = 2; axis < view->rank; axis++)
        layout.tap_stride[3 - view->rank + axis] = view->stride[axis];
    return layout;
}

cldf_weight_layout cldf_bias_layout_of(const cldf_conv_problem *p,
                                       const cldf_channel_layout *channels)
{
    cldf_weight_layout layout = cldf_weight_layout_of(p, channels, &p->grad_bias);
    layout.taps = layout.slab = layout.padded_segment = layout.padded_channels = cldf_divisor_of(1);
    layout.segment = 1;
    return layout;
}

cldf_spec cldf_weight_spec(const cldf_call *call, const cldf_view *view, const char *file)
{
    cldf_spec spec = {.file = file};
    cldf_define(&spec, "DTYPE", view->dtype);
    cldf_define(&spec, "WIDE", cldf_view_is_wide(view) || call->device->always_wide);
    return spec;
}

void cldf_check_padded_weights(cldf_call *call, int64_t count)
{
    if (count > CLDF_MAX_COUNT && call->status == CLDF_OK)
        call->status = cldf_fail(CLDF_ERROR_UNSUPPORTED, "the padded weights exceed 2^31 elements");
}

static bool has_vectors(int64_t slab, const cldf_partial_layout *sums)
{
    return sums->term_stride == 1 && (slab | sums->output_stride | sums->split_stride) % VEC == 0;
}

static void finish(cldf_call *call, const cldf_conv_problem *p, const cldf_view *gradient,
                   const cldf_weight_layout *layout, const cldf_partials *partials)
{
    const int group = cldf_call_group_size(call, GROUP);
    cldf_spec spec = cldf_weight_spec(call, gradient, "deform_conv/finish_gradient.cl");
    const int vec = has_vectors(layout->slab.value, &partials->layout) ? VEC : 1;
    cldf_define(&spec, "GROUP", group);
    cldf_define(&spec, "VEC", vec);
    const int64_t terms = (int64_t)layout->taps.value * layout->padded_channels.value;
    cldf_check_padded_weights(call, p->outputs * terms);
    const int64_t team = cldf_pow2_floor(cldf_clamp(partials->layout.splits / SPLITS_PER_MEMBER, 1,
                                                    cldf_call_group_size(call, LARGEST_TEAM)));
    const cldf_divisor fastest =
        cldf_divisor_of(partials->layout.term_stride == 1 ? terms / vec : p->outputs);
    const cldf_divisor outputs = cldf_divisor_of(p->group_outputs);
    CLDF_LAUNCH(call, &spec, "finish_gradient",
                cldf_grid_over(p->outputs * terms / vec * team, group), CLDF_SPAN(partials->span),
                CLDF_VALUE(partials->layout), CLDF_SPAN(gradient->span), CLDF_VALUE(*layout),
                CLDF_INT(terms), CLDF_VALUE(fastest), CLDF_VALUE(outputs),
                CLDF_INT(__builtin_ctzll((uint64_t)team)));
}

/* With many weights and few splits, finding and storing each weight by itself is most of the work.
 */
static bool finishes_by_slabs(const cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_layout *channels, const cldf_partial_layout *sums)
{
    const bool fills_device =
        p->grad_weight.count >= INT64_C(2) * SLAB_SHARE * call->device->compute_units;
    return fills_device && sums->splits <= SLAB_SPLITS && has_vectors(channels->slab, sums) &&
           channels->padded_segment == channels->segment &&
           channels->slab * p->taps <= SLAB_CAPACITY && cldf_view_is_dense(&p->grad_weight) &&
           p->dtype != CLDF_F64 && call->device->local_bytes >= 32 << 10;
}

static void finish_slabs(cldf_call *call, const cldf_conv_problem *p, int64_t slab,
                         const cldf_partials *partials)
{
    const int group = cldf_call_group_size(call, GROUP);
    const int64_t blocks = p->grad_weight.count / (slab * p->taps);
    const int64_t share = cldf_max(1, SLAB_SHARE / (slab * p->taps));
    cldf_check_padded_weights(call, p->grad_weight.count);
    cldf_spec spec = cldf_weight_spec(call, &p->grad_weight, "deform_conv/finish_slabs.cl");
    cldf_define(&spec, "VEC", VEC);
    cldf_define(&spec, "GROUP", group);
    cldf_define(&spec, "CAPACITY", SLAB_CAPACITY);
    CLDF_LAUNCH(call, &spec, "finish_slabs", CLDF_GRID(group, cldf_ceil_div(blocks, share), 1, 1),
                CLDF_SPAN(partials->span), CLDF_VALUE(partials->layout),
                CLDF_SPAN(p->grad_weight.span), CLDF_DIVISOR(slab / VEC), CLDF_DIVISOR(p->taps),
                CLDF_DIVISOR(p->group_channels / slab), CLDF_DIVISOR(p->group_outputs),
                CLDF_INT(blocks), CLDF_INT(share));
}

void cldf_finish_weight_gradient(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_channel_layout *channels, const cldf_partials *partials)
{
    const cldf_weight_layout layout = cldf_weight_layout_of(p, channels, &p->grad_weight);
    if (finishes_by_slabs(call, p, channels, &partials->layout))
        finish_slabs(call, p, channels->slab, partials);
    else
        finish(call, p, &p->grad_weight, &layout, partials);
}

void cldf_finish_bias_gradient(cldf_call *call, const cldf_conv_problem *p,
                               const cldf_channel_layout *channels, const cldf_partials *partials)
{
    const cldf_weight_layout layout = cldf_bias_layout_of(p, channels);
    finish(call, p, &p->grad_bias, &layout, partials);
}
