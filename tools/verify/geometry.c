#include "verify/geometry.h"

#include "base/arith.h"
#include "base/error.h"

static int64_t output_size(const verify_case *test, int axis)
{
    const int64_t reach = test->dilation[axis] * (test->kernel[axis] - 1) + 1;
    const int64_t stride = test->stride[axis], start_limit = test->pad[axis] + test->in[axis];
    const int64_t room = start_limit + test->pad_end[axis] - reach + (test->ceil ? stride - 1 : 0);
    if (room < 0)
        return 0;
    const int64_t last = room / stride;
    return test->ceil && last * stride >= start_limit ? last : last + 1;
}

cldf_status verify_geometry_measure(verify_problem *problem)
{
    verify_case *test = &problem->test;
    problem->axes = verify_case_axes(test);
    if (problem->axes == 0)
        return cldf_invalid("the case needs an input size, such as in=7x9");
    problem->pixels = problem->positions = problem->taps = 1;
    for (int axis = 0; axis < problem->axes; axis++) {
        if (test->pad_end[axis] < 0)
            test->pad_end[axis] = test->pad[axis];
        problem->out[axis] = output_size(test, axis);
        if (problem->out[axis] < 1)
            return cldf_invalid("the kernel exceeds the padded input on axis %d", axis);
        problem->pixels = cldf_mul_sat(problem->pixels, test->in[axis]);
        problem->positions = cldf_mul_sat(problem->positions, problem->out[axis]);
        problem->taps = cldf_mul_sat(problem->taps, test->kernel[axis]);
    }
    return CLDF_OK;
}

int64_t verify_geometry_place(const verify_problem *problem, int64_t position, int64_t tap,
                              int axis)
{
    const verify_case *test = &problem->test;
    for (int faster = axis + 1; faster < problem->axes; faster++) {
        position /= problem->out[faster];
        tap /= test->kernel[faster];
    }
    return position % problem->out[axis] * test->stride[axis] - test->pad[axis] +
           tap % test->kernel[axis] * test->dilation[axis];
}

double verify_geometry_phase(const verify_problem *problem, int64_t position)
{
    int64_t sum = 0;
    for (int axis = problem->axes - 1; axis >= 0; position /= problem->out[axis--])
        sum += position % problem->out[axis];
    return (double)sum / VERIFY_PIXELS_PER_RADIAN;
}

cldf_window verify_geometry_window(const verify_problem *problem)
{
    cldf_window window = {0};
    for (int axis = 0; axis < problem->axes; axis++) {
        window.stride[axis] = (int32_t)problem->test.stride[axis];
        window.dilation[axis] = (int32_t)problem->test.dilation[axis];
        window.pad_begin[axis] = (int32_t)problem->test.pad[axis];
        window.pad_end[axis] = problem->test.pad_end[axis] < 0
                                   ? window.pad_begin[axis]
                                   : (int32_t)problem->test.pad_end[axis];
    }
    return window;
}
