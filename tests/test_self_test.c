/* The known-answer test of drivers: a sound driver passes it on every path, and a faulty one serves
 * no call on a path that it gets wrong. */
#include "fixture.h"
#include "ops/catalog.h"
#include "self_test/drivers.h"
#include "self_test/self_test.h"
#include "shim.h"
#include "suites.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cldf_status try_path(cldf_context *ctx, int op, size_t index, cldf_direction direction,
                            uint32_t dtype)
{
    const cldf_path_table *table = cldf_catalog_table(op);
    const cldf_trial trial = {table, table->paths[index], direction, dtype, 0};
    return cldf_self_test(ctx, &trial);
}

static cldf_status build_nothing(cldf_backend *self, const cldf_program_text *text, void **program)
{
    (void)self, (void)text, (void)program;
    return cldf_fail(CLDF_ERROR_BUILD, "a kernel was asked for");
}

static cldf_status try_without_compiler(cldf_family family, int op, size_t index,
                                        cldf_direction direction)
{
    static log_book book;
    cldf_context *ctx = NEW_CONTEXT(&book, .log_level = CLDF_LOG_INFO);
    cldf_backend_table table = *ctx->backend->table;
    table.compile = build_nothing;
    ctx->backend->table = &table;
    const bool nvidia = family == CLDF_FAMILY_NVIDIA;
    ctx->device.family = family;
    ctx->device.nvidia_capability = nvidia ? 90 : 0;
    ctx->device.large_local_bytes = nvidia ? 226 << 10 : 0;
    const cldf_status status = try_path(ctx, op, index, direction, CLDF_F16);
    const int lines = book.counts[CLDF_LOG_INFO];
    /* A failure that will last is not tried again. */
    ck_assert_int_eq(try_path(ctx, op, index, direction, CLDF_F16), status);
    ck_assert_int_eq(book.counts[CLDF_LOG_INFO], lines);
    cldf_context_destroy(ctx);
    return status;
}

/* A path that declined them all could never run on an untested driver. */
START_TEST(every_path_accepts_one_of_its_operators_problems)
{
    for (size_t index = 0; cldf_path_name(_i, index); index++)
        for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
            cldf_status status = try_without_compiler(CLDF_FAMILY_CPU, _i, index, direction);
            if (status == CLDF_ERROR_UNSUPPORTED)
                status = try_without_compiler(CLDF_FAMILY_NVIDIA, _i, index, direction);
            ASSERT_REFUSED(status, CLDF_ERROR_BUILD, "a kernel was asked for");
        }
}
END_TEST

/* Each operator's best path, and each type once. */
START_TEST(a_sound_driver_gives_the_known_answers)
{
    static const uint32_t dtypes[] = {CLDF_F16, CLDF_F64, CLDF_BF16, CLDF_F32};
    const uint32_t dtype =
        dtypes[_i % 4] == CLDF_F64 && !shared.ctx->device.fp64 ? CLDF_F32 : dtypes[_i % 4];
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        cldf_status status = CLDF_ERROR_UNSUPPORTED;
        for (size_t index = 0; status == CLDF_ERROR_UNSUPPORTED && cldf_path_name(_i, index);
             index++) {
            status = try_path(shared.ctx, _i, index, direction, dtype);
            ck_assert_msg(status == CLDF_OK || !strstr(cldf_last_error(), "trusted"), "%s",
                          cldf_last_error());
        }
        ASSERT_OK(status);
    }
}
END_TEST

/* ---- A driver that miscompiles ---- */

static cldf_backend_table real_table, faulty_table;
static const char *spoiled_source;
static log_book book;

/* In programs that include the spoiled file, every work-group does the first one's work.
 * Local numbers stay, or a sort in local memory would leave stale addresses to store through. */
