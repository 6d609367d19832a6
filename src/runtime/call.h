/* One operator call, as a path sees it.
 *
 * A path's function runs twice. The planning pass builds kernels and measures scratch, and
 * enqueues nothing; the second pass enqueues. Both passes must make the same requests. The first
 * failure sticks in status and turns later requests into no-ops, so paths need no error handling.
 * Commands run in the order of their requests, on any kind of queue. */
#ifndef CLDF_RUNTIME_CALL_H
#define CLDF_RUNTIME_CALL_H

#include "runtime/context.h"
#include "runtime/view.h"

typedef struct cldf_call {
    cldf_context *ctx;
    const cldf_device *device;
    const cldf_launch *launch;
    uint32_t flags; /* launch->flags */
    cldf_status status;
    const char *engine; /* For the report. A path that multiplies sets it to a static name. */
    bool planning;
    int64_t scratch_limit;
    int64_t scratch_used;
    int64_t scratch_peak;

    /* The rest belongs to call.c. */
    bool out_of_order;
    int64_t planned_commands, commands;
    cldf_lease *lease;
    cl_event previous;
} cldf_call;

typedef void cldf_path_function(cldf_call *call, const void *problem);

/* Plans and, unless launch says CLDF_PREPARE_ONLY, enqueues. launch has been validated. */
cldf_status cldf_call_run(cldf_context *ctx, const cldf_launch *launch, cldf_path_function *path,
                          const void *problem, size_t *scratch_bytes);

enum { CLDF_SCRATCH_ALIGNMENT = 256 };
/* Uninitialised memory for this call. Fails with CLDF_ERROR_SCRATCH past the limit. */
cldf_span cldf_call_scratch(cldf_call *call, int64_t bytes);

/* Scratch is a stack: releasing a mark gives back all that was taken after it. */
static inline int64_t cldf_scratch_mark(const cldf_call *call)
{
    return call->scratch_used;
}

static inline void cldf_scratch_release_to(cldf_call *call, int64_t mark)
{
    call->scratch_used = mark;
}

/* The largest request that would succeed now. */
int64_t cldf_call_scratch_left(const cldf_call *call);

cldf_choice cldf_call_choice(const cldf_call *call, const cldf_knob *knob);

/* The largest power of two up to wanted that the device allows as a work-group size. */
int cldf_call_group_size(const cldf_call *call, int wanted);

/* Work-groups are one-dimensional. A count of 0 launches nothing. */
typedef struct cldf_grid {
    int64_t groups[3];
    int64_t group_size;
} cldf_grid;
#define CLDF_GRID(size, x, y, z) ((cldf_grid){{(x), (y), (z)}, (size)})

/* One work-item for each of `items`, in groups of group_size. */
cldf_grid cldf_grid_over(int64_t items, int group_size);

typedef struct cldf_arg {
    size_t size;
    const void *value;
} cldf_arg;
/* Kernel arguments. CLDF_VALUE and CLDF_SPAN take lvalues. */
#define CLDF_VALUE(lvalue) ((cldf_arg){sizeof(lvalue), &(lvalue)})
#define CLDF_INT(value) ((cldf_arg){sizeof(cl_int), &(cl_int){(cl_int)(value)}})
#define CLDF_LONG(value) ((cldf_arg){sizeof(cl_long), &(cl_long){(cl_long)(value)}})
#define CLDF_DIVISOR(value)                                                                        \
    ((cldf_arg){sizeof(cldf_divisor), (cldf_divisor[]){cldf_divisor_of(value)}})
#define CLDF_SPAN(span) ((cldf_arg){sizeof(cl_mem), &(span).buffer}), CLDF_VALUE((span).offset)

void cldf_call_kernel(cldf_call *call, const cldf_spec *spec, const char *name, cldf_grid grid,
                      const cldf_arg *args, size_t arg_count);
#define CLDF_LAUNCH(call, spec, name, grid, ...)                                                   \
    do {                                                                                           \
        const cldf_arg launch_args[] = {__VA_ARGS__};                                              \
        cldf_call_kernel(call, spec, name, grid, launch_args, CLDF_COUNT(launch_args));            \
    } while (0)

/* Runs commands that another library enqueues with no wait list, in order with ours. */
void cldf_call_foreign(cldf_call *call, const char *name,
                       cldf_status (*enqueue)(cl_command_queue queue, const void *user),
                       const void *user);

#endif
