#include "sampling/aggregate.h"

#include "base/arith.h"

static const cldf_choice group_sizes[] = {{{64}}, {{128}}, {{256}}, {{512}}};
static const cldf_knob group_knob = {"aggregate.group", group_sizes, CLDF_COUNT(group_sizes), 2};

void cldf_aggregation_open(const cldf_call *call, const cldf_aggregation *job, cldf_access input,
                           cldf_access output, cldf_aggregation_batches *b)
{
    b->batches = cldf_batches_of(call, &job->sampler);
    b->vec = cldf_sampling_vec(job->input.dtype, job->input.width);
    b->input = cldf_batches_add(
        &b->batches, &job->input,
        (cldf_use){input, cldf_staging_unpadded(&job->input), b->vec, CLDF_ANY_SPACING});
    b->output = cldf_batches_add(
        &b->batches, &job->output,
        (cldf_use){output, cldf_staging_unpadded(&job->output), b->vec, CLDF_EVEN_SPACING});
}

void cldf_aggregation_begin_backward(cldf_call *call, const cldf_aggregation *job, bool keep_input,
                                     cldf_aggregation_batches *b)
{
    const bool reads = keep_input || cldf_sampler_wants_slopes(&job->sampler);
    cldf_aggregation_open(call, job, reads ? CLDF_READ : CLDF_UNUSED, CLDF_READ, b);
    cldf_batches_begin(call, &b->batches);
}

static void aggregate(cldf_call *call, const cldf_aggregation *job,
                      const cldf_aggregation_batches *b)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_image *input = b->input, *output = b->output;
    const int vec = b->vec;
    cldf_spec spec = cldf_sampler_spec(batch, "sampling/aggregate.cl", vec);
    cldf_define(&spec, "MIX", job->mix);
    const int group = cldf_call_group_size(call, cldf_call_choice(call, &group_knob).value[0]);
    const cldf_image_strides layout = cldf_image_vector_strides(input, vec);
    const cldf_divisor width = cldf_divisor_of(input->width / vec);
    const cldf_epilogue epilogue = cldf_epilogue_from(job->epilogue, b->batches.first);
    const int64_t per_row = batch->groups * width.value, all = batch->images * batch->rows;
    const int64_t piece = cldf_rows_per_launch(batch, input->width);
    for (int64_t first = 0; first < all; first += piece) {
        const cldf_rows rows = {(int32_t)first, (int32_t)cldf_min(piece, all - first)};
        CLDF_LAUNCH_WITH_EPILOGUE(
            call, &epilogue, &spec, "aggregate", cldf_grid_over(rows.count * per_row, group),
            CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span), CLDF_VALUE(layout),
            CLDF_SPAN(job->mixes), CLDF_EPILOGUE_ARGS(output->span),
            CLDF_INT(cldf_image_pitch(output) / vec), CLDF_VALUE(width), CLDF_VALUE(rows));
    }
}

void cldf_aggregate_forward(cldf_call *call, const cldf_aggregation *job)
{
    cldf_aggregation_batches b;
    cldf_aggregation_open(call, job, CLDF_READ, CLDF_WRITTEN, &b);
    cldf_batches_begin(call, &b.batches);
    while (cldf_batches_next(call, &b.batches))
        aggregate(call, job, &b);
}

void cldf_aggregate_backward(cldf_call *call, const cldf_aggregation *job,
                             const cldf_aggregation_batches *b, cldf_spread spread)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_image grad_input = cldf_image_from(&job->grad_input, b->batches.first);
    const cldf_sampling_backward backward = {
        .sampler = batch,
        .image = b->input,
        .gradient = job->has_grad_input ? &grad_input : NULL,
        .staging = cldf_staging_unpadded(&job->input),
        .spread = spread,
        .source = {.kind = job->mix ? CLDF_SOURCE_MIXED : CLDF_SOURCE_OUTPUT,
                   .dtype = batch->dtype,
                   .vec = b->vec,
                   .mix = job->mix,
                   .lines = b->output->span,
                   .mixes = job->mixes,
                   .pitch = cldf_image_pitch(b->output),
                   .width = job->input.width,
                   .keys_per_row = batch->taps}};
    cldf_sample_backward(call, &backward);
}