static cldf_status miscompile(cldf_backend *self, const cldf_program_text *text, void **program)
{
    static char source[1 << 18];
    const char *fault = "#define get_group_id(a) 0\n#define get_global_id(a) 0\n";
    snprintf(source, sizeof source, "%s%s", strstr(text->source, spoiled_source) ? fault : "",
             text->source);
    return real_table.compile(self, &(cldf_program_text){source, text->options, 0}, program);
}

static cldf_context *faulty_context(const char *cache_dir, const char *spoiled)
{
    unsetenv("CLDEFORM_SELF_TEST");
    cldf_context *ctx = NEW_CONTEXT(&book, .log_level = CLDF_LOG_INFO, .cache_dir = cache_dir);
    snprintf(ctx->device.driver, sizeof ctx->device.driver, "9.9-faulty");
    ctx->self_test = cldf_self_test;
    faulty_table = real_table = *ctx->backend->table;
    faulty_table.compile = miscompile;
    ctx->backend->table = &faulty_table;
    spoiled_source = spoiled;
    return ctx;
}

START_TEST(a_wrong_path_gives_way_with_one_warning_and_is_remembered)
{
    char folder[] = "/tmp/cldeform-self-test-XXXXXX", pattern[64];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_MAX_POOL]));
    for (int run = 0; run < 2; run++) {
        cldf_context *ctx = faulty_context(folder, "max_pool/tiled_forward.cl");
        ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
        const int64_t commands = shim_count().commands;
        ASSERT_OK(staged_call(&call, ctx, CLDF_FORWARD));
        ck_assert_int_eq(shim_count().commands, commands + 1);
        ck_assert_str_eq(call.report.path, "portable");
        staged_assert(&call, VERIFY_FORWARD_CALL);
        ck_assert_int_eq(book.counts[CLDF_LOG_WARNING], 1);
        ck_assert_ptr_nonnull(strstr(book.text, "9.9-faulty cannot be trusted"));
        ck_assert_int_eq(strstr(book.text, "testing the driver") != NULL, run == 0);
        cldf_context_destroy(ctx);
    }
    staged_close(&call);
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        remove(files.gl_pathv[i]);
    globfree(&files);
    remove(folder);
}
END_TEST

/* The caller's queue is held up meanwhile, which a test on that queue would wait for. */
START_TEST(with_no_path_left_the_error_names_the_driver)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_MAX_POOL]));
    cldf_context *ctx = faulty_context(NULL, "max_pool/");
    cl_event gate = clCreateUserEvent(shared.context, NULL);
    ASSERT_CL(clEnqueueBarrierWithWaitList(shared.queue, 1, &gate, NULL));
    const cldf_status status = staged_call(&call, ctx, CLDF_FORWARD);
    ASSERT_CL(clSetUserEventStatus(gate, CL_COMPLETE));
    clReleaseEvent(gate);
    ASSERT_REFUSED(status, CLDF_ERROR_UNSUPPORTED, ctx->device.platform, "9.9-faulty", "self-test");
    staged_assert(&call, VERIFY_NO_CALL);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

/* Kernels that only one of an operator's problems reaches. */
static const struct {
    const char *file, *path;
    int op;
    cldf_direction direction;
} rarer_kernels[] = {
    {"sampling/tiled/shards.cl", "tiled", CLDF_OP_DEFORM_ATTN, CLDF_BACKWARD},
    {"sampling/fusion.cl", "tiled", CLDF_OP_DEFORM_ATTN, CLDF_FORWARD},
};

START_TEST(a_fault_that_only_a_later_problem_meets_is_found)
{
    const int op = rarer_kernels[_i].op;
    cldf_context *ctx = faulty_context(NULL, rarer_kernels[_i].file);
    ctx->device.family = CLDF_FAMILY_GPU;
    size_t index = 0;
    while (strcmp(cldf_path_name(op, index), rarer_kernels[_i].path) != 0)
        index++;
    ASSERT_REFUSED(try_path(ctx, op, index, rarer_kernels[_i].direction, CLDF_F32),
                   CLDF_ERROR_UNSUPPORTED, "9.9-faulty", "in a self-test, element");
    cldf_context_destroy(ctx);
}
END_TEST

