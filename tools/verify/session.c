#include "verify/session.h"

#include "base/arith.h"

cldf_status verify_session_open(const char *selector, const cldf_context_params *params,
                                unsigned profile, verify_session *session)
{
    *session = (verify_session){.profile = profile};
    CLDF_TRY(cldf_open_device(selector, &session->context, &session->device, &session->queue));
    session->launch = CLDF_INIT(cldf_launch, .queue = session->queue);
    CLDF_TRY(cldf_context_create(session->context, session->device, params, &session->ctx));
    verify_profile_apply(profile, &session->ctx->device);
    return CLDF_OK;
}

cldf_status verify_session_open_cuda(int32_t ordinal, const cldf_context_params *params,
                                     unsigned profile, verify_session *session)
{
    *session = (verify_session){.profile = profile};
    CLDF_TRY(cldf_context_create_cuda(ordinal, params, &session->ctx));
    verify_profile_apply(profile, &session->ctx->device);
    return VERIFY_DEVICE(session, open_queue, false, &session->launch);
}

void verify_session_close(verify_session *session)
{
    if (session->ctx && session->launch.struct_size) {
        VERIFY_DEVICE(session, finish, &session->launch);
        VERIFY_DEVICE(session, close_queue, &session->launch);
    } else if (session->queue) {
        clReleaseCommandQueue(session->queue);
    }
    cldf_context_destroy(session->ctx);
    if (session->context)
        clReleaseContext(session->context);
    *session = (verify_session){0};
}

cldf_status verify_session_fill(const verify_session *session, cldf_memory memory, int64_t total,
                                const void *block, int64_t block_bytes)
{
    CLDF_TRY(VERIFY_QUEUE(session, write, &memory, block, (size_t)cldf_min(block_bytes, total)));
    for (int64_t done = block_bytes; done < total; done *= 2) {
        const cldf_memory rest = verify_memory_at(memory, done);
        CLDF_TRY(VERIFY_QUEUE(session, copy, &rest, &memory, (size_t)cldf_min(done, total - done)));
    }
    return CLDF_OK;
}
