/* Arguments of the kernels in this folder. */
#ifndef CLDF_CL_PRIMS_PARAMS_H
#define CLDF_CL_PRIMS_PARAMS_H

#include "common/params.h"

/* The layout of a batch of images whose channels come in equal groups. */
typedef struct cldf_image_strides {
    int64_t image, axis[3], group, channel;
} cldf_image_strides;

/* How an epilogue reads the residual. */
#define CLDF_RESIDUAL_NONE 0
#define CLDF_RESIDUAL_ELEMENTS 1 /* With any strides. */
#define CLDF_RESIDUAL_VECTORS 2  /* Its groups are whole, aligned vectors. */

/* The forms of an epilogue's activation. */
#define CLDF_FORM_NONE 0
#define CLDF_FORM_PIECEWISE 1 /* A slope below 0, then bounds: ReLU, clamp and leaky ReLU. */
#define CLDF_FORM_SILU 2

/* A copy between the caller's images and a staged copy, whose positions are evenly spaced and
 * whose channels are padded with zeros after each segment. */
typedef struct cldf_relayout_params {
    cldf_image_strides given, staged;
    cldf_divisor size[3];
    cldf_divisor given_width, staged_width; /* Channels per group. */
    cldf_divisor padded_segment, staged_channels;
    int32_t segment;
    int32_t first_position,
        positions; /* Of each given image. The staged copy starts at the first. */
} cldf_relayout_params;

#endif
