/* What a recording may be reused for, and the device's limits that it must respect. */
#include "fixture.h"
#include "shim.h"
#include "suites.h"

#include <string.h>

/* Whatever lies between a problem's fields must not make equal calls look different. */
static void __attribute__((noinline)) litter_stack(int byte)
{
    volatile char litter[1 << 16];
    for (size_t i = 0; i < sizeof litter; i++)
        litter[i] = (char)byte;
}

/* A new recording takes host memory, and a kept one does not. */
static bool records_anew(staged *call, cldf_context *ctx, cldf_direction direction)
{
    static int calls;
    const int64_t before = shim_count().host_blocks;
    litter_stack(++calls);
    ASSERT_OK(staged_call(call, ctx, direction));
    return shim_count().host_blocks != before;
}

START_TEST(an_equal_call_on_other_memory_reuses_the_recording)
{
    staged first, second;
    staged_open(&first, case_of("%s seed=1", plain_cases[_i]));
    staged_open(&second, case_of("%s seed=2", plain_cases[_i]));
    cldf_context_trim(shared.ctx);
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        ck_assert(records_anew(&first, shared.ctx, direction));
        ck_assert(!records_anew(&second, shared.ctx, direction));
    }
    staged_assert(&first, VERIFY_BOTH_CALLS);
    staged_assert(&second, VERIFY_BOTH_CALLS);
    staged_close(&first);
    staged_close(&second);
}
END_TEST

START_TEST(other_flags_facts_or_settings_get_another_recording)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context ctx = *shared.ctx;
    ASSERT_OK(staged_call(&call, &ctx, CLDF_FORWARD));
    call.launch.flags |= CLDF_DETERMINISTIC;
    ck_assert(records_anew(&call, &ctx, CLDF_FORWARD));
    ctx.device.compute_units++;
    ck_assert(records_anew(&call, &ctx, CLDF_FORWARD));
    ctx.scratch_limit = 1 << 24;
    ck_assert(records_anew(&call, &ctx, CLDF_FORWARD));
    ctx.tuning = (cldf_tuning){0};
    ASSERT_OK(cldf_tuning_set(&ctx.tuning, "some.knob", (cldf_choice){{1}}));
    ck_assert(records_anew(&call, &ctx, CLDF_FORWARD));
    ck_assert(!records_anew(&call, &ctx, CLDF_FORWARD));
    cldf_tuning_free(&ctx.tuning);
    staged_close(&call);
}
END_TEST

START_TEST(the_cache_drops_what_was_used_least_recently)
{
    cldf_recording_cache *cache;
    cldf_recording *recording;
    ASSERT_OK(cldf_recording_cache_create(&cache));
    ASSERT_OK(cldf_recording_create(&recording));
    int64_t number;
    const cldf_recording_key key = {.problem = cldf_bytes_of(&number, sizeof number)};
    for (int64_t added = 0; added < 3 * CLDF_KEPT_RECORDINGS; added++) {
        number = added;
        cldf_recording_cache_add(cache, &key, recording);
        number = 0;
        ck_assert_ptr_eq(cldf_recording_cache_find(cache, &key), recording);
        cldf_recording_release(recording);
    }
    number = 1;
    ck_assert_ptr_null(cldf_recording_cache_find(cache, &key));
    ck_assert_int_eq(recording->references, CLDF_KEPT_RECORDINGS + 1);

    recording->value_room = CLDF_KEPT_RECORDING_BYTES / 8;
    for (number = -1; number > -20; number--)
        cldf_recording_cache_add(cache, &key, recording);
    ck_assert_int_le(recording->references, 8 + 1);
    cldf_recording_cache_destroy(cache);
    ck_assert_int_eq(recording->references, 1);
    cldf_recording_release(recording);
}
END_TEST

static cldf_backend_table real_table, changed_table;

static cldf_backend_table *change_backend(cldf_context *ctx)
{
    changed_table = real_table = *ctx->backend->table;
    ctx->backend->table = &changed_table;
    return &changed_table;
}

enum { KERNEL_LIMIT = 128 };

static cldf_status limit_kernel(cldf_backend *self, void *program, const char *name, void **kernel,
                                int *max_group_size)
{
    const cldf_status status = real_table.kernel(self, program, name, kernel, max_group_size);
    *max_group_size = KERNEL_LIMIT;
    return status;
}

