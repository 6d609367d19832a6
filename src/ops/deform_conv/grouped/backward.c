#include "ops/deform_conv/grouped/backward.h"

#include "base/arith.h"
#include "ops/deform_conv/grouped/bundles.h"
#include "ops/deform_conv/position_sums.h"
#include "sampling/index.h"

#include <string.h>

enum {
    VEC = CLDF_GROUPED_VEC,
    WARP = 32,
    GROUP = 256,
    DOT_BYTES = 4 * sizeof(float),
    TAP_WARPS = 9,
    SPLIT_STEP = 2 * CLDF_BUNDLE_ROWS,
    FEWEST_SPLIT_ROWS = 128,
    /* Tensor cores round their sums towards zero, so a launch keeps those short. */
    MOST_SPLIT_ROWS = 16384,
};

typedef struct pass {
    const cldf_conv_problem *p;
    cldf_batches batches;
    const cldf_image *input, *grad_output;
    const cldf_image *grad_input; /* The caller's, or NULL. */
    cldf_span packed;
    cldf_partials weight_sums;
    cldf_position_sums bias_sums;
} pass;

static int64_t gradient_pitch(const pass *b)
{
    return cldf_image_pitch(b->grad_output) / VEC;
}

/* ---- Offsets and masks ---- */

static int64_t dot_bytes(const cldf_conv_problem *p, int64_t images)
{
    return images * p->sampler.rows * p->taps * (p->channels / CLDF_BUNDLE_CHANNELS) * DOT_BYTES;
}

static void slopes(cldf_call *call, const pass *b)
{
    const cldf_sampler *batch = &b->batches.batch;
    const int64_t mark = cldf_scratch_mark(call);
    const cldf_span dots = cldf_call_scratch(call, dot_bytes(b->p, batch->images));
    const cldf_grouped_form form = cldf_grouped_block_form(call);
    const cldf_spec spec = cldf_grouped_spec(
        b->p, batch, form, cldf_sampler_spec(batch, "deform_conv/grouped/slopes.cl", VEC));
    const cldf_bundles bundles = cldf_bundles_of(b->p, batch);
    const cldf_image_strides layout = cldf_image_vector_strides(b->input, VEC);
    CLDF_LAUNCH(call, &spec, "grouped_dots", cldf_grouped_grid(&bundles, form),
                CLDF_POINT_ARGS(batch), CLDF_VALUE(bundles), CLDF_SPAN(b->input->span),
                CLDF_VALUE(layout), CLDF_SPAN(b->packed), CLDF_SPAN(b->grad_output->span),
                CLDF_INT(gradient_pitch(b)), CLDF_SPAN(dots));
    CLDF_LAUNCH(call, &spec, "grouped_slopes",
                cldf_grid_over(cldf_sampler_numbers(batch, bundles.rows),
                               cldf_call_group_size(call, GROUP)),
                CLDF_POINT_ARGS(batch), CLDF_VALUE(bundles), CLDF_SPAN(dots),
                CLDF_SLOPE_ARGS(batch));
    cldf_scratch_release_to(call, mark);
}

/* ---- The input ---- */

static cldf_sampler listed_by_tap(cldf_sampler sampler)
{
    sampler.lists_by_tap = true;
    sampler.cells *= sampler.taps;
    return sampler;
}

/* One whose rows are the input's pixels. */
static cldf_sampler over_pixels(const cldf_conv_problem *p, cldf_sampler sampler)
{
    memcpy(sampler.anchor.out, p->window.in, sizeof sampler.anchor.out);
    cldf_sampler_finish(&sampler);
    /* The kernel reads no offsets, so it needs no variants for them. */
    sampler.offset.dtype = sampler.dtype;
    sampler.mask.present = sampler.open_border = false;
    return sampler;
}

static int64_t index_bytes(const cldf_call *call, const cldf_conv_problem *p)
{
    const cldf_sampler s = listed_by_tap(p->sampler);
    return s.rows * cldf_index_row_bytes(call, &s) + cldf_index_image_bytes(&s) +
           cldf_gather_bytes(&s, p->channels / p->offset_groups, s.rows);
}

