/* Our DeformConv hides the runtime's own. This reaches that one for what cldeform cannot run, such
 * as f64 on a GPU without it, so that registering the library never breaks a model. */
#include "conv.h"

enum { INPUT, WEIGHT, OFFSET, ATTRIBUTE_COUNT = 6, FIRST_OPSET = 19 };

static OrtStatus *copy_attribute(const integers *list, OrtOpAttrType type, OrtOpAttr **copy)
{
    int64_t values[MAX_INTEGERS];
    for (size_t i = 0; i < list->count; i++)
        values[i] = list->values[i];
    return ort->CreateOpAttr(list->name, values, (int)list->count, type, copy);
}

static OrtStatus *create_op(const OrtKernelInfo *info, const conv_attributes *attributes,
                            ONNXTensorElementDataType type, size_t input_count, OrtOp **op)
{
    const integers *all[ATTRIBUTE_COUNT] = {&attributes->kernel_shape, &attributes->strides,
                                            &attributes->dilations,    &attributes->pads,
                                            &attributes->group,        &attributes->offset_group};
    OrtOpAttr *copies[ATTRIBUTE_COUNT] = {0};
    int count = 0;
    OrtStatus *status = NULL;
    for (size_t i = 0; i < ATTRIBUTE_COUNT && !status; i++) {
        const bool is_one = all[i] == &attributes->group || all[i] == &attributes->offset_group;
        if (all[i]->count)
            status = copy_attribute(all[i], is_one ? ORT_OP_ATTR_INT : ORT_OP_ATTR_INTS,
                                    &copies[count++]);
    }
    if (!status)
        status = ort->CreateOp(info, "DeformConv", "", FIRST_OPSET, (const char *[]){"T"}, &type, 1,
                               (const OrtOpAttr *const *)copies, count, (int)input_count, 1, op);
    for (int i = 0; i < count; i++)
        ort->ReleaseOpAttr(copies[i]);
    return status;
}

static OrtStatus *invoke(const OrtOp *op, const node_run *run, size_t input_count)
{
    const OrtValue *inputs[MAX_INPUTS] = {0};
    for (size_t i = 0; i < input_count; i++)
        TRY(ort->KernelContext_GetInput(run->context, i, &inputs[i]));
    /* The kernel checks that its output has the positions of the offsets. */
    cldf_tensor result = *run->inputs[OFFSET];
    result.shape[1] = run->inputs[WEIGHT]->shape[0];
    OrtValue *output = NULL;
    TRY(ort->KernelContext_GetOutput(run->context, 0, result.shape, result.rank, &output));
    return ort->InvokeOp(run->context, op, inputs, (int)input_count, &output, 1);
}

OrtStatus *run_builtin_conv(const OrtKernelInfo *info, const conv_attributes *attributes,
                            const node_run *run)
{
    size_t input_count = 0;
    TRY(ort->KernelContext_GetInputCount(run->context, &input_count));
    OrtOp *op = NULL;
    TRY(create_op(info, attributes, float_types[run->inputs[INPUT]->dtype], input_count, &op));
    OrtStatus *status = invoke(op, run, input_count);
    ort->ReleaseOp(op);
    return status;
}
