#include "verify/session.h"

cldf_status verify_session_open(const char *selector, const cldf_context_params *params,
                                unsigned profile, verify_session *session)
{
    *session = (verify_session){.profile = profile};
    CLDF_TRY(cldf_open_device(selector, &session->context, &session->device, &session->queue));
    CLDF_TRY(cldf_context_create(session->context, session->device, params, &session->ctx));
    verify_profile_apply(profile, &session->ctx->device);
    return CLDF_OK;
}

void verify_session_close(verify_session *session)
{
    if (session->queue) {
        clFinish(session->queue);
        clReleaseCommandQueue(session->queue);
    }
    cldf_context_destroy(session->ctx);
    if (session->context)
        clReleaseContext(session->context);
    *session = (verify_session){0};
}
