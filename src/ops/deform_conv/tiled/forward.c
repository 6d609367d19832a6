/* The forward pass with sampling fused into the product. */
#include "ops/deform_conv/tiled/passes.h"

#include "base/arith.h"
#include "base/dtype.h"

/* f32 sums of more terms than this are split anyway, for accuracy. */
enum { LONGEST_SUM = 8192 };

typedef struct pass {
    const cldf_conv_problem *p;
    int64_t row_bytes; /* Of one split's partial sums. */
    int64_t fewest_splits;
    cldf_product product;
    cldf_span packed;
    const cldf_image *input, *output;
} pass;

static cldf_conv_tiles tiles_for(const cldf_call *call, const pass *f, int64_t rows)
{
    cldf_conv_tiles tiles = cldf_product_tiles(&f->product, rows);
    const int64_t most = cldf_sampling_budget(call) / (rows * f->row_bytes);
    const int64_t for_speed = cldf_tile_splits(call->device, &f->product.tile,
                                               cldf_tiles_count(&tiles), tiles.k_blocks, most);
    cldf_tiles_split(&tiles, cldf_max(for_speed, f->fewest_splits));
    return tiles;
}

static void run_batch(cldf_call *call, const pass *f, const cldf_batches *batches)
{
    const cldf_sampler *batch = &batches->batch;
    const cldf_image *output = f->output;
    const int vec = f->product.channels.vec;
    const cldf_epilogue epilogue =
        cldf_epilogue_from(cldf_conv_epilogue(f->p, output->groups, vec), batches->first);
    const int64_t rows = batch->images * batch->rows, mark = cldf_scratch_mark(call);
    cldf_conv_tiles tiles = tiles_for(call, f, rows);
    const bool is_split = tiles.splits.value > 1;
    const cldf_span partials =
        cldf_call_scratch(call, is_split ? tiles.splits.value * rows * f->row_bytes : 0);

    const cldf_spec spec = cldf_product_spec(call, &f->product, batch);
    const cldf_image_strides layout = cldf_image_vector_strides(f->input, vec);
    const bool whole_vectors = cldf_image_has_whole_vectors(output, batch->images, vec);
#define OUTPUT_ARGS                                                                                \
    CLDF_EPILOGUE_ARGS(output->span), CLDF_VALUE(output->stride), CLDF_INT(whole_vectors)
    for (cldf_grid grid = {0}; cldf_tiles_next_launch(call, &f->product, &tiles, &grid);)
        CLDF_LAUNCH_WITH_EPILOGUE(call, &epilogue, &spec, "forward", grid, CLDF_POINT_ARGS(batch),
                                  CLDF_SPAN(f->input->span), CLDF_VALUE(layout),
                                  CLDF_SPAN(f->packed), CLDF_VALUE(tiles), CLDF_INT(rows),
                                  CLDF_SPAN(partials), OUTPUT_ARGS);
    if (is_split) {
        const int64_t items = cldf_round_up(rows, 8) * f->p->groups * tiles.output_vectors;
        CLDF_LAUNCH_WITH_EPILOGUE(call, &epilogue, &spec, "finish_forward",
                                  cldf_grid_over(items, cldf_call_group_size(call, 128)),
                                  CLDF_GEOMETRY_ARG(batch), CLDF_VALUE(tiles), CLDF_INT(rows),
                                  CLDF_DIVISOR(tiles.output_vectors), CLDF_SPAN(partials),
                                  OUTPUT_ARGS);
    }
    cldf_scratch_release_to(call, mark);
}

void cldf_tiled_forward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine,
                        cldf_product_chooser *choose)
{
    const cldf_channel_layout channels = cldf_channels_tiled(p, engine);
    const cldf_image input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image output = cldf_image_of_view(&p->output, 1, p->groups);
    const int64_t terms = p->taps * p->group_channels;
    pass f = {.p = p,
              .row_bytes =
                  p->groups * channels.group_outputs * cldf_dtype_size(cldf_dtype_real(p->dtype)),
              .fewest_splits = p->dtype == CLDF_F32 ? cldf_ceil_div(terms, LONGEST_SUM) : 1};
    cldf_batches batches = cldf_tiled_batches(call, p, engine);
    f.input = cldf_batches_add(&batches, &input, cldf_tiled_input_use(call, p, &channels));
    f.output = cldf_batches_add_in_place(&batches, &output);
    if (f.fewest_splits > 1)
        cldf_batches_add_scratch(&batches, f.fewest_splits * p->sampler.rows * f.row_bytes);
    f.product = choose(call, p, &batches, engine, CLDF_PRODUCT_FORWARD);
    cldf_product_set_strips(p, &f.product, &batches.sampler);
    const size_t start = cldf_launch_mark(call);
    f.packed = cldf_product_pack(call, p, &f.product);

    cldf_batches_begin(call, &batches);
    while (cldf_batches_next(call, &batches)) {
        if (batches.first == 0)
            cldf_run_together_since(call, start);
        run_batch(call, &f, &batches);
    }
}
