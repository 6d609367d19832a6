/* The backward pass on tiled products: the columns' gradient chunk by chunk for the sampling core,
 * and the weights' gradient with sampling fused in. */
#include "ops/deform_conv/tiled/product.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/position_sums.h"
#include "ops/deform_conv/tiled/fused_scatter.h"

typedef struct pass {
    const cldf_conv_problem *p;
    cldf_channel_plan plan;
    bool fused;
    cldf_tiled_product columns, weights;
    bool has_weights; /* Otherwise weights is unset. */
    cldf_span packed;
    cldf_partials weight_sums;
    cldf_position_sums bias_sums;
    /* The batch in hand. */
    int64_t first_image;
    cldf_sampler batch;
    cldf_image input, grad_output;
} pass;

static void column_gradient(cldf_call *call, const void *user, cldf_rows rows, cldf_span lines,
                            cldf_span workspace)
{
    (void)workspace;
    const pass *b = user;
    const cldf_conv_tiles tiles = cldf_tiles_over_rows(&b->columns, rows.count);
    /* The kernel reads no offsets, so it needs no variants for their types. */
    cldf_sampler sampler = b->batch;
    sampler.offset.dtype = sampler.dtype;
    sampler.mask.present = false;
    const cldf_spec spec =
        cldf_tiled_spec(call, &b->columns, &sampler, "deform_conv/tiled/column_gradient.cl");
    CLDF_LAUNCH(call, &spec, "column_gradient",
                CLDF_GRID(b->columns.tile.threads, cldf_tiles_count(&tiles), 1, 1),
                CLDF_GEOMETRY_ARG(&sampler), CLDF_SPAN(b->grad_output.span),
                CLDF_INT(cldf_image_pitch(&b->grad_output) / b->plan.vec), CLDF_SPAN(b->packed),
                CLDF_VALUE(tiles), CLDF_VALUE(rows), CLDF_SPAN(lines));
}

static void data_gradients(cldf_call *call, const pass *b, const cldf_staging *staging)
{
    const cldf_conv_problem *p = b->p;
    cldf_image gradient = {0};
    if (p->grad_input.present) {
        gradient = cldf_image_of_view(&p->grad_input, 1, p->offset_groups);
        gradient = cldf_image_from(&gradient, b->first_image);
    }
    if (b->fused) {
        const cldf_fused_scatter job = {&b->columns,
                                        b->packed,
                                        &b->batch,
                                        *staging,
                                        &b->input,
                                        &b->grad_output,
                                        p->grad_input.present ? &gradient : NULL};
        cldf_run_fused_scatter(call, &job);
        return;
    }
    const int64_t channels = p->groups * b->plan.group_channels;
    const cldf_sampling_backward job = {
        .sampler = &b->batch,
        .image = &b->input,
        .gradient = p->grad_input.present ? &gradient : NULL,
        .staging = *staging,
        .spread = CLDF_SPREAD_GATHER,
        .source = {.kind = CLDF_SOURCE_COLUMNS,
                   .dtype = p->dtype,
                   .vec = b->plan.vec,
                   .pitch = b->columns.plan.unit,
                   .keys_per_row = p->groups * b->columns.tiles.units,
                   .width = channels / p->offset_groups},
        .produce = column_gradient,
        .user = b};
    cldf_sample_backward(call, &job);
}

static cldf_conv_tiles weight_tiles(const pass *b, int64_t rows)
{
    cldf_conv_tiles tiles = b->weights.tiles;
    const int64_t stage_rows = (int64_t)b->weights.tile.depth * b->weights.tile.vec;
    tiles.stages = (int32_t)cldf_ceil_div(rows, stage_rows);
    return tiles;
}

/* rows are those of the first batch, which is the largest. */
static void reserve_weight_sums(cldf_call *call, pass *b, int64_t rows)
{
    const cldf_conv_tiles tiles = weight_tiles(b, rows);
    const int64_t lines = (int64_t)tiles.column_tiles.value * b->weights.tile.n;
    const int64_t pitch = (int64_t)tiles.row_tiles.value * b->weights.tile.m;
    const int64_t count = b->p->groups * lines * pitch;
    const int64_t bytes = count * cldf_dtype_size(cldf_dtype_real(b->p->dtype));
    /* Large weights give few tiles per split, and still need some splits to fill the device. */
    const int64_t room =
        cldf_min(cldf_max(cldf_sampling_budget(call), 5 * bytes), cldf_call_scratch_left(call) / 4);
    const int64_t splits = cldf_tile_splits(call->device, &b->weights.tile,
                                            cldf_tiles_count(&tiles), tiles.stages, room / bytes);
    b->weight_sums = (cldf_partials){cldf_call_scratch(call, splits * bytes),
                                     {count, pitch, 1, (int32_t)splits, (int32_t)lines}};
}

