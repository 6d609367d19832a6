/* The inside of cldf_context. */
#ifndef CLDF_RUNTIME_CONTEXT_H
#define CLDF_RUNTIME_CONTEXT_H

#include "runtime/memo.h"
#include "runtime/program.h"
#include "runtime/recording_cache.h"
#include "runtime/tuning.h"

struct cldf_trial;

/* Calls change only what the pointers lead to, so a copy of a context with other settings is a
 * context too. Tools and tests may change device, tuning and scratch_limit between calls. */
struct cldf_context {
    cldf_backend *backend;
    cldf_device device;
    cldf_logger logger;
    cldf_disk_cache cache;
    cldf_tuning tuning;
    int64_t scratch_limit;    /* 0: from the device's memory. */
    char *default_path;       /* From CLDEFORM_PATH, or NULL. */
    bool default_path_exists; /* For some operator. */
    cldf_profiler profiler;   /* Optional. */
    /* Optional. Asked before a path is recorded, and fails if the driver gets that path wrong. */
    cldf_status (*self_test)(cldf_context *ctx, const struct cldf_trial *trial);

    cldf_programs *programs;
    cldf_recording_cache *recordings; /* NULL: every call records. */
    cldf_memo *memo;
};

/* A context with no self-test. It owns backend, also on failure. params may be NULL. */
cldf_status cldf_context_adopt(cldf_backend *backend, const cldf_device *device,
                               const cldf_context_params *params, cldf_context **out);

#endif
