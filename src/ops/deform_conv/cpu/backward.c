#include "ops/deform_conv/cpu/backward.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/cpu/weights.h"

/* The columns that each core should find in its caches. */
static const cldf_choice chunk_kib[] = {{{256}}, {{512}}, {{1024}}, {{2048}}, {{4096}}};
static const cldf_knob chunk_knob = {"conv.cpu.chunk_kib", chunk_kib, CLDF_COUNT(chunk_kib), 3};

typedef struct pass {
    cldf_cpu_plan plan;
    cldf_cpu_matrix weights;
    cldf_span columns;
    int64_t chunk_rows;
    cldf_partials weight_sums, bias_sums;
    /* The batch in hand. */
    cldf_sampler batch;
    cldf_image input, grad_output, grad_input;
} pass;

static cldf_cpu_matrix gradients_of(const pass *b)
{
    return (cldf_cpu_matrix){b->grad_output.span, cldf_image_pitch(&b->grad_output)};
}

static int64_t padded_channels(const cldf_cpu_plan *plan)
{
    return (int64_t)plan->channels.groups * plan->channels.per_group.value;
}

/* Each plane of the input's gradient is one work-item's. Every plane locates all samples again, so
 * they are as wide as they can be while every core gets one. */
static cldf_staging plane_staging(const cldf_call *call, const cldf_cpu_plan *plan)
{
    const int64_t vectors = plan->channels.per_offset_group.value / CLDF_CPU_VEC;
    const int64_t groups = plan->problem.offset_groups;
    int64_t cuts = cldf_min(vectors, cldf_ceil_div(call->device->compute_units, groups));
    while (vectors % cuts != 0)
        cuts++;
    cldf_staging staging = plan->input_staging;
    staging.groups = groups * cuts;
    staging.planar = true;
    return staging;
}

static void reserve_columns(cldf_call *call, pass *b, int64_t rows)
{
    const int64_t row_bytes =
        b->plan.problem.taps * padded_channels(&b->plan) * cldf_dtype_size(b->plan.real);
    const int64_t wanted =
        (int64_t)cldf_call_choice(call, &chunk_knob).value[0] * 1024 * call->device->compute_units;
    const int64_t blocks = cldf_max(1, wanted / row_bytes / CLDF_CPU_BLOCK_ROWS);
    const int64_t room = cldf_min(cldf_call_scratch_left(call) / 2, INT32_MAX) / row_bytes;
    b->chunk_rows = cldf_clamp(blocks * CLDF_CPU_BLOCK_ROWS, 1, cldf_min(rows, room));
    b->columns = cldf_call_scratch(call, b->chunk_rows * row_bytes);
}

static void data_gradients(cldf_call *call, const pass *b, cldf_rows rows)
{
    const cldf_sampler *batch = &b->batch;
    const cldf_spec spec = cldf_cpu_spec(&b->plan, batch, "deform_conv/cpu/data.cl");
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_image_strides layout = cldf_image_vector_strides(&b->input, CLDF_CPU_VEC);
    CLDF_LAUNCH(call, &spec, "cpu_columns",
                CLDF_GRID(1, batch->taps, cldf_ceil_div(rows.count, CLDF_CPU_BLOCK_ROWS), 1),
                CLDF_POINT_ARGS(batch), CLDF_MATRIX_ARGS(gradients), CLDF_VALUE(b->plan.channels),
                CLDF_MATRIX_ARGS(b->weights), CLDF_SPAN(b->columns), CLDF_SPAN(b->input.span),
                CLDF_VALUE(layout), CLDF_SLOPE_ARGS(batch), CLDF_VALUE(rows));
    if (!b->plan.problem.grad_input.present)
        return;

    const cldf_image_strides planes = cldf_image_vector_strides(&b->grad_input, CLDF_CPU_VEC);
    const int64_t images =
        (rows.first + rows.count - 1) / batch->rows - rows.first / batch->rows + 1;
    CLDF_LAUNCH(call, &spec, "cpu_scatter", CLDF_GRID(1, b->grad_input.groups, images, 1),
                CLDF_POINT_ARGS(batch), CLDF_VALUE(b->plan.channels), CLDF_SPAN(b->columns),
                CLDF_SPAN(b->grad_input.span), CLDF_VALUE(planes),
                CLDF_INT(b->grad_input.width / CLDF_CPU_VEC), CLDF_VALUE(rows));
}

/* The third axis, the shares, is left at 1. */
static cldf_grid weight_grid(const cldf_cpu_plan *plan)
{
    const cldf_cpu_channels *channels = &plan->channels;
    const int64_t column_blocks =
        plan->depthwise ? 1 : cldf_ceil_div(channels->padded_outputs, CLDF_CPU_BLOCK_WIDTH);
    return CLDF_GRID(
        1, cldf_ceil_div(plan->problem.taps * channels->per_group.value, CLDF_CPU_WEIGHT_DEPTH),
        column_blocks * channels->groups, 1);
}