static void add_to_weight_sums(cldf_call *call, const pass *b)
{
    const int64_t rows = b->batch.images * b->batch.rows;
    cldf_conv_tiles tiles = weight_tiles(b, rows);
    cldf_tiles_split(&tiles, b->weight_sums.layout.splits);
    cldf_sampler sampler = b->batch;
    sampler.wide |= b->weight_sums.layout.split_stride * tiles.splits.value > INT32_MAX;
    cldf_spec spec =
        cldf_tiled_spec(call, &b->weights, &sampler, "deform_conv/tiled/weight_gradient.cl");
    cldf_define(&spec, "UNIT", b->weights.plan.unit / b->plan.vec);
    const cldf_image_strides layout = cldf_image_vector_strides(&b->input, b->plan.vec);
    CLDF_LAUNCH(call, &spec, "weight_gradient",
                CLDF_GRID(b->weights.tile.threads, cldf_tiles_count(&tiles), 1, 1),
                CLDF_POINT_ARGS(&sampler), CLDF_SPAN(b->input.span), CLDF_VALUE(layout),
                CLDF_SPAN(b->grad_output.span),
                CLDF_INT(cldf_image_pitch(&b->grad_output) / b->plan.vec), CLDF_VALUE(tiles),
                CLDF_INT(rows), CLDF_SPAN(b->weight_sums.span), CLDF_INT(b->first_image > 0));
}

/* The partial sums are reserved after the first batch's data gradients have given their scratch
 * back, so with a single batch the two never add up. */
static void parameter_gradients(cldf_call *call, pass *b)
{
    const cldf_conv_problem *p = b->p;
    const int64_t rows = b->batch.images * b->batch.rows;
    if (p->grad_bias.present) {
        if (b->first_image == 0)
            b->bias_sums =
                cldf_position_sums_begin(call, p, b->plan.vec, 0, b->plan.group_outputs, rows);
        cldf_add_to_bias_sums(call, &b->bias_sums, &b->grad_output, rows);
    }
    if (b->has_weights) {
        if (b->first_image == 0)
            reserve_weight_sums(call, b, rows);
        add_to_weight_sums(call, b);
    }
}

static pass begin(cldf_call *call, const cldf_conv_problem *p, int engine, bool fused)
{
    pass b = {.p = p, .plan = cldf_channel_plan_tiled(p, engine), .fused = fused};
    b.has_weights = p->grad_weight.present;
    if (b.has_weights)
        b.weights = cldf_tiled_product_of(call, p, engine, CLDF_PRODUCT_WEIGHTS);
    if (cldf_conv_wants_data(p)) {
        b.columns = cldf_tiled_product_of(call, p, engine,
                                          fused ? CLDF_PRODUCT_FUSED : CLDF_PRODUCT_COLUMNS);
        b.packed = cldf_tiled_pack(call, p, &b.columns, false);
    }
    return b;
}

void cldf_tiled_backward(cldf_call *call, const cldf_conv_problem *p, int engine, bool fused)
{
    pass b = begin(call, p, engine, fused);
    cldf_sampler sampler = cldf_tiled_sampler(call, p, engine);
    const cldf_image plain_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image plain_output = cldf_image_of_view(&p->output, 1, p->groups);
    cldf_operand input = cldf_tiled_input(call, p, &b.plan, &plain_input);
    if (fused && p->grad_input.present)
        input = cldf_operand_dense(&plain_input, p->images, input.staging, b.plan.vec);
    input.needs_copy &= p->grad_weight.present || cldf_conv_wants_coordinates(p);
    cldf_staging output_staging = cldf_staging_unpadded(&plain_output);
    output_staging.padded_segment = b.plan.group_outputs;
    cldf_operand output =
        cldf_operand_of(&plain_output, p->images, output_staging, b.plan.vec, true);
    const int64_t images = cldf_sampler_batch_size(
        call, &sampler, cldf_operand_bytes(&input) + cldf_operand_bytes(&output));
    sampler.wide |= cldf_operand_reserve(call, &input, images);
    sampler.wide |= cldf_operand_reserve(call, &output, images);

    for (; b.first_image < p->images && call->status == CLDF_OK; b.first_image += images) {
        b.batch = cldf_sampler_batch(&sampler, b.first_image, images);
        b.input = cldf_operand_load(call, &input, b.first_image, b.batch.images);
        b.grad_output = cldf_operand_load(call, &output, b.first_image, b.batch.images);
        if (cldf_conv_wants_data(p))
            data_gradients(call, &b, &input.staging);
        parameter_gradients(call, &b);
    }
    if (p->grad_weight.present)
        cldf_finish_weight_gradient(call, p, &b.weights.plan, &b.weight_sums);
    if (p->grad_bias.present)
        cldf_finish_bias_gradient(call, p, &b.plan, &b.bias_sums.partials);
}
