#include "ops/deform_conv/cpu/backward.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/cpu/weights.h"

/* The columns that each core should find in its caches. */
static const cldf_choice chunk_kib[] = {{{256}}, {{512}}, {{1024}}, {{2048}}, {{4096}}};
static const cldf_knob chunk_knob = {"conv.cpu.chunk_kib", chunk_kib, CLDF_COUNT(chunk_kib), 3};

typedef struct pass {
    cldf_cpu_layer layer;
    cldf_cpu_matrix weights;
    cldf_span columns;
    int64_t chunk_rows;
    cldf_partials weight_sums, bias_sums;
    cldf_batches batches;
    const cldf_image *input, *grad_output;
    const cldf_image *grad_input; /* Or NULL. */
} pass;

static cldf_cpu_matrix gradients_of(const pass *b)
{
    return (cldf_cpu_matrix){b->grad_output->span, cldf_image_pitch(b->grad_output)};
}

static int64_t padded_channels(const cldf_cpu_layer *layer)
{
    return (int64_t)layer->channels.groups * layer->channels.per_group.value;
}

/* Each plane of the input's gradient is one work-item's. Every plane locates all samples again, so
 * they are as wide as they can be while every core gets one. */
static cldf_staging plane_staging(const cldf_call *call, const cldf_cpu_layer *layer)
{
    const int64_t vectors = layer->channels.per_offset_group.value / CLDF_CPU_VEC;
    const int64_t groups = layer->problem.offset_groups;
    int64_t cuts = cldf_min(vectors, cldf_ceil_div(call->device->compute_units, groups));
    while (vectors % cuts != 0)
        cuts++;
    cldf_staging staging = layer->input_staging;
    staging.groups = groups * cuts;
    staging.planar = true;
    return staging;
}

static void reserve_columns(cldf_call *call, pass *b, int64_t rows)
{
    const int64_t row_bytes =
        b->layer.problem.taps * padded_channels(&b->layer) * cldf_dtype_size(b->layer.real);
    const int64_t wanted =
        (int64_t)cldf_call_choice(call, &chunk_knob).value[0] * 1024 * call->device->compute_units;
    const int64_t blocks = cldf_max(1, wanted / row_bytes / CLDF_CPU_BLOCK_ROWS);
    const int64_t room = cldf_min(cldf_call_scratch_left(call) / 2, INT32_MAX) / row_bytes;
    b->chunk_rows = cldf_clamp(blocks * CLDF_CPU_BLOCK_ROWS, 1, cldf_min(rows, room));
    b->columns = cldf_call_scratch(call, b->chunk_rows * row_bytes);
}

static void data_gradients(cldf_call *call, const pass *b, cldf_rows rows)
{
    const cldf_sampler *batch = &b->batches.batch;
    const cldf_spec spec = cldf_cpu_spec(&b->layer, batch, "deform_conv/cpu/data.cl");
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_image_strides layout = cldf_image_vector_strides(b->input, CLDF_CPU_VEC);
    CLDF_LAUNCH(call, &spec, "cpu_columns",
                CLDF_GRID(1, batch->taps, cldf_ceil_div(rows.count, CLDF_CPU_BLOCK_ROWS), 1),
                CLDF_POINT_ARGS(batch), CLDF_MATRIX_ARGS(gradients), CLDF_VALUE(b->layer.channels),
                CLDF_MATRIX_ARGS(b->weights), CLDF_SPAN(b->columns), CLDF_SPAN(b->input->span),
                CLDF_VALUE(layout), CLDF_SLOPE_ARGS(batch), CLDF_VALUE(rows));
    if (!b->grad_input)
        return;

    const cldf_image_strides planes = cldf_image_vector_strides(b->grad_input, CLDF_CPU_VEC);
    const int64_t images =
        (rows.first + rows.count - 1) / batch->rows - rows.first / batch->rows + 1;
    CLDF_LAUNCH(call, &spec, "cpu_scatter", CLDF_GRID(1, b->grad_input->groups, images, 1),
                CLDF_POINT_ARGS(batch), CLDF_VALUE(b->layer.channels), CLDF_SPAN(b->columns),
                CLDF_SPAN(b->grad_input->span), CLDF_VALUE(planes),
                CLDF_INT(b->grad_input->width / CLDF_CPU_VEC), CLDF_VALUE(rows));
}

/* The third axis, the shares, is left at 1. */
static cldf_grid weight_grid(const cldf_cpu_layer *layer)
{
    const cldf_cpu_channels *channels = &layer->channels;
    const int64_t column_blocks =
        layer->depthwise ? 1 : cldf_ceil_div(channels->padded_outputs, CLDF_CPU_BLOCK_WIDTH);
    return CLDF_GRID(
        1, cldf_ceil_div(layer->problem.taps * channels->per_group.value, CLDF_CPU_WEIGHT_DEPTH),
        column_blocks * channels->groups, 1);
}

