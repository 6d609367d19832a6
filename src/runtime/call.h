/* One operator call, as a path sees it.
 *
 * A path's function records commands, which run later and in that order, on any kind of queue. The
 * recording serves every equal call, so a path may depend on nothing but its problem and this
 * struct. The first failure sticks in status and turns later requests into no-ops, so paths need no
 * error handling. */
#ifndef CLDF_RUNTIME_CALL_H
#define CLDF_RUNTIME_CALL_H

#include "runtime/program.h"
#include "runtime/tuning.h"
#include "runtime/view.h"

typedef struct cldf_call {
    const cldf_device *device;
    uint32_t flags; /* The launch's. */
    cldf_status status;
    const char *engine; /* For the report. A path that multiplies sets it to a static name. */

    /* The rest is not for paths. */
    const cldf_tuning *tuning;
    cldf_programs *programs;
    cldf_view *const *views; /* By slot. */
    size_t view_count;
    const cldf_view *packed_view; /* The weights, if a plan is to keep them packed. */
    int64_t scratch_limit, scratch_used;
    cldf_recording *recording;
    int refused_group_size; /* If a kernel's own limit caused the failure, that limit. */
} cldf_call;

typedef void cldf_path_function(cldf_call *call, const void *problem);

enum { CLDF_SCRATCH_ALIGNMENT = 256 };
/* Uninitialised memory for this call. Fails with CLDF_ERROR_SCRATCH past the limit. */
cldf_span cldf_call_scratch(cldf_call *call, int64_t bytes);

/* Room for packed weights: scratch, or the memory of a plan that keeps them. A kernel that reads
 * the weights in a forward pass may touch nothing else, since such a plan runs it only once. */
cldf_span cldf_call_packed(cldf_call *call, int64_t bytes);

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

/* The largest power of two up to wanted that the device allows as a work-group size. If a kernel
 * turns out to allow less, the path is recorded again for a device with that limit. */
int cldf_call_group_size(const cldf_call *call, int wanted);

/* The work-groups that every GPU allows on the second and third axis of a grid. */
enum { CLDF_MAX_GRID_SIDE = 65535 };

/* A count of 0 launches nothing. */
#define CLDF_GRID(size, x, y, z) ((cldf_grid){{(x), (y), (z)}, (size)})

/* One work-item for each of `items`, in groups of group_size. */
cldf_grid cldf_grid_over(int64_t items, int group_size);

typedef struct cldf_arg {
    size_t size;
    const void *value;
    const cldf_span *span; /* In place of a value. */
} cldf_arg;
/* Kernel arguments. CLDF_VALUE and CLDF_SPAN take lvalues. */
#define CLDF_VALUE(lvalue) ((cldf_arg){sizeof(lvalue), &(lvalue), NULL})
#define CLDF_INT(value) CLDF_VALUE((int32_t){(int32_t)(value)})
#define CLDF_LONG(value) CLDF_VALUE((int64_t){(int64_t)(value)})
#define CLDF_DIVISOR(value) CLDF_VALUE((cldf_divisor[]){cldf_divisor_of(value)})
#define CLDF_SPAN(lvalue) ((cldf_arg){0, NULL, &(lvalue)})

void cldf_call_kernel(cldf_call *call, const cldf_spec *spec, const char *name, cldf_grid grid,
                      const cldf_arg *args, size_t arg_count);
#define CLDF_LAUNCH(call, spec, name, grid, ...)                                                   \
    do {                                                                                           \
        const cldf_arg launch_args[] = {__VA_ARGS__};                                              \
        cldf_call_kernel(call, spec, name, grid, launch_args, CLDF_COUNT(launch_args));            \
    } while (0)

static inline size_t cldf_launch_mark(const cldf_call *call)
{
    return call->recording->command_count;
}

/* Lets the launches since the mark run at once. None may touch what another of them writes. */
void cldf_run_together_since(cldf_call *call, size_t mark);

/* Row-major as stored, in scratch or packed weights. pitch and batch_stride are elements. */
typedef struct cldf_matrix {
    cldf_span span;
    int64_t pitch, batch_stride;
    bool transposed;
} cldf_matrix;

/* A batch of c = a b, or with add c + a b, where c is m by n. dtype is F32 or F64. */
typedef struct cldf_gemm {
    uint32_t dtype;
    int64_t m, n, k, batch;
    cldf_matrix a, b, c;
    bool add;
} cldf_gemm;

/* Multiplies with CLBlast, unless the device lacks_clblast. CLBlast counts in 32 bits, so every
 * matrix must end within 2^31 elements of the scratch's start. */
void cldf_call_gemm(cldf_call *call, const cldf_gemm *product);

#endif
