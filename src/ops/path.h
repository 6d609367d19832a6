/* An operator's implementations, and one validated call of them. */
#ifndef CLDF_OPS_PATH_H
#define CLDF_OPS_PATH_H

#include "runtime/call.h"

typedef enum cldf_direction { CLDF_FORWARD, CLDF_BACKWARD } cldf_direction;

typedef struct cldf_path {
    const char *name;
    bool vendor_code; /* Left out of "neutral". */
    /* Optional. Why the path cannot run this problem, or NULL. flags are the launch's. */
    const char *(*decline)(const cldf_device *device, const void *problem, uint32_t flags);
    /* Optional. Whether the tuning keeps the path from every call that does not name it. */
    bool (*is_off)(const cldf_call *call, const void *problem);
    /* Optional. Whether a later path is probably faster. Naming the path overrides it. */
    bool (*defer)(const cldf_call *call, const void *problem);
    cldf_path_function *run[2]; /* By cldf_direction. */
} cldf_path;

/* Best first, and "portable" last. */
typedef struct cldf_path_table {
    const char *operator_name;
    const cldf_path *const *paths;
    size_t count;
} cldf_path_table;

typedef struct cldf_request {
    const cldf_path_table *table;
    cldf_direction direction;
    /* Calls whose problems have equal bytes share a recording, so a problem points to nothing but
     * constants, and starts from {0}: stale bytes would cost a new recording. Set both fields with
     * CLDF_PROBLEM. */
    const void *problem;
    size_t problem_size;
    /* Every tensor of the call, present or not, with the data first. They are inside problem. The
     * order among the operands, and among the results, is public: cldf_plan_run takes them so. */
    cldf_view *const *views;
    size_t view_count;
    const cldf_view *packable;   /* Optional. The view that CLDF_PACK_WEIGHTS applies to. */
    cldf_path_function *trivial; /* Optional. Runs in place of any path, as for an empty batch. */
} cldf_request;

#define CLDF_PROBLEM(pointer) .problem = (pointer), .problem_size = sizeof *(pointer)

/* What a context's self_test is asked about. */
typedef struct cldf_trial {
    const cldf_path_table *table;
    const cldf_path *path;
    cldf_direction direction;
    uint32_t dtype, flags;
} cldf_trial;

static inline const char *cldf_direction_name(cldf_direction direction)
{
    return direction == CLDF_FORWARD ? "forward" : "backward";
}

#endif
