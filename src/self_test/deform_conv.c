/* The quiz of deformable convolution: dense in each layout, depthwise, grouped, and for rings.
 * The path "halo" gets narrow offset groups instead. */
#include "self_test/quiz.h"

#include "engines/ring.h"
#include "ops/deform_conv/paths.h"
#include "runtime/context.h"

#include <string.h>

enum { IMAGES = 2, HEIGHT = 5, TAPS = 9 };
enum { NCHW, CHANNELS_LAST, DEPTHWISE, GROUPED, SMALL_GROUPS, SHORT_RING, RING, PROBLEMS };

typedef struct layer {
    int channels, filters, groups;
    bool is_wider;  /* Its planes are whole vectors, and its rows more than a folded tile has. */
    bool is_narrow; /* Whether every 8 channels have offsets of their own. */
    cldf_quiz_tensor *input, *offset, *mask, *weight, *bias, *upstream, *output;
    cldf_quiz_tensor *grad_input, *grad_offset, *grad_mask, *grad_weight, *grad_bias;
} layer;

static int offset_groups(const layer *l)
{
    return l->is_narrow ? l->channels / 8 : 1;
}

static int image_width(const layer *l)
{
    return l->is_wider ? 8 : 6;
}

/* The terms that one sample of one channel adds to every result. */
static void add_sample(const layer *l, int image, int pixel, int tap, int channel)
{
    const int pixels = HEIGHT * image_width(l);
    const int group = (image * l->channels + channel) / (l->channels / offset_groups(l));
    const int point = (group * TAPS + tap) * pixels + pixel;
    const int dy = 2 * point - pixel, dx = dy + pixels;
    const int row = pixel / image_width(l) + tap / 3 - 1,
              column = pixel % image_width(l) + tap % 3 - 1;
    const int width = l->channels / l->groups, filters = l->filters / l->groups;
    const int first = channel / width * filters, at = (image * l->channels + channel) * pixels;
    const cldf_quiz_plane plane = {l->input->values + at, l->grad_input->values + at, HEIGHT,
                                   image_width(l), 1};
    const double mask = l->mask->values[point];
    for (int filter = first; filter < first + filters; filter++) {
        const int w = (filter * width + channel % width) * TAPS + tap;
        const int out = (image * l->filters + filter) * pixels + pixel;
        const double weight = l->weight->values[w], upstream = l->upstream->values[out];
        const cldf_quiz_sample s =
            cldf_quiz_interpolate(plane, row + l->offset->values[dy],
                                  column + l->offset->values[dx], upstream * weight * mask);
        l->output->values[out] += weight * mask * s.value;
        l->grad_weight->values[w] += upstream * mask * s.value;
        l->grad_mask->values[point] += upstream * weight * s.value;
        l->grad_offset->values[dy] += upstream * weight * mask * s.slope_y;
        l->grad_offset->values[dx] += upstream * weight * mask * s.slope_x;
    }
}

static void work_out(const layer *l)
{
    const int pixels = HEIGHT * image_width(l);
    for (int i = 0; i < IMAGES * l->filters * pixels; i++) {
        l->output->values[i] += l->bias->values[i / pixels % l->filters];
        l->grad_bias->values[i / pixels % l->filters] += l->upstream->values[i];
    }
    for (int i = 0; i < IMAGES * l->channels * pixels; i++)
        for (int tap = 0; tap < TAPS; tap++)
            add_sample(l, i / pixels / l->channels, i % pixels, tap, i / pixels % l->channels);
}