static void add_to_weight_sums(cldf_call *call, const pass *b, bool add)
{
    const cldf_spec spec =
        cldf_cpu_spec(&b->layer, &b->batches.batch, "deform_conv/cpu/weight_gradient.cl");
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_image_strides layout = cldf_image_vector_strides(b->input, CLDF_CPU_VEC);
    cldf_grid grid = weight_grid(&b->layer);
    grid.groups[2] = b->weight_sums.layout.splits;
    CLDF_LAUNCH(call, &spec, "cpu_weight_gradient", grid, CLDF_POINT_ARGS(&b->batches.batch),
                CLDF_MATRIX_ARGS(gradients), CLDF_VALUE(b->layer.channels),
                CLDF_SPAN(b->input->span), CLDF_VALUE(layout), CLDF_SPAN(b->weight_sums.span),
                CLDF_LONG(b->weight_sums.layout.split_stride),
                CLDF_INT(b->batches.batch.images * b->batches.batch.rows), CLDF_INT(add));
}

static void add_to_bias_sums(cldf_call *call, const pass *b, bool add)
{
    cldf_spec spec = {.file = "deform_conv/cpu/bias_gradient.cl"};
    cldf_define(&spec, "DTYPE", b->layer.real);
    cldf_define(&spec, "VEC", CLDF_CPU_VEC);
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_partials *sums = &b->bias_sums;
    CLDF_LAUNCH(call, &spec, "cpu_bias_gradient", CLDF_GRID(1, sums->layout.splits, 1, 1),
                CLDF_MATRIX_ARGS(gradients),
                CLDF_INT(b->batches.batch.images * b->batches.batch.rows), CLDF_SPAN(sums->span),
                CLDF_INT(sums->layout.split_stride / CLDF_CPU_VEC), CLDF_INT(add));
}

/* For batches of up to `rows` rows. */
static void reserve_sums(cldf_call *call, pass *b, int64_t rows)
{
    const cldf_conv_problem *p = &b->layer.problem;
    const cldf_grid grid = weight_grid(&b->layer);
    if (p->grad_bias.present)
        b->bias_sums = cldf_cpu_reserve_sums(call, &b->layer, 1, rows, 1);
    if (p->grad_weight.present)
        b->weight_sums =
            cldf_cpu_reserve_sums(call, &b->layer, p->taps * b->layer.weights.group_channels, rows,
                                  grid.groups[0] * grid.groups[1]);
    if (cldf_conv_wants_data(p))
        reserve_columns(call, b, rows);
}

static void run_batch(cldf_call *call, pass *b, bool is_first)
{
    const cldf_conv_problem *p = &b->layer.problem;
    const int64_t rows = b->batches.batch.images * b->batches.batch.rows;
    if (cldf_conv_wants_data(p))
        for (int64_t first = 0; first < rows && call->status == CLDF_OK; first += b->chunk_rows)
            data_gradients(
                call, b,
                (cldf_rows){(int32_t)first, (int32_t)cldf_min(b->chunk_rows, rows - first)});
    if (p->grad_weight.present)
        add_to_weight_sums(call, b, !is_first);
    if (p->grad_bias.present)
        add_to_bias_sums(call, b, !is_first);
}

static void add_tensors(const cldf_call *call, pass *b)
{
    const cldf_cpu_layer *layer = &b->layer;
    const cldf_conv_problem *p = &layer->problem;
    const cldf_image input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_use input_use = {cldf_conv_reads_input(p) ? CLDF_READ : CLDF_UNUSED,
                                layer->input_staging, CLDF_CPU_VEC, CLDF_ANY_SPACING};
    b->input = cldf_batches_add(&b->batches, &input, input_use);

    const cldf_image output = cldf_image_of_view(&p->output, 1, p->groups);
    const cldf_staging padded = {layer->real, p->group_outputs, layer->channels.padded_outputs,
                                 p->groups, false};
    const cldf_use output_use = {CLDF_READ, padded, CLDF_CPU_VEC, CLDF_EVEN_SPACING};
    b->grad_output = cldf_batches_add(&b->batches, &output, output_use);
    if (p->grad_input.present) {
        const cldf_image gradient = cldf_image_of_view(&p->grad_input, 1, p->offset_groups);
        const cldf_use use = {CLDF_WRITTEN, plane_staging(call, layer), CLDF_CPU_VEC,
                              CLDF_ANY_SPACING};
        b->grad_input = cldf_batches_add(&b->batches, &gradient, use);
    }
}

void cldf_cpu_backward(cldf_call *call, const void *problem)
{
    pass b = {.layer = cldf_cpu_layer_of(call, problem)};
    const cldf_conv_problem *p = &b.layer.problem;
    if (cldf_conv_wants_data(p))
        b.weights = cldf_cpu_pack(call, &b.layer, true);
    b.batches = cldf_batches_of(call, &p->sampler);
    add_tensors(call, &b);
    cldf_batches_begin(call, &b.batches);
    reserve_sums(call, &b, b.batches.images * p->sampler.rows);
    while (cldf_batches_next(call, &b.batches))
        run_batch(call, &b, b.batches.first == 0);
    cldf_cpu_finish_sums(call, &b.layer, &b.weight_sums, &b.bias_sums);
}
