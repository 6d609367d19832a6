/* The path that runs everywhere: a column matrix, CLBlast's products and an atomic scatter.
 * It reads the input where it lies, and keeps everything in between as reals. */
#include "backend/opencl/clblast.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/pack.h"
#include "ops/deform_conv/paths.h"
#include "ops/deform_conv/position_sums.h"
#include "prims/fill.h"
#include "sampling/backward.h"
#include "sampling/batches.h"

/* CLBlast does not split a long sum among work-groups, so the weights' gradient does. */
enum { MOST_SPLITS = 64, SHORTEST_SPLIT = 512, LONGEST_SPLIT = 4096 };
enum { LONGEST_RUN = 512 };

typedef struct layer {
    const cldf_conv_problem *p;
    cldf_sampler sampler;
    cldf_channel_layout channels;
    uint32_t real;
    int64_t real_size, terms; /* terms is per weight group. */
    cldf_image input, output;
    cldf_staging output_staging;
    cldf_span packed;
} layer;

/* Whole images, or rows of one, with a column matrix and a matrix of outputs in scratch. */
typedef struct chunk {
    int64_t first_image, most_images, most_positions;
    cldf_extent extent;
    cldf_span columns;
    cldf_image outputs;
} chunk;

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    if (device->lacks_clblast)
        return "CLBlast needs OpenCL";
    if (!cldf_clblast_load())
        return CLDF_CLBLAST_MISSING;
    return p->grad_input.present ? cldf_scatter_decline(device, p->dtype, flags) : NULL;
}

static layer layer_of(const cldf_call *call, const cldf_conv_problem *p)
{
    layer l = {.p = p,
               .sampler = cldf_batches_of(call, &p->sampler).sampler,
               .channels = cldf_channels_unpadded(p),
               .real = cldf_dtype_real(p->dtype),
               .terms = p->taps * p->group_channels,
               .input = cldf_image_of_view(&p->input, 1, p->offset_groups),
               .output = cldf_image_of_view(&p->output, 1, p->groups)};
    l.real_size = cldf_dtype_size(l.real);
    l.output_staging = cldf_staging_unpadded(&l.output);
    l.output_staging.dtype = l.real;
    l.sampler.geometry.row_shift = 0;
    cldf_sampler_set_strips(&l.sampler, 0);
    return l;
}

static cldf_span skip(const layer *l, cldf_span span, int64_t reals)
{
    return cldf_span_at(span, reals * l->real_size);
}

static int64_t rows_of(cldf_extent extent)
{
    return extent.images * extent.positions;
}

/* The shape of the outputs of an extent, as one line per row. */
static cldf_image outputs_of(const layer *l, cldf_extent extent)
{
    cldf_image part = l->output;
    part.size[0] = part.size[1] = 1;
    part.size[2] = (int32_t)extent.positions;
    return part;
}

static chunk first_chunk(cldf_call *call, const layer *l, int64_t most_rows, bool has_columns)
{
    const cldf_conv_problem *p = l->p;
    const int64_t line = has_columns ? p->groups * l->terms : 0, positions = l->sampler.rows;
    const int64_t rows = cldf_min(
        cldf_sampling_chunk_budget(call) / ((line + p->outputs) * l->real_size), most_rows);
    chunk c = {
        .most_images = cldf_even_piece(
            p->images, cldf_min(rows / positions, cldf_sampler_batch_size(call, &l->sampler, 0))),
        .most_positions = cldf_even_piece(positions, rows)};
    c.extent = (cldf_extent){c.most_images, 0, c.most_positions};
    c.columns = cldf_call_scratch(call, rows_of(c.extent) * line * l->real_size);
    const cldf_image part = outputs_of(l, c.extent);
    c.outputs = cldf_staged_reserve(call, &part, &l->output_staging, c.extent.images);
    return c;
}

static bool next_chunk(const cldf_call *call, const layer *l, chunk *c)
{
    c->extent.first_position += c->extent.positions;
    if (c->extent.first_position == l->sampler.rows) {
        c->extent.first_position = 0;
        c->first_image += c->extent.images;
    }
    c->extent.images = cldf_min(c->most_images, l->p->images - c->first_image);
    c->extent.positions = cldf_min(c->most_positions, l->sampler.rows - c->extent.first_position);
    return c->extent.images > 0 && call->status == CLDF_OK;
}

static cldf_spec columns_spec(const layer *l)
{
    return cldf_sampler_spec(&l->sampler, "deform_conv/portable/columns.cl", 1);
}

static cldf_grid flat_grid(const cldf_call *call, int64_t items)
{
    return cldf_grid_over(items, cldf_call_group_size(call, 256));
}

static void im2col(cldf_call *call, const layer *l, const chunk *c)
{
    const cldf_sampler batch = cldf_sampler_batch(&l->sampler, c->first_image, c->extent.images);
    const cldf_image input = cldf_image_from(&l->input, c->first_image);
    const cldf_rows rows = {(int32_t)c->extent.first_position, (int32_t)rows_of(c->extent)};
    const cldf_spec spec = columns_spec(l);
    CLDF_LAUNCH(call, &spec, "im2col", flat_grid(call, rows.count * l->p->groups * l->terms),
                CLDF_POINT_ARGS(&batch), CLDF_SPAN(input.span), CLDF_VALUE(input.stride),
                CLDF_VALUE(rows), CLDF_DIVISOR(input.width), CLDF_DIVISOR(l->p->group_channels),
                CLDF_SPAN(c->columns));
}

