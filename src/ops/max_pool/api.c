/* The public entry points of max pooling. */
#include "ops/max_pool/paths.h"
#include "ops/max_pool/problem.h"

static cldf_status dispatch(cldf_context *ctx, cldf_pool_problem *problem,
                            const cldf_launch *launch)
{
    cldf_view *const views[] = {&problem->input, &problem->output, &problem->indices};
    const cldf_request request = {
        .table = &cldf_max_pool_paths,
        .direction = problem->direction,
        CLDF_PROBLEM(problem),
        .views = views,
        .view_count = CLDF_COUNT(views),
    };
    return cldf_dispatch(ctx, &request, launch);
}

cldf_status cldf_max_pool_shape(const cldf_max_pool *op, cldf_tensor *output)
{
    return cldf_pool_output_shape(op, output);
}

cldf_status cldf_max_pool_forward(cldf_context *ctx, const cldf_max_pool *op,
                                  const cldf_tensor *output, const cldf_launch *launch)
{
    cldf_pool_problem problem = {0};
    CLDF_TRY(cldf_pool_parse_forward(op, output, &problem));
    return dispatch(ctx, &problem, launch);
}

cldf_status cldf_max_pool_backward(cldf_context *ctx, const cldf_max_pool *op,
                                   const cldf_tensor *grad_output, const cldf_tensor *grad_input,
                                   const cldf_launch *launch)
{
    cldf_pool_problem problem = {0};
    CLDF_TRY(cldf_pool_parse_backward(op, grad_output, grad_input, &problem));
    return dispatch(ctx, &problem, launch);
}
