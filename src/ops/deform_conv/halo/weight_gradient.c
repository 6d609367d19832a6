#include "ops/deform_conv/halo/weight_gradient.h"

#include "base/arith.h"
#include "engines/engine.h"

enum {
    VEC = 8,
    BLOCK = 32, /* Outputs. */
    WARP = 32,
    TAP_WARPS = 9,
    LOADER_WARPS = 3,
    MOVMATRIX_CAPABILITY = 75,
    MOVMATRIX_DRIVER = 520,
    /* Tensor cores round their sums towards zero, so a launch keeps those short. */
    MOST_TILES_IN_A_SUM = 128,
};

/* Of the lanes that keep a tap. */
static const double least_use = 0.7;

static int64_t tap_warps(const cldf_stage_plan *plan)
{
    return (plan->form.threads - plan->form.loaders) / WARP;
}

static int64_t tap_sets(const cldf_stage_plan *plan)
{
    return cldf_ceil_div(plan->p->taps, tap_warps(plan));
}

static int64_t groups_per_split(const cldf_stage_plan *plan)
{
    return plan->p->groups * plan->stages.stacks.value * tap_sets(plan);
}

static int64_t splits_for(const cldf_device *device, const cldf_stage_plan *plan, int64_t images)
{
    return cldf_clamp(device->compute_units / groups_per_split(plan), 1,
                      images * cldf_stage_tiles(plan));
}

static int64_t weight_terms(const cldf_stage_plan *plan)
{
    return plan->p->taps * plan->channels.group_channels;
}

/* images are those of the first batch, which is the largest. */
static void reserve_sums(cldf_call *call, cldf_halo_weights *w, int64_t images)
{
    const int64_t lines = (int64_t)w->plan.output_blocks * BLOCK, pitch = w->plan.p->groups * lines;
    const int64_t count = (weight_terms(&w->plan) + 1) * pitch;
    const int64_t bytes = count * (int64_t)sizeof(float);
    const int64_t splits = cldf_clamp(cldf_call_scratch_left(call) / 4 / bytes, 1,
                                      splits_for(call->device, &w->plan, images));
    cldf_check_padded_weights(call, splits * count);
    w->sums = (cldf_partials){cldf_call_scratch(call, splits * bytes),
                              {count, 1, pitch, (int32_t)splits, (int32_t)lines}};
}

static void add_batch(cldf_call *call, cldf_parameter_pass *pass, const cldf_data_batch *batch,
                      bool is_first)
{
    cldf_halo_weights *w = (cldf_halo_weights *)pass;
    const cldf_stage_plan *plan = &w->plan;
    const cldf_sampler *sampler = batch->sampler;
    if (is_first)
        reserve_sums(call, w, sampler->images);
    const cldf_spec spec =
        cldf_stage_spec(call->device, plan, sampler, "deform_conv/halo/weight_gradient.cl");
    const cldf_image_strides layout = cldf_image_vector_strides(batch->input, VEC);
    const int64_t tiles = sampler->images * cldf_stage_tiles(plan), splits = w->sums.layout.splits;
    const int64_t each = splits * (call->device->short_launches ? 2 : MOST_TILES_IN_A_SUM);
    for (int64_t first = 0; first < tiles; first += each) {
        const int64_t end = cldf_min(first + each, tiles), used = cldf_min(splits, end - first);
        CLDF_LAUNCH(call, &spec, "halo_weight_gradient",
                    CLDF_GRID(plan->form.threads, used * groups_per_split(plan), 1, 1),
                    CLDF_POINT_ARGS(sampler), CLDF_VALUE(plan->stages),
                    CLDF_DIVISOR(tap_sets(plan)), CLDF_INT(used), CLDF_INT(first), CLDF_INT(end),
                    CLDF_SPAN(batch->input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(batch->grad_output->span),
                    CLDF_INT(cldf_image_pitch(batch->grad_output) / VEC), CLDF_SPAN(w->sums.span),
                    CLDF_INT(!is_first || first > 0));
    }
}

static void finish(cldf_call *call, cldf_parameter_pass *pass)
{
    const cldf_halo_weights *w = (cldf_halo_weights *)pass;
    const cldf_conv_problem *p = w->plan.p;
    cldf_channel_layout channels = w->plan.channels;
    channels.slab = VEC;
    const size_t mark = cldf_launch_mark(call);
    cldf_finish_weight_gradient(call, p, &channels, &w->sums);
    if (!p->grad_bias.present)
        return;
    cldf_partials bias_sums = w->sums;
    bias_sums.span = cldf_span_at(
        w->sums.span, weight_terms(&w->plan) * w->sums.layout.term_stride * (int64_t)sizeof(float));
    cldf_finish_bias_gradient(call, p, &channels, &bias_sums);
    cldf_run_together_since(call, mark);
}

/* Points that come from global memory would leave its few warps waiting. */
static bool wins(const cldf_stage_plan *plan)
{
    const double tap_use = (double)plan->p->taps / (double)(tap_sets(plan) * tap_warps(plan));
    return plan->held && cldf_stack_use(plan) * tap_use >= least_use;
}

cldf_parameter_pass *cldf_halo_weights_for(const cldf_device *device, const cldf_conv_problem *p,
                                           cldf_halo_weights *weights)
{
    const int warps =
        (int)cldf_clamp(device->max_group_size / WARP, 2, (int64_t)TAP_WARPS + LOADER_WARPS);
    const cldf_stage_form form = {.threads = warps * WARP,
                                  .loaders = (int)cldf_max(warps - TAP_WARPS, 1) * WARP,
                                  .resident = 1,
                                  .stages = 2,
                                  .most_lines = 8,
                                  .least_lines = 8,
                                  .least_held_lines = 8,
                                  .has_gradient = true};
    weights->pass = (cldf_parameter_pass){.add_batch = add_batch, .finish = finish};
    return p->grad_weight.present &&
                   cldf_takes_ptx(device, MOVMATRIX_CAPABILITY, MOVMATRIX_DRIVER) &&
                   cldf_stage_plan_for(device, p, form, &weights->plan) && wins(&weights->plan)
               ? &weights->pass
               : NULL;
}
