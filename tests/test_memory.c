/* Memory that is not a plain buffer: the host's, and the caller's workspace. */
#include "fixture.h"
#include "shim.h"
#include "suites.h"
#include "verify/case_list.h"

#include <string.h>

enum { RANDOM_CASES = 6 };

/* The stage's own image of its memory serves as the caller's, guard bytes and all. */
static void move_to_host(staged *call, int slot)
{
    verify_stage *stage = &call->stage;
    stage->tensors[slot].memory =
        (cldf_memory){.offset = (uintptr_t)(stage->fetched + stage->regions[slot].origin),
                      .kind = CLDF_MEMORY_HOST};
}

static void assert_right_on_the_host(verify_case test, cldf_context *ctx)
{
    staged call;
    staged_open(&call, test);
    memcpy(call.stage.fetched, call.stage.initial, (size_t)call.stage.size);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        move_to_host(&call, slot);
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    const bool has_gradient = call.stage.arguments[VERIFY_GRAD_INPUT];
    if (has_gradient)
        ASSERT_OK(staged_call(&call, ctx, CLDF_BACKWARD));
    verify_verdict verdict = {0};
    verify_stage_check(&call.stage, has_gradient ? VERIFY_BOTH_CALLS : VERIFY_FORWARD_CALL,
                       &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED, "%s\n%s", verify_case_format(&test).text,
                  verdict.message);
    staged_close(&call);
}

/* In place, and as on a device with memory of its own. The random cases have gaps, negative strides
 * and broadcast operands. */
START_TEST(host_memory_of_any_layout_is_right_and_its_gaps_stay)
{
    const int op = _i / 2;
    cldf_context ctx = *shared.ctx;
    ctx.device.shares_host_memory &= _i % 2;
    assert_right_on_the_host(case_of("%s", plain_cases[op]), &ctx);
    for (int seed = 0; seed < RANDOM_CASES; seed++)
        assert_right_on_the_host(verify_random_case(first_kind(op, CLDF_F32), seed), &ctx);
}
END_TEST

/* Input, offset and weight lie inside one another's range, and the output between the weights. */
START_TEST(interleaved_host_tensors_need_no_copy_by_the_caller)
{
    cldf_context ctx = *shared.ctx;
    ctx.device.shares_host_memory &= _i;
    float data[] = {1, 0.5F, 3, -1, 2, 0, 7, -1, 8, 0, 7, -1};
    const float expected[] = {1, 0.5F, 3, 4.5F, 2, 0, 7, 6, 8, 0, 7, 24};
    cldf_tensor tensors[4];
    for (int i = 0; i < 4; i++)
        tensors[i] =
            (cldf_tensor){.memory = {.offset = (uintptr_t)&data[i], .kind = CLDF_MEMORY_HOST},
                          .rank = 3,
                          .flags = CLDF_TENSOR_STRIDED,
                          .shape = {1, 1, i == 2 ? 1 : 3},
                          .strides = {0, 0, 4}};
    const cldf_deform_conv op = CLDF_INIT(cldf_deform_conv, .input = &tensors[0],
                                          .offset = &tensors[1], .weight = &tensors[2]);
    cl_event done = NULL;
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = shared.queue, .done = &done);
    ASSERT_OK(cldf_deform_conv_forward(&ctx, &op, &tensors[3], &launch));
    ck_assert_mem_eq(data, expected, sizeof data);
    ASSERT_CL(clWaitForEvents(1, &done));
    clReleaseEvent(done);

    ASSERT_REFUSED(cldf_deform_conv_forward(&ctx, &op, &tensors[0], &launch), CLDF_ERROR_INVALID,
                   "overlaps");
    ctx.device.max_alloc_bytes = 16;
    ASSERT_REFUSED(cldf_deform_conv_forward(&ctx, &op, &tensors[3], &launch), CLDF_ERROR_MEMORY,
                   "input", "largest buffer", "16");
    tensors[1].memory.kind = CLDF_MEMORY_CUDA;
    ASSERT_REFUSED(cldf_deform_conv_forward(&ctx, &op, &tensors[3], &launch), CLDF_ERROR_INVALID,
                   "offset.memory.kind is 2", "OpenCL");
    tensors[0].memory.offset = 0;
    ASSERT_REFUSED(cldf_deform_conv_forward(&ctx, &op, &tensors[3], &launch), CLDF_ERROR_INVALID,
                   "input.memory.offset is 0");
}
END_TEST

