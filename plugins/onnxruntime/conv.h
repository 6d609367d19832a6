/* What the three convolution nodes keep. */
#ifndef CLDF_ONNXRUNTIME_CONV_H
#define CLDF_ONNXRUNTIME_CONV_H

#include "node.h"

/* As ONNX's DeformConv has them: pads holds every axis's beginning, then every axis's end. */
typedef struct conv_attributes {
    integers kernel_shape, strides, dilations, pads, group, offset_group;
} conv_attributes;

/* Runs a standard DeformConv on the runtime's own kernel. Fails if there is none, or it refuses. */
OrtStatus *run_builtin_conv(const OrtKernelInfo *info, const conv_attributes *attributes,
                            const node_run *run);

#endif
