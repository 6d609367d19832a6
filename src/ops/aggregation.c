#include "ops/aggregation.h"

#include "prims/fill.h"
#include "sampling/aggregate.h"
#include "sampling/index.h"

static cldf_aggregation job_of(const cldf_aggregation_problem *p)
{
    cldf_aggregation job = {
        .sampler = p->sampler,
        .input = p->image_of(&p->input, p->sampler.groups),
        .output = cldf_image_of_view(&p->output, p->output.rank - 1, p->sampler.groups),
        .has_grad_input = p->grad_input.present};
    if (job.has_grad_input)
        job.grad_input = p->image_of(&p->grad_input, p->sampler.groups);
    return job;
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_aggregation job = job_of(problem);
    cldf_aggregate_forward(call, &job);
}

static void backward(cldf_call *call, const cldf_aggregation_problem *p, cldf_spread spread)
{
    const cldf_aggregation job = job_of(p);
    cldf_zero_view(call, &p->unused_gradient);
    cldf_aggregation_batches b;
    cldf_aggregation_begin_backward(call, &job, false, &b);
    while (cldf_batches_next(call, &b.batches))
        cldf_aggregate_backward(call, &job, &b, spread);
}

static void gather_backward(cldf_call *call, const void *problem)
{
    backward(call, problem, CLDF_SPREAD_GATHER);
}

static void portable_backward(cldf_call *call, const void *problem)
{
    backward(call, problem, CLDF_SPREAD_SCATTER);
}

static const char *decline_gather(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)device;
    (void)flags;
    const cldf_aggregation_problem *p = problem;
    return p->grad_input.present ? cldf_index_decline(&p->sampler) : NULL;
}

static const char *decline_portable(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_aggregation_problem *p = problem;
    return p->grad_input.present ? cldf_scatter_decline(device, p->input.dtype, flags) : NULL;
}

static const cldf_path gather_path = {
    .name = "gather", .decline = decline_gather, .run = {forward, gather_backward}};
static const cldf_path portable_path = {
    .name = "portable", .decline = decline_portable, .run = {forward, portable_backward}};
static const cldf_path *const paths[] = {&gather_path, &portable_path};

const cldf_path_table cldf_dcn_paths = {"DCN", paths, CLDF_COUNT(paths)};
const cldf_path_table cldf_deform_attn_paths = {"deformable attention", paths, CLDF_COUNT(paths)};

/* With no outputs, nothing reaches the input. */
static void zero_input_gradient(cldf_call *call, const void *problem)
{
    const cldf_aggregation_problem *p = problem;
    cldf_zero_view(call, &p->grad_input);
}

cldf_status cldf_aggregation_dispatch(cldf_context *ctx, const cldf_path_table *table,
                                      cldf_direction direction, cldf_aggregation_problem *problem,
                                      const cldf_launch *launch)
{
    cldf_aggregation_problem *p = problem;
    cldf_view *const views[] = {&p->input,      &p->offset,      &p->mask,     &p->output,
                                &p->grad_input, &p->grad_offset, &p->grad_mask};
    const cldf_request request = {.table = table,
                                  .direction = direction,
                                  CLDF_PROBLEM(p),
                                  .views = views,
                                  .view_count = CLDF_COUNT(views),
                                  .trivial = p->output.count == 0 ? zero_input_gradient : NULL};
    return cldf_dispatch(ctx, &request, launch);
}
