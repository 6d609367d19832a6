/* ONNX's DeformConv, and mmdeploy's MMCVDeformConv2d and MMCVModulatedDeformConv2d. */
#include "conv.h"

#include "device.h"
#include "plans.h"

#include <inttypes.h>
#include <stdatomic.h>

/* Where a node has each operand after the input. */
typedef struct input_order {
    size_t offset, mask, weight, bias;
} input_order;

static const input_order onnx_order = {.weight = 1, .offset = 2, .bias = 3, .mask = 4};
static const input_order mmcv_order = {.offset = 1, .weight = 2, .mask = 3, .bias = 4};
static const input_order mmcv_modulated_order = {.offset = 1, .mask = 2, .weight = 3, .bias = 4};

typedef struct conv_state {
    input_order order;
    conv_attributes attributes;
    plan_cache *plans;   /* If the weight is constant. */
    OrtKernelInfo *info; /* Of a standard node, for the runtime's own kernel. */
    atomic_bool has_warned;
} conv_state;

static OrtStatus *read_groups(const OrtKernelInfo *info, const char *name, integers *out)
{
    *out = (integers){.name = name, .count = 1, .values = {1}};
    return read_integer(info, name, 1, out->values);
}

static OrtStatus *set_order(conv_state *self, const OrtKernelInfo *info, input_order order)
{
    self->order = order;
    /* To the runtime, an initializer that a feed can override is not constant. */
    int is_constant = 0;
    const OrtValue *weight = NULL;
    TRY(ort->KernelInfoGetConstantInput_tensor(info, order.weight, &is_constant, &weight));
    self->plans = is_constant ? plans_create() : NULL;
    return is_constant && !self->plans ? fail(ORT_FAIL, "out of host memory") : NULL;
}

static OrtStatus *create_standard(void *state, const OrtKernelInfo *info)
{
    conv_state *self = state;
    conv_attributes *attributes = &self->attributes;
    TRY(set_order(self, info, onnx_order));
    TRY(read_integers(info, "kernel_shape", 1, &attributes->kernel_shape));
    TRY(read_integers(info, "strides", 1, &attributes->strides));
    TRY(read_integers(info, "dilations", 1, &attributes->dilations));
    TRY(read_integers(info, "pads", 0, &attributes->pads));
    TRY(read_groups(info, "group", &attributes->group));
    TRY(read_groups(info, "offset_group", &attributes->offset_group));
    return ort->CopyKernelInfo(info, &self->info);
}

/* Height and width. mmcv's functions also take one number for both. */
static OrtStatus *make_pair(integers *list)
{
    if (list->count > 2)
        return fail(ORT_INVALID_ARGUMENT, "attribute %s has %zu values, but must have 2",
                    list->name, list->count);
    if (list->count == 1)
        list->values[list->count++] = list->values[0];
    return NULL;
}

/* A pair, or as MMCVDeformConv2d is exported: top, bottom, left, right. */
static OrtStatus *order_padding(integers *list)
{
    const int32_t *v = list->values;
    if (list->count == 4) {
        *list = (integers){list->name, 4, {v[0], v[2], v[1], v[3]}};
        return NULL;
    }
    TRY(make_pair(list));
    *list = (integers){list->name, 4, {v[0], v[1], v[0], v[1]}};
    return NULL;
}

static OrtStatus *create_mmcv_with(conv_state *self, const OrtKernelInfo *info, input_order order)
{
    conv_attributes *attributes = &self->attributes;
    TRY(set_order(self, info, order));
    TRY(read_integers(info, "stride", 1, &attributes->strides));
    TRY(make_pair(&attributes->strides));
    TRY(read_integers(info, "dilation", 1, &attributes->dilations));
    TRY(make_pair(&attributes->dilations));
    TRY(read_integers(info, "padding", 0, &attributes->pads));
    TRY(order_padding(&attributes->pads));
    TRY(read_groups(info, "groups", &attributes->group));
    return read_groups(info, "deform_groups", &attributes->offset_group);
}

static OrtStatus *create_mmcv(void *state, const OrtKernelInfo *info)
{
    return create_mmcv_with(state, info, mmcv_order);
}

static OrtStatus *create_mmcv_modulated(void *state, const OrtKernelInfo *info)
{
    return create_mmcv_with(state, info, mmcv_modulated_order);
}

static void destroy(void *state)
{
    conv_state *self = state;
    plans_destroy(self->plans);
    ort->ReleaseKernelInfo(self->info);
}

static OrtStatus *check_count(const integers *list, size_t per_axis, size_t axes)
{
    if (!list->count || list->count == per_axis * axes)
        return NULL;
    return fail(ORT_INVALID_ARGUMENT, "attribute %s has %zu values, but input has %zu spatial axes",
                list->name, list->count, axes);
}

