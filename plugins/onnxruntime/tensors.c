/* Views ONNX Runtime's tensors, which are dense and in host memory, as cldeform's. */
#include "node.h"

const ONNXTensorElementDataType float_types[FLOAT_TYPE_COUNT] = {
    [CLDF_F32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
    [CLDF_F16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    [CLDF_BF16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
    [CLDF_F64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
};

static OrtStatus *describe(const OrtTensorTypeAndShapeInfo *info, size_t index, cldf_tensor *view)
{
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    TRY(ort->GetTensorElementType(info, &type));
    uint32_t dtype = 0;
    while (dtype < FLOAT_TYPE_COUNT && float_types[dtype] != type)
        dtype++;
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32)
        dtype = CLDF_I32;
    else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
        dtype = CLDF_I64;
    else if (dtype == FLOAT_TYPE_COUNT)
        return fail(ORT_INVALID_ARGUMENT,
                    "input %zu has ONNX's element type %d, which no node takes", index, type);

    size_t rank = 0;
    TRY(ort->GetDimensionsCount(info, &rank));
    if (rank > CLDF_MAX_RANK)
        return fail(ORT_INVALID_ARGUMENT, "input %zu has %zu axes, which is too many", index, rank);
    *view = (cldf_tensor){.dtype = dtype, .rank = (uint32_t)rank};
    return ort->GetDimensions(info, view->shape, rank);
}

static OrtStatus *point_at(OrtValue *value, cldf_tensor *view)
{
    void *data = NULL;
    TRY(ort->GetTensorMutableData(value, &data));
    view->memory = (cldf_memory){.kind = CLDF_MEMORY_HOST, .offset = (uintptr_t)data};
    return NULL;
}

OrtStatus *view_input(const OrtKernelContext *context, size_t index, cldf_tensor *view,
                      const cldf_tensor **input)
{
    *input = NULL;
    size_t count = 0;
    const OrtValue *value = NULL;
    TRY(ort->KernelContext_GetInputCount(context, &count));
    if (index < count)
        TRY(ort->KernelContext_GetInput(context, index, &value));
    if (!value)
        return NULL;

    OrtTensorTypeAndShapeInfo *info = NULL;
    TRY(ort->GetTensorTypeAndShape(value, &info));
    OrtStatus *status = describe(info, index, view);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    *input = view;
    /* This version of the API has no getter for constant data. */
    return status ? status : point_at((OrtValue *)value, view);
}

OrtStatus *allocate_output(const node_run *run, cldf_tensor *output)
{
    OrtValue *value = NULL;
    TRY(ort->KernelContext_GetOutput(run->context, 0, output->shape, output->rank, &value));
    output->dtype = run->inputs[0]->dtype;
    return point_at(value, output);
}
