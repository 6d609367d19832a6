/* A tiny call on host memory, whose answer the host works out in double precision. */
#ifndef CLDF_SELF_TEST_QUIZ_H
#define CLDF_SELF_TEST_QUIZ_H

#include "ops/path.h"

enum { CLDF_QUIZ_TENSORS = 12, CLDF_QUIZ_ELEMENTS = 1 << 17 };

typedef struct cldf_quiz_tensor {
    const char *name;
    cldf_tensor tensor;
    int64_t count;
    double *values; /* Row-major. An operand's, or what a result should be, starting from 0. */
    bool is_marked; /* Whether this quiz's direction writes it. */
} cldf_quiz_tensor;

typedef struct cldf_quiz {
    cldf_context *ctx;
    cldf_launch launch;
    cldf_direction direction;
    uint32_t dtype, seed;
    int tensor_count;
    int64_t used;
    cldf_quiz_tensor tensors[CLDF_QUIZ_TENSORS];
    double values[CLDF_QUIZ_ELEMENTS];
    uint64_t storage[CLDF_QUIZ_ELEMENTS];
} cldf_quiz;

typedef struct cldf_quiz_shape {
    int64_t sizes[CLDF_MAX_RANK]; /* Up to the first 0. */
    bool channels_last;           /* Whether the second axis is stored last. */
} cldf_quiz_shape;

void cldf_quiz_clear(cldf_quiz *quiz);
/* Its values are centre plus an odd number of steps from -15 to 15. With steps that are powers of
 * two, every type holds them exactly, and no position falls on a pixel, where slopes jump. */
cldf_quiz_tensor *cldf_quiz_operand(cldf_quiz *quiz, cldf_quiz_shape shape, double centre,
                                    double step);
/* A result of the given direction, which holds rubbish until a call writes it. */
cldf_quiz_tensor *cldf_quiz_result(cldf_quiz *quiz, const char *name, cldf_direction direction,
                                   cldf_quiz_shape shape, uint32_t dtype);
/* Puts the tensor's values into its memory. */
void cldf_quiz_store(const cldf_quiz_tensor *tensor);
/* Whether the results are right. If not, says how. */
bool cldf_quiz_mark(const cldf_quiz *quiz, char *complaint, size_t size);

/* One channel of an image, and of its gradient. */
typedef struct cldf_quiz_plane {
    const double *values;
    double *gradient;
    int64_t height, width, pitch; /* pitch is from one pixel to the next. */
} cldf_quiz_plane;

typedef struct cldf_quiz_sample {
    double value, slope_y, slope_x;
} cldf_quiz_sample;

/* Interpolates, and adds the sample's share of `upstream` to the plane's gradient. */
cldf_quiz_sample cldf_quiz_interpolate(cldf_quiz_plane plane, double y, double x, double upstream);

/* An operator's problems. Between them they reach every path, and the kernels that a path keeps for
 * one layout or kind of layer. */
typedef struct cldf_quiz_set {
    int count;
    cldf_status (*pose)(cldf_quiz *quiz, int number);
} cldf_quiz_set;
extern const cldf_quiz_set cldf_quiz_deform_conv, cldf_quiz_max_pool, cldf_quiz_dcn,
    cldf_quiz_deform_attn;

#endif
