/* The forward pass with sampling fused into the product. */
#include "ops/deform_conv/tiled/product.h"

#include "base/arith.h"
#include "base/dtype.h"

/* Plain sums of more terms than this are split anyway, for accuracy. */
enum { LONGEST_SUM = 8192 };

typedef struct pass {
    const cldf_conv_problem *p;
    cldf_tiled_product product;
    cldf_span packed;
} pass;

static int64_t split_bytes(const pass *f, int64_t rows)
{
    return rows * f->p->groups * f->product.plan.group_outputs *
           cldf_dtype_size(cldf_dtype_real(f->p->dtype));
}

static int64_t fewest_splits(const pass *f)
{
    const int64_t terms = f->p->taps * f->p->group_channels;
    return f->p->dtype == CLDF_F32 ? cldf_ceil_div(terms, LONGEST_SUM) : 1;
}

static cldf_conv_tiles tiles_for(const cldf_call *call, const pass *f, int64_t rows)
{
    cldf_conv_tiles tiles = cldf_tiles_over_rows(&f->product, rows);
    const int64_t most = cldf_sampling_budget(call) / split_bytes(f, rows);
    const int64_t for_speed = cldf_tile_splits(call->device, &f->product.tile,
                                               cldf_tiles_count(&tiles), tiles.stages, most);
    cldf_tiles_split(&tiles, cldf_max(for_speed, fewest_splits(f)));
    return tiles;
}

static void run_batch(cldf_call *call, const pass *f, cldf_sampler *batch, const cldf_image *input,
                      const cldf_image *output)
{
    const cldf_view *bias = &f->p->bias;
    const int vec = f->product.plan.vec;
    const int64_t rows = batch->images * batch->rows, scratch_before = call->scratch_used;
    const cldf_conv_tiles tiles = tiles_for(call, f, rows);
    const int64_t partial_bytes =
        tiles.splits.value > 1 ? tiles.splits.value * split_bytes(f, rows) : 0;
    const cldf_span partials = cldf_call_scratch(call, partial_bytes);
    batch->wide |= partial_bytes > INT32_MAX;

    cldf_spec spec = cldf_tiled_spec(call, &f->product, batch, "deform_conv/tiled/forward.cl");
    cldf_define(&spec, "UNIT", f->product.plan.unit / vec);
    const cldf_image_strides layout = cldf_image_vector_strides(input, vec);
    const cldf_staging as_it_is = cldf_staging_unpadded(output);
    const bool whole_vectors =
        output->width % vec == 0 && cldf_image_fits(output, batch->images, &as_it_is, vec, false);
#define OUTPUT_ARGS                                                                                \
    CLDF_SPAN(output->span), CLDF_VALUE(output->stride), CLDF_INT(whole_vectors),                  \
        CLDF_SPAN(bias->span), CLDF_LONG(bias->stride[0]), CLDF_INT(bias->present)
    CLDF_LAUNCH(
        call, &spec, "forward", CLDF_GRID(f->product.tile.threads, cldf_tiles_count(&tiles), 1, 1),
        CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span), CLDF_VALUE(layout), CLDF_SPAN(f->packed),
        CLDF_VALUE(tiles), CLDF_INT(rows), CLDF_SPAN(partials), OUTPUT_ARGS);
    if (tiles.splits.value > 1) {
        const int group = cldf_call_group_size(call, 128);
        const cldf_divisor vectors = cldf_divisor_of(tiles.output_vectors);
        const int64_t items = cldf_round_up(rows, 8) * f->p->groups * vectors.value;
        CLDF_LAUNCH(call, &spec, "finish_forward", cldf_grid_over(items, group),
                    CLDF_GEOMETRY_ARG(batch), CLDF_VALUE(tiles), CLDF_INT(rows),
                    CLDF_VALUE(vectors), CLDF_SPAN(partials), OUTPUT_ARGS);
    }
    call->scratch_used = scratch_before;
}

void cldf_tiled_forward(cldf_call *call, const cldf_conv_problem *p, int engine)
{
    pass f = {.p = p, .product = cldf_tiled_product_of(call, p, engine, CLDF_PRODUCT_FORWARD)};
    f.packed = cldf_tiled_pack(call, p, &f.product, true);

    cldf_sampler sampler = cldf_tiled_sampler(call, p, engine);
    const cldf_image plain_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image all_outputs = cldf_image_of_view(&p->output, 1, p->groups);
    cldf_operand input = cldf_tiled_input(call, p, &f.product.plan, &plain_input);
    const int64_t partial_bytes =
        fewest_splits(&f) > 1 ? fewest_splits(&f) * split_bytes(&f, sampler.rows) : 0;
    const int64_t images =
        cldf_sampler_batch_size(call, &sampler, cldf_operand_bytes(&input) + partial_bytes);
    sampler.wide |= cldf_operand_reserve(call, &input, images);

    for (int64_t first = 0; first < p->images && call->status == CLDF_OK; first += images) {
        cldf_sampler batch = cldf_sampler_batch(&sampler, first, images);
        const cldf_image image = cldf_operand_load(call, &input, first, batch.images);
        const cldf_image output = cldf_image_from(&all_outputs, first);
        run_batch(call, &f, &batch, &image, &output);
    }
}