static void input_gradient(cldf_call *call, const pass *b)
{
    const cldf_conv_problem *p = b->p;
    const cldf_sampler batch = listed_by_tap(b->batches.batch);
    const cldf_sampler pixels = over_pixels(p, b->batches.batch);
    const int64_t mark = cldf_scratch_mark(call), rows = batch.images * batch.rows;
    const cldf_source_lines source = {.kind = CLDF_SOURCE_OUTPUT,
                                      .dtype = p->dtype,
                                      .vec = VEC,
                                      .lines = b->grad_output->span,
                                      .pitch = cldf_image_pitch(b->grad_output),
                                      .width = p->channels / p->offset_groups};
    cldf_index index = cldf_index_reserve(call, &batch, rows);
    const cldf_span list_sums =
        cldf_call_scratch(call, cldf_gather_bytes(&batch, source.width, rows));
    cldf_index_build(call, &batch, &source, &index, (cldf_rows){0, (int32_t)rows});

    const cldf_grouped_form form = cldf_grouped_block_form(call);
    const cldf_spec spec = cldf_grouped_spec(
        p, &pixels, form,
        cldf_source_spec(&pixels, &source, "deform_conv/grouped/input_gradient.cl"));
    cldf_sum_blocks(call, &spec, &batch, &source, &index, list_sums, index.rows,
                    cldf_call_group_size(call, GROUP));
    const cldf_bundles bundles = cldf_bundles_of(p, &pixels);
    CLDF_LAUNCH(call, &spec, "grouped_input_gradient", cldf_grouped_grid(&bundles, form),
                CLDF_GEOMETRY_ARG(&pixels), CLDF_VALUE(bundles), CLDF_SOURCE_ARGS(&source),
                CLDF_SPAN(index.starts), CLDF_SPAN(index.entries), CLDF_SPAN(list_sums),
                CLDF_SPAN(b->packed), CLDF_SPAN(b->grad_input->span),
                CLDF_VALUE(b->grad_input->stride),
                CLDF_INT(cldf_image_has_whole_vectors(b->grad_input, batch.images, 2)));
    cldf_scratch_release_to(call, mark);
}

/* ---- The weights ---- */

static cldf_grouped_form weight_form(const cldf_call *call, const cldf_conv_problem *p)
{
    /* The widest weight groups take 64 registers for their sums. */
    return cldf_grouped_form_of(call, TAP_WARPS, p->group_channels < 32 ? 2 : 1);
}

static int64_t groups_per_split(const cldf_conv_problem *p, cldf_grouped_form form)
{
    return p->channels / CLDF_BUNDLE_CHANNELS * cldf_ceil_div(p->taps, form.warps);
}

/* rows are those of the first batch, which is the largest. */
static void reserve_weight_sums(cldf_call *call, pass *b, int64_t rows)
{
    const cldf_conv_problem *p = b->p;
    const cldf_grouped_form form = weight_form(call, p);
    const int64_t count = p->weight.count, bytes = count * (int64_t)sizeof(float);
    const int64_t places = (int64_t)call->device->compute_units * form.resident;
    const int64_t most =
        cldf_min(rows / FEWEST_SPLIT_ROWS, cldf_call_scratch_left(call) / 4 / bytes);
    const int64_t splits = cldf_max(cldf_min(places / groups_per_split(p, form), most), 1);
    cldf_check_padded_weights(call, splits * count);
    b->weight_sums =
        (cldf_partials){cldf_call_scratch(call, splits * bytes),
                        {count, 1, p->outputs, (int32_t)splits, (int32_t)p->group_outputs}};
}

