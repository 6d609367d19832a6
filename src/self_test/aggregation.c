/* The quizzes of DCN and attention, whose outputs are weighted sums of samples of their own
 * channel. */
#include "self_test/quiz.h"

#include <math.h>

enum { IMAGES = 2, GROUPS = 2, GROUP_WIDTH = 16, CHANNELS = GROUPS * GROUP_WIDTH };
enum { HEIGHT = 4, WIDTH = 8, PIXELS = HEIGHT * WIDTH };

typedef struct layer {
    int pixels, rows, points; /* Per image, and points also per row and group. */
    cldf_quiz_tensor *input, *offset, *mask, *upstream;
    cldf_quiz_tensor *output, *grad_input, *grad_offset, *grad_mask;
    cldf_quiz_tensor *references, *grad_references; /* Of fused attention. */
} layer;

/* A point's position is the origin plus its offset times the scale, in a part of the image. */
typedef struct anchor {
    int first_pixel, height, width;
    double y, x, scale_y, scale_x;
} anchor;

static void add_tensors(cldf_quiz *quiz, layer *l, const cldf_quiz_shape shapes[4], double centre,
                        double step)
{
    const cldf_quiz_shape input = shapes[0], offset = shapes[1], mask = shapes[2], out = shapes[3];
    l->input = cldf_quiz_operand(quiz, input, 0, 0.125);
    l->offset = cldf_quiz_operand(quiz, offset, centre, step);
    l->mask = cldf_quiz_operand(quiz, mask, 0.5, 0.03125);
    l->upstream = cldf_quiz_operand(quiz, out, 0, 0.125);
    l->output = cldf_quiz_result(quiz, "output", CLDF_FORWARD, out, quiz->dtype);
    l->grad_input =
        cldf_quiz_result(quiz, "the input's gradient", CLDF_BACKWARD, input, quiz->dtype);
    l->grad_offset =
        cldf_quiz_result(quiz, "the positions' gradient", CLDF_BACKWARD, offset, quiz->dtype);
    l->grad_mask =
        cldf_quiz_result(quiz, "the weights' gradient", CLDF_BACKWARD, mask, quiz->dtype);
}

static void work_out(const layer *l, anchor (*anchor_of)(const layer *l, int row, int point))
{
    for (int point = 0; point < l->mask->count; point++) {
        const int group = point / l->points % GROUPS, row = point / l->points / GROUPS;
        const anchor a = anchor_of(l, row, point % l->points);
        const double x = a.x + a.scale_x * l->offset->values[2 * point];
        const double y = a.y + a.scale_y * l->offset->values[2 * point + 1];
        const double mask = l->mask->values[point];
        for (int channel = group * GROUP_WIDTH; channel < (group + 1) * GROUP_WIDTH; channel++) {
            const int at = (row / l->rows * l->pixels + a.first_pixel) * CHANNELS + channel;
            const cldf_quiz_plane plane = {l->input->values + at, l->grad_input->values + at,
                                           a.height, a.width, CHANNELS};
            const double upstream = l->upstream->values[row * CHANNELS + channel];
            const cldf_quiz_sample s = cldf_quiz_interpolate(plane, y, x, upstream * mask);
            l->output->values[row * CHANNELS + channel] += mask * s.value;
            l->grad_mask->values[point] += upstream * s.value;
            l->grad_offset->values[2 * point] += upstream * mask * s.slope_x * a.scale_x;
            l->grad_offset->values[2 * point + 1] += upstream * mask * s.slope_y * a.scale_y;
        }
    }
}

/* Points go column by column through a 3 by 3 kernel. */
static anchor dcn_anchor(const layer *l, int row, int point)
{
    const int y = row % l->rows / WIDTH + point % 3 - 1, x = row % WIDTH + point / 3 - 1;
    return (anchor){0, HEIGHT, WIDTH, y, x, 1, 1};
}

static cldf_status pose_dcn(cldf_quiz *quiz, int number)
{
    (void)number;
    layer l = {.pixels = PIXELS, .rows = PIXELS, .points = 9};
    const cldf_quiz_shape image = {{IMAGES, HEIGHT, WIDTH, CHANNELS}, false};
    const cldf_quiz_shape shapes[] = {image,
                                      {{IMAGES, HEIGHT, WIDTH, GROUPS * l.points * 2}, false},
                                      {{IMAGES, HEIGHT, WIDTH, GROUPS * l.points}, false},
                                      image};
    add_tensors(quiz, &l, shapes, 0, 0.125);
    work_out(&l, dcn_anchor);

    const cldf_dcn op = CLDF_INIT(cldf_dcn, .window = {.pad_begin = {1, 1}, .pad_end = {1, 1}},
                                  .kernel = {3, 3}, .groups = GROUPS, .input = &l.input->tensor,
                                  .offset = &l.offset->tensor, .mask = &l.mask->tensor);
    if (quiz->direction == CLDF_FORWARD)
        return cldf_dcn_forward(quiz->ctx, &op, &l.output->tensor, &quiz->launch);
    const cldf_dcn_grads grads =
        CLDF_INIT(cldf_dcn_grads, .input = &l.grad_input->tensor, .offset = &l.grad_offset->tensor,
                  .mask = &l.grad_mask->tensor);
    return cldf_dcn_backward(quiz->ctx, &op, &l.upstream->tensor, &grads, &quiz->launch);
}

