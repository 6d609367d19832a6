/* The backward pass on tiled products: the columns' gradient chunk by chunk for the sampling core,
 * and the weights' gradient with sampling fused in. */
#include "ops/deform_conv/tiled/passes.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/position_sums.h"
#include "ops/deform_conv/tiled/fused_scatter.h"
#include "sampling/backward.h"

typedef struct pass {
    const cldf_conv_problem *p;
    cldf_channel_layout channels;
    cldf_staging staging; /* Of the input. */
    cldf_product data, weights;
    cldf_span packed;
    cldf_partials weight_sums;
    int64_t split_length; /* In k-blocks. */
    cldf_position_sums bias_sums;
    cldf_parameter_pass *parameters; /* If not NULL, in place of `weights` and those sums. */
    cldf_batches batches;
    const cldf_view *spare; /* A result that is written later, or NULL. */
    const cldf_image *input, *grad_output;
    const cldf_image *grad_input; /* The caller's, or NULL. */
    bool has_planes; /* Whether grad_output is the caller's, and cldf_image_has_planes. */
} pass;

static int64_t gradient_pitch(const pass *b)
{
    return (b->has_planes ? b->grad_output->stride.channel : cldf_image_pitch(b->grad_output)) /
           b->channels.vec;
}

static void column_gradient(cldf_call *call, const void *user, cldf_rows rows, cldf_span lines,
                            cldf_span workspace)
{
    (void)workspace;
    const pass *b = user;
    cldf_conv_tiles tiles = cldf_product_tiles(&b->data, rows.count);
    /* The kernel reads no offsets, so it needs no variants for their types. */
    cldf_sampler sampler = b->batches.batch;
    sampler.offset.dtype = sampler.dtype;
    sampler.mask.present = false;
    const cldf_spec spec = cldf_product_spec(call, &b->data, &sampler);
    for (cldf_grid grid = {0}; cldf_tiles_next_launch(call, &b->data, &tiles, &grid);)
        CLDF_LAUNCH(call, &spec, "column_gradient", grid, CLDF_GEOMETRY_ARG(&sampler),
                    CLDF_SPAN(b->grad_output->span), CLDF_INT(gradient_pitch(b)),
                    CLDF_SPAN(b->packed), CLDF_VALUE(tiles), CLDF_VALUE(rows), CLDF_SPAN(lines));
}

static void data_gradients(cldf_call *call, const pass *b)
{
    const cldf_conv_problem *p = b->p;
    if (b->data.kind == CLDF_PRODUCT_FUSED) {
        const cldf_fused_scatter job = {&b->data, b->packed,      &b->batches.batch, b->staging,
                                        b->input, b->grad_output, b->grad_input};
        cldf_run_fused_scatter(call, &job);
        return;
    }
    const cldf_sampling_backward job = {
        .sampler = &b->batches.batch,
        .image = b->input,
        .gradient = b->grad_input,
        .staging = b->staging,
        .spread = CLDF_SPREAD_GATHER,
        .source = {.kind = CLDF_SOURCE_COLUMNS,
                   .dtype = p->dtype,
                   .vec = b->channels.vec,
                   .pitch = b->data.channels.slab,
                   .keys_per_row = p->groups * b->data.tiles.slabs,
                   .width = p->groups * b->channels.group_channels / p->offset_groups},
        .produce = column_gradient,
        .user = b};
    cldf_sample_backward(call, &job);
}

/* The tiles of the first launch over this many rows, which is the longest. */
static cldf_conv_tiles weight_tiles(const cldf_call *call, const pass *b, int64_t rows)
{
    cldf_conv_tiles tiles = cldf_product_tiles(&b->weights, rows);
    const int64_t most =
        cldf_tile_launch_limit(call->device, &b->weights.tile) / cldf_tiles_count(&tiles);
    tiles.k_blocks = (int32_t)cldf_even_piece(tiles.k_blocks, most);
    return tiles;
}

/* rows are those of the first batch, which is the largest. */
static void reserve_weight_sums(cldf_call *call, pass *b, int64_t rows)
{
    const cldf_conv_tiles tiles = weight_tiles(call, b, rows);
    const int64_t lines = (int64_t)tiles.column_tiles.value * b->weights.tile.n;
    const int64_t pitch = b->weights.tile.engine->has_ring && b->p->dtype != CLDF_F32
                              ? tiles.slabs * b->weights.channels.slab
                              : (int64_t)tiles.row_tiles.value * b->weights.tile.m;
    const int64_t count = b->p->groups * lines * pitch;
    const int64_t bytes = count * cldf_dtype_size(cldf_dtype_real(b->p->dtype));
    cldf_check_padded_weights(call, count);
    /* Large weights give few tiles per split, and still need some splits to fill the device. */
    const int64_t room =
        cldf_min(cldf_max(cldf_sampling_budget(call), 5 * bytes), cldf_call_scratch_left(call) / 4);
    b->split_length =
        cldf_tile_split_length(call->device, &b->weights.tile, cldf_tiles_count(&tiles),
                               tiles.k_blocks, cldf_min(room / bytes, CLDF_MAX_COUNT / count));
    const int64_t splits = cldf_ceil_div(tiles.k_blocks, b->split_length);
    b->weight_sums = (cldf_partials){cldf_call_scratch(call, splits * bytes),
                                     {count, pitch, 1, (int32_t)splits, (int32_t)lines}};
}

