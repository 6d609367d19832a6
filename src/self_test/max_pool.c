/* The quiz of max pooling: 3 by 3 windows that overlap, in each layout. */
#include "self_test/quiz.h"

enum { IMAGES = 2, CHANNELS = 16, HEIGHT = 7, WIDTH = 16, OUT_HEIGHT = 4, OUT_WIDTH = 8 };
enum { NCHW, CHANNELS_LAST, PROBLEMS };

/* The place of the window's first maximum. */
static int winner_of(const double *plane, int out_row, int out_column)
{
    int winner = -1;
    for (int tap = 0; tap < 9; tap++) {
        const int row = 2 * out_row + tap / 3 - 1, column = 2 * out_column + tap % 3 - 1;
        const bool inside = row >= 0 && row < HEIGHT && column >= 0 && column < WIDTH;
        if (inside && (winner < 0 || plane[row * WIDTH + column] > plane[winner]))
            winner = row * WIDTH + column;
    }
    return winner;
}

static cldf_status pose(cldf_quiz *quiz, int number)
{
    const cldf_quiz_shape in = {{IMAGES, CHANNELS, HEIGHT, WIDTH}, number == CHANNELS_LAST},
                          out = {{IMAGES, CHANNELS, OUT_HEIGHT, OUT_WIDTH},
                                 number == CHANNELS_LAST};
    const cldf_quiz_tensor *input = cldf_quiz_operand(quiz, in, 0, 0.125),
                           *upstream = cldf_quiz_operand(quiz, out, 0, 0.125);
    const cldf_quiz_tensor *output =
        cldf_quiz_result(quiz, "output", CLDF_FORWARD, out, quiz->dtype);
    const cldf_quiz_tensor *indices =
        cldf_quiz_result(quiz, "indices", CLDF_FORWARD, out, CLDF_I64);
    const cldf_quiz_tensor *gradient =
        cldf_quiz_result(quiz, "grad_input", CLDF_BACKWARD, in, quiz->dtype);
    for (int i = 0; i < output->count; i++) {
        const int plane = i / (OUT_HEIGHT * OUT_WIDTH) * HEIGHT * WIDTH;
        const int winner =
            winner_of(input->values + plane, i / OUT_WIDTH % OUT_HEIGHT, i % OUT_WIDTH);
        output->values[i] = input->values[plane + winner];
        indices->values[i] = winner;
        gradient->values[plane + winner] += upstream->values[i];
    }

    const cldf_max_pool op =
        CLDF_INIT(cldf_max_pool, .kernel = {3, 3},
                  .window = {.stride = {2, 2}, .pad_begin = {1, 1}, .pad_end = {1, 1}},
                  .input = &input->tensor, .indices = &indices->tensor);
    if (quiz->direction == CLDF_FORWARD)
        return cldf_max_pool_forward(quiz->ctx, &op, &output->tensor, &quiz->launch);
    cldf_quiz_store(indices);
    return cldf_max_pool_backward(quiz->ctx, &op, &upstream->tensor, &gradient->tensor,
                                  &quiz->launch);
}

const cldf_quiz_set cldf_quiz_max_pool = {PROBLEMS, pose};
