/* An open device with a library context on it. */
#ifndef VERIFY_SESSION_H
#define VERIFY_SESSION_H

#include "runtime/context.h"
#include "verify/profile.h"

typedef struct verify_session {
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
    cldf_context *ctx;
    unsigned profile;
} verify_session;

/* selector and params are those of the library, and may be NULL. */
cldf_status verify_session_open(const char *selector, const cldf_context_params *params,
                                unsigned profile, verify_session *session);
/* Safe after a failed open. */
void verify_session_close(verify_session *session);

#endif
