/* Enqueues a recording: in order on any kind of queue, after launch.wait and before launch.done. */
#include "backend/opencl/state.h"

#include <stdlib.h>
#include <string.h>

typedef struct wait_list {
    cl_uint count;
    const cl_event *events;
} wait_list;

typedef struct run {
    const cldf_pointer_api *pointers;
    const cldf_submission *submission;
    const cldf_launch *launch;
    bool out_of_order;
    cldf_memory slots[CLDF_SLOT_COUNT]; /* The submission's, and the scratch. */
    cldf_lease *lease;
    size_t enqueued;
    cl_event previous;
    cl_event *events; /* Of every command, for a profiler. */
} run;

cldf_status cldf_opencl_check_launch(cldf_backend *self, const cldf_launch *launch)
{
    const cldf_opencl *opencl = cldf_opencl_of(self);
    if (launch->stream)
        return cldf_invalid("launch.stream is %p, but ctx runs on OpenCL", launch->stream);
    if (!launch->queue)
        return cldf_invalid("launch.queue is NULL");
    cl_context context;
    cl_device_id device;
    const char *what = "clGetCommandQueueInfo on launch.queue";
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(launch->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL),
        what));
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(launch->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL),
        what));
    if (context != opencl->context || device != opencl->id)
        return cldf_invalid("launch.queue belongs to another OpenCL %s than ctx (%s)",
                            context != opencl->context ? "context" : "device", opencl->device.name);

    if (launch->wait_count > UINT32_MAX || (launch->wait_count > 0 && !launch->wait))
        return cldf_invalid("launch.wait_count is %zu, and launch.wait is %p", launch->wait_count,
                            (const void *)launch->wait);
    for (size_t i = 0; i < launch->wait_count; i++) {
        if (!launch->wait[i])
            return cldf_invalid("launch.wait[%zu] is NULL", i);
        CLDF_TRY(cldf_opencl_check(
            clGetEventInfo(launch->wait[i], CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL),
            "clGetEventInfo on launch.wait"));
        if (context != opencl->context)
            return cldf_invalid("launch.wait[%zu] belongs to another OpenCL context", i);
    }
    return CLDF_OK;
}

static wait_list next_waits(const run *r)
{
    if (r->enqueued == 0 && r->launch->wait_count > 0)
        return (wait_list){(cl_uint)r->launch->wait_count, r->launch->wait};
    if (r->out_of_order && r->previous)
        return (wait_list){1, &r->previous};
    return (wait_list){0, NULL};
}

/* Events cost time on some drivers, so a command gets one only when somebody will use it. */
static bool wants_event(const run *r)
{
    const bool last = r->enqueued + 1 == r->submission->recording->command_count;
    return r->out_of_order || r->events || (last && (r->lease || r->launch->done));
}

static cldf_status follow(run *r, const char *name, cl_int code, cl_event event)
{
    CLDF_TRY(cldf_opencl_check(code, name));
    if (r->previous)
        clReleaseEvent(r->previous);
    r->previous = event;
    if (r->events && clRetainEvent(event) == CL_SUCCESS)
        r->events[r->enqueued] = event;
    r->enqueued++;
    return CLDF_OK;
}

/* A command that does nothing but finish after waits, or with none, after the whole queue. */
static cldf_status enqueue_marker(run *r, const char *name, wait_list waits)
{
    cl_event event = NULL;
    const cl_int code =
        clEnqueueMarkerWithWaitList(r->launch->queue, waits.count, waits.events, &event);
    return follow(r, name, code, event);
}

static cl_int set_args(const run *r, const cldf_command *command, cl_kernel kernel)
{
    const cldf_recording *recording = r->submission->recording;
    const cldf_recorded_arg *args = recording->args + command->first_arg;
    cl_int code = CL_SUCCESS;
    cl_uint index = 0;
    for (size_t i = 0; i < command->arg_count && code == CL_SUCCESS; i++) {
        if (args[i].size > 0) {
            code = clSetKernelArg(kernel, index++, args[i].size, recording->values + args[i].at);
            continue;
        }
        const cldf_memory *memory = &r->slots[args[i].place.slot];
        const bool is_buffer = memory->kind == CLDF_MEMORY_BUFFER;
        const cl_ulong offset = (is_buffer ? memory->offset : 0) + (cl_ulong)args[i].place.offset;
        code = is_buffer ? clSetKernelArg(kernel, index++, sizeof(cl_mem), &memory->buffer)
                         : cldf_opencl_set_pointer(r->pointers, kernel, index++, memory);
        if (code == CL_SUCCESS)
            code = clSetKernelArg(kernel, index++, sizeof offset, &offset);
    }
    return code;
}

static cldf_status enqueue_kernel(run *r, const cldf_command *command)
{
    const cldf_grid *grid = &command->grid;
    const size_t local[3] = {(size_t)grid->group_size, 1, 1};
    const size_t global[3] = {(size_t)(grid->groups[0] * grid->group_size), (size_t)grid->groups[1],
                              (size_t)grid->groups[2]};
    const wait_list waits = next_waits(r);
    cldf_opencl_kernel *kernel = command->kernel;
    cl_event event = NULL;
    cldf_lock_acquire(&kernel->lock);
    cl_int code = set_args(r, command, kernel->handle);
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(r->launch->queue, kernel->handle, 3, NULL, global, local,
                                      waits.count, waits.events, wants_event(r) ? &event : NULL);
    cldf_lock_release(&kernel->lock);
    return follow(r, command->name, code, event);
}

