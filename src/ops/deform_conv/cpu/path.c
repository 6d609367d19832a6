/* The path for CPUs: work-items with private blocks and register tiles, and no barriers or atomics.
 * Its results repeat bit for bit. */
#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/cpu/backward.h"
#include "ops/deform_conv/cpu/weights.h"
#include "ops/deform_conv/paths.h"

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)flags;
    if (device->family != CLDF_FAMILY_CPU)
        return "the device is not a CPU";
    return cldf_cpu_layer_fits(problem) ? NULL : "the padded weights exceed 2^31 elements";
}

static bool defer(const cldf_call *call, const void *problem)
{
    (void)call;
    const cldf_conv_problem *p = problem;
    return cldf_conv_staging_is_wasteful(p, cldf_dtype_real(p->dtype), cldf_cpu_padded_channels(p));
}

static void forward_batch(cldf_call *call, const cldf_cpu_layer *layer, const cldf_batches *batches,
                          const cldf_image *input, cldf_cpu_matrix weights,
                          const cldf_image *output)
{
    const cldf_sampler *batch = &batches->batch;
    const cldf_epilogue epilogue =
        cldf_epilogue_from(cldf_conv_epilogue(&layer->problem, 1, 1), batches->first);
    const int64_t rows = batch->images * batch->rows;
    const cldf_image_strides layout = cldf_image_vector_strides(input, CLDF_CPU_VEC);
    cldf_spec spec = cldf_cpu_spec(layer, batch, "deform_conv/cpu/forward.cl");
    cldf_define(&spec, "CALLER_TYPE", layer->problem.dtype);
    const cldf_grid grid =
        CLDF_GRID(1, cldf_ceil_div(rows, CLDF_CPU_BLOCK_ROWS),
                  cldf_ceil_div(layer->channels.padded_outputs, CLDF_CPU_BLOCK_WIDTH),
                  layer->channels.groups);
    CLDF_LAUNCH_WITH_EPILOGUE(
        call, &epilogue, &spec, "cpu_forward", grid, CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span),
        CLDF_VALUE(layout), CLDF_VALUE(layer->channels), CLDF_MATRIX_ARGS(weights),
        CLDF_EPILOGUE_ARGS(output->span), CLDF_VALUE(output->stride), CLDF_INT(rows));
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_cpu_layer layer = cldf_cpu_layer_of(call, problem);
    const cldf_conv_problem *p = &layer.problem;
    const cldf_cpu_matrix weights = cldf_cpu_pack(call, &layer, false);
    const cldf_image inputs = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_image outputs = cldf_image_of_view(&p->output, 1, 1);
    const cldf_use use = {CLDF_READ, layer.input_staging, CLDF_CPU_VEC, CLDF_ANY_SPACING};
    cldf_batches batches = cldf_batches_of(call, &p->sampler);
    const cldf_image *input = cldf_batches_add(&batches, &inputs, use);
    const cldf_image *output = cldf_batches_add_in_place(&batches, &outputs);
    cldf_batches_begin(call, &batches);
    while (cldf_batches_next(call, &batches))
        forward_batch(call, &layer, &batches, input, weights, output);
}

const cldf_path cldf_conv_cpu_path = {
    .name = "cpu", .decline = decline, .defer = defer, .run = {forward, cldf_cpu_backward}};
