/* InternImage's TRTDCNv3: input, offset and mask, all channels-last. */
#include "device.h"

#include <inttypes.h>

typedef struct dcn_state {
    cldf_dcn op; /* Without tensors. */
    int32_t group_channels;
} dcn_state;

static OrtStatus *create(void *state, const OrtKernelInfo *info)
{
    dcn_state *self = state;
    cldf_dcn *op = &self->op;
    op->struct_size = sizeof *op;
    const struct {
        const char *name;
        int32_t lowest, *value;
    } required[] = {
        {"kernel_h", 1, &op->kernel[0]},
        {"kernel_w", 1, &op->kernel[1]},
        {"stride_h", 1, &op->window.stride[0]},
        {"stride_w", 1, &op->window.stride[1]},
        {"pad_h", 0, &op->window.pad_begin[0]},
        {"pad_w", 0, &op->window.pad_begin[1]},
        {"dilation_h", 1, &op->window.dilation[0]},
        {"dilation_w", 1, &op->window.dilation[1]},
        {"group", 1, &op->groups},
        {"group_channels", 1, &self->group_channels},
    };
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        *required[i].value = -1;
        TRY(read_integer(info, required[i].name, required[i].lowest, required[i].value));
        if (*required[i].value < 0)
            return fail(ORT_INVALID_ARGUMENT, "attribute %s is missing", required[i].name);
    }
    memcpy(op->window.pad_end, op->window.pad_begin, sizeof op->window.pad_end);

    int32_t remove_center = 0;
    TRY(read_integer(info, "remove_center", 0, &remove_center));
    op->flags = remove_center ? CLDF_DCN_REMOVE_CENTER : 0;

    float scale = 0; /* Which cldeform would take for 1. */
    if (!succeeded(ort->KernelInfoGetAttribute_float(info, "offset_scale", &scale)) || scale == 0)
        return fail(ORT_INVALID_ARGUMENT, "attribute offset_scale must be a float other than 0");
    op->offset_scale = scale;
    return NULL;
}

static OrtStatus *compute(void *state, const node_run *run)
{
    const dcn_state *self = state;
    cldf_dcn op = self->op;
    op.input = run->inputs[0];
    op.offset = run->inputs[1];
    op.mask = run->inputs[2];
    cldf_tensor output = {0};
    TRY(from_cldeform(cldf_dcn_shape(&op, &output)));
    if (op.input->shape[3] != (int64_t)op.groups * self->group_channels)
        return fail(ORT_INVALID_ARGUMENT,
                    "input has %" PRId64 " channels, but group is %d and group_channels is %d",
                    op.input->shape[3], op.groups, self->group_channels);

    cldf_context *ctx = NULL;
    cldf_launch launch;
    TRY(device_open(run->device, &ctx, &launch));
    TRY(allocate_output(run, &output));
    return from_cldeform(cldf_dcn_forward(ctx, &op, &output, &launch));
}

const node_kind dcnv3_node = {
    .domain = "mmdeploy",
    .name = "TRTDCNv3",
    .input_count = 3,
    .required_inputs = 3,
    .state_size = sizeof(dcn_state),
    .create = create,
    .compute = compute,
};