/* CLBlast takes no wait list. */
static cldf_status enqueue_gemm(run *r, const cldf_command *command)
{
    const wait_list waits = next_waits(r);
    if (waits.count > 0)
        CLDF_TRY(cldf_opencl_check(
            clEnqueueBarrierWithWaitList(r->launch->queue, waits.count, waits.events, NULL),
            "clEnqueueBarrierWithWaitList"));
    CLDF_TRY(cldf_opencl_gemm(r->launch->queue, &command->gemm, r->slots));
    return enqueue_marker(r, command->name, (wait_list){0, NULL});
}

static bool has_gemm(const cldf_recording *recording)
{
    for (size_t i = 0; i < recording->command_count; i++)
        if (recording->commands[i].kind == CLDF_COMMAND_GEMM)
            return true;
    return false;
}

/* All that can fail with the results untouched. */
static cldf_status begin(cldf_opencl *self, run *r)
{
    const cldf_recording *recording = r->submission->recording;
    cl_command_queue queue = r->launch->queue;
    cl_command_queue_properties properties;
    CLDF_TRY(cldf_opencl_check(
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL),
        "clGetCommandQueueInfo on launch.queue"));
    r->out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
    if (r->submission->profiler && recording->command_count > 0) {
        r->events = calloc(recording->command_count, sizeof(cl_event));
        if (!r->events)
            return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a profile");
    }
    if (r->submission->slots)
        memcpy(r->slots, r->submission->slots, sizeof r->slots);
    if (recording->scratch_bytes == 0)
        return CLDF_OK;
    cldf_memory *scratch = &r->slots[CLDF_SCRATCH_SLOT];
    /* CLBlast takes only buffers. */
    if (!r->launch->workspace || (scratch->kind != CLDF_MEMORY_BUFFER && has_gemm(recording))) {
        CLDF_TRY(cldf_scratch_acquire(&self->scratch, r->out_of_order ? NULL : queue,
                                      (size_t)recording->scratch_bytes, &r->lease));
        *scratch = r->lease->memory;
        return CLDF_OK;
    }
    for (size_t i = 0; i < recording->command_count; i++)
        if (recording->commands[i].kind == CLDF_COMMAND_GEMM)
            CLDF_TRY(cldf_gemm_check_reach(&recording->commands[i].gemm, (int64_t)scratch->offset));
    return CLDF_OK;
}

static cldf_status read_clock(cl_event event, cl_profiling_info moment, cl_ulong *nanoseconds)
{
    return cldf_opencl_check(
        clGetEventProfilingInfo(event, moment, sizeof *nanoseconds, nanoseconds, NULL),
        "reading an event's times");
}

static cldf_status report_times(const run *r)
{
    const cldf_profiler *profiler = r->submission->profiler;
    CLDF_TRY(cldf_opencl_check(clFinish(r->launch->queue), "waiting for the queue"));
    cl_ulong origin = 0, start = 0, end = 0;
    CLDF_TRY(read_clock(r->events[0], CL_PROFILING_COMMAND_START, &origin));
    for (size_t i = 0; i < r->enqueued; i++) {
        CLDF_TRY(read_clock(r->events[i], CL_PROFILING_COMMAND_START, &start));
        CLDF_TRY(read_clock(r->events[i], CL_PROFILING_COMMAND_END, &end));
        profiler->report(profiler->user, r->submission->recording->commands[i].name,
                         (double)(start - origin) * 1e-6, (double)(end - origin) * 1e-6);
    }
    return CLDF_OK;
}

static cldf_status enqueue_all(run *r)
{
    const cldf_recording *recording = r->submission->recording;
    const cldf_launch *launch = r->launch;
    for (size_t i = 0; i < recording->command_count; i++) {
        const cldf_command *command = &recording->commands[i];
        CLDF_TRY(command->kind == CLDF_COMMAND_KERNEL ? enqueue_kernel(r, command)
                                                      : enqueue_gemm(r, command));
    }
    if (r->events)
        CLDF_TRY(report_times(r));
    if (r->enqueued == 0 && (launch->done || launch->wait_count > 0))
        CLDF_TRY(enqueue_marker(r, "clEnqueueMarkerWithWaitList", next_waits(r)));
    if (launch->done) {
        CLDF_TRY(cldf_opencl_check(clRetainEvent(r->previous), "clRetainEvent"));
        *launch->done = r->previous;
    }
    return CLDF_OK;
}

/* Hands the last event to the lease. */
static void end(cldf_opencl *self, run *r, bool succeeded)
{
    const bool lease_takes_event = r->lease && succeeded;
    if (r->lease)
        cldf_scratch_release(&self->scratch, r->lease, lease_takes_event ? r->previous : NULL);
    if (r->previous && !lease_takes_event)
        clReleaseEvent(r->previous);
    for (size_t i = 0; r->events && i < r->enqueued; i++)
        if (r->events[i])
            clReleaseEvent(r->events[i]);
    free(r->events);
    /* Another path may write the same results next, and must not overtake what was enqueued. */
    if (!succeeded && r->out_of_order)
        (void)clEnqueueBarrierWithWaitList(r->launch->queue, 0, NULL, NULL);
}

cldf_status cldf_opencl_submit(cldf_backend *self, const cldf_submission *submission, bool *started)
{
    run r = {.pointers = &cldf_opencl_of(self)->pointers,
             .submission = submission,
             .launch = submission->launch};
    cldf_status status = begin(cldf_opencl_of(self), &r);
    if (status == CLDF_OK) {
        *started = true;
        status = enqueue_all(&r);
    }
    end(cldf_opencl_of(self), &r, status == CLDF_OK);
    return status;
}
