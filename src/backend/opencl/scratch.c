#include "backend/opencl/scratch.h"

#include "backend/opencl/error.h"

#include <stdbool.h>
#include <stdlib.h>

static void free_lease(cldf_lease *lease)
{
    if (lease->last_use)
        clReleaseEvent(lease->last_use);
    if (lease->queue)
        clReleaseCommandQueue(lease->queue);
    if (lease->memory.buffer)
        clReleaseMemObject(lease->memory.buffer);
    free(lease);
}

static bool has_finished(const cldf_lease *lease)
{
    cl_int state;
    return clGetEventInfo(lease->last_use, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                          NULL) == CL_SUCCESS &&
           state <= CL_COMPLETE;
}

/* Unlinks the lease that suits best: the queue's own, else one that has finished. Taking it even
 * when it is too small keeps the pool at one buffer per call in flight. */
static cldf_lease *take_idle(cldf_scratch_pool *pool, cl_command_queue queue)
{
    cldf_lock_acquire(&pool->lock);
    cldf_lease **link = &pool->idle;
    while (*link && (!queue || (*link)->queue != queue))
        link = &(*link)->next;
    if (!*link) {
        link = &pool->idle;
        while (*link && !has_finished(*link))
            link = &(*link)->next;
    }
    cldf_lease *lease = *link;
    if (lease)
        *link = lease->next;
    cldf_lock_release(&pool->lock);
    return lease;
}

static cldf_status fit(cldf_scratch_pool *pool, cldf_lease *lease, cl_command_queue queue,
                       size_t size)
{
    if (lease->memory.size < size) {
        if (lease->memory.buffer)
            clReleaseMemObject(lease->memory.buffer);
        const cldf_status status =
            CLDF_BACKEND(pool->backend, allocate, size, NULL, false, &lease->memory);
        if (status != CLDF_OK)
            return cldf_fail(status, "%s; lower scratch_limit", cldf_last_error());
    }
    if (lease->queue != queue) {
        if (queue)
            CLDF_TRY(cldf_opencl_check(clRetainCommandQueue(queue), "clRetainCommandQueue"));
        if (lease->queue)
            clReleaseCommandQueue(lease->queue);
        lease->queue = queue;
    }
    return CLDF_OK;
}

cldf_status cldf_scratch_acquire(cldf_scratch_pool *pool, cl_command_queue queue, size_t size,
                                 cldf_lease **lease)
{
    cldf_lease *taken = take_idle(pool, queue);
    if (!taken)
        taken = calloc(1, sizeof *taken);
    if (!taken)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a scratch lease");
    const cldf_status status = fit(pool, taken, queue, size);
    if (status == CLDF_OK)
        *lease = taken;
    else
        free_lease(taken);
    return status;
}

void cldf_scratch_release(cldf_scratch_pool *pool, cldf_lease *lease, cl_event last_use)
{
    if (!last_use) {
        free_lease(lease);
        return;
    }
    if (lease->last_use)
        clReleaseEvent(lease->last_use);
    lease->last_use = last_use;
    cldf_lock_acquire(&pool->lock);
    lease->next = pool->idle;
    pool->idle = lease;
    cldf_lock_release(&pool->lock);
}

void cldf_scratch_forget(cldf_scratch_pool *pool, cl_command_queue queue)
{
    cldf_lease *taken = NULL;
    cldf_lock_acquire(&pool->lock);
    for (cldf_lease **link = &pool->idle; *link;) {
        cldf_lease *lease = *link;
        if (queue && lease->queue != queue) {
            link = &lease->next;
            continue;
        }
        *link = lease->next;
        lease->next = taken;
        taken = lease;
    }
    cldf_lock_release(&pool->lock);
    while (taken) {
        cldf_lease *next = taken->next;
        free_lease(taken);
        taken = next;
    }
}
