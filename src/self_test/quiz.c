#include "self_test/quiz.h"

#include "base/arith.h"
#include "base/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { RUBBISH = 0x77 }; /* As every byte, it makes a large number in every type. */

void cldf_quiz_clear(cldf_quiz *quiz)
{
    quiz->seed = 1;
    quiz->tensor_count = 0;
    /* Tensors start at multiples of 128 bytes, as those of real calls usually do. */
    quiz->used = (int64_t)(-(uintptr_t)quiz->storage % 128 / sizeof *quiz->storage);
}

static cldf_quiz_tensor *add(cldf_quiz *quiz, cldf_quiz_shape shape, uint32_t dtype)
{
    cldf_quiz_tensor *added = &quiz->tensors[quiz->tensor_count++];
    cldf_tensor *tensor = &added->tensor;
    uint64_t *storage = quiz->storage + quiz->used;
    *added = (cldf_quiz_tensor){.count = 1, .values = quiz->values + quiz->used};
    *tensor = (cldf_tensor){.memory = {.offset = (uintptr_t)storage, .kind = CLDF_MEMORY_HOST},
                            .dtype = dtype,
                            .flags = CLDF_TENSOR_STRIDED};
    while (shape.sizes[tensor->rank])
        tensor->rank++;
    memcpy(tensor->shape, shape.sizes, sizeof tensor->shape);
    if (shape.channels_last) {
        tensor->strides[1] = 1;
        added->count = shape.sizes[1];
    }
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--)
        if (axis != 1 || !shape.channels_last) {
            tensor->strides[axis] = added->count;
            added->count *= shape.sizes[axis];
        }
    quiz->used += cldf_round_up(added->count, 16);
    memset(storage, RUBBISH, (size_t)added->count * sizeof *storage);
    memset(added->values, 0, (size_t)added->count * sizeof *added->values);
    return added;
}

static void *element_of(const cldf_tensor *tensor, int64_t index)
{
    int64_t at = 0;
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--) {
        at += index % tensor->shape[axis] * tensor->strides[axis];
        index /= tensor->shape[axis];
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (char *)tensor->memory.offset + at * cldf_dtype_size(tensor->dtype);
}

/* For numbers that the type holds exactly, and that are neither 0 nor subnormal in f16. */
static void encode(uint32_t dtype, double value, void *element)
{
    const float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    const uint16_t half = (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112U << 23)) >> 13;
    const void *const forms[] = {[CLDF_F32] = &single,
                                 [CLDF_F16] = &half,
                                 [CLDF_BF16] = &(uint16_t){bits >> 16},
                                 [CLDF_F64] = &value,
                                 [CLDF_I64] = &(int64_t){(int64_t)value}};
    memcpy(element, forms[dtype], (size_t)cldf_dtype_size(dtype));
}

/* An f16 infinity or NaN comes out as a number that is far too large. */
static double decode(uint32_t dtype, const void *element)
{
    union {
        uint16_t half;
        uint32_t bits;
        float single;
        double real;
        int64_t integer;
    } e = {.integer = 0};
    memcpy(&e, element, (size_t)cldf_dtype_size(dtype));
    const int exponent = e.half >> 10 & 31;
    switch (dtype) {
    case CLDF_F16:
        return ldexp((e.half & 1023) + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25) *
               (e.half >> 15 ? -1 : 1);
    case CLDF_BF16:
        e.bits <<= 16;
        return e.single;
    case CLDF_F32:
        return e.single;
    default:
        return dtype == CLDF_F64 ? e.real : (double)e.integer;
    }
}

void cldf_quiz_store(const cldf_quiz_tensor *tensor)
{
    for (int64_t i = 0; i < tensor->count; i++)
        encode(tensor->tensor.dtype, tensor->values[i], element_of(&tensor->tensor, i));
}

cldf_quiz_tensor *cldf_quiz_operand(cldf_quiz *quiz, cldf_quiz_shape shape, double centre,
                                    double step)
{
    cldf_quiz_tensor *operand = add(quiz, shape, quiz->dtype);
    for (int64_t i = 0; i < operand->count; i++) {
        quiz->seed = quiz->seed * 1664525 + 1013904223;
        operand->values[i] = centre + step * (2 * (int)(quiz->seed >> 28) - 15);
    }
    cldf_quiz_store(operand);
    return operand;
}

cldf_quiz_tensor *cldf_quiz_result(cldf_quiz *quiz, const char *name, cldf_direction direction,
                                   cldf_quiz_shape shape, uint32_t dtype)
{
    cldf_quiz_tensor *result = add(quiz, shape, dtype);
    result->name = name;
    result->is_marked = direction == quiz->direction;
    return result;
}

static bool mark_tensor(const cldf_quiz_tensor *result, uint32_t flags, char *complaint,
                        size_t size)
{
    /* As shares of the largest value. They allow for rounding, which a faulty driver far exceeds.
     */
    static const double tolerances[CLDF_DTYPE_COUNT] = {
        [CLDF_F32] = 1e-4, [CLDF_F16] = 4e-3, [CLDF_BF16] = 3e-2, [CLDF_F64] = 1e-10};
    const uint32_t dtype = result->tensor.dtype;
    /* TF32 has the precision of f16. */
    const double tolerance =
        tolerances[dtype == CLDF_F32 && flags & CLDF_ALLOW_TF32 ? CLDF_F16 : dtype];
    double largest = 0;
    for (int64_t i = 0; i < result->count; i++)
        largest = fmax(largest, fabs(result->values[i]));
    for (int64_t i = 0; i < result->count; i++) {
        const double actual = decode(dtype, element_of(&result->tensor, i));
        if (!(fabs(actual - result->values[i]) <= tolerance * largest)) {
            (void)snprintf(complaint, size, "in a self-test, element %d of %s was %g, not %g",
                           (int)i, result->name, actual, result->values[i]);
            return false;
        }
    }
    return true;
}

bool cldf_quiz_mark(const cldf_quiz *quiz, char *complaint, size_t size)
{
    for (int i = 0; i < quiz->tensor_count; i++)
        if (quiz->tensors[i].is_marked &&
            !mark_tensor(&quiz->tensors[i], quiz->launch.flags, complaint, size))
            return false;
    return true;
}

cldf_quiz_sample cldf_quiz_interpolate(cldf_quiz_plane plane, double y, double x, double upstream)
{
    cldf_quiz_sample sample = {0};
    for (int corner = 0; corner < 4; corner++) {
        const int below = corner / 2, right = corner % 2;
        const int64_t row = (int64_t)floor(y) + below, column = (int64_t)floor(x) + right;
        if (row < 0 || row >= plane.height || column < 0 || column >= plane.width)
            continue;
        const int64_t at = (row * plane.width + column) * plane.pitch;
        const double share_y = 1 - fabs(y - (double)row), share_x = 1 - fabs(x - (double)column);
        sample.value += share_y * share_x * plane.values[at];
        sample.slope_y += (below ? share_x : -share_x) * plane.values[at];
        sample.slope_x += (right ? share_y : -share_y) * plane.values[at];
        plane.gradient[at] += share_y * share_x * upstream;
    }
    return sample;
}
