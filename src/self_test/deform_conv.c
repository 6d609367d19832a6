/* The quiz of deformable convolution: dense in each layout, and depthwise. */
#include "self_test/quiz.h"

enum { IMAGES = 2, CHANNELS = 32, HEIGHT = 5, WIDTH = 6, PIXELS = HEIGHT * WIDTH, TAPS = 9 };

typedef struct layer {
    int group_width; /* As many channels in as out. */
    cldf_quiz_tensor *input, *offset, *mask, *weight, *bias, *upstream, *output;
    cldf_quiz_tensor *grad_input, *grad_offset, *grad_mask, *grad_weight, *grad_bias;
} layer;

/* The terms that one sample of one channel adds to every result. */
static void add_sample(const layer *l, int image, int pixel, int tap, int channel)
{
    const int point = (image * TAPS + tap) * PIXELS + pixel;
    const int dy = 2 * point - pixel, dx = dy + PIXELS;
    const int row = pixel / WIDTH + tap / 3 - 1, column = pixel % WIDTH + tap % 3 - 1;
    const int first = channel - channel % l->group_width,
              at = (image * CHANNELS + channel) * PIXELS;
    const cldf_quiz_plane plane = {l->input->values + at, l->grad_input->values + at, HEIGHT, WIDTH,
                                   1};
    const double mask = l->mask->values[point];
    for (int filter = first; filter < first + l->group_width; filter++) {
        const int w = (filter * l->group_width + channel - first) * TAPS + tap;
        const int out = (image * CHANNELS + filter) * PIXELS + pixel;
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
    for (int i = 0; i < IMAGES * CHANNELS * PIXELS; i++) {
        const int pixel = i % PIXELS, channel = i / PIXELS % CHANNELS;
        l->output->values[i] += l->bias->values[channel];
        l->grad_bias->values[channel] += l->upstream->values[i];
        for (int tap = 0; tap < TAPS; tap++)
            add_sample(l, i / PIXELS / CHANNELS, pixel, tap, channel);
    }
}

cldf_status cldf_quiz_deform_conv(cldf_quiz *quiz, int variant)
{
    layer l = {.group_width = variant == 2 ? 1 : CHANNELS};
    const cldf_quiz_shape image = {{IMAGES, CHANNELS, HEIGHT, WIDTH}, variant == 1},
                          offset = {{IMAGES, 2 * TAPS, HEIGHT, WIDTH}, false},
                          mask = {{IMAGES, TAPS, HEIGHT, WIDTH}, false},
                          weight = {{CHANNELS, l.group_width, 3, 3}, false},
                          bias = {{CHANNELS}, false};
    const uint32_t dtype = quiz->dtype;
    l.input = cldf_quiz_operand(quiz, image, 0, 0.125);
    l.offset = cldf_quiz_operand(quiz, offset, 0, 0.125);
    l.mask = cldf_quiz_operand(quiz, mask, 0.5, 0.03125);
    l.weight = cldf_quiz_operand(quiz, weight, 0, 0.03125);
    l.bias = cldf_quiz_operand(quiz, bias, 0, 0.125);
    l.upstream = cldf_quiz_operand(quiz, image, 0, 0.125);
    l.output = cldf_quiz_result(quiz, "output", CLDF_FORWARD, image, dtype);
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
