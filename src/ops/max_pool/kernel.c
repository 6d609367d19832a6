#include "ops/max_pool/kernel.h"

#include "base/arith.h"

#include <stdlib.h>
#include <string.h>

/* Some drivers count the work-items of a launch in 32 bits, and a display's watchdog ends a launch
 * that takes seconds. The least still fills a device. */
enum { MOST_RESULTS = 1 << 30, FEWEST_RESULTS = 1 << 16 };
static const int64_t most_reads = INT64_C(1) << 32;

static cldf_pool_strides strides_of(const cldf_view *view)
{
    if (!view->present)
        return (cldf_pool_strides){0};
    const int64_t *end = view->stride + view->rank;
    return (cldf_pool_strides){.batch = view->stride[0],
                               .channel = view->stride[1],
                               .depth = view->rank > 4 ? end[-3] : 0,
                               .row = view->rank > 3 ? end[-2] : 0,
                               .column = end[-1]};
}

const cldf_view *cldf_pool_result(const cldf_pool_problem *problem)
{
    return problem->direction == CLDF_FORWARD ? &problem->output : &problem->input;
}

const int32_t *cldf_pool_result_size(const cldf_pool_problem *problem)
{
    return problem->direction == CLDF_FORWARD ? problem->window.out : problem->window.in;
}

/* Whether an offset or an element's number can exceed 32 bits. */
static bool is_wide(const cldf_view *view)
{
    return view->present && (cldf_view_is_wide(view) || view->count > INT32_MAX);
}

cldf_spec cldf_pool_spec(const cldf_device *device, const char *file,
                         const cldf_pool_problem *problem)
{
    cldf_spec spec = {.file = file};
    cldf_define(&spec, "DTYPE", problem->input.dtype);
    cldf_define(&spec, "INDEX_TYPE",
                problem->indices.present ? (int64_t)problem->indices.dtype : -1);
    cldf_define(&spec, "WIDE",
                device->always_wide || is_wide(&problem->input) || is_wide(&problem->output) ||
                    is_wide(&problem->indices));
    return spec;
}

cldf_pool_tensors cldf_pool_tensors_of(const cldf_pool_problem *problem)
{
    cldf_pool_tensors tensors = {.input = strides_of(&problem->input),
                                 .output = strides_of(&problem->output),
                                 .indices = strides_of(&problem->indices)};
    memcpy(tensors.in, problem->window.in, sizeof tensors.in);
    memcpy(tensors.out, problem->window.out, sizeof tensors.out);
    return tensors;
}

cldf_pool_walk cldf_pool_walk_of(const cldf_pool_problem *problem)
{
    const cldf_view *result = cldf_pool_result(problem);
    const cldf_pool_strides strides = strides_of(result);
    const cldf_sliding *window = &problem->window;
    cldf_pool_walk walk = {
        .channel_count = result->shape[1],
        .channels = cldf_divisor_of(cldf_min(result->shape[1], INT32_MAX)),
        .channels_fastest = llabs(strides.channel) < llabs(strides.column),
    };
    for (int axis = 0; axis < 3; axis++) {
        walk.size[axis] = cldf_divisor_of(cldf_pool_result_size(problem)[axis]);
        walk.axis[axis] = (cldf_pool_axis){.stride = cldf_divisor_of(window->stride[axis]),
                                           .dilation = cldf_divisor_of(window->dilation[axis]),
                                           .taps = window->kernel[axis],
                                           .pad = window->pad_begin[axis]};
    }
    return walk;
}

static bool has_unit_stride(const cldf_view *view, int axis)
{
    return !view->present || view->shape[axis] == 1 || view->stride[axis] == 1;
}

bool cldf_pool_has_unit_strides(const cldf_pool_problem *problem, int axis)
{
    return has_unit_stride(&problem->input, axis) && has_unit_stride(&problem->output, axis) &&
           has_unit_stride(&problem->indices, axis);
}

cldf_pool_problem cldf_pool_from_image(const cldf_pool_problem *problem, int64_t first)
{
    cldf_pool_problem rest = *problem;
    cldf_view *const views[] = {&rest.input, &rest.output, &rest.indices};
    for (size_t i = 0; i < CLDF_COUNT(views); i++)
        if (views[i]->present)
            views[i]->span = cldf_view_at(views[i], first * views[i]->stride[0]);
    return rest;
}

int cldf_pool_reach(const cldf_sliding *window, int axis)
{
    return (window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

bool cldf_pool_may_have_empty_window(const cldf_sliding *window)
{
    for (int axis = 0; axis < 3; axis++) {
        const int pad = window->pad_begin[axis], size = window->in[axis];
        const int64_t last_start = (window->out[axis] - 1LL) * window->stride[axis] - pad;
        if (pad >= cldf_pool_reach(window, axis) || last_start >= size ||
            window->dilation[axis] > size)
            return true;
    }
    return false;
}

int64_t cldf_pool_reads_per_result(const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    int64_t reads = 1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t windows = cldf_min(
            cldf_ceil_div(cldf_pool_reach(window, axis), window->stride[axis]), window->out[axis]);
        reads = cldf_mul_sat(reads, problem->direction == CLDF_FORWARD
                                        ? cldf_min(window->kernel[axis], window->in[axis])
                                        : windows);
    }
    return reads;
}

int64_t cldf_pool_results_per_launch(const cldf_pool_problem *problem)
{
    return cldf_clamp(most_reads / cldf_max(cldf_pool_reads_per_result(problem), 1), FEWEST_RESULTS,
                      MOST_RESULTS);
}

void cldf_pool_launch(cldf_call *call, const cldf_pool_problem *problem, const cldf_spec *spec,
                      int64_t groups, int group_size, cldf_arg layout)
{
    const cldf_pool_tensors tensors = cldf_pool_tensors_of(problem);
    const cldf_span indices = problem->indices.present ? problem->indices.span : (cldf_span){0};
    const char *name =
        problem->direction == CLDF_FORWARD ? "max_pool_forward" : "max_pool_backward";

    CLDF_LAUNCH(call, spec, name, CLDF_GRID(group_size, groups, 1, 1),
                CLDF_SPAN(problem->input.span), CLDF_SPAN(problem->output.span), CLDF_SPAN(indices),
                CLDF_VALUE(tensors), layout);
}
