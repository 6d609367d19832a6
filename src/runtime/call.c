#include "runtime/call.h"

#include "base/arith.h"
#include "runtime/opencl_error.h"

#include <inttypes.h>

/* What the next command waits for. */
typedef struct wait_list {
    cl_uint count;
    const cl_event *events;
} wait_list;

static int64_t scratch_limit_of(const cldf_context *ctx)
{
    const int64_t wanted = ctx->scratch_limit ? ctx->scratch_limit : ctx->device.global_bytes / 4;
    return cldf_min(wanted, ctx->device.max_alloc_bytes);
}

cldf_span cldf_call_scratch(cldf_call *call, int64_t bytes)
{
    const int64_t start = cldf_round_up(call->scratch_used, CLDF_SCRATCH_ALIGNMENT);
    const int64_t end = cldf_add_sat(start, bytes);
    if (end > call->scratch_limit) {
        if (call->status == CLDF_OK)
            call->status = cldf_fail(CLDF_ERROR_SCRATCH,
                                     "the call needs at least %" PRId64
                                     " bytes of scratch, and scratch_limit allows %" PRId64,
                                     end, call->scratch_limit);
        return (cldf_span){0};
    }
    call->scratch_used = end;
    call->scratch_peak = cldf_max(call->scratch_peak, end);
    return (cldf_span){call->lease ? call->lease->buffer : NULL, (cl_ulong)start};
}

int64_t cldf_call_scratch_left(const cldf_call *call)
{
    return call->scratch_limit - cldf_round_up(call->scratch_used, CLDF_SCRATCH_ALIGNMENT);
}

cldf_choice cldf_call_choice(const cldf_call *call, const cldf_knob *knob)
{
    return cldf_tuning_get(&call->ctx->tuning, call->device, knob);
}

int cldf_call_group_size(const cldf_call *call, int wanted)
{
    return (int)cldf_pow2_floor(cldf_min(wanted, call->device->max_group_size));
}

cldf_grid cldf_grid_over(int64_t items, int group_size)
{
    return CLDF_GRID(group_size, cldf_ceil_div(items, group_size), 1, 1);
}

static wait_list next_waits(const cldf_call *call)
{
    if (call->commands == 0 && call->launch->wait_count > 0)
        return (wait_list){(cl_uint)call->launch->wait_count, call->launch->wait};
    if (call->out_of_order && call->previous)
        return (wait_list){1, &call->previous};
    return (wait_list){0, NULL};
}

/* Events cost time on some drivers, so a command gets one only when somebody will use it. */
static bool wants_event(const cldf_call *call)
{
    const bool last = call->commands + 1 >= call->planned_commands;
    return call->out_of_order || call->ctx->on_command ||
           (last && (call->lease || call->launch->done));
}

static void record(cldf_call *call, const char *name, cl_int code, cl_event event)
{
    call->status = cldf_opencl_check(code, name);
    if (call->status != CLDF_OK)
        return;
    if (call->previous)
        clReleaseEvent(call->previous);
    call->previous = event;
    call->commands++;
    if (call->ctx->on_command)
        call->ctx->on_command(call->ctx->on_command_user, name, event);
}

/* A command that does nothing but finish after waits, or with none, after the whole queue. */
static void enqueue_marker(cldf_call *call, const char *name, wait_list waits)
{
    cl_event event = NULL;
    const cl_int code =
        clEnqueueMarkerWithWaitList(call->launch->queue, waits.count, waits.events, &event);
    record(call, name, code, event);
}

/* Whether to enqueue a command now. The planning pass only counts it. */
static bool admit_command(cldf_call *call)
{
    if (call->status != CLDF_OK)
        return false;
    call->planned_commands += call->planning;
    return !call->planning;
}

static cl_int enqueue_kernel(cldf_call *call, cldf_kernel *kernel, cldf_grid grid,
                             const cldf_arg *args, size_t arg_count, cl_event *event)
{
    const size_t local[3] = {(size_t)grid.group_size, 1, 1};
    const size_t global[3] = {(size_t)(grid.groups[0] * grid.group_size), (size_t)grid.groups[1],
                              (size_t)grid.groups[2]};
    const wait_list waits = next_waits(call);
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&kernel->lock);
    for (cl_uint i = 0; i < arg_count && code == CL_SUCCESS; i++)
        code = clSetKernelArg(kernel->handle, i, args[i].size, args[i].value);
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(call->launch->queue, kernel->handle, 3, NULL, global, local,
                                      waits.count, waits.events, event);
    pthread_mutex_unlock(&kernel->lock);
    return code;
}

