/* A deformable convolution after validation. */
#ifndef CLDF_OPS_DEFORM_CONV_PROBLEM_H
#define CLDF_OPS_DEFORM_CONV_PROBLEM_H

#include "prims/epilogue.h"
#include "sampling/budget.h"

typedef struct cldf_conv_problem {
    cldf_sliding window;
    uint32_t dtype;
    int64_t images, channels, outputs, taps;
    int64_t groups, offset_groups;
    int64_t group_channels, group_outputs; /* Per weight group. */
    cldf_view input, offset, mask, weight, bias, residual;
    cldf_view output; /* In the backward pass, its gradient. */
    cldf_view grad_input, grad_offset, grad_mask, grad_weight, grad_bias;
    cldf_activation activation;
    cldf_sampler sampler; /* Its groups are the offset groups. */
} cldf_conv_problem;

/* Reads only the input, the weight and the window. shape gets the input's rank of entries. */
cldf_status cldf_conv_parse_shape(const cldf_deform_conv *op, cldf_conv_problem *problem,
                                  int64_t *shape);
/* For the forward pass, grads is NULL. */
cldf_status cldf_conv_parse(const cldf_deform_conv *op, const cldf_tensor *output,
                            const cldf_deform_conv_grads *grads, cldf_conv_problem *problem);

/* Of all images, for kernels that see the outputs in `groups`, as vectors of `vec` channels. */
cldf_epilogue cldf_conv_epilogue(const cldf_conv_problem *p, int64_t groups, int vec);

static inline bool cldf_conv_wants_coordinates(const cldf_conv_problem *p)
{
    return p->grad_offset.present || p->grad_mask.present;
}

static inline bool cldf_conv_wants_data(const cldf_conv_problem *p)
{
    return p->grad_input.present || cldf_conv_wants_coordinates(p);
}

/* In the backward pass. */
static inline bool cldf_conv_reads_input(const cldf_conv_problem *p)
{
    return p->grad_weight.present || cldf_conv_wants_coordinates(p);
}

/* Whether the caller's images or points need 64-bit offsets. Staged copies may need them too. */
static inline bool cldf_conv_has_wide_tensors(const cldf_device *device, const cldf_conv_problem *p)
{
    return device->always_wide || p->sampler.wide || cldf_view_is_wide(&p->input) ||
           cldf_view_is_wide(&p->output) || cldf_view_is_wide(&p->grad_input);
}

/* The input's gradient if it is NCHW, and otherwise NULL. A pass may stage the input in its memory,
 * if it writes no image's gradient until it has done with that image. */
static inline const cldf_view *cldf_conv_spare_gradient(const cldf_conv_problem *p)
{
    const cldf_view *gradient = &p->grad_input;
    const bool keeps_images_apart =
        gradient->shape[0] == 1 || gradient->stride[0] * gradient->shape[0] == gradient->count;
    return gradient->present && gradient->stride[1] != 1 && keeps_images_apart ? gradient : NULL;
}

/* Whether a copy of one input image with this type and padded number of channels would be both
 * large and out of all proportion to the call, as with one channel and a long stride. A path that
 * reads the input in place is then faster, and needs no such memory. */
bool cldf_conv_staging_is_wasteful(const cldf_conv_problem *p, uint32_t dtype, int64_t channels);

#endif