static void add_to_weight_sums(cldf_call *call, const pass *b)
{
    const cldf_conv_problem *p = b->p;
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_grouped_form form = weight_form(call, p);
    cldf_spec spec = cldf_grouped_spec(
        p, batch, form, cldf_sampler_spec(batch, "deform_conv/grouped/weight_gradient.cl", VEC));
    if (form.resident > 1)
        cldf_define(&spec, "IN_FLIGHT", 2);
    const cldf_bundles bundles = cldf_bundles_of(p, batch);
    const cldf_image_strides layout = cldf_image_vector_strides(b->input, VEC);
    const int64_t splits = b->weight_sums.layout.splits;
    const int64_t most = call->device->short_launches ? SPLIT_STEP : MOST_SPLIT_ROWS;
    const int64_t split_rows =
        cldf_round_up(cldf_even_piece(cldf_ceil_div(bundles.rows, splits), most), SPLIT_STEP);
    for (int64_t first = 0; first < bundles.rows; first += splits * split_rows)
        CLDF_LAUNCH(call, &spec, "grouped_weight_gradient",
                    CLDF_GRID(form.warps * WARP, splits * groups_per_split(p, form), 1, 1),
                    CLDF_POINT_ARGS(batch), CLDF_VALUE(bundles),
                    CLDF_DIVISOR(cldf_ceil_div(p->taps, form.warps)), CLDF_INT(first),
                    CLDF_INT(split_rows), CLDF_SPAN(b->input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(b->grad_output->span), CLDF_INT(gradient_pitch(b)),
                    CLDF_SPAN(b->weight_sums.span), CLDF_INT(b->batches.first > 0 || first > 0));
}

static void parameter_gradients(cldf_call *call, pass *b)
{
    const cldf_conv_problem *p = b->p;
    const int64_t rows = b->batches.batch.images * p->sampler.rows;
    if (p->grad_bias.present) {
        if (b->batches.first == 0)
            b->bias_sums = cldf_position_sums_begin(call, p, VEC, 0, p->group_outputs, rows);
        cldf_add_to_bias_sums(call, &b->bias_sums, b->grad_output, rows);
    }
    if (p->grad_weight.present) {
        if (b->batches.first == 0)
            reserve_weight_sums(call, b, rows);
        add_to_weight_sums(call, b);
    }
}

/* ---- The pass ---- */

static void add_tensors(cldf_call *call, pass *b)
{
    const cldf_conv_problem *p = b->p;
    b->input = cldf_grouped_batches(call, p, cldf_conv_reads_input(p), &b->batches);
    if (cldf_conv_spare_gradient(p))
        cldf_batches_stage_in(&b->batches, &p->grad_input);
    const cldf_image output = cldf_image_of_view(&p->output, 1, 1);
    const cldf_use use = {CLDF_READ, cldf_staging_unpadded(&output), VEC, CLDF_EVEN_SPACING};
    b->grad_output = cldf_batches_add(&b->batches, &output, use);
    if (p->grad_input.present) {
        const cldf_image gradient = cldf_image_of_view(&p->grad_input, 1, 1);
        b->grad_input = cldf_batches_add_in_place(&b->batches, &gradient);
    }
    cldf_batches_add_scratch(&b->batches,
                             cldf_max(p->grad_input.present ? index_bytes(call, p) : 0,
                                      cldf_conv_wants_coordinates(p) ? dot_bytes(p, 1) : 0));
}

static void finish_parameters(cldf_call *call, const pass *b)
{
    const cldf_conv_problem *p = b->p;
    const cldf_channel_layout channels = cldf_channels_unpadded(p);
    if (p->grad_weight.present)
        cldf_finish_weight_gradient(call, p, &channels, &b->weight_sums);
    if (p->grad_bias.present)
        cldf_finish_bias_gradient(call, p, &channels, &b->bias_sums.partials);
}

/* The input's gradient comes last, as it may overwrite the staged input. With a single batch, the
 * partial sums have been given back by then. */
void cldf_grouped_backward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    pass b = {.p = p};
    add_tensors(call, &b);
    if (cldf_conv_wants_data(p))
        b.packed = cldf_grouped_pack(call, p, true);
    cldf_batches_begin(call, &b.batches);
    const int64_t mark = cldf_scratch_mark(call);
    while (cldf_batches_next(call, &b.batches)) {
        parameter_gradients(call, &b);
        if (cldf_batches_at_last(&b.batches)) {
            finish_parameters(call, &b);
            cldf_scratch_release_to(call, mark);
        }
        if (cldf_conv_wants_coordinates(p))
            slopes(call, &b);
        if (p->grad_input.present)
            input_gradient(call, &b);
    }
}