void cldf_call_kernel(cldf_call *call, const cldf_spec *spec, const char *name, cldf_grid grid,
                      const cldf_arg *args, size_t arg_count)
{
    if (call->status != CLDF_OK || !grid.groups[0] || !grid.groups[1] || !grid.groups[2])
        return;
    if (grid.group_size > call->device->max_group_size) {
        call->status = cldf_fail(CLDF_ERROR_UNSUPPORTED,
                                 "%s needs work-groups of %" PRId64 ", and the device allows %d",
                                 name, grid.group_size, call->device->max_group_size);
        return;
    }
    cldf_kernel *kernel;
    call->status = cldf_program_kernel(call->ctx, spec, name, &kernel);
    if (!admit_command(call))
        return;
    cl_event event = NULL;
    const cl_int code =
        enqueue_kernel(call, kernel, grid, args, arg_count, wants_event(call) ? &event : NULL);
    record(call, name, code, event);
}

void cldf_call_foreign(cldf_call *call, const char *name,
                       cldf_status (*enqueue)(cl_command_queue queue, const void *user),
                       const void *user)
{
    if (!admit_command(call))
        return;
    const wait_list waits = next_waits(call);
    if (waits.count > 0)
        call->status = cldf_opencl_check(
            clEnqueueBarrierWithWaitList(call->launch->queue, waits.count, waits.events, NULL),
            "clEnqueueBarrierWithWaitList");
    if (call->status == CLDF_OK)
        call->status = enqueue(call->launch->queue, user);
    if (call->status == CLDF_OK)
        enqueue_marker(call, name, (wait_list){0, NULL});
}

static cldf_status begin(cldf_call *call)
{
    cl_command_queue queue = call->launch->queue;
    cl_command_queue_properties properties;
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL),
        "clGetCommandQueueInfo on launch.queue"));
    call->out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
    call->planning = false;
    call->scratch_used = 0;
    if (call->scratch_peak == 0)
        return CLDF_OK;
    return cldf_scratch_acquire(&call->ctx->scratch, call->ctx->handle,
                                call->out_of_order ? NULL : queue, (size_t)call->scratch_peak,
                                &call->lease);
}

/* Hands the last event to the lease and to the caller. */
static void end(cldf_call *call)
{
    const cldf_launch *launch = call->launch;
    if (call->status == CLDF_OK && call->commands == 0 && (launch->done || launch->wait_count > 0))
        enqueue_marker(call, "clEnqueueMarkerWithWaitList", next_waits(call));
    if (call->status == CLDF_OK && launch->done)
        call->status = cldf_opencl_check(clRetainEvent(call->previous), "clRetainEvent");
    if (call->status == CLDF_OK && launch->done)
        *launch->done = call->previous;

    const bool lease_takes_event = call->lease && call->status == CLDF_OK;
    if (call->lease)
        cldf_scratch_release(&call->ctx->scratch, call->lease,
                             lease_takes_event ? call->previous : NULL);
    if (call->previous && !lease_takes_event)
        clReleaseEvent(call->previous);
    /* Another path may write the same results next, and must not overtake what was enqueued. */
    if (call->status != CLDF_OK && call->out_of_order)
        (void)clEnqueueBarrierWithWaitList(launch->queue, 0, NULL, NULL);
}

cldf_status cldf_call_run(cldf_context *ctx, const cldf_launch *launch, cldf_path_function *path,
                          const void *problem, size_t *scratch_bytes)
{
    cldf_call call = {.ctx = ctx,
                      .device = &ctx->device,
                      .launch = launch,
                      .flags = launch->flags,
                      .planning = true,
                      .scratch_limit = scratch_limit_of(ctx)};
    path(&call, problem);
    *scratch_bytes = (size_t)call.scratch_peak;
    CLDF_TRY(call.status);
    if (launch->flags & CLDF_PREPARE_ONLY) {
        if (launch->done)
            *launch->done = NULL;
        return CLDF_OK;
    }
    CLDF_TRY(begin(&call));
    path(&call, problem);
    end(&call);
    return call.status;
}