static void add_to_weight_sums(cldf_call *call, const pass *b, bool add)
{
    const cldf_spec spec = cldf_cpu_spec(&b->plan, &b->batch, "deform_conv/cpu/weight_gradient.cl");
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_image_strides layout = cldf_image_vector_strides(&b->input, CLDF_CPU_VEC);
    cldf_grid grid = weight_grid(&b->plan);
    grid.groups[2] = b->weight_sums.layout.splits;
    CLDF_LAUNCH(call, &spec, "cpu_weight_gradient", grid, CLDF_POINT_ARGS(&b->batch),
                CLDF_MATRIX_ARGS(gradients), CLDF_VALUE(b->plan.channels), CLDF_SPAN(b->input.span),
                CLDF_VALUE(layout), CLDF_SPAN(b->weight_sums.span),
                CLDF_LONG(b->weight_sums.layout.split_stride),
                CLDF_INT(b->batch.images * b->batch.rows), CLDF_INT(add));
}

static void add_to_bias_sums(cldf_call *call, const pass *b, bool add)
{
    cldf_spec spec = {.file = "deform_conv/cpu/bias_gradient.cl"};
    cldf_define(&spec, "DTYPE", b->plan.real);
    cldf_define(&spec, "VEC", CLDF_CPU_VEC);
    const cldf_cpu_matrix gradients = gradients_of(b);
    const cldf_partials *sums = &b->bias_sums;
    CLDF_LAUNCH(call, &spec, "cpu_bias_gradient", CLDF_GRID(1, sums->layout.splits, 1, 1),
                CLDF_MATRIX_ARGS(gradients), CLDF_INT(b->batch.images * b->batch.rows),
                CLDF_SPAN(sums->span), CLDF_INT(sums->layout.split_stride / CLDF_CPU_VEC),
                CLDF_INT(add));
}

/* For batches of up to `rows` rows. */
static void reserve_sums(cldf_call *call, pass *b, int64_t rows)
{
    const cldf_conv_problem *p = &b->plan.problem;
    const cldf_grid grid = weight_grid(&b->plan);
    if (p->grad_bias.present)
        b->bias_sums = cldf_cpu_reserve_sums(call, &b->plan, 1, rows, 1);
    if (p->grad_weight.present)
        b->weight_sums =
            cldf_cpu_reserve_sums(call, &b->plan, p->taps * b->plan.weights.group_channels, rows,
                                  grid.groups[0] * grid.groups[1]);
    if (cldf_conv_wants_data(p))
        reserve_columns(call, b, rows);
}

static void run_batch(cldf_call *call, pass *b, bool is_first)
{
    const cldf_conv_problem *p = &b->plan.problem;
    const int64_t rows = b->batch.images * b->batch.rows;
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

static void run_batches(cldf_call *call, pass *b)
{
    const cldf_cpu_plan *plan = &b->plan;
    const cldf_conv_problem *p = &plan->problem;
    const cldf_image plain_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image plain_output = cldf_image_of_view(&p->output, 1, p->groups);
    const cldf_image plain_gradient = p->grad_input.present
                                          ? cldf_image_of_view(&p->grad_input, 1, p->offset_groups)
                                          : plain_input;
    const cldf_staging output_staging = {plan->real, p->group_outputs,
                                         plan->channels.padded_outputs, p->groups, false};
    cldf_operand input =
        cldf_operand_of(&plain_input, p->images, plan->input_staging, CLDF_CPU_VEC, false);
    cldf_operand output = cldf_operand_of(&plain_output, p->images, output_staging,
                                          (int)cldf_max(CLDF_CPU_VEC, plan->tile_width / 2), true);
    cldf_operand gradient =
        cldf_operand_of(&plain_gradient, p->images, plane_staging(call, plan), CLDF_CPU_VEC, false);
    input.needs_copy &= p->grad_weight.present || cldf_conv_wants_coordinates(p);
    gradient.needs_copy &= p->grad_input.present;

    cldf_sampler sampler = p->sampler;
    const int64_t images = cldf_sampler_batch_size(
        call, &sampler,
        cldf_operand_bytes(&input) + cldf_operand_bytes(&output) + cldf_operand_bytes(&gradient));
    sampler.wide |= cldf_operand_reserve(call, &input, images);
    sampler.wide |= cldf_operand_reserve(call, &output, images);
    sampler.wide |= cldf_operand_reserve(call, &gradient, images);
    reserve_sums(call, b, images * sampler.rows);

    for (int64_t first = 0; first < p->images && call->status == CLDF_OK; first += images) {
        b->batch = cldf_sampler_batch(&sampler, first, images);
        b->input = cldf_operand_load(call, &input, first, b->batch.images);
        b->grad_output = cldf_operand_load(call, &output, first, b->batch.images);
        b->grad_input = cldf_operand_at(&gradient, first);
        run_batch(call, b, first == 0);
        cldf_operand_store(call, &gradient, first, b->batch.images);
    }
}

void cldf_cpu_backward(cldf_call *call, const void *problem)
{
    pass b = {.plan = cldf_cpu_plan_of(call, problem)};
    const cldf_conv_problem *p = &b.plan.problem;
    if (cldf_conv_wants_data(p))
        b.weights = cldf_cpu_pack(call, &b.plan, true);
    run_batches(call, &b);
    cldf_cpu_finish_sums(call, &b.plan, &b.weight_sums, &b.bias_sums);
}