const cldf_quiz_set cldf_quiz_dcn = {1, pose_dcn};

enum { LEVELS = 2, LEVEL_POINTS = 4, POINTS = LEVELS * LEVEL_POINTS, DECODER_QUERIES = 7 };
enum { ENCODER, DECODER, FUSED_ENCODER, ATTENTION_PROBLEMS };
static const int64_t level_shapes[2 * LEVELS] = {HEIGHT, WIDTH, HEIGHT / 2, WIDTH / 2};

static anchor attention_anchor(const layer *l, int row, int point)
{
    const int level = point / LEVEL_POINTS, height = HEIGHT >> level, width = WIDTH >> level;
    if (!l->references)
        return (anchor){level * PIXELS, height, width, -0.5, -0.5, height, width};
    const double *at = l->references->values + 2 * (row * LEVELS + level);
    return (anchor){level * PIXELS, height, width, at[1] * height - 0.5, at[0] * width - 0.5, 1, 1};
}

static void take_softmax(double *logits)
{
    double sum = 0;
    for (int i = 0; i < POINTS; i++)
        sum += logits[i] = exp(logits[i]);
    for (int i = 0; i < POINTS; i++)
        logits[i] /= sum;
}

/* Turns the gradient by the weights into that by their logits. */
static void chain_softmax(const double *weights, double *gradient)
{
    double mean = 0;
    for (int i = 0; i < POINTS; i++)
        mean += weights[i] * gradient[i];
    for (int i = 0; i < POINTS; i++)
        gradient[i] = weights[i] * (gradient[i] - mean);
}

/* The logits are in memory already, so their values are free to become the weights. */
static void work_out_fused(cldf_quiz *quiz, layer *l)
{
    const cldf_quiz_shape shape = {{IMAGES, l->rows, LEVELS, 2}, false};
    l->references = cldf_quiz_operand(quiz, shape, 0.5, 0.03125);
    l->grad_references =
        cldf_quiz_result(quiz, "the references' gradient", CLDF_BACKWARD, shape, quiz->dtype);
    for (int first = 0; first < l->mask->count; first += POINTS)
        take_softmax(l->mask->values + first);
    work_out(l, attention_anchor);
    for (int first = 0; first < l->mask->count; first += POINTS)
        chain_softmax(l->mask->values + first, l->grad_mask->values + first);
    for (int point = 0; point < l->mask->count; point++) {
        const int row = point / POINTS / GROUPS, level = point % POINTS / LEVEL_POINTS;
        double *gradient = l->grad_references->values + 2 * (row * LEVELS + level);
        gradient[0] += l->grad_offset->values[2 * point] * (WIDTH >> level);
        gradient[1] += l->grad_offset->values[2 * point + 1] * (HEIGHT >> level);
    }
}

static cldf_status pose_attention(cldf_quiz *quiz, int number)
{
    const int pixels = PIXELS + PIXELS / 4;
    const bool fused = number == FUSED_ENCODER;
    layer l = {
        .pixels = pixels, .rows = number == DECODER ? DECODER_QUERIES : pixels, .points = POINTS};
    const cldf_quiz_shape shapes[] = {{{IMAGES, pixels, GROUPS, GROUP_WIDTH}, false},
                                      {{IMAGES, l.rows, GROUPS, LEVELS, LEVEL_POINTS, 2}, false},
                                      {{IMAGES, l.rows, GROUPS, LEVELS, LEVEL_POINTS}, false},
                                      {{IMAGES, l.rows, CHANNELS}, false}};
    add_tensors(quiz, &l, shapes, 0.5, 0.03125);
    if (fused)
        work_out_fused(quiz, &l);
    else
        work_out(&l, attention_anchor);

    const cldf_deform_attn op = CLDF_INIT(
        cldf_deform_attn, .flags = fused ? CLDF_ATTN_SOFTMAX : 0, .value = &l.input->tensor,
        .locations = &l.offset->tensor, .weights = &l.mask->tensor, .level_count = LEVELS,
        .level_shapes = level_shapes, .references = fused ? &l.references->tensor : NULL);
    if (quiz->direction == CLDF_FORWARD)
        return cldf_deform_attn_forward(quiz->ctx, &op, &l.output->tensor, &quiz->launch);
    const cldf_deform_attn_grads grads = CLDF_INIT(
        cldf_deform_attn_grads, .value = &l.grad_input->tensor, .locations = &l.grad_offset->tensor,
        .weights = &l.grad_mask->tensor, .references = fused ? &l.grad_references->tensor : NULL);
    return cldf_deform_attn_backward(quiz->ctx, &op, &l.upstream->tensor, &grads, &quiz->launch);
}

const cldf_quiz_set cldf_quiz_deform_attn = {ATTENTION_PROBLEMS, pose_attention};
