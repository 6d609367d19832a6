/* The public functions of deformable convolution. */
#include "ops/deform_conv/paths.h"
#include "prims/fill.h"

cldf_status cldf_deform_conv_shape(const cldf_deform_conv *op, cldf_tensor *output)
{
    cldf_conv_problem problem;
    int64_t shape[CLDF_MAX_RANK] = {0};
    CLDF_TRY(cldf_conv_parse_shape(op, &problem, shape));
    return cldf_tensor_set_shape(output, problem.input.rank, shape);
}

/* The sums over an empty batch. */
static void zero_parameter_gradients(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    cldf_zero_view(call, &p->grad_weight);
    cldf_zero_view(call, &p->grad_bias);
}

static cldf_status run(cldf_context *ctx, const cldf_deform_conv *op, const cldf_tensor *output,
                       const cldf_deform_conv_grads *grads, const cldf_launch *launch)
{
    cldf_conv_problem p;
    CLDF_TRY(cldf_conv_parse(op, output, grads, &p));
    cldf_view *const views[] = {&p.input,       &p.offset,    &p.mask,        &p.weight,
                                &p.bias,        &p.residual,  &p.output,      &p.grad_input,
                                &p.grad_offset, &p.grad_mask, &p.grad_weight, &p.grad_bias};
    const cldf_request request = {.table = &cldf_deform_conv_paths,
                                  .direction = grads ? CLDF_BACKWARD : CLDF_FORWARD,
                                  CLDF_PROBLEM(&p),
                                  .views = views,
                                  .view_count = CLDF_COUNT(views),
                                  .packable = grads ? NULL : &p.weight,
                                  .trivial = p.images == 0 ? zero_parameter_gradients : NULL};
    return cldf_dispatch(ctx, &request, launch);
}

cldf_status cldf_deform_conv_forward(cldf_context *ctx, const cldf_deform_conv *op,
                                     const cldf_tensor *output, const cldf_launch *launch)
{
    return run(ctx, op, output, NULL, launch);
}

cldf_status cldf_deform_conv_backward(cldf_context *ctx, const cldf_deform_conv *op,
                                      const cldf_tensor *grad_output,
                                      const cldf_deform_conv_grads *grads,
                                      const cldf_launch *launch)
{
    return grads ? run(ctx, op, grad_output, grads, launch) : cldf_invalid("grads is NULL");
}
