#include "ops/deform_conv/halo/forward.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "engines/ring.h"
#include "ops/deform_conv/tiled/product.h"

enum {
    VEC = 8,
    VECTOR_BYTES = 16,
    WARP = 32,
    FRAGMENT_VECTORS = 4 * WARP, /* Of packed weights, for a tap of a stack and a block. */
    PACKING_GROUP = 128,
    FEW_TAPS = 9,
};

/* Of the device's lanes. A small layer, or a long stride or dilation, leaves too many idle. */
static const double least_use = 0.7;

bool cldf_halo_plan_forward(const cldf_device *device, const cldf_conv_problem *p,
                            cldf_stage_plan *plan)
{
    /* Loaders of their own pay only if nothing else waits for global memory behind their copies. */
    const cldf_stage_form with_loaders = {.threads = 16 * WARP,
                                          .loaders = 4 * WARP,
                                          .resident = 1,
                                          .stages = 2,
                                          .most_lines = 12,
                                          .least_lines = 10,
                                          .least_held_lines = 10};
    if (cldf_stage_plan_for(device, p, with_loaders, plan) && plan->held_weights)
        return true;
    const int warps = (int)cldf_clamp(device->max_group_size / WARP, 1, 8);
    const cldf_stage_form form = {.threads = warps * WARP,
                                  .loaders = warps * WARP,
                                  .resident = 2,
                                  .stages = 1,
                                  .most_lines = warps,
                                  .least_lines = 1,
                                  .least_held_lines = warps - warps / 4};
    return cldf_stage_plan_for(device, p, form, plan);
}

bool cldf_halo_forward_wins(const cldf_device *device, const cldf_conv_problem *p)
{
    cldf_stage_plan plan;
    if (!cldf_halo_plan_forward(device, p, &plan))
        return false;
    /* Wide offset groups are read as fast through the cache. */
    if (plan.stages.offset_vectors.value > 2 || p->offset_groups == 1)
        return false;
    const int64_t jobs = p->images * p->groups * cldf_stage_tiles(&plan);
    const int64_t rounds = cldf_max(cldf_ceil_div(jobs, device->compute_units), plan.form.resident);
    const int64_t places =
        rounds * device->compute_units * plan.form.most_lines * CLDF_LINE_POSITIONS;
    return cldf_stack_use(&plan) * (double)(p->images * p->groups * p->sampler.rows) >=
           least_use * (double)places;
}

static cldf_span pack(cldf_call *call, const cldf_stage_plan *plan)
{
    const cldf_conv_problem *p = plan->p;
    const int64_t vectors =
        p->groups * plan->stages.stacks.value * p->taps * plan->output_blocks * FRAGMENT_VECTORS;
    cldf_check_padded_weights(call, vectors * VEC);
    const cldf_span packed = cldf_call_packed(call, vectors * VECTOR_BYTES);
    cldf_spec spec = cldf_weight_spec(call, &p->weight, "deform_conv/halo/stage/pack.cl");
    cldf_define(&spec, "VEC", VEC);
    cldf_define(&spec, "OUTPUT_BLOCKS", plan->output_blocks);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, &plan->channels, &p->weight);
    CLDF_LAUNCH(call, &spec, "halo_pack_forward",
                cldf_grid_over(vectors, cldf_call_group_size(call, PACKING_GROUP)),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_VALUE(plan->stages.stacks),
                CLDF_SPAN(packed));
    return packed;
}

static cldf_stage_jobs jobs_of(const cldf_device *device, const cldf_stage_plan *plan,
                               int64_t images)
{
    const cldf_stages *s = &plan->stages;
    const int64_t tiles = images * plan->p->groups * cldf_stage_tiles(plan);
    const int64_t left = plan->form.stages > 1 ? tiles % device->compute_units : 0;
    const int64_t fewest_lines = plan->p->window.out[1] - (s->tiles[0].value - 1) * s->lines;
    const int64_t parts = left ? cldf_min(device->compute_units / left, fewest_lines) : 1;
    return (cldf_stage_jobs){(int32_t)(tiles + left * (parts - 1)), (int32_t)(tiles - left),
                             cldf_divisor_of(parts)};
}

/* Whether each even position starts an aligned pair along its line. */
static bool has_pairs(const cldf_image *output, int64_t line)
{
    const cldf_image_strides *s = &output->stride;
    return s->axis[2] == 1 && (line | s->image | s->axis[1] | s->group | s->channel) % 2 == 0 &&
           output->alignment >= 2 * cldf_dtype_size(output->dtype);
}

static void run_batch(cldf_call *call, const cldf_stage_plan *plan, const cldf_batches *batches,
                      const cldf_image *input, cldf_span packed, const cldf_image *output)
{
    const cldf_sampler *batch = &batches->batch;
    const cldf_epilogue epilogue =
        cldf_epilogue_from(cldf_conv_epilogue(plan->p, output->groups, VEC), batches->first);
    cldf_spec spec = cldf_stage_spec(call->device, plan, batch, "deform_conv/halo/forward.cl");
    cldf_define(&spec, "STAGES", plan->form.stages);
    cldf_define(&spec, "WARPGROUPS", batch->ptx && cldf_has_wgmma(call->device));
    cldf_define(&spec, "HELD_WEIGHTS", plan->held_weights);
    const cldf_stage_jobs jobs = jobs_of(call->device, plan, batch->images);
    const int64_t groups =
        plan->form.stages > 1 ? cldf_min(jobs.count, call->device->compute_units) : jobs.count;
    const cldf_image_strides layout = cldf_image_vector_strides(input, VEC);
    const bool whole_vectors = cldf_image_has_whole_vectors(output, batch->images, VEC);
    cldf_stages stages = plan->stages;
    stages.paired = has_pairs(output, plan->p->window.out[2]);
    CLDF_LAUNCH_WITH_EPILOGUE(
        call, &epilogue, &spec, "halo_forward", CLDF_GRID(plan->form.threads, groups, 1, 1),
        CLDF_POINT_ARGS(batch), CLDF_VALUE(stages), CLDF_VALUE(jobs), CLDF_SPAN(input->span),
        CLDF_VALUE(layout), CLDF_SPAN(packed), CLDF_EPILOGUE_ARGS(output->span),
        CLDF_VALUE(output->stride), CLDF_INT(output->width), CLDF_INT(whole_vectors));
}

void cldf_halo_forward(cldf_call *call, const cldf_stage_plan *plan)
{
    const cldf_conv_problem *p = plan->p;
    const cldf_image whole_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image whole_output = cldf_image_of_view(&p->output, 1, p->groups);
    cldf_batches b =
        cldf_tiled_batches(call, p, cldf_mma_engine(call->device, p->dtype, call->flags));
    /* A plane for each offset group helps only the samples that miss the patch, and a patch takes
     * longer to copy from planes. With few taps, that does not pay. */
    cldf_use use = cldf_tiled_input_use(call, p, &plan->channels);
    use.staging.planar &= p->taps > FEW_TAPS;
    const cldf_image *input = cldf_batches_add(&b, &whole_input, use);
    const cldf_image *output = cldf_batches_add_in_place(&b, &whole_output);
    const size_t mark = cldf_launch_mark(call);
    const cldf_span packed = pack(call, plan);

    cldf_batches_begin(call, &b);
    while (cldf_batches_next(call, &b)) {
        if (b.first == 0)
            cldf_run_together_since(call, mark);
        run_batch(call, plan, &b, input, packed, output);
    }
}