static OrtStatus *set_window(const conv_attributes *attributes, cldf_deform_conv *op)
{
    if (op->input->rank < 3 || op->input->rank > 5)
        return fail(ORT_INVALID_ARGUMENT, "input has %u axes, but must have 3, 4 or 5",
                    op->input->rank);
    const size_t axes = op->input->rank - 2;
    TRY(check_count(&attributes->kernel_shape, 1, axes));
    TRY(check_count(&attributes->strides, 1, axes));
    TRY(check_count(&attributes->dilations, 1, axes));
    TRY(check_count(&attributes->pads, 2, axes));
    /* An absent attribute has zeros, which are cldeform's defaults too. */
    for (size_t axis = 0; axis < axes; axis++) {
        op->window.stride[axis] = attributes->strides.values[axis];
        op->window.dilation[axis] = attributes->dilations.values[axis];
        op->window.pad_begin[axis] = attributes->pads.values[axis];
        op->window.pad_end[axis] = attributes->pads.values[axes + axis];
    }
    return NULL;
}

/* cldeform takes these sizes from the shapes, which cldf_deform_conv_shape has bounded. A node that
 * states others is faulty. */
static OrtStatus *check_stated_sizes(const conv_attributes *attributes, const cldf_deform_conv *op)
{
    const size_t axes = op->input->rank - 2;
    const int64_t *weight = op->weight->shape;
    int64_t per_group = (int64_t)axes;
    for (size_t axis = 0; axis < axes; axis++) {
        const int32_t stated = attributes->kernel_shape.values[axis];
        if (stated && stated != weight[2 + axis])
            return fail(ORT_INVALID_ARGUMENT, "kernel_shape[%zu] is %d, but weight has %" PRId64,
                        axis, stated, weight[2 + axis]);
        per_group *= weight[2 + axis];
    }
    const integers *group = &attributes->group, *offset_group = &attributes->offset_group;
    if (weight[1] * group->values[0] != op->input->shape[1])
        return fail(ORT_INVALID_ARGUMENT,
                    "%s is %d, but input has %" PRId64 " channels and weight takes %" PRId64,
                    group->name, group->values[0], op->input->shape[1], weight[1]);
    if (op->offset->rank == op->input->rank &&
        per_group * offset_group->values[0] != op->offset->shape[1])
        return fail(ORT_INVALID_ARGUMENT,
                    "%s is %d, but offset has %" PRId64 " channels and a group takes %" PRId64,
                    offset_group->name, offset_group->values[0], op->offset->shape[1], per_group);
    return NULL;
}

static OrtStatus *convolve(void *state, const node_run *run)
{
    conv_state *self = state;
    const input_order *order = &self->order;
    cldf_deform_conv op =
        CLDF_INIT(cldf_deform_conv, .input = run->inputs[0], .offset = run->inputs[order->offset],
                  .mask = run->inputs[order->mask], .weight = run->inputs[order->weight],
                  .bias = run->inputs[order->bias]);
    cldf_tensor output = {0};
    TRY(set_window(&self->attributes, &op));
    TRY(from_cldeform(cldf_deform_conv_shape(&op, &output)));
    TRY(check_stated_sizes(&self->attributes, &op));

    cldf_context *ctx = NULL;
    cldf_launch launch;
    TRY(device_open(run->device, &ctx, &launch));
    TRY(allocate_output(run, &output));
    return from_cldeform(self->plans ? plans_convolve(self->plans, ctx, &op, &output, &launch)
                                     : cldf_deform_conv_forward(ctx, &op, &output, &launch));
}

static OrtStatus *compute_standard(void *state, const node_run *run)
{
    conv_state *self = state;
    OrtStatus *status = convolve(self, run);
    if (!status || !succeeded(run_builtin_conv(self->info, &self->attributes, run)))
        return status;
    if (!atomic_exchange(&self->has_warned, true))
        log_line(ORT_LOGGING_LEVEL_WARNING, "DeformConv runs on ONNX Runtime's own kernel: %s",
                 ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    return NULL;
}

const node_kind deform_conv_node = {
    .domain = "",
    .name = "DeformConv",
    .input_count = 5,
    .required_inputs = 3,
    .state_size = sizeof(conv_state),
    .create = create_standard,
    .compute = compute_standard,
    .destroy = destroy,
};

const node_kind mmcv_deform_conv_node = {
    .domain = "mmdeploy",
    .name = "MMCVDeformConv2d",
    .input_count = 3,
    .required_inputs = 3,
    .state_size = sizeof(conv_state),
    .create = create_mmcv,
    .compute = convolve,
    .destroy = destroy,
};

const node_kind mmcv_modulated_deform_conv_node = {
    .domain = "mmdeploy",
    .name = "MMCVModulatedDeformConv2d",
    .input_count = 5,
    .required_inputs = 4,
    .state_size = sizeof(conv_state),
    .create = create_mmcv_modulated,
    .compute = convolve,
    .destroy = destroy,
};
