#include "ops/aggregation.h"

#include "base/dtype.h"
#include "prims/fill.h"
#include "sampling/aggregate.h"
#include "sampling/cpu/cpu.h"
#include "sampling/index.h"
#include "sampling/tiled/tiled.h"
#include "sampling/tiled/tiles.h"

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

static bool has_pairs(const cldf_view *view, const cldf_points *points)
{
    const cldf_point_strides *s = &points->stride;
    return !view->present ||
           (s->axis == -1 && view->alignment >= 2 * cldf_dtype_size(view->dtype) &&
            (s->image | s->out[1] | s->out[2] | s->group | s->level | s->point) % 2 == 0);
}

static void run(cldf_call *call, const cldf_aggregation_problem *p, cldf_aggregation_pass pass)
{
    cldf_aggregation job = job_of(p);
    job.sampler.pairs = pass.loads_pairs && has_pairs(&p->offset, &p->sampler.offset) &&
                        has_pairs(&p->grad_offset, &p->sampler.grad_offset);
    cldf_zero_view(call, &p->unused_gradient);
    cldf_run_fused(call, &p->fusion, &job, pass);
}

static void spread(cldf_call *call, const cldf_aggregation *job, cldf_spread how)
{
    cldf_aggregation_batches b;
    cldf_aggregation_begin_backward(call, job, false, &b);
    while (cldf_batches_next(call, &b.batches))
        cldf_aggregate_backward(call, job, &b, how);
}

static void gather(cldf_call *call, const cldf_aggregation *job)
{
    spread(call, job, CLDF_SPREAD_GATHER);
}

static void scatter(cldf_call *call, const cldf_aggregation *job)
{
    spread(call, job, CLDF_SPREAD_SCATTER);
}

static void forward(cldf_call *call, const void *problem)
{
    run(call, problem, (cldf_aggregation_pass){.run = cldf_aggregate_forward});
}

static void gather_backward(cldf_call *call, const void *problem)
{
    run(call, problem, (cldf_aggregation_pass){.run = gather});
}

static void portable_backward(cldf_call *call, const void *problem)
{
    run(call, problem, (cldf_aggregation_pass){.run = scatter});
}

static void tiled_forward(cldf_call *call, const void *problem)
{
    run(call, problem, cldf_tiled_forward_pass);
}

static void tiled_backward(cldf_call *call, const void *problem)
{
    run(call, problem, cldf_tiled_backward_pass);
}

/* What the CPU's kernels cannot hold runs as on "gather", so that CLDEFORM_PATH=cpu suits every
 * call on a CPU. */
static bool fits_cpu(const cldf_aggregation_problem *p)
{
    const cldf_aggregation job = job_of(p);
    return cldf_cpu_aggregation_fits(&job);
}

static void cpu_forward(cldf_call *call, const void *problem)
{
    if (fits_cpu(problem))
        run(call, problem, (cldf_aggregation_pass){.run = cldf_cpu_aggregate_forward});
    else
        forward(call, problem);
}

static void cpu_backward(cldf_call *call, const void *problem)
{
    if (fits_cpu(problem))
        run(call, problem, (cldf_aggregation_pass){.run = cldf_cpu_aggregate_backward});
    else
        gather_backward(call, problem);
}

static const char *decline_tiled(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)flags;
    const cldf_aggregation_problem *p = problem;
    cldf_aggregation job = job_of(p);
    job.sampler.wide |= cldf_fusion_is_wide(&p->fusion, &p->sampler);
    return cldf_tiled_aggregation_decline(device, &job);
}

/* Without a warp's cheap barriers, the tiled forward gains on some layers and loses on others. */
static bool defer_tiled(const cldf_call *call, const void *problem)
{
    const cldf_aggregation_problem *p = problem;
    return p->output.is_result && !cldf_tiled_has_ptx(call->device);
}

static const char *decline_gather(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)device;
    (void)flags;
    const cldf_aggregation_problem *p = problem;
    return p->grad_input.present ? cldf_index_decline(&p->sampler) : NULL;
}

static const char *decline_cpu(const cldf_device *device, const void *problem, uint32_t flags)
{
    if (device->family != CLDF_FAMILY_CPU)
        return "the device is not a CPU";
    return fits_cpu(problem) ? NULL : decline_gather(device, problem, flags);
}

static bool defer_cpu(const cldf_call *call, const void *problem)
{
    (void)call;
    return !fits_cpu(problem);
}

static const char *decline_portable(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_aggregation_problem *p = problem;
    return p->grad_input.present ? cldf_scatter_decline(device, p->input.dtype, flags) : NULL;
}

static const cldf_path cpu_path = {
    .name = "cpu", .decline = decline_cpu, .defer = defer_cpu, .run = {cpu_forward, cpu_backward}};
static const cldf_path tiled_path = {.name = "tiled",
                                     .vendor_code = true,
                                     .decline = decline_tiled,
                                     .defer = defer_tiled,
                                     .run = {tiled_forward, tiled_backward}};
static const cldf_path gather_path = {
    .name = "gather", .decline = decline_gather, .run = {forward, gather_backward}};
static const cldf_path portable_path = {
    .name = "portable", .decline = decline_portable, .run = {forward, portable_backward}};
static const cldf_path *const paths[] = {&cpu_path, &tiled_path, &gather_path, &portable_path};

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
    cldf_view *const views[] = {
        &p->input,      &p->offset,      &p->mask,      &p->fusion.references,     &p->output,
        &p->grad_input, &p->grad_offset, &p->grad_mask, &p->fusion.grad_references};
    const cldf_request request = {.table = table,
                                  .direction = direction,
                                  CLDF_PROBLEM(p),
                                  .views = views,
                                  .view_count = CLDF_COUNT(views),
                                  .trivial = p->output.count == 0 ? zero_input_gradient : NULL};
    return cldf_dispatch(ctx, &request, launch);
}