/* Returns the mark before its last launch. */
static size_t add_to_weight_sums(cldf_call *call, const pass *b, int64_t rows)
{
    cldf_sampler batch = b->batches.batch;
    cldf_product_set_strips(b->p, &b->weights, &batch);
    const cldf_conv_tiles longest = weight_tiles(call, b, rows);
    const int64_t k_blocks = cldf_ceil_div(rows, b->weights.tile.k);
    cldf_spec spec = cldf_product_spec(call, &b->weights, &batch);
    cldf_define(&spec, "SEVERAL_LAUNCHES", longest.k_blocks < k_blocks);
    const cldf_image_strides layout = cldf_image_vector_strides(b->input, b->channels.vec);
    size_t mark = cldf_launch_mark(call);
    for (int64_t first = 0; first < k_blocks && call->status == CLDF_OK;
         first += longest.k_blocks) {
        cldf_conv_tiles tiles = longest;
        tiles.k_blocks = (int32_t)cldf_min(longest.k_blocks, k_blocks - first);
        tiles.k_blocks_per_split = (int32_t)b->split_length;
        tiles.splits = cldf_divisor_of(cldf_ceil_div(tiles.k_blocks, b->split_length));
        tiles.first_k_block = (int32_t)first;
        tiles.k_blocks += tiles.first_k_block;
        mark = cldf_launch_mark(call);
        CLDF_LAUNCH(call, &spec, "weight_gradient",
                    CLDF_GRID(b->weights.tile.threads, cldf_tiles_count(&tiles), 1, 1),
                    CLDF_POINT_ARGS(&batch), CLDF_SPAN(b->input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(b->grad_output->span), CLDF_INT(gradient_pitch(b)),
                    CLDF_INT(b->grad_output->stride.image / b->channels.vec), CLDF_VALUE(tiles),
                    CLDF_INT(rows), CLDF_SPAN(b->weight_sums.span),
                    CLDF_INT(b->batches.first > 0 || first > 0));
    }
    return mark;
}

static void parameter_gradients(cldf_call *call, pass *b)
{
    const cldf_conv_problem *p = b->p;
    const int64_t rows = b->batches.batch.images * p->sampler.rows;
    if (p->grad_bias.present && b->batches.first == 0)
        b->bias_sums = b->has_planes ? cldf_plane_sums_begin(call, p, b->channels.vec, rows)
                                     : cldf_position_sums_begin(call, p, b->channels.vec, 0,
                                                                b->channels.group_outputs, rows);
    if (p->grad_weight.present && b->batches.first == 0)
        reserve_weight_sums(call, b, rows);
    size_t mark = cldf_launch_mark(call);
    if (p->grad_weight.present)
        mark = add_to_weight_sums(call, b, rows);
    /* It gets the compute units that the weights leave idle. */
    if (p->grad_bias.present)
        (b->has_planes ? cldf_add_planes_to_bias_sums
                       : cldf_add_to_bias_sums)(call, &b->bias_sums, b->grad_output, rows);
    cldf_run_together_since(call, mark);
}

static void add_inputs(const cldf_call *call, pass *b, bool is_fused)
{
    const cldf_conv_problem *p = b->p;
    const cldf_image input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    cldf_use input_use = cldf_tiled_input_use(call, p, &b->channels);
    if (!cldf_conv_reads_input(p))
        input_use.access = CLDF_UNUSED;
    if (is_fused && p->grad_input.present)
        input_use.spacing = CLDF_DENSE_SPACING;
    b->staging = input_use.staging;
    b->input = cldf_batches_add(&b->batches, &input, input_use);
    if (b->spare)
        cldf_batches_stage_in(&b->batches, b->spare);
    if (p->grad_input.present) {
        const cldf_image gradient = cldf_image_of_view(&p->grad_input, 1, p->offset_groups);
        b->grad_input = cldf_batches_add_in_place(&b->batches, &gradient);
    }
}

/* Only the gradients of weight and bias can read planes. */
static void add_grad_output(cldf_call *call, pass *b, const cldf_engine *engine,
                            cldf_product_chooser *choose)
{
    const cldf_conv_problem *p = b->p;
    const cldf_image output = cldf_image_of_view(&p->output, 1, p->groups);
    b->has_planes = choose == cldf_fastest_product_of && !cldf_conv_wants_data(p) &&
                    p->dtype != CLDF_F32 && !output.wide &&
                    cldf_image_has_planes(&output, b->channels.vec) &&
                    (!p->grad_weight.present ||
                     cldf_find_product_on_planes(call, p, &b->batches, engine, &b->weights));
    cldf_use use = {CLDF_READ, cldf_staging_unpadded(&output), b->channels.vec, CLDF_EVEN_SPACING};
    use.staging.padded_segment = b->channels.group_outputs;
    b->grad_output = b->has_planes ? cldf_batches_add_in_place(&b->batches, &output)
                                   : cldf_batches_add(&b->batches, &output, use);
}

static void begin(cldf_call *call, pass *b, const cldf_engine *engine, bool is_fused,
                  cldf_product_chooser *choose)
{
    const cldf_conv_problem *p = b->p;
    b->channels = cldf_channels_tiled(p, engine);
    b->batches = cldf_tiled_batches(call, p, engine);
    add_inputs(call, b, is_fused);
    add_grad_output(call, b, engine, choose);
    if (p->grad_weight.present && !b->parameters && !b->has_planes)
        b->weights = choose(call, p, &b->batches, engine, CLDF_PRODUCT_WEIGHTS);
}

static void finish_parameters(cldf_call *call, const pass *b)
{
    const cldf_conv_problem *p = b->p;
    const size_t mark = cldf_launch_mark(call);
    if (p->grad_weight.present)
        cldf_finish_weight_gradient(call, p, &b->weights.channels, &b->weight_sums);
    if (p->grad_bias.present)
        cldf_finish_bias_gradient(call, p, &b->channels, &b->bias_sums.partials);
    cldf_run_together_since(call, mark);
}

/* After the last batch it also finishes them, and gives back the scratch since `mark`. Only a
 * cldf_parameter_pass needs `batch`. */
static void add_parameters(cldf_call *call, pass *b, const cldf_data_batch *batch, int64_t mark)
{
    if (b->parameters)
        b->parameters->add_batch(call, b->parameters, batch, b->batches.first == 0);
    else
        parameter_gradients(call, b);
    if (!cldf_batches_at_last(&b->batches))
        return;
    if (b->parameters)
        b->parameters->finish(call, b->parameters);
    else
        finish_parameters(call, b);
    cldf_scratch_release_to(call, mark);
}

/* A batch's parameters come before its data gradients, which may then overwrite a staged input. The
 * partial sums are given back before the last of those, so with one batch the two never add up.
 * Launches since `start` may run beside the first staging. */
static void run(cldf_call *call, pass *b, size_t start)
{
    cldf_batches *batches = &b->batches;
    cldf_batches_begin(call, batches);
    const int64_t mark = cldf_scratch_mark(call);
    while (cldf_batches_next(call, batches)) {
        if (batches->first == 0)
            cldf_run_together_since(call, start);
        add_parameters(call, b, NULL, mark);
        if (cldf_conv_wants_data(b->p))
            data_gradients(call, b);
    }
}

void cldf_tiled_backward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine,
                         cldf_product_kind data)
{
    const bool is_fused = data == CLDF_PRODUCT_FUSED;
    pass b = {.p = p, .spare = is_fused ? cldf_conv_spare_gradient(p) : NULL};
    begin(call, &b, engine, is_fused, is_fused ? cldf_fastest_product_of : cldf_product_of);
    const size_t start = cldf_launch_mark(call);
    if (cldf_conv_wants_data(p)) {
        b.data = cldf_product_of(call, p, &b.batches, engine, data);
        b.packed = cldf_product_pack(call, p, &b.data);
    }
    run(call, &b, start);
}

