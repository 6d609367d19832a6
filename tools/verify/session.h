/* An open device with a library context and a queue, on either back end. */
#ifndef VERIFY_SESSION_H
#define VERIFY_SESSION_H

#include "runtime/context.h"
#include "verify/profile.h"

typedef struct verify_session {
    cldf_context *ctx;
    cldf_launch launch; /* With only an in-order queue or stream. */
    unsigned profile;
    /* NULL on CUDA. */
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
} verify_session;

/* selector and params are those of the library, and may be NULL. */
cldf_status verify_session_open(const char *selector, const cldf_context_params *params,
                                unsigned profile, verify_session *session);
cldf_status verify_session_open_cuda(int32_t ordinal, const cldf_context_params *params,
                                     unsigned profile, verify_session *session);
/* Safe after a failed open. */
void verify_session_close(verify_session *session);

/* Calls a function of the back end's table. The second form passes the session's queue. */
#define VERIFY_DEVICE(session, ...) CLDF_BACKEND((session)->ctx->backend, __VA_ARGS__)
#define VERIFY_QUEUE(session, function, ...)                                                       \
    VERIFY_DEVICE(session, function, &(session)->launch, __VA_ARGS__)

static inline cldf_memory verify_memory_at(cldf_memory memory, int64_t bytes)
{
    memory.offset += (size_t)bytes;
    memory.size = 0;
    return memory;
}

/* Fills `total` bytes with copies of a block of the host's. */
cldf_status verify_session_fill(const verify_session *session, cldf_memory memory, int64_t total,
                                const void *block, int64_t block_bytes);

#endif
