/* Launches a recording on a stream. Nothing here waits or allocates outside the stream's order,
 * unless a profiler asks, so a graph can capture it. */
#include "backend/cuda/ptx.h"
#include "backend/cuda/state.h"

#include <stdlib.h>

cldf_status cldf_cuda_check_launch(cldf_backend *self, const cldf_launch *launch)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    if (launch->queue || launch->wait_count > 0 || launch->done)
        return cldf_invalid("launch.%s is set, but ctx runs on CUDA, which takes launch.stream",
                            launch->queue  ? "queue"
                            : launch->done ? "done"
                                           : "wait_count");
    void *context = NULL;
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const int code = cuda->driver.cuStreamGetCtx(launch->stream, &context);
    cldf_cuda_leave(cuda, visit);
    CLDF_TRY(cldf_cuda_check(&cuda->driver, code, "cuStreamGetCtx on launch.stream"));
    if (context != cuda->context)
        return cldf_invalid("launch.stream is %p, which is not in the primary context of device %d",
                            launch->stream, cuda->ordinal);
    return CLDF_OK;
}

cldf_status cldf_cuda_finish(cldf_backend *self, const cldf_launch *launch)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = CLDF_CUDA(&cuda->driver, cuStreamSynchronize, launch->stream);
    cldf_cuda_leave(cuda, visit);
    return status;
}

typedef struct run {
    const cldf_cuda_driver *cu;
    const cldf_submission *submission;
    void *stream;
    uint64_t addresses[CLDF_SLOT_COUNT];
} run;

static unsigned *step_flags(const cldf_recording *recording, size_t index)
{
    static const unsigned values[] = {0, CLDF_JOINS_STEP, CLDF_STEP_GOES_ON,
                                      CLDF_JOINS_STEP | CLDF_STEP_GOES_ON};
    const cldf_command *command = &recording->commands[index];
    const bool goes_on = index + 1 < recording->command_count && command[1].joins_step;
    return (unsigned *)&values[command->joins_step * CLDF_JOINS_STEP + goes_on * CLDF_STEP_GOES_ON];
}

cldf_cuda_node cldf_cuda_node_of(const cldf_recording *recording, size_t index, uint64_t *addresses,
                                 void *parameters[CLDF_CUDA_PARAMETERS])
{
    const cldf_command *command = &recording->commands[index];
    const cldf_cuda_kernel *kernel = command->kernel;
    void **next = parameters;
    if (kernel->starts_early)
        *next++ = step_flags(recording, index);
    for (size_t i = 0; i < command->arg_count; i++) {
        cldf_recorded_arg *arg = &recording->args[command->first_arg + i];
        if (arg->size > 0) {
            *next++ = recording->values + arg->at;
        } else {
            *next++ = &addresses[arg->place.slot];
            *next++ = &arg->place.offset;
        }
    }
    const int64_t *groups = command->grid.groups;
    return (cldf_cuda_node){
        .function = kernel->function,
        .groups = {(unsigned)groups[0], (unsigned)groups[1], (unsigned)groups[2]},
        .group_size = {(unsigned)command->grid.group_size, 1, 1},
        .shared_bytes = kernel->dynamic_shared_bytes,
        .parameters = parameters};
}

static int launch_early(const run *r, const cldf_cuda_node *n)
{
    static const cldf_cuda_attribute early = {CU_LAUNCH_PROGRAMMATIC, .value = 1};
    const cldf_cuda_launch launch = {.groups = {n->groups[0], n->groups[1], n->groups[2]},
                                     .group_size = {n->group_size[0], 1, 1},
                                     .shared_bytes = n->shared_bytes,
                                     .stream = r->stream,
                                     .attributes = &early,
                                     .attribute_count = 1};
    return r->cu->cuLaunchKernelEx(&launch, n->function, n->parameters, NULL);
}

