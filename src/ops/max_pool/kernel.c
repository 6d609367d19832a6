#include "ops/max_pool/kernel.h"

#include <string.h>

cldf_pool_strides cldf_pool_strides_of(const cldf_view *view)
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

void cldf_pool_launch(cldf_call *call, const cldf_pool_problem *problem, const cldf_spec *spec,
                      int64_t groups, int group_size, cldf_arg layout)
{
    cldf_pool_tensors tensors = {.input = cldf_pool_strides_of(&problem->input),
                                 .output = cldf_pool_strides_of(&problem->output),
                                 .indices = cldf_pool_strides_of(&problem->indices)};
    memcpy(tensors.in, problem->window.in, sizeof tensors.in);
    memcpy(tensors.out, problem->window.out, sizeof tensors.out);
    const cldf_span indices = problem->indices.present ? problem->indices.span : (cldf_span){0};
    const char *name =
        problem->direction == CLDF_FORWARD ? "max_pool_forward" : "max_pool_backward";

    CLDF_LAUNCH(call, spec, name, CLDF_GRID(group_size, groups, 1, 1),
                CLDF_SPAN(problem->input.span), CLDF_SPAN(problem->output.span), CLDF_SPAN(indices),
                CLDF_VALUE(tensors), layout);
}
