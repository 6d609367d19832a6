/* Calls are asynchronous, start after launch.wait and end with launch.done, on any queue. */
#include "backend/opencl/state.h"
#include "fixture.h"
#include "suites.h"

#include <time.h>

static cl_event new_gate(void)
{
    cl_int code;
    cl_event gate = clCreateUserEvent(shared.context, &code);
    ASSERT_CL(code);
    return gate;
}

static void open_gate(cl_event gate)
{
    ASSERT_CL(clSetUserEventStatus(gate, CL_COMPLETE));
    clReleaseEvent(gate);
}

static bool is_complete(cl_event event)
{
    cl_int state;
    ASSERT_CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state == CL_COMPLETE;
}

static void wait_and_release(cl_event event)
{
    ASSERT_CL(clWaitForEvents(1, &event));
    clReleaseEvent(event);
}

/* Gives commands that wrongly ignore a gate the time to run. Right code passes at any speed. */
static void let_run(cl_command_queue queue)
{
    ASSERT_CL(clFlush(queue));
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

/* The operands arrive only after the call has returned, and the results are read over another
 * queue as soon as `done` says so. */
static void assert_gated(staged *call, cldf_direction direction)
{
    const struct verify_buffer *memory = &call->stage.buffers[0];
    cl_event gate = new_gate(), done = NULL;
    call->launch.wait = &gate;
    call->launch.wait_count = 1;
    call->launch.done = &done;
    ASSERT_CL(clEnqueueFillBuffer(shared.queue, memory->memory.buffer, &(uint8_t){0}, 1, 0,
                                  (size_t)memory->size, 0, NULL, NULL));
    ASSERT_CL(clFinish(shared.queue));
    const cldf_status status = staged_call(call, shared.ctx, direction);
    let_run(call->launch.queue);
    const bool early = status == CLDF_OK && is_complete(done);
    ASSERT_OK(verify_stage_reset(&call->stage, shared.queue));
    ASSERT_CL(clFinish(shared.queue));
    open_gate(gate);
    if (status == CLDF_ERROR_UNSUPPORTED && call->launch.path)
        return;
    ASSERT_OK(status);
    wait_and_release(done);
    ck_assert_msg(!early, "%s finished before its wait list", call->report.path);
    staged_assert(call, 1U << direction);
}

START_TEST(every_path_honours_its_events)
{
    const int op = _i / 2;
    staged call;
    staged_open(&call, case_of("%s", plain_cases[op]));
    call.launch.queue = new_queue(_i % 2);
    size_t index = 0;
    do {
        call.launch.path = cldf_path_name(op, index++);
        assert_gated(&call, CLDF_FORWARD);
        assert_gated(&call, CLDF_BACKWARD);
    } while (call.launch.path);
    clReleaseCommandQueue(call.launch.queue);
    staged_close(&call);
}
END_TEST

START_TEST(empty_work_honours_its_events)
{
    staged call;
    staged_open(&call, case_of("%s grads=", plain_cases[CLDF_OP_DEFORM_CONV]));
    call.launch.queue = new_queue(_i);
    assert_gated(&call, CLDF_BACKWARD);
    clReleaseCommandQueue(call.launch.queue);
    staged_close(&call);
}
END_TEST

/* The second call overtakes the first, so they must not be given the same scratch memory. */
START_TEST(a_held_call_keeps_its_scratch_and_blocks_no_other)
{
    staged held, other;
    staged_open(&held, case_of("%s seed=1", plain_cases[CLDF_OP_DEFORM_CONV]));
    staged_open(&other, case_of("%s seed=2", plain_cases[CLDF_OP_DEFORM_CONV]));
    cl_event gate = new_gate(), done;
    held.launch.queue = new_queue(_i);
    held.launch.wait = &gate;
    held.launch.wait_count = 1;
    held.launch.done = &done;
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    ASSERT_OK(staged_call(&held, ctx, CLDF_BACKWARD));
    ASSERT_OK(staged_call(&other, ctx, CLDF_BACKWARD));
    staged_assert(&other, VERIFY_BACKWARD_CALL);
    ck_assert_uint_gt(held.report.scratch_bytes, 0);
    const cldf_lease *idle = cldf_opencl_of(ctx->backend)->scratch.idle;
    const bool two_leases = idle && idle->next;

    cldf_context_destroy(ctx); /* With work in flight. */
    open_gate(gate);
    wait_and_release(done);
    ck_assert(two_leases);
    staged_assert(&held, VERIFY_BACKWARD_CALL);
    clReleaseCommandQueue(held.launch.queue);
    staged_close(&held);
    staged_close(&other);
}
END_TEST

const char *add_events(TCase *tests)
{
    tcase_add_loop_test(tests, every_path_honours_its_events, 0, 2 * VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, empty_work_honours_its_events, 0, 2);
    tcase_add_loop_test(tests, a_held_call_keeps_its_scratch_and_blocks_no_other, 0, 2);
    return NULL;
}
