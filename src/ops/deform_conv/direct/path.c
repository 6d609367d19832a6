/* The path for depthwise layers and other tiny weight groups, which need no matrix product. */
#include "ops/deform_conv/pack.h"
#include "ops/deform_conv/paths.h"
#include "ops/deform_conv/position_sums.h"
#include "sampling/aggregate.h"
#include "sampling/index.h"

enum { LARGEST_MIX = 4 };

static int vec_of(const cldf_conv_problem *p)
{
    return cldf_sampling_vec(p->dtype, p->channels / p->offset_groups);
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)device;
    (void)flags;
    const cldf_conv_problem *p = problem;
    if (p->group_outputs != p->group_channels || LARGEST_MIX % p->group_channels != 0)
        return "it needs weight groups of 1, 2 or 4 channels, both in and out";
    if (vec_of(p) % p->group_channels != 0)
        return "it needs offset groups made of whole weight groups";
    if (p->sampler.rows * p->taps > CLDF_MAX_COUNT)
        return "an image has 2^31 or more samples per group";
    return p->grad_input.present ? cldf_index_decline(&p->sampler) : NULL;
}

static cldf_aggregation aggregation_of(const cldf_conv_problem *p)
{
    return (cldf_aggregation){.sampler = p->sampler,
                              .input = cldf_image_of_view(&p->input, 1, p->offset_groups),
                              .output = cldf_image_of_view(&p->output, 1, p->offset_groups),
                              .mix = (int)p->group_channels};
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    cldf_aggregation job = aggregation_of(p);
    job.mixes = cldf_pack_mixes(call, p, false);
    job.epilogue = cldf_conv_epilogue(p, p->offset_groups, vec_of(p));
    cldf_aggregate_forward(call, &job);
}

static void backward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const int64_t rows = p->images * p->sampler.rows;
    cldf_position_sums weight_sums = {0}, bias_sums = {0};
    cldf_aggregation job = aggregation_of(p);
    job.has_grad_input = p->grad_input.present;
    if (job.has_grad_input)
        job.grad_input = cldf_image_of_view(&p->grad_input, 1, p->offset_groups);
    if (cldf_conv_wants_data(p))
        job.mixes = cldf_pack_mixes(call, p, true);
    if (p->grad_weight.present)
        weight_sums = cldf_position_sums_begin(call, p, vec_of(p), job.mix, p->group_outputs, rows);
    if (p->grad_bias.present)
        bias_sums = cldf_position_sums_begin(call, p, vec_of(p), 0, p->group_outputs, rows);

    cldf_aggregation_batches b;
    const cldf_sampler *batch = &b.batches.batch;
    cldf_aggregation_begin_backward(call, &job, p->grad_weight.present, &b);
    while (cldf_batches_next(call, &b.batches)) {
        cldf_aggregate_backward(call, &job, &b, CLDF_SPREAD_GATHER);
        if (p->grad_weight.present)
            cldf_add_to_mix_sums(call, &weight_sums, batch, b.input, b.output);
        if (p->grad_bias.present)
            cldf_add_to_bias_sums(call, &bias_sums, b.output, batch->images * batch->rows);
    }

    const cldf_channel_layout channels = cldf_channels_unpadded(p);
    if (p->grad_weight.present)
        cldf_finish_weight_gradient(call, p, &channels, &weight_sums.partials);
    if (p->grad_bias.present)
        cldf_finish_bias_gradient(call, p, &channels, &bias_sums.partials);
}

const cldf_path cldf_conv_direct_path = {
    .name = "direct", .decline = decline, .run = {forward, backward}};
