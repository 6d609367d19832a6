/* mmdeploy's MMCVMultiScaleDeformableAttention. Its one attribute, im2col_step, has no effect on
 * the result. */
#include "device.h"

#include <inttypes.h>

enum { VALUE, SHAPES, STARTS, LOCATIONS, WEIGHTS, INPUT_COUNT };

static bool holds_integers(const cldf_tensor *tensor)
{
    return tensor->dtype == CLDF_I64 || tensor->dtype == CLDF_I32;
}

static void widen(const cldf_tensor *tensor, size_t count, int64_t *values)
{
    const void *data = (const void *)tensor->memory.offset; /* NOLINT(performance-no-int-to-ptr) */
    for (size_t i = 0; i < count; i++)
        values[i] =
            tensor->dtype == CLDF_I64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
}

static OrtStatus *attend(const node_run *run, const cldf_deform_attn *op)
{
    cldf_tensor output = {0};
    cldf_context *ctx = NULL;
    cldf_launch launch;
    TRY(from_cldeform(cldf_deform_attn_shape(op, &output)));
    TRY(device_open(run->device, &ctx, &launch));
    TRY(allocate_output(run, &output));
    return from_cldeform(cldf_deform_attn_forward(ctx, op, &output, &launch));
}

static OrtStatus *compute(void *state, const node_run *run)
{
    (void)state;
    const cldf_tensor *shapes = run->inputs[SHAPES], *starts = run->inputs[STARTS];
    if (!holds_integers(shapes) || shapes->rank != 2 || !shapes->shape[0] || shapes->shape[1] != 2)
        return fail(ORT_INVALID_ARGUMENT,
                    "value_spatial_shapes must be int64 or int32, with shape (levels, 2)");
    if (!holds_integers(starts) || starts->rank != 1 || starts->shape[0] != shapes->shape[0])
        return fail(ORT_INVALID_ARGUMENT,
                    "value_level_start_index must be int64 or int32, with shape (%" PRId64 ")",
                    shapes->shape[0]);

    const size_t count = (size_t)shapes->shape[0];
    int64_t *levels = calloc(count, 3 * sizeof *levels);
    if (!levels)
        return fail(ORT_FAIL, "out of host memory for %zu levels", count);
    widen(shapes, 2 * count, levels);
    widen(starts, count, levels + 2 * count);
    OrtStatus *status =
        attend(run, &CLDF_INIT(cldf_deform_attn, .value = run->inputs[VALUE],
                               .locations = run->inputs[LOCATIONS], .weights = run->inputs[WEIGHTS],
                               .level_count = count, .level_shapes = levels,
                               .level_starts = levels + 2 * count));
    free(levels);
    return status;
}

const node_kind mmcv_attention_node = {
    .domain = "mmdeploy",
    .name = "MMCVMultiScaleDeformableAttention",
    .input_count = INPUT_COUNT,
    .required_inputs = INPUT_COUNT,
    .compute = compute,
};