static void finish_outputs(cldf_call *call, const layer *l, const chunk *c)
{
    const cldf_conv_problem *p = l->p;
    const cldf_epilogue epilogue = cldf_epilogue_from(cldf_conv_epilogue(p, 1, 1), c->first_image);
    const int64_t count = rows_of(c->extent) * p->outputs;
    const cldf_spec spec = columns_spec(l);
#define SUM_ARGS CLDF_EPILOGUE_ARGS(c->outputs.span), CLDF_INT(count), CLDF_DIVISOR(p->outputs)
    if (cldf_epilogue_is_fused(&epilogue))
        CLDF_LAUNCH_WITH_EPILOGUE(call, &epilogue, &spec, "finish_outputs", flat_grid(call, count),
                                  SUM_ARGS, CLDF_GEOMETRY_ARG(&l->sampler),
                                  CLDF_INT(c->extent.first_position));
    else if (p->bias.present)
        CLDF_LAUNCH_WITH_EPILOGUE(call, &epilogue, &spec, "add_bias", flat_grid(call, count),
                                  SUM_ARGS);
}

/* CLBlast adds a sum's terms one after another, so in f32 long sums go in runs. */
static void multiply_columns(cldf_call *call, const layer *l, const chunk *c)
{
    const cldf_conv_problem *p = l->p;
    const int64_t run = p->dtype == CLDF_F32 ? cldf_even_piece(l->terms, LONGEST_RUN) : l->terms;
    for (int64_t first = 0; first < l->terms; first += run) {
        const cldf_gemm product = {
            .dtype = l->real,
            .m = rows_of(c->extent),
            .n = p->group_outputs,
            .k = cldf_min(run, l->terms - first),
            .batch = p->groups,
            .a = {skip(l, c->columns, first), p->groups * l->terms, l->terms, false},
            .b = {skip(l, l->packed, first), l->terms, p->group_outputs * l->terms, true},
            .c = {c->outputs.span, p->outputs, p->group_outputs, false},
            .add = first > 0};
        cldf_call_gemm(call, &product);
    }
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    layer l = layer_of(call, p);
    l.packed = cldf_pack_weights(call, p, &l.channels, &cldf_plain_engine, CLDF_OUTPUTS_BY_TERMS,
                                 p->group_outputs, l.terms);
    chunk c = first_chunk(call, &l, CLDF_MAX_COUNT, true);
    do {
        im2col(call, &l, &c);
        multiply_columns(call, &l, &c);
        finish_outputs(call, &l, &c);
        const cldf_image output = cldf_image_from(&l.output, c.first_image);
        cldf_unstage(call, &output, &c.outputs, &l.output_staging, c.extent);
    } while (next_chunk(call, &l, &c));
}

/* Lines are [row][weight group][term]. */
static void column_gradient(cldf_call *call, const void *user, cldf_rows rows, cldf_span lines,
                            cldf_span workspace)
{
    const layer *l = user;
    const cldf_conv_problem *p = l->p;
    const int64_t positions = l->sampler.rows;
    const cldf_extent extent = {cldf_ceil_div(rows.count, positions), rows.first % positions,
                                cldf_min(rows.count, positions)};
    const cldf_image given = cldf_image_from(&l->output, rows.first / positions);
    const cldf_image part = outputs_of(l, extent);
    const cldf_image staged = cldf_staged_at(workspace, &part, &l->output_staging, extent.images);
    cldf_stage(call, &given, &staged, &l->output_staging, extent);
    const cldf_gemm product = {
        .dtype = l->real,
        .m = rows.count,
        .n = l->terms,
        .k = p->group_outputs,
        .batch = p->groups,
        .a = {staged.span, p->outputs, p->group_outputs, false},
        .b = {l->packed, p->group_outputs, l->terms * p->group_outputs, true},
        .c = {lines, p->groups * l->terms, l->terms, false}};
    cldf_call_gemm(call, &product);
}

