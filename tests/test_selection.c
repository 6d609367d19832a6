/* How devices, paths and tile sizes are chosen, and how the environment overrides each. */
#include "fixture.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void open_plain(staged *call, int op)
{
    staged_open(call, case_of("%s", plain_cases[op]));
}

static void assert_selects(const char *selector)
{
    verify_session session;
    ASSERT_OK(verify_session_open(selector, NULL, 0, &session));
    ck_assert_str_eq(session.ctx->device.name, shared.ctx->device.name);
    verify_session_close(&session);
}

START_TEST(a_selector_wins_over_the_environment)
{
    const cldf_device *device = &shared.ctx->device;
    verify_session session;
    setenv("CLDEFORM_DEVICE", "abacus", 1);
    ASSERT_REFUSED(verify_session_open(NULL, NULL, 0, &session), CLDF_ERROR_NO_DEVICE,
                   "CLDEFORM_DEVICE", "abacus", device->name);
    ASSERT_REFUSED(verify_session_open("63", NULL, 0, &session), CLDF_ERROR_NO_DEVICE, "63");
    assert_selects(device->name);
    setenv("CLDEFORM_DEVICE", device->name + 1, 1);
    assert_selects("");
}
END_TEST

START_TEST(portable_is_last_and_neutral_always_runs)
{
    size_t count = 0;
    while (cldf_path_name(_i, count))
        count++;
    ck_assert_pstr_eq(cldf_path_name(_i, count - 1), "portable");
    ck_assert_ptr_null(cldf_path_name(-1 - _i, 0));
    ck_assert_ptr_null(cldf_path_name(VERIFY_OP_COUNT + _i, 0));
    ck_assert(try_case(case_of("%s", plain_cases[_i]), "neutral"));
    ck_assert(try_case(case_of("%s", plain_cases[_i]), "portable"));
}
END_TEST

START_TEST(neutral_leaves_out_vendor_code)
{
    staged call;
    staged_open(&call, case_of("%s dtype=f16", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    ctx->device.family = CLDF_FAMILY_NVIDIA;
    ctx->device.emulate_tensor_cores = true;
    call.launch.flags = CLDF_PREPARE_ONLY;
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    ck_assert_str_eq(call.report.path, "scatter");
    call.launch.path = "neutral";
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    ck_assert_str_ne(call.report.path, "scatter");
    ck_assert_str_ne(call.report.path, "tensor");
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(a_named_path_runs_or_fails)
{
    staged call;
    open_plain(&call, CLDF_OP_DEFORM_CONV);
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    ctx->device.nvidia_capability = 0;
    call.launch.path = "tensor";
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_UNSUPPORTED, "tensor");
    call.launch.path = "fastest";
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_INVALID, "launch.path",
                   "fastest", "portable");
    staged_assert(&call, VERIFY_NO_CALL);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

static cldf_context *context_under(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    unsetenv(variable);
    return ctx;
}

START_TEST(the_environment_names_a_path_for_calls_that_do_not)
{
    staged call;
    open_plain(&call, CLDF_OP_MAX_POOL);
    cldf_context *ctx = context_under("CLDEFORM_PATH", "portable");
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    ck_assert_str_eq(call.report.path, "portable");
    call.launch.path = "neutral";
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    ck_assert_str_ne(call.report.path, "portable");
    cldf_context_destroy(ctx);

    call.launch.path = NULL;
    ctx = context_under("CLDEFORM_PATH", "gather"); /* Another operator's. */
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    cldf_context_destroy(ctx);
    ctx = context_under("CLDEFORM_PATH", "portible");
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_INVALID, "CLDEFORM_PATH",
                   "portible");
    cldf_context_destroy(ctx);
    staged_assert(&call, VERIFY_FORWARD_CALL);
    staged_close(&call);
}
END_TEST

START_TEST(the_log_level_filters_lines)
{
    static log_book book;
    staged call;
    open_plain(&call, CLDF_OP_MAX_POOL);
    cldf_context *ctx = NEW_CONTEXT(&book, .log_level = _i);
    ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
    staged_assert(&call, VERIFY_FORWARD_CALL);
    ck_assert_int_eq(book.counts[CLDF_LOG_WARNING], 0);
    ck_assert_int_eq(book.counts[CLDF_LOG_INFO] > 0, _i >= CLDF_LOG_INFO);
    ck_assert_int_eq(book.counts[CLDF_LOG_TRACE] > 0, _i >= CLDF_LOG_TRACE);
    ck_assert(_i < CLDF_LOG_TRACE || strstr(book.text, call.report.path));
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(a_tuning_file_changes_a_knob_to_one_of_its_choices_only)
{
    static const cldf_choice choices[] = {{{8, 4}}, {{16, 2}}};
    static const cldf_knob tile = {"test.tile", choices, 2, 0}, odd = {"test.odd", choices, 2, 0};
    const char *file = temporary_file("cldeform-tuning 1\ntest.tile = 16 2\ntest.odd = 7 7\n");
    cldf_context *ctx =
        _i ? context_under("CLDEFORM_TUNING", file) : NEW_CONTEXT(NULL, .tuning_file = file);
    ck_assert_int_eq(cldf_tuning_get(&ctx->tuning, &ctx->device, &tile).value[0], 16);
    ck_assert_int_eq(cldf_tuning_get(&ctx->tuning, &ctx->device, &odd).value[0], 8);
    cldf_context_destroy(ctx);
    remove(file);
}
END_TEST

START_TEST(a_bad_tuning_file_is_refused_by_name)
{
    static const char *const rows[][2] = {{"cldeform-tuning 2\n", "version"},
                                          {"cldeform-tuning 1\n\ntile 16\n", "line 3"},
                                          {"", "empty"}};
    const char *file = temporary_file(rows[_i][0]);
    const cldf_context_params params = CLDF_INIT(cldf_context_params, .tuning_file = file);
    cldf_context *ctx;
    ASSERT_REFUSED(cldf_context_create(shared.context, shared.device, &params, &ctx),
                   CLDF_ERROR_INVALID, file, rows[_i][1]);
    remove(file);
    ASSERT_REFUSED(cldf_context_create(shared.context, shared.device, &params, &ctx),
                   CLDF_ERROR_INVALID, file, "No such file");
    ck_assert_ptr_null(ctx);
}
END_TEST

const char *add_selection(TCase *tests)
{
    tcase_add_test(tests, a_selector_wins_over_the_environment);
    tcase_add_loop_test(tests, portable_is_last_and_neutral_always_runs, 0, VERIFY_OP_COUNT);
    tcase_add_test(tests, neutral_leaves_out_vendor_code);
    tcase_add_test(tests, a_named_path_runs_or_fails);
    tcase_add_test(tests, the_environment_names_a_path_for_calls_that_do_not);
    tcase_add_loop_test(tests, the_log_level_filters_lines, CLDF_LOG_WARNING, CLDF_LOG_TRACE + 1);
    tcase_add_loop_test(tests, a_tuning_file_changes_a_knob_to_one_of_its_choices_only, 0, 2);
    tcase_add_loop_test(tests, a_bad_tuning_file_is_refused_by_name, 0, 3);
    return NULL;
}