START_TEST(a_path_with_a_known_fault_is_not_even_built)
{
    staged call;
    staged_open(&call, case_of("%s", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context *ctx = faulty_context(NULL, "");
    snprintf(ctx->device.platform, sizeof ctx->device.platform, "rusticl");
    snprintf(ctx->device.driver, sizeof ctx->device.driver, "25.0.7-2");
    ctx->device.rusticl_version = 25;
    call.launch.path = "gather";
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_BACKWARD), CLDF_ERROR_UNSUPPORTED,
                   "rusticl 25.0.7-2", "known to crash");
    snprintf(ctx->device.name, sizeof ctx->device.name, "llvmpipe (LLVM 15.0.6, 256 bits)");
    snprintf(ctx->device.driver, sizeof ctx->device.driver, "22.3.6");
    ctx->device.rusticl_version = 22;
    call.launch.path = NULL;
    ASSERT_REFUSED(staged_call(&call, ctx, CLDF_FORWARD), CLDF_ERROR_UNSUPPORTED, "rusticl 22.3.6",
                   "65,535");
    ck_assert_uint_eq(cldf_programs_count(ctx->programs), 0);
    cldf_context_destroy(ctx);
    staged_close(&call);
}
END_TEST

START_TEST(the_driver_and_the_environment_decide_whether_to_test)
{
    const cldf_device
        tested = {.platform = "NVIDIA CUDA", .driver = "580.1", .architecture = "sm_90"},
        older = {.platform = "NVIDIA CUDA", .driver = "535.1", .architecture = "sm_90"},
        other = {.platform = "NVIDIA CUDA", .driver = "580.1", .architecture = "sm_89"};
    const struct {
        const cldf_device *device;
        const char *setting;
        bool due;
    } cases[] = {{&tested, "", false},
                 {&older, "", true},
                 {&other, "", true},
                 {&older, "0", false},
                 {&tested, "1", true}};
    for (size_t i = 0; i < CLDF_COUNT(cases); i++) {
        bool due;
        setenv("CLDEFORM_SELF_TEST", cases[i].setting, 1);
        ASSERT_OK(cldf_self_test_is_due(cases[i].device, &due));
        ck_assert_int_eq(due, cases[i].due);
    }
    cldf_context *ctx;
    ASSERT_OK(cldf_context_create(shared.context, shared.device, NULL, &ctx));
    ck_assert(ctx->self_test == cldf_self_test);
    cldf_context_destroy(ctx);
    setenv("CLDEFORM_SELF_TEST", "maybe", 1);
    const cldf_status status = cldf_context_create(shared.context, shared.device, NULL, &ctx);
    unsetenv("CLDEFORM_SELF_TEST");
    ASSERT_REFUSED(status, CLDF_ERROR_INVALID, "CLDEFORM_SELF_TEST", "maybe");
}
END_TEST

const char *add_self_test(TCase *tests)
{
    tcase_add_loop_test(tests, every_path_accepts_one_of_its_operators_problems, 0,
                        VERIFY_OP_COUNT);
    tcase_add_loop_test(tests, a_sound_driver_gives_the_known_answers, 0, VERIFY_OP_COUNT);
    tcase_add_test(tests, a_wrong_path_gives_way_with_one_warning_and_is_remembered);
    tcase_add_test(tests, with_no_path_left_the_error_names_the_driver);
    tcase_add_loop_test(tests, a_fault_that_only_a_later_problem_meets_is_found, 0,
                        CLDF_COUNT(rarer_kernels));
    tcase_add_test(tests, a_path_with_a_known_fault_is_not_even_built);
    tcase_add_test(tests, the_driver_and_the_environment_decide_whether_to_test);
    return NULL;
}