static cldf_status launch_kernel(run *r, size_t index)
{
    const cldf_command *command = &r->submission->recording->commands[index];
    void *parameters[CLDF_CUDA_PARAMETERS];
    const cldf_cuda_node n =
        cldf_cuda_node_of(r->submission->recording, index, r->addresses, parameters);
    const int code = cldf_cuda_starts_early(command)
                         ? launch_early(r, &n)
                         : r->cu->cuLaunchKernel(n.function, n.groups[0], n.groups[1], n.groups[2],
                                                 n.group_size[0], 1, 1, n.shared_bytes, r->stream,
                                                 parameters, NULL);
    return cldf_cuda_check(r->cu, code, command->name);
}

/* events has room for one before each command, and one after the last. */
static cldf_status launch_between_events(run *r, void **events)
{
    const cldf_recording *recording = r->submission->recording;
    const cldf_profiler *profiler = r->submission->profiler;
    const size_t count = recording->command_count;
    for (size_t i = 0; i <= count; i++)
        CLDF_TRY(CLDF_CUDA(r->cu, cuEventCreate, &events[i], 0));
    for (size_t i = 0; i <= count; i++) {
        CLDF_TRY(CLDF_CUDA(r->cu, cuEventRecord, events[i], r->stream));
        if (i < count)
            CLDF_TRY(launch_kernel(r, i));
    }
    CLDF_TRY(CLDF_CUDA(r->cu, cuStreamSynchronize, r->stream));
    float start = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        CLDF_TRY(CLDF_CUDA(r->cu, cuEventElapsedTime, &end, events[0], events[i + 1]));
        profiler->report(profiler->user, recording->commands[i].name, start, end);
        start = end;
    }
    return CLDF_OK;
}

static cldf_status launch_all(cldf_cuda *self, run *r)
{
    const cldf_recording *recording = r->submission->recording;
    if (!r->submission->profiler) {
        if (cldf_cuda_replay(self, recording, r->stream, r->addresses))
            return CLDF_OK;
        for (size_t i = 0; i < recording->command_count; i++)
            CLDF_TRY(launch_kernel(r, i));
        return CLDF_OK;
    }
    void **events = calloc(recording->command_count + 1, sizeof *events);
    if (!events)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a profile");
    const cldf_status status = launch_between_events(r, events);
    for (size_t i = 0; i <= recording->command_count && events[i]; i++)
        (void)r->cu->cuEventDestroy_v2(events[i]);
    free(events);
    return status;
}

static cldf_status launch_with_scratch(cldf_cuda *self, run *r, bool *started)
{
    const size_t bytes = (size_t)r->submission->recording->scratch_bytes;
    const bool from_pool = bytes > 0 && !r->submission->launch->workspace;
    uint64_t *scratch = &r->addresses[CLDF_SCRATCH_SLOT];
    if (from_pool && !self->pool)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                         "CUDA device %d has no memory pools, so the call needs a "
                         "launch.workspace of %zu bytes",
                         self->ordinal, bytes);
    if (from_pool)
        CLDF_TRY(CLDF_CUDA(r->cu, cuMemAllocFromPoolAsync, scratch, bytes, self->pool, r->stream));
    *started = true;
    const cldf_status status = launch_all(self, r);
    if (from_pool)
        (void)r->cu->cuMemFreeAsync(*scratch, r->stream);
    return status;
}

cldf_status cldf_cuda_submit(cldf_backend *self, const cldf_submission *submission, bool *started)
{
    if (submission->recording->command_count == 0)
        return CLDF_OK;
    cldf_cuda *cuda = cldf_cuda_of(self);
    run r = {.cu = &cuda->driver, .submission = submission, .stream = submission->launch->stream};
    for (int slot = 0; slot < CLDF_SLOT_COUNT; slot++)
        r.addresses[slot] = submission->slots[slot].offset;
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = launch_with_scratch(cuda, &r, started);
    cldf_cuda_leave(cuda, visit);
    return status;
}