static void data_gradients(cldf_call *call, const layer *whole)
{
    const cldf_conv_problem *p = whole->p;
    layer l = *whole;
    l.packed = cldf_pack_weights(call, p, &l.channels, &cldf_plain_engine, CLDF_TERMS_BY_OUTPUTS,
                                 l.terms, p->group_outputs);
    cldf_batches batches = cldf_batches_of(call, &l.sampler);
    const cldf_image *input = cldf_batches_add_in_place(&batches, &l.input), *gradient = NULL;
    const cldf_image *grad_output = cldf_batches_add_in_place(&batches, &l.output);
    if (p->grad_input.present) {
        const cldf_image all = cldf_image_of_view(&p->grad_input, 1, p->offset_groups);
        gradient = cldf_batches_add_in_place(&batches, &all);
    }
    cldf_batches_begin(call, &batches);
    while (cldf_batches_next(call, &batches)) {
        l.output = *grad_output;
        const cldf_sampling_backward job = {.sampler = &batches.batch,
                                            .image = input,
                                            .gradient = gradient,
                                            .staging = cldf_staging_unpadded(input),
                                            .spread = CLDF_SPREAD_SCATTER,
                                            .source = {.kind = CLDF_SOURCE_COLUMNS,
                                                       .dtype = l.real,
                                                       .vec = 1,
                                                       .pitch = p->group_channels,
                                                       .keys_per_row = p->groups * p->taps,
                                                       .width = input->width},
                                            .produce = column_gradient,
                                            .user = &l,
                                            .producer_row_bytes = p->outputs * l.real_size};
        cldf_sample_backward(call, &job);
    }
}

/* Adds `splits` runs of `length` rows, from first_row on, each to its own partial sums. One call
 * covers all splits of a group or all groups of a split, whichever takes fewer calls. */
static void add_splits(cldf_call *call, const layer *l, const chunk *c,
                       const cldf_partials *partials, int64_t first_row, int64_t splits,
                       int64_t length)
{
    const cldf_conv_problem *p = l->p;
    const int64_t line = p->groups * l->terms;
    const int64_t by_split[3] = {length * p->outputs, length * line, partials->layout.split_stride};
    const int64_t by_group[3] = {p->group_outputs, l->terms, p->group_outputs * l->terms};
    const bool batch_splits = splits > p->groups;
    const int64_t *inner = batch_splits ? by_split : by_group,
                  *outer = batch_splits ? by_group : by_split;
    for (int64_t i = 0; i < cldf_min(splits, p->groups); i++) {
        const cldf_gemm product = {
            .dtype = l->real,
            .m = p->group_outputs,
            .n = l->terms,
            .k = length,
            .batch = cldf_max(splits, p->groups),
            .a = {skip(l, c->outputs.span, first_row * p->outputs + i * outer[0]), p->outputs,
                  inner[0], true},
            .b = {skip(l, c->columns, first_row * line + i * outer[1]), line, inner[1], false},
            .c = {skip(l, partials->span, i * outer[2]), l->terms, inner[2], false},
            .add = true};
        cldf_call_gemm(call, &product);
    }
}

static cldf_partials begin_weight_sums(cldf_call *call, const layer *l)
{
    const cldf_conv_problem *p = l->p;
    const int64_t split_bytes = p->weight.count * l->real_size;
    const int64_t wanted = cldf_min(p->images * l->sampler.rows / SHORTEST_SPLIT, MOST_SPLITS);
    const int64_t splits = cldf_clamp(wanted, 1, cldf_sampling_budget(call) / split_bytes);
    const int64_t bytes = cldf_round_up(splits * split_bytes, 16);
    const cldf_partials partials = {
        cldf_call_scratch(call, bytes),
        {p->weight.count, l->terms, 1, (int32_t)splits, (int32_t)p->group_outputs}};
    cldf_zero_scratch(call, partials.span, bytes);
    return partials;
}

static void parameter_gradients(cldf_call *call, const layer *l)
{
    const cldf_conv_problem *p = l->p;
    cldf_partials weight = {.layout.splits = MOST_SPLITS};
    cldf_position_sums bias = {0};
    if (p->grad_weight.present)
        weight = begin_weight_sums(call, l);
    if (p->grad_bias.present)
        bias =
            cldf_position_sums_begin(call, p, 1, 0, p->group_outputs, p->images * l->sampler.rows);
    chunk c =
        first_chunk(call, l, (int64_t)weight.layout.splits * LONGEST_SPLIT, p->grad_weight.present);
    do {
        const int64_t rows = rows_of(c.extent);
        const cldf_image given = cldf_image_from(&l->output, c.first_image);
        cldf_stage(call, &given, &c.outputs, &l->output_staging, c.extent);
        if (p->grad_bias.present)
            cldf_add_to_bias_sums(call, &bias, &c.outputs, rows);
        if (p->grad_weight.present) {
            const int64_t splits = cldf_clamp(rows / SHORTEST_SPLIT, 1, weight.layout.splits);
            im2col(call, l, &c);
            add_splits(call, l, &c, &weight, 0, splits, rows / splits);
            add_splits(call, l, &c, &weight, rows - rows % splits, 1, rows % splits);
        }
    } while (next_chunk(call, l, &c));
    if (p->grad_weight.present)
        cldf_finish_weight_gradient(call, p, &l->channels, &weight);
    if (p->grad_bias.present)
        cldf_finish_bias_gradient(call, p, &l->channels, &bias.partials);
}

static void backward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const layer l = layer_of(call, p);
    const int64_t mark = cldf_scratch_mark(call);
    if (cldf_conv_wants_data(p))
        data_gradients(call, &l);
    cldf_scratch_release_to(call, mark);
    if (p->grad_weight.present || p->grad_bias.present)
        parameter_gradients(call, &l);
}

const cldf_path cldf_conv_portable_path = {
    .name = "portable", .decline = decline, .run = {forward, backward}};