static cldf_status pose_layer(cldf_quiz *quiz, layer l, bool channels_last)
{
    const int64_t points = (int64_t)offset_groups(&l) * TAPS, width = image_width(&l);
    const cldf_quiz_shape image = {{IMAGES, l.channels, HEIGHT, width}, channels_last},
                          output = {{IMAGES, l.filters, HEIGHT, width}, channels_last},
                          offset = {{IMAGES, 2 * points, HEIGHT, width}, false},
                          mask = {{IMAGES, points, HEIGHT, width}, false},
                          weight = {{l.filters, l.channels / l.groups, 3, 3}, false},
                          bias = {{l.filters}, false};
    const uint32_t dtype = quiz->dtype;
    l.input = cldf_quiz_operand(quiz, image, 0, 0.125);
    l.offset = cldf_quiz_operand(quiz, offset, 0, 0.125);
    l.mask = cldf_quiz_operand(quiz, mask, 0.5, 0.03125);
    l.weight = cldf_quiz_operand(quiz, weight, 0, 0.03125);
    l.bias = cldf_quiz_operand(quiz, bias, 0, 0.125);
    l.upstream = cldf_quiz_operand(quiz, output, 0, 0.125);
    l.output = cldf_quiz_result(quiz, "output", CLDF_FORWARD, output, dtype);
    l.grad_input = cldf_quiz_result(quiz, "grads.input", CLDF_BACKWARD, image, dtype);
    l.grad_offset = cldf_quiz_result(quiz, "grads.offset", CLDF_BACKWARD, offset, dtype);
    l.grad_mask = cldf_quiz_result(quiz, "grads.mask", CLDF_BACKWARD, mask, dtype);
    l.grad_weight = cldf_quiz_result(quiz, "grads.weight", CLDF_BACKWARD, weight, dtype);
    l.grad_bias = cldf_quiz_result(quiz, "grads.bias", CLDF_BACKWARD, bias, dtype);
    work_out(&l);

    const cldf_deform_conv op =
        CLDF_INIT(cldf_deform_conv, .window = {.pad_begin = {1, 1}, .pad_end = {1, 1}},
                  .input = &l.input->tensor, .offset = &l.offset->tensor, .mask = &l.mask->tensor,
                  .weight = &l.weight->tensor, .bias = &l.bias->tensor);
    if (quiz->direction == CLDF_FORWARD)
        return cldf_deform_conv_forward(quiz->ctx, &op, &l.output->tensor, &quiz->launch);
    const cldf_deform_conv_grads grads =
        CLDF_INIT(cldf_deform_conv_grads, .input = &l.grad_input->tensor,
                  .offset = &l.grad_offset->tensor, .mask = &l.grad_mask->tensor,
                  .weight = &l.grad_weight->tensor, .bias = &l.grad_bias->tensor);
    return cldf_deform_conv_backward(quiz->ctx, &op, &l.upstream->tensor, &grads, &quiz->launch);
}

/* The paths on tensor cores take layers with many outputs to a ring, if they fill the device. A
 * driver that does not build it fails such calls by itself, and can still be trusted with the
 * others. */
static cldf_status pose_for_ring(cldf_quiz *quiz, bool is_wider)
{
    cldf_device *device = &quiz->ctx->device;
    const char *path = quiz->launch.path;
    const bool may_use_wgmma = strcmp(path, cldf_conv_scatter_path.name) == 0 ||
                               strcmp(path, cldf_conv_binned_path.name) == 0;
    const cldf_engine *mma = cldf_mma_engine(device, quiz->dtype, quiz->launch.flags);
    if ((!may_use_wgmma && strcmp(path, cldf_conv_tensor_path.name) != 0) || !mma ||
        !cldf_ring_engine(device, mma, may_use_wgmma))
        return CLDF_ERROR_UNSUPPORTED;
    const int units = device->compute_units;
    device->compute_units = 1;
    const cldf_status status = pose_layer(
        quiz, (layer){.channels = 64, .filters = 72, .groups = 1, .is_wider = is_wider}, false);
    device->compute_units = units;
    return status == CLDF_ERROR_BUILD ? CLDF_ERROR_UNSUPPORTED : status;
}

static cldf_status pose(cldf_quiz *quiz, int number)
{
    /* Groups of 16 and of 4 channels take different matrix instructions. */
    const layer grouped = {.channels = 64, .filters = 64, .groups = number == GROUPED ? 4 : 16};
    if (number == GROUPED || number == SMALL_GROUPS)
        return strcmp(quiz->launch.path, cldf_conv_grouped_path.name) == 0
                   ? pose_layer(quiz, grouped, true)
                   : CLDF_ERROR_UNSUPPORTED;
    const layer narrow = {.channels = 32, .filters = 32, .groups = 1, .is_narrow = true};
    if (strcmp(quiz->launch.path, cldf_conv_halo_path.name) == 0)
        return number == NCHW || number == CHANNELS_LAST
                   ? pose_layer(quiz, narrow, number == CHANNELS_LAST)
                   : CLDF_ERROR_UNSUPPORTED;
    const layer l = {.channels = 32, .filters = 32, .groups = number == DEPTHWISE ? 32 : 1};
    return number >= SHORT_RING ? pose_for_ring(quiz, number == RING)
                                : pose_layer(quiz, l, number == CHANNELS_LAST);
}

const cldf_quiz_set cldf_quiz_deform_conv = {PROBLEMS, pose};