void cldf_tiled_parameters_first(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_engine *engine)
{
    if (!p->grad_weight.present && !p->grad_bias.present)
        return;
    const int64_t mark = cldf_scratch_mark(call);
    cldf_conv_problem only = *p;
    only.grad_input.present = only.grad_offset.present = only.grad_mask.present = false;
    pass b = {.p = &only, .spare = &p->grad_input};
    begin(call, &b, engine, false, cldf_fastest_product_of);
    run(call, &b, cldf_launch_mark(call));
    cldf_scratch_release_to(call, mark);
}

/* The data gradients come first, so that they can prepare beside the staging, unless they overwrite
 * the staged input. */
void cldf_tiled_backward_with(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_engine *engine, cldf_data_gradients *data,
                              const void *user, cldf_parameter_pass *parameters)
{
    pass b = {.p = p, .parameters = parameters, .spare = cldf_conv_spare_gradient(p)};
    begin(call, &b, engine, false, cldf_product_of);
    if (parameters)
        cldf_batches_add_scratch(&b.batches, parameters->image_bytes);
    cldf_data_batch batch = {&b.batches.batch, b.staging,    b.input,
                             b.grad_output,    b.grad_input, cldf_launch_mark(call)};
    cldf_batches_begin(call, &b.batches);
    const int64_t mark = cldf_scratch_mark(call);
    while (cldf_batches_next(call, &b.batches)) {
        if (b.spare) {
            add_parameters(call, &b, &batch, mark);
            batch.staging_mark = cldf_launch_mark(call);
        }
        if (cldf_conv_wants_data(p))
            data(call, user, &batch);
        if (!b.spare)
            add_parameters(call, &b, &batch, mark);
        batch.staging_mark = cldf_launch_mark(call);
    }
}
