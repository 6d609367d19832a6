#include "ops/deform_conv/tiled/fused_scatter.h"

#include "base/arith.h"
#include "prims/fill.h"

enum { QUAD = 4, SLOPE_BYTES = 16 };

/* A part of the job's batch. */
typedef struct part {
    const cldf_sampler *sampler;
    const cldf_image *input, *grad_output;
    const cldf_image *sums; /* Of the input's gradient, or NULL. */
    cldf_span slope_sums;
    int64_t slope_bytes; /* Per image. 0 if the kernel stores slopes itself. */
} part;

static void zero_sums(cldf_call *call, const part *run, bool sums_are_staged)
{
    const int64_t images = run->sampler->images;
    /* Staged sums lie just before the slopes, so one launch zeroes both. */
    const cldf_span start = sums_are_staged ? run->sums->span : run->slope_sums;
    cldf_zero_scratch(call, start,
                      (int64_t)(run->slope_sums.offset - start.offset) + images * run->slope_bytes);
    if (run->sums && !sums_are_staged) {
        const cldf_staging as_it_is = cldf_staging_unpadded(run->sums);
        cldf_zero_scratch(call, run->sums->span, images * cldf_staged_bytes(run->sums, &as_it_is));
    }
}

static void launch(cldf_call *call, const cldf_fused_scatter *job, const part *run)
{
    const cldf_product *product = job->product;
    const cldf_sampler *sampler = run->sampler;
    const cldf_rows rows = {0, (int32_t)(sampler->images * sampler->rows)};
    cldf_conv_tiles tiles = cldf_product_tiles(product, rows.count);
    cldf_spec spec = cldf_product_spec(call, product, sampler);
    cldf_define(&spec, "VECTOR_ATOMICS", sampler->ptx);
    const cldf_span sums = run->sums ? run->sums->span : (cldf_span){0};
    const cldf_image_strides layout =
        cldf_image_vector_strides(run->sums ? run->sums : run->input, QUAD);
    for (cldf_grid grid = {0}; cldf_tiles_next_launch(call, product, &tiles, &grid);)
        CLDF_LAUNCH(call, &spec, "fused_scatter", grid, CLDF_POINT_ARGS(sampler),
                    CLDF_SPAN(run->grad_output->span),
                    CLDF_INT(cldf_image_pitch(run->grad_output) / product->channels.vec),
                    CLDF_SPAN(job->packed), CLDF_VALUE(tiles), CLDF_VALUE(rows),
                    CLDF_SPAN(run->input->span), CLDF_VALUE(layout), CLDF_SPAN(sums),
                    CLDF_INT(run->sums != NULL), CLDF_SLOPE_ARGS(sampler),
                    CLDF_SPAN(run->slope_sums));
    if (run->slope_bytes == 0)
        return;
    const int group = cldf_call_group_size(call, 256);
    CLDF_LAUNCH(call, &spec, "finish_slopes",
                cldf_grid_over(cldf_sampler_numbers(sampler, rows.count), group),
                CLDF_GEOMETRY_ARG(sampler), CLDF_VALUE(rows), CLDF_SPAN(run->slope_sums),
                CLDF_SLOPE_ARGS(sampler));
}

void cldf_run_fused_scatter(cldf_call *call, const cldf_fused_scatter *job)
{
    const cldf_channel_layout *channels = &job->product->channels;
    const cldf_sampler *batch = job->batch;
    const int64_t mark = cldf_scratch_mark(call),
                  samples = batch->rows * batch->groups * batch->taps;
    const bool sums_slopes =
        cldf_sampler_wants_slopes(batch) &&
        (int64_t)job->product->tiles.offset_vectors.value * channels->vec > channels->slab;

    cldf_batches parts = cldf_batches_of(call, batch);
    part run = {.sampler = &parts.batch, .slope_bytes = sums_slopes ? samples * SLOPE_BYTES : 0};
    run.input = cldf_batches_add_in_place(&parts, job->input);
    run.grad_output = cldf_batches_add_in_place(&parts, job->grad_output);
    cldf_use use = {CLDF_WRITTEN, job->staging, QUAD, CLDF_DENSE_SPACING};
    use.staging.dtype = CLDF_F32;
    if (job->gradient)
        run.sums = cldf_batches_add(&parts, job->gradient, use);
    const bool sums_are_staged = run.sums && parts.image_bytes > 0;
    const int64_t image_bytes = parts.image_bytes + run.slope_bytes;
    const int64_t affordable =
        image_bytes ? cldf_sampling_budget(call) / image_bytes : batch->images;
    cldf_batches_begin_with(call, &parts, cldf_min(affordable, CLDF_MAX_COUNT / samples));
    run.slope_sums = cldf_call_scratch(call, parts.images * run.slope_bytes);

    while (cldf_batches_next(call, &parts)) {
        zero_sums(call, &run, sums_are_staged);
        launch(call, job, &run);
    }
    cldf_scratch_release_to(call, mark);
}
