#include "sampling/aggregate.h"

#include "base/arith.h"
#include "prims/operand.h"

static const cldf_choice group_sizes[] = {{{64}}, {{128}}, {{256}}, {{512}}};
static const cldf_knob group_knob = {"aggregate.group", group_sizes, CLDF_COUNT(group_sizes), 2};

/* The input and the output, or its gradient, ready for batches of `images`. */
typedef struct batching {
    cldf_sampler sampler;
    int vec;
    int64_t images;
    cldf_operand input, output;
} batching;

static batching prepare(cldf_call *call, const cldf_aggregation *job, bool reads_input)
{
    const int64_t all = job->sampler.images;
    batching b = {.sampler = job->sampler,
                  .vec = cldf_sampling_vec(job->input.dtype, job->input.width)};
    b.input = cldf_operand_of(&job->input, all, cldf_staging_unpadded(&job->input), b.vec, false);
    b.input.needs_copy &= reads_input;
    b.output = cldf_operand_of(&job->output, all, cldf_staging_unpadded(&job->output), b.vec, true);
    b.images = cldf_sampler_batch_size(
        call, &b.sampler, cldf_operand_bytes(&b.input) + cldf_operand_bytes(&b.output));
    b.sampler.wide |= cldf_operand_reserve(call, &b.input, b.images);
    b.sampler.wide |= cldf_operand_reserve(call, &b.output, b.images);
    return b;
}

static void aggregate(cldf_call *call, const cldf_aggregation *job, const cldf_sampler *batch,
                      int vec, const cldf_image *input, const cldf_image *output)
{
    cldf_spec spec = cldf_sampler_spec(batch, "sampling/aggregate.cl", vec);
    cldf_define(&spec, "MIX", job->mix);
    const int group = cldf_call_group_size(call, cldf_call_choice(call, &group_knob).value[0]);
    const cldf_image_strides layout = cldf_image_vector_strides(input, vec);
    const cldf_divisor width = cldf_divisor_of(input->width / vec);
    const cldf_view *bias = job->bias ? job->bias : &(const cldf_view){0};
    const int64_t per_row = batch->groups * width.value, all = batch->images * batch->rows;
    const int64_t piece = cldf_max(1, CLDF_MAX_COUNT / per_row);
    for (int64_t first = 0; first < all; first += piece) {
        const cldf_rows rows = {(int32_t)first, (int32_t)cldf_min(piece, all - first)};
        CLDF_LAUNCH(call, &spec, "aggregate", cldf_grid_over(rows.count * per_row, group),
                    CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(job->mixes), CLDF_SPAN(bias->span), CLDF_LONG(bias->stride[0]),
                    CLDF_INT(bias->present), CLDF_SPAN(output->span),
                    CLDF_INT(cldf_image_pitch(output) / vec), CLDF_VALUE(width), CLDF_VALUE(rows));
    }
}

void cldf_aggregate_forward(cldf_call *call, const cldf_aggregation *job)
{
    const batching b = prepare(call, job, true);
    for (int64_t first = 0; first < b.sampler.images && call->status == CLDF_OK;
         first += b.images) {
        const cldf_sampler batch = cldf_sampler_batch(&b.sampler, first, b.images);
        const cldf_image input = cldf_operand_load(call, &b.input, first, batch.images);
        const cldf_image output = cldf_operand_at(&b.output, first);
        aggregate(call, job, &batch, b.vec, &input, &output);
        cldf_operand_store(call, &b.output, first, batch.images);
    }
}

void cldf_aggregate_backward(cldf_call *call, const cldf_aggregation *job, cldf_spread spread)
{
    const batching b = prepare(call, job,
                               job->hook_reads_input || job->sampler.grad_offset.present ||
                                   job->sampler.grad_mask.present);
    for (int64_t first = 0; first < b.sampler.images && call->status == CLDF_OK;
         first += b.images) {
        const cldf_sampler batch = cldf_sampler_batch(&b.sampler, first, b.images);
        const cldf_image input = cldf_operand_load(call, &b.input, first, batch.images);
        const cldf_image grad_output = cldf_operand_load(call, &b.output, first, batch.images);
        const cldf_image grad_input = cldf_image_from(&job->grad_input, first);
        const cldf_sampling_backward backward = {
            .sampler = &batch,
            .image = &input,
            .gradient = job->has_grad_input ? &grad_input : NULL,
            .staging = b.input.staging,
            .spread = spread,
            .source = {.kind = job->mix ? CLDF_SOURCE_MIXED : CLDF_SOURCE_OUTPUT,
                       .dtype = batch.dtype,
                       .vec = b.vec,
                       .mix = job->mix,
                       .lines = grad_output.span,
                       .mixes = job->mixes,
                       .pitch = cldf_image_pitch(&grad_output),
                       .width = input.width,
                       .keys_per_row = batch.taps}};
        cldf_sample_backward(call, &backward);
        if (job->after_batch)
            job->after_batch(call, job->user, &batch, &input, &grad_output);
    }
}