START_TEST(a_host_call_that_fails_anywhere_leaks_nothing)
{
    staged call;
    cldf_context ctx = *shared.ctx;
    ctx.device.shares_host_memory = false;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_MAX_POOL]));
    memcpy(call.stage.fetched, call.stage.initial, (size_t)call.stage.size);
    move_to_host(&call, VERIFY_INPUT);
    call.launch.path = "portable";
    ASSERT_OK(staged_call(&call, &ctx, CLDF_FORWARD));
    const shim_counts before = shim_count();
    const char *failed = "";
    for (int index = 0; failed; index++) {
        shim_fail("", index);
        const cldf_status status = staged_call(&call, &ctx, CLDF_FORWARD);
        failed = shim_disarm();
        ck_assert_int_eq(status == CLDF_OK, !failed);
        ck_assert_int_eq(shim_count().handles, before.handles);
        ck_assert_int_eq(shim_count().host_blocks, before.host_blocks);
    }
    staged_assert(&call, VERIFY_FORWARD_CALL);
    staged_close(&call);
}
END_TEST

static size_t scratch_needed(staged *call)
{
    call->launch.flags |= CLDF_PREPARE_ONLY;
    ASSERT_OK(staged_call(call, shared.ctx, CLDF_BACKWARD));
    call->launch.flags &= ~(uint32_t)CLDF_PREPARE_ONLY;
    return call->report.scratch_bytes;
}

/* All that was asked for, or half of it, some way into a buffer. */
START_TEST(a_workspace_bounds_the_scratch_and_nothing_is_allocated)
{
    enum { START = 3 * CLDF_WORKSPACE_ALIGNMENT };
    staged call;
    staged_open(&call, case_of("%s n=9", plain_cases[CLDF_OP_DEFORM_CONV]));
    call.launch.path = _i / 2 ? "portable" : NULL;
    const size_t needed = scratch_needed(&call), size = needed >> _i % 2;
    cldf_memory workspace;
    ASSERT_OK(CLDF_BACKEND(shared.ctx->backend, allocate, START + size, NULL, false, &workspace));
    workspace.offset = START;
    workspace.size = size;
    call.launch.workspace = &workspace;
    cldf_context_trim(shared.ctx);
    const int64_t created = shim_count().buffers_created;
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    ck_assert_int_eq(shim_count().buffers_created, created);
    ck_assert(_i % 2 ? call.report.scratch_bytes <= size : call.report.scratch_bytes == needed);
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    clReleaseMemObject(workspace.buffer);
    staged_close(&call);
}
END_TEST

START_TEST(an_unfit_workspace_is_refused_before_any_write)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_memory own;
    ASSERT_OK(CLDF_BACKEND(shared.ctx->backend, allocate, 1024, NULL, false, &own));
    cl_mem tensors = call.stage.tensors[VERIFY_INPUT].memory.buffer;
    const struct {
        cldf_memory workspace;
        cldf_status status;
        const char *words;
    } cases[] = {
        {{.buffer = own.buffer, .size = 77}, CLDF_ERROR_SCRATCH, "allows 77"},
        {{.buffer = own.buffer, .offset = 64, .size = 512}, CLDF_ERROR_INVALID, "aligned to 64"},
        {{.buffer = own.buffer, .size = 1025}, CLDF_ERROR_INVALID, "1024 bytes"},
        {{.buffer = tensors, .size = (size_t)call.stage.size}, CLDF_ERROR_INVALID, "overlaps"},
        {{.size = 512}, CLDF_ERROR_INVALID, "NULL"},
        {{.offset = 4096, .size = 512, .kind = CLDF_MEMORY_HOST}, CLDF_ERROR_INVALID, "device"},
    };
    for (size_t i = 0; i < CLDF_COUNT(cases); i++) {
        call.launch.workspace = &cases[i].workspace;
        ASSERT_REFUSED(staged_call(&call, shared.ctx, CLDF_BACKWARD), cases[i].status,
                       "launch.workspace", cases[i].words);
    }
    staged_assert(&call, VERIFY_NO_CALL);
    clReleaseMemObject(own.buffer);
    staged_close(&call);
}
END_TEST

const char *add_memory(TCase *tests)
{
    tcase_add_loop_test(tests, host_memory_of_any_layout_is_right_and_its_gaps_stay, 0,
                        2 * VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, interleaved_host_tensors_need_no_copy_by_the_caller, 0, 2);
    tcase_add_test(tests, a_host_call_that_fails_anywhere_leaks_nothing);
    tcase_add_loop_test(tests, a_workspace_bounds_the_scratch_and_nothing_is_allocated, 0, 4);
    tcase_add_test(tests, an_unfit_workspace_is_refused_before_any_write);
    return NULL;
}
