/* Chooses a path from an operator's table and runs it. */
#ifndef CLDF_OPS_DISPATCH_H
#define CLDF_OPS_DISPATCH_H

#include "runtime/call.h"

typedef enum cldf_direction { CLDF_FORWARD, CLDF_BACKWARD } cldf_direction;

typedef struct cldf_path {
    const char *name;
    bool vendor_code; /* Left out of "neutral". */
    /* Optional. Why the path cannot run this problem, or NULL. flags are the launch's. */
    const char *(*decline)(const cldf_device *device, const void *problem, uint32_t flags);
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
    const void *problem;
    cldf_view *const
        *views; /* Every tensor of the call, present or not. They are inside problem. */
    size_t view_count;
    cldf_path_function *trivial; /* Optional. Runs in place of any path, as for an empty batch. */
} cldf_request;

/* Validates ctx, launch and the views' memory, then runs the first path that works. A call whose
 * results are all empty or absent reaches no path, and still honours its events. */
cldf_status cldf_dispatch(cldf_context *ctx, const cldf_request *request,
                          const cldf_launch *launch);

#endif
