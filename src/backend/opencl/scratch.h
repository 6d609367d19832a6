/* Temporary device memory, leased to one call at a time and kept for the next. */
#ifndef CLDF_BACKEND_OPENCL_SCRATCH_H
#define CLDF_BACKEND_OPENCL_SCRATCH_H

#include "os/os.h"
#include "runtime/backend.h"

typedef struct cldf_lease {
    struct cldf_lease *next;
    cldf_memory memory;
    cl_command_queue queue; /* Retained, so that its address cannot come to mean another queue. */
    cl_event last_use;
} cldf_lease;

typedef struct cldf_scratch_pool {
    cldf_backend *backend;
    cldf_lock lock;
    cldf_lease *idle; /* Most recently returned first. */
} cldf_scratch_pool;

/* A buffer of at least size bytes that is free, or that only earlier commands of queue still use.
 * queue is in-order, or NULL for a buffer that nothing uses. */
cldf_status cldf_scratch_acquire(cldf_scratch_pool *pool, cl_command_queue queue, size_t size,
                                 cldf_lease **lease);
/* Takes over the caller's reference to last_use. With none, the buffer is given up: OpenCL frees
 * it once the commands that use it have finished. */
void cldf_scratch_release(cldf_scratch_pool *pool, cldf_lease *lease, cl_event last_use);
/* Gives up the idle buffers that queue used last, or with NULL, all of them. */
void cldf_scratch_forget(cldf_scratch_pool *pool, cl_command_queue queue);

#endif
