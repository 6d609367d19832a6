/* The path for CPUs: work-items with private blocks and register tiles, and no barriers or atomics.
 * Its results repeat bit for bit. */
#include "base/arith.h"
#include "ops/deform_conv/cpu/backward.h"
#include "ops/deform_conv/cpu/weights.h"
#include "ops/deform_conv/paths.h"

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)flags;
    if (device->family != CLDF_FAMILY_CPU)
        return "the device is not a CPU";
    return cldf_cpu_plan_exists(problem) ? NULL : "the padded weights exceed 2^31 elements";
}

static void forward_batch(cldf_call *call, const cldf_cpu_plan *plan, const cldf_sampler *batch,
                          const cldf_image *input, cldf_cpu_matrix weights,
                          const cldf_image *output)
{
    const cldf_view *bias = &plan->problem.bias;
    const int64_t rows = batch->images * batch->rows;
    const cldf_image_strides layout = cldf_image_vector_strides(input, CLDF_CPU_VEC);
    cldf_spec spec = cldf_cpu_spec(plan, batch, "deform_conv/cpu/forward.cl");
    cldf_define(&spec, "STORED_TYPE", plan->problem.dtype);
    const cldf_grid grid = CLDF_GRID(
        1, cldf_ceil_div(rows, CLDF_CPU_BLOCK_ROWS),
        cldf_ceil_div(plan->channels.padded_outputs, CLDF_CPU_BLOCK_WIDTH), plan->channels.groups);
    CLDF_LAUNCH(call, &spec, "cpu_forward", grid, CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span),
                CLDF_VALUE(layout), CLDF_VALUE(plan->channels), CLDF_MATRIX_ARGS(weights),
                CLDF_SPAN(bias->span), CLDF_LONG(bias->stride[0]), CLDF_INT(bias->present),
                CLDF_SPAN(output->span), CLDF_VALUE(output->stride), CLDF_INT(rows));
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_cpu_plan plan = cldf_cpu_plan_of(call, problem);
    const cldf_conv_problem *p = &plan.problem;
    const cldf_cpu_matrix weights = cldf_cpu_pack(call, &plan, false);
    const cldf_image plain_input = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image outputs = cldf_image_of_view(&p->output, 1, 1);
    cldf_operand input =
        cldf_operand_of(&plain_input, p->images, plan.input_staging, CLDF_CPU_VEC, false);
    cldf_sampler sampler = p->sampler;
    const int64_t images = cldf_sampler_batch_size(call, &sampler, cldf_operand_bytes(&input));
    sampler.wide |=
        cldf_operand_reserve(call, &input, images) || outputs.wide || cldf_view_is_wide(&p->bias);

    for (int64_t first = 0; first < p->images && call->status == CLDF_OK; first += images) {
        const cldf_sampler batch = cldf_sampler_batch(&sampler, first, images);
        const cldf_image image = cldf_operand_load(call, &input, first, batch.images);
        const cldf_image output = cldf_image_from(&outputs, first);
        forward_batch(call, &plan, &batch, &image, weights, &output);
    }
}

const cldf_path cldf_conv_cpu_path = {
    .name = "cpu", .decline = decline, .run = {forward, cldf_cpu_backward}};
