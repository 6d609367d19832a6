#include "ops/deform_conv/tiled/fused_scatter.h"

#include "base/arith.h"
#include "prims/fill.h"

enum { QUAD = 4, SLOPE_BYTES = 16 };

static void launch(cldf_call *call, const cldf_fused_scatter *job, const cldf_sampler *run,
                   int64_t first, const cldf_image *sums, cldf_span slope_sums, bool sums_slopes)
{
    const cldf_tiled_product *product = job->product;
    const cldf_rows rows = {0, (int32_t)(run->images * run->rows)};
    const cldf_conv_tiles tiles = cldf_tiles_over_rows(product, rows.count);
    cldf_spec spec = cldf_tiled_spec(call, product, run, "deform_conv/tiled/fused_scatter.cl");
    cldf_define(&spec, "UNIT", product->plan.unit / product->plan.vec);
    cldf_define(&spec, "ATOMIC_ADD",
                run->ptx ? CLDF_ATOMIC_PTX_QUAD : CLDF_ATOMIC_COMPARE_AND_SWAP);

    const cldf_image input = cldf_image_from(job->input, first);
    const cldf_image grad_output = cldf_image_from(job->grad_output, first);
    const cldf_image_strides layout =
        cldf_image_vector_strides(job->gradient ? sums : &input, QUAD);
    CLDF_LAUNCH(call, &spec, "fused_scatter",
                CLDF_GRID(product->tile.threads, cldf_tiles_count(&tiles), 1, 1),
                CLDF_POINT_ARGS(run), CLDF_SPAN(grad_output.span),
                CLDF_INT(cldf_image_pitch(&grad_output) / product->plan.vec),
                CLDF_SPAN(job->packed), CLDF_VALUE(tiles), CLDF_VALUE(rows), CLDF_SPAN(input.span),
                CLDF_VALUE(layout), CLDF_SPAN(sums->span), CLDF_INT(job->gradient != NULL),
                CLDF_SLOPE_ARGS(run), CLDF_SPAN(slope_sums));
    if (!sums_slopes)
        return;
    const int group = cldf_call_group_size(call, 256);
    CLDF_LAUNCH(
        call, &spec, "finish_slopes", cldf_grid_over(cldf_sampler_numbers(run, rows.count), group),
        CLDF_GEOMETRY_ARG(run), CLDF_VALUE(rows), CLDF_SPAN(slope_sums), CLDF_SLOPE_ARGS(run));
}

void cldf_run_fused_scatter(cldf_call *call, const cldf_fused_scatter *job)
{
    const cldf_tiled_product *product = job->product;
    const int64_t scratch_before = call->scratch_used;
    cldf_sampler batch = *job->batch;
    const int64_t samples = batch.rows * batch.groups * batch.taps;
    const bool sums_slopes =
        (batch.grad_offset.present || batch.grad_mask.present) &&
        (int64_t)product->tiles.offset_vectors.value * product->plan.vec > product->plan.unit;
    const int64_t slope_bytes = sums_slopes ? samples * SLOPE_BYTES : 0;

    cldf_staging staging = job->staging;
    staging.dtype = CLDF_F32;
    cldf_operand sums = {0};
    if (job->gradient)
        sums = cldf_operand_dense(job->gradient, batch.images, staging, QUAD);
    const int64_t image_bytes = cldf_operand_bytes(&sums) + slope_bytes;
    const int64_t most =
        cldf_min(cldf_sampling_budget(call) / cldf_max(image_bytes, 1), CLDF_MAX_COUNT / samples);
    const int64_t images =
        cldf_even_piece(batch.images, image_bytes ? most : CLDF_MAX_COUNT / samples);
    if (job->gradient)
        batch.wide |= cldf_operand_reserve(call, &sums, images);
    const cldf_span slope_sums = cldf_call_scratch(call, images * slope_bytes);

    for (int64_t first = 0; first < batch.images && call->status == CLDF_OK; first += images) {
        const cldf_sampler run = cldf_sampler_batch(&batch, first, images);
        const cldf_image target = job->gradient ? cldf_operand_at(&sums, first) : (cldf_image){0};
        /* Staged sums lie just before the slopes, so one launch zeroes both. */
        const cldf_span zeroed = sums.needs_copy ? target.span : slope_sums;
        cldf_zero_scratch(call, zeroed,
                          (int64_t)(slope_sums.offset - zeroed.offset) + run.images * slope_bytes);
        if (job->gradient && !sums.needs_copy)
            cldf_zero_scratch(call, target.span,
                              run.images * cldf_staged_bytes(job->gradient, &staging));
        launch(call, job, &run, first, &target, slope_sums, sums_slopes);
        if (job->gradient)
            cldf_operand_store(call, &sums, first, run.images);
    }
    call->scratch_used = scratch_before;
}