static cldf_status submit_within_limit(cldf_backend *self, const cldf_submission *submission,
                                       bool *started)
{
    const cldf_recording *recording = submission->recording;
    for (size_t i = 0; i < recording->command_count; i++)
        if (recording->commands[i].kind == CLDF_COMMAND_KERNEL)
            ck_assert_int_le(recording->commands[i].grid.group_size, KERNEL_LIMIT);
    return real_table.submit(self, submission, started);
}

START_TEST(a_kernels_own_limit_gives_smaller_groups)
{
    staged call;
    staged_open(&call, case_of("%s grads=wb", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context *ctx = NEW_CONTEXT(NULL, .log = NULL);
    cldf_backend_table *table = change_backend(ctx);
    table->kernel = limit_kernel;
    table->submit = submit_within_limit;
    call.launch.path = _i ? "portable" : "gather";
    ASSERT_OK(staged_call(&call, ctx, CLDF_BACKWARD));
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(preparing_tells_of_limits_that_no_path_can_meet)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_MAX_POOL]));
    call.launch.flags |= CLDF_PREPARE_ONLY;
    cldf_context ctx = *shared.ctx;
    ctx.device.max_argument_bytes = 64;
    ASSERT_REFUSED(staged_call(&call, &ctx, CLDF_FORWARD), CLDF_ERROR_UNSUPPORTED, "arguments",
                   "allows 64 bytes");
    staged_close(&call);
}
END_TEST

START_TEST(a_grid_that_the_driver_cannot_count_is_refused)
{
    const cldf_grid grids[] = {CLDF_GRID(64, 1 << 26, 1, 1), CLDF_GRID(64, 1, 1, 1 << 16)};
    const cldf_device device = {.max_group_size = 64,
                                .grid_limit = _i ? CLDF_GRID_CUDA : CLDF_GRID_32_BIT_ITEMS};
    cldf_call call = {.device = &device};
    cldf_call_kernel(&call, NULL, "vast", grids[_i], NULL, 0);
    ASSERT_REFUSED(call.status, CLDF_ERROR_UNSUPPORTED, "vast", _i ? "axis 2" : "axis 0");
}
END_TEST

static cldf_status refuse_to_compile(cldf_backend *self, const cldf_program_text *text,
                                     void **program)
{
    (void)self, (void)text, (void)program;
    return cldf_fail(CLDF_ERROR_BUILD, "this compiler is too old");
}

static cldf_status fail_halfway(cldf_backend *self, const cldf_submission *submission,
                                bool *started)
{
    (void)self, (void)submission;
    changed_table.compile = refuse_to_compile;
    *started = true;
    return cldf_fail(CLDF_ERROR_OPENCL, "the second launch failed");
}

/* A build error would tell the caller that the results are untouched. */
START_TEST(a_failure_that_touched_the_results_is_the_one_returned)
{
    static log_book book;
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_MAX_POOL]));
    cldf_context *ctx = NEW_CONTEXT(&book, .log_level = CLDF_LOG_WARNING);
    change_backend(ctx)->submit = fail_halfway;
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_OPENCL, "second launch");
    const int warnings = book.counts[CLDF_LOG_WARNING];
    ck_assert_int_ge(warnings, 1);
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_OPENCL, "second launch");
    ck_assert_int_eq(book.counts[CLDF_LOG_WARNING], warnings);
    call.launch.path = "portable";
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_BUILD, "too old");
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

const char *add_recordings(TCase *tests)
{
    tcase_add_loop_test(tests, an_equal_call_on_other_memory_reuses_the_recording, 0,
                        VERIFY_OP_COUNT);
    tcase_add_test(tests, other_flags_facts_or_settings_get_another_recording);
    tcase_add_test(tests, the_cache_drops_what_was_used_least_recently);
    tcase_add_loop_test(tests, a_kernels_own_limit_gives_smaller_groups, 0, 2);
    tcase_add_test(tests, preparing_tells_of_limits_that_no_path_can_meet);
    tcase_add_loop_test(tests, a_grid_that_the_driver_cannot_count_is_refused, 0, 2);
    tcase_add_test(tests, a_failure_that_touched_the_results_is_the_one_returned);
    return NULL;
}
