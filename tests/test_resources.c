/* What calls cost: programs, scratch memory and commands. */
#include "backend/opencl/state.h"
#include "fixture.h"
#include "shim.h"
#include "suites.h"

START_TEST(preparing_compiles_everything_and_enqueues_nothing)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[_i]));
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    cldf_tensor bare[VERIFY_SLOT_COUNT];
    const cldf_tensor *arguments[VERIFY_SLOT_COUNT];
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        bare[slot] = call.problem.tensors[slot].view;
        arguments[slot] = call.stage.arguments[slot] ? &bare[slot] : NULL;
    }
    cldf_report promised = CLDF_INIT(cldf_report, .path = NULL);
    const cldf_launch launch =
        CLDF_INIT(cldf_launch, .flags = CLDF_PREPARE_ONLY, .report = &promised);

    const shim_counts before = shim_count();
    ASSERT_OK(verify_problem_call(&call.problem, ctx, arguments, CLDF_BACKWARD, &launch));
    const shim_counts prepared = shim_count();
    ck_assert_int_gt(prepared.builds, before.builds);
    ck_assert_int_eq(prepared.commands, before.commands);
    ck_assert_int_eq(prepared.buffers_created, before.buffers_created);

    ASSERT_OK(staged_call(&call, ctx, CLDF_BACKWARD));
    ck_assert_int_eq(shim_count().builds, prepared.builds);
    ck_assert_str_eq(call.report.path, promised.path);
    ck_assert_uint_eq(call.report.scratch_bytes, promised.scratch_bytes);
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(any_batch_stays_under_the_scratch_limit)
{
    staged one, many;
    staged_open(&one, case_of("%s n=1", plain_cases[CLDF_OP_DEFORM_CONV]));
    staged_open(&many, case_of("%s n=23", plain_cases[CLDF_OP_DEFORM_CONV]));
    one.launch.path = many.launch.path = _i ? "portable" : NULL;
    ASSERT_OK(staged_call(&one, shared.ctx, CLDF_BACKWARD));
    const size_t limit = 2 * one.report.scratch_bytes;
    cldf_context *ctx = NEW_CONTEXT(NULL, .scratch_limit = limit);
    ASSERT_OK(staged_call(&many, ctx, CLDF_BACKWARD));
    staged_assert(&many, VERIFY_BACKWARD_CALL);
    ck_assert_uint_le(many.report.scratch_bytes, limit);
    ck_assert_uint_le(cldf_opencl_of(ctx->backend)->scratch.idle->memory.size, limit);
    cldf_context_destroy(ctx);
    staged_close(&one);
    staged_close(&many);
}
END_TEST

START_TEST(a_hopeless_scratch_limit_is_refused_before_any_write)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context *ctx = NEW_CONTEXT(NULL, .scratch_limit = 13);
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_BACKWARD), CLDF_ERROR_SCRATCH, "scratch_limit",
                   "13");
    staged_assert(&call, VERIFY_NO_CALL);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(scratch_is_kept_until_it_is_trimmed)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    const int64_t created = shim_count().buffers_created;
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    ck_assert_int_eq(shim_count().buffers_created, created);
    cldf_context_trim(shared.ctx);
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    ck_assert_int_eq(shim_count().buffers_created, created + 1);
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    staged_close(&call);
}
END_TEST

static int64_t backward_commands(const char *grads)
{
    staged call;
    staged_open(&call, case_of("%s grads=%s", plain_cases[CLDF_OP_DEFORM_CONV], grads));
    const int64_t before = shim_count().commands;
    ASSERT_OK(staged_call(&call, shared.ctx, CLDF_BACKWARD));
    const int64_t commands = shim_count().commands - before;
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    staged_close(&call);
    return commands;
}

START_TEST(a_gradient_that_is_not_asked_for_costs_nothing)
{
    ck_assert_int_eq(backward_commands(""), 0);
    ck_assert_int_lt(backward_commands("b"), backward_commands("wb"));
    ck_assert_int_lt(backward_commands("wb"), backward_commands("iomwb"));
    ck_assert_int_lt(backward_commands("iom"), backward_commands("iomwb"));
}
END_TEST

const char *add_resources(TCase *tests)
{
    tcase_add_loop_test(tests, preparing_compiles_everything_and_enqueues_nothing, 0,
                        VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, any_batch_stays_under_the_scratch_limit, 0, 2);
    tcase_add_test(tests, a_hopeless_scratch_limit_is_refused_before_any_write);
    tcase_add_test(tests, scratch_is_kept_until_it_is_trimmed);
    tcase_add_test(tests, a_gradient_that_is_not_asked_for_costs_nothing);
    return NULL;
}
