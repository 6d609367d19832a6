/* The CUDA back end's host logic, against the stand-in driver. Check forks each test. */
#include "backend/cuda/driver.h"
#include "backend/cuda/ptx.h"
#include "runtime/context.h"
#include "stand_in.h"

#include <check.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ASSERT_OK(expression) ck_assert_msg((expression) == CLDF_OK, "%s", cldf_last_error())
#define ASSERT_REFUSED(expression, status, words)                                                  \
    do {                                                                                           \
        ck_assert_msg((expression) == (status), "%s", cldf_last_error());                          \
        ck_assert_msg(strstr(cldf_last_error(), words), "%s", cldf_last_error());                  \
    } while (0)

/* A 1 by 1 convolution that samples a 2 by 2 image at two fractional places. */
enum { INPUT = 0, OFFSET = 4, WEIGHT = 12, OUTPUT = 16, FLOATS = 20 };
static const float operands[FLOATS] = {1, 2, 8, 16, 0.5F, 0, 0, 0, 0.25F, 0, 0, -0.5F, 2};
static const float answer[] = {11.25F, 4, 16, 24};

static cldf_cuda_driver cu;
static cldf_context *ctx;
static cldf_memory memory;
static cldf_launch launch;
static cldf_report report;

static void open_on(int device, const char *cache_dir)
{
    ASSERT_OK(cldf_context_create_cuda(
        device, &CLDF_INIT(cldf_context_params, .cache_dir = cache_dir), &ctx));
    ctx->self_test = NULL;
    ASSERT_OK(CLDF_BACKEND(ctx->backend, open_queue, false, &launch));
    ASSERT_OK(CLDF_BACKEND(ctx->backend, allocate, sizeof operands, NULL, false, &memory));
    ASSERT_OK(CLDF_BACKEND(ctx->backend, write, &launch, &memory, operands, sizeof operands));
    report = CLDF_INIT(cldf_report, .path = NULL);
    launch.report = &report;
}

static void open_first(void)
{
    ASSERT_OK(cldf_cuda_driver_load(&cu));
    open_on(0, NULL);
}

static void close_all(void)
{
    CLDF_BACKEND(ctx->backend, release, &memory);
    CLDF_BACKEND(ctx->backend, close_queue, &launch);
    cldf_context_destroy(ctx);
    ck_assert_int_eq(stand_in.alive, 0);
    ck_assert_int_eq(stand_in.compiler_contexts, 0);
}

static cldf_status convolve(cldf_memory base, const cldf_launch *how)
{
    cldf_tensor tensors[] = {{.shape = {1, 1, 2, 2}},
                             {.shape = {1, 2, 2, 2}},
                             {.shape = {1, 1, 1, 1}},
                             {.shape = {1, 1, 2, 2}}};
    const int starts[] = {INPUT, OFFSET, WEIGHT, OUTPUT};
    for (int i = 0; i < 4; i++) {
        tensors[i].rank = 4;
        tensors[i].memory =
            (cldf_memory){.offset = base.offset + starts[i] * sizeof(float), .kind = base.kind};
    }
    const cldf_deform_conv op = CLDF_INIT(cldf_deform_conv, .input = &tensors[0],
                                          .offset = &tensors[1], .weight = &tensors[2]);
    return cldf_deform_conv_forward(ctx, &op, &tensors[3], how);
}

/* Also spoils the answer again. */
static void assert_answer(void)
{
    float data[FLOATS];
    ASSERT_OK(CLDF_BACKEND(ctx->backend, read, &launch, data, &memory, sizeof data));
    ck_assert_mem_eq(data + OUTPUT, answer, sizeof answer);
    ASSERT_OK(CLDF_BACKEND(ctx->backend, write, &launch, &memory, operands, sizeof operands));
}

START_TEST(a_call_runs_on_its_stream_and_never_waits)
{
    const int waits = stand_in.waits;
    ASSERT_OK(convolve(memory, &launch));
    ck_assert_ptr_eq(stand_in.last_stream, launch.stream);
    ck_assert_int_eq(stand_in.waits, waits);
    assert_answer();
    ASSERT_OK(convolve(memory, &CLDF_INIT(cldf_launch, .stream = NULL)));
    ck_assert_ptr_null(stand_in.last_stream);
    assert_answer();
}
END_TEST

START_TEST(the_callers_context_and_capture_mode_stay_as_they_were)
{
    int theirs, mode = 1;
    void *before = _i ? &theirs : NULL, *after;
    cu.cuCtxSetCurrent(before);
    cu.cuThreadExchangeStreamCaptureMode(&mode);
    close_all();
    open_on(1, NULL);
    ASSERT_OK(convolve(memory, &launch));
    assert_answer();
    cldf_context_trim(ctx);
    cu.cuCtxGetCurrent(&after);
    cu.cuThreadExchangeStreamCaptureMode(&mode);
    ck_assert_ptr_eq(after, before);
    ck_assert_int_eq(mode, 1);
}
END_TEST

START_TEST(opencl_has_one_context_while_compiling_and_none_with_a_warm_cache)
{
    char folder[] = "/tmp/cldeform-cuda-XXXXXX", pattern[64];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    for (int run = 0; run < 2; run++) {
        close_all();
        open_on(0, folder);
        ASSERT_OK(convolve(memory, &launch));
        assert_answer();
        ck_assert_uint_gt(cldf_programs_count(ctx->programs), 1);
        ck_assert_int_eq(stand_in.compiler_contexts_made, 1);
        ck_assert_int_eq(stand_in.compiler_contexts, 0);
    }
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    ck_assert_int_eq(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        remove(files.gl_pathv[i]);
    globfree(&files);
    remove(folder);
}
END_TEST

START_TEST(a_workspace_takes_the_place_of_the_pool)
{
    cldf_launch prepare = launch;
    prepare.flags = CLDF_PREPARE_ONLY;
    ASSERT_OK(convolve(memory, &prepare));
    ck_assert_int_eq(stand_in.launches, 0);
    cldf_memory workspace;
    ASSERT_OK(CLDF_BACKEND(ctx->backend, allocate, report.scratch_bytes, NULL, false, &workspace));
    const int allocations = stand_in.allocations;
    launch.workspace = &workspace;
    ASSERT_OK(convolve(memory, &launch));
    ck_assert_int_eq(stand_in.allocations, allocations);
    assert_answer();
    CLDF_BACKEND(ctx->backend, release, &workspace);
}
END_TEST

START_TEST(host_memory_is_copied_there_and_back)
{
    _Alignas(128) float data[FLOATS];
    memcpy(data, operands, sizeof data);
    ASSERT_OK(
        convolve((cldf_memory){.offset = (uintptr_t)data, .kind = CLDF_MEMORY_HOST}, &launch));
    ck_assert_mem_eq(data + OUTPUT, answer, sizeof answer);
}
END_TEST

START_TEST(what_is_not_of_this_context_is_refused)
{
    cldf_context *other;
    cldf_memory theirs, host = {.offset = (uintptr_t)operands, .kind = CLDF_MEMORY_CUDA};
    cldf_launch their_launch, odd = launch;
    ASSERT_REFUSED(cldf_context_create_cuda(7, NULL, &other), CLDF_ERROR_NO_DEVICE, "device is 7");
    ASSERT_OK(cldf_context_create_cuda(1, NULL, &other));
    ASSERT_OK(CLDF_BACKEND(other->backend, allocate, sizeof operands, NULL, false, &theirs));
    ASSERT_OK(CLDF_BACKEND(other->backend, open_queue, false, &their_launch));
    ASSERT_REFUSED(convolve(theirs, &launch), CLDF_ERROR_INVALID, "input is on CUDA device 1");
    ASSERT_REFUSED(convolve(memory, &their_launch), CLDF_ERROR_INVALID, "launch.stream");
    ASSERT_REFUSED(convolve(host, &launch), CLDF_ERROR_INVALID, "not memory that CUDA knows");
    cldf_memory shifted = memory;
    shifted.offset += sizeof(float);
    ASSERT_REFUSED(convolve(shifted, &launch), CLDF_ERROR_INVALID, "output with shape");
    odd.done = &(cl_event){NULL};
    ASSERT_REFUSED(convolve(memory, &odd), CLDF_ERROR_INVALID, "launch.done");
    odd = launch;
    odd.path = "portable";
    ASSERT_REFUSED(convolve(memory, &odd), CLDF_ERROR_UNSUPPORTED, "CLBlast needs OpenCL");
    ck_assert_int_eq(stand_in.launches, 0);
    CLDF_BACKEND(other->backend, release, &theirs);
    CLDF_BACKEND(other->backend, close_queue, &their_launch);
    cldf_context_destroy(other);
}
END_TEST

START_TEST(each_failure_of_the_driver_is_reported_and_passes)
{
    ASSERT_OK(convolve(memory, &launch));
    assert_answer();
    launch.path = report.path;
    const int alive = stand_in.alive;
    int failures = 0;
    for (int call = 0; stand_in.failing_call < 0; call++) {
        cldf_context_trim(ctx); /* So that no graph comes of these calls. */
        stand_in.failing_call = call;
        const cldf_status status = convolve(memory, &launch);
        failures += status != CLDF_OK;
        if (status == CLDF_OK && stand_in.failing_call < 0)
            assert_answer(); /* A call can do without knowing whether it is captured. */
        else
            ck_assert_int_eq(status, stand_in.failing_call < 0 ? CLDF_ERROR_CUDA : CLDF_OK);
        ck_assert_int_eq(stand_in.alive, alive);
    }
    stand_in.failing_call = -1;
    ck_assert_int_gt(failures, 5);
    ck_assert_ptr_nonnull(strstr(cldf_last_error(), "CUDA_ERROR_OF_THE_STAND_IN (999)"));
    assert_answer();
}
END_TEST

enum { CALLS_BEFORE_GRAPH = 15 };

static void convolve_often(int calls)
{
    for (int i = 0; i < calls; i++) {
        ASSERT_OK(convolve(memory, &launch));
        assert_answer();
    }
}

START_TEST(a_frequent_call_becomes_a_graph_that_follows_its_tensors)
{
    convolve_often(CALLS_BEFORE_GRAPH);
    ck_assert_int_eq(stand_in.graph_launches, 0);
    const int waits = stand_in.waits;
    ASSERT_OK(convolve(memory, &launch));
    ck_assert_int_eq(stand_in.waits, waits);
    ck_assert_ptr_eq(stand_in.last_stream, launch.stream);
    assert_answer();

    const cldf_memory first = memory;
    ASSERT_OK(CLDF_BACKEND(ctx->backend, allocate, sizeof operands, NULL, false, &memory));
    ASSERT_OK(CLDF_BACKEND(ctx->backend, write, &launch, &memory, operands, sizeof operands));
    CLDF_BACKEND(ctx->backend, release, &first);
    convolve_often(1);
    ck_assert_int_eq(stand_in.graph_launches, 2);
    ck_assert_int_gt(stand_in.node_updates, 0);
}
END_TEST

START_TEST(a_graph_serves_neither_another_stream_nor_a_capture)
{
    convolve_often(CALLS_BEFORE_GRAPH + 1);
    ASSERT_OK(convolve(memory, &CLDF_INIT(cldf_launch, .stream = NULL)));
    assert_answer();
    stand_in.is_capturing = 1;
    convolve_often(1);
    ck_assert_int_eq(stand_in.graph_launches, 1);
}
END_TEST

START_TEST(a_graph_that_fails_gives_way_to_single_launches)
{
    int survived = 0;
    for (int call = 0; stand_in.failing_call < 0; call++) {
        cldf_context_trim(ctx);
        convolve_often(CALLS_BEFORE_GRAPH + _i);
        stand_in.failing_call = call;
        const cldf_status status =
            convolve(memory, &CLDF_INIT(cldf_launch, .stream = launch.stream, .path = report.path));
        if (status == CLDF_OK && stand_in.failing_call < 0) {
            survived++;
            assert_answer();
        }
        if (stand_in.failing_call < 0)
            convolve_often(1);
    }
    stand_in.failing_call = -1;
    ck_assert_int_gt(survived, _i ? 3 : 7);
}
END_TEST

START_TEST(kernels_start_early_on_a_stream_and_in_a_graph)
{
    stand_in.compiles_for_early_starts = 1;
    launch.path = "gather";
    convolve_often(1);
    const int kernels = stand_in.launches;
    ck_assert_int_eq(stand_in.early_launches, kernels);
    ck_assert_int_eq(stand_in.joined_launches, 1); /* Staging, beside packing. */
    convolve_often(CALLS_BEFORE_GRAPH);
    ck_assert_int_eq(stand_in.graph_launches, 1);
    ck_assert_int_eq(stand_in.early_launches, stand_in.launches - 1);
    ck_assert_int_eq(stand_in.joined_launches, CALLS_BEFORE_GRAPH + 1);
}
END_TEST

START_TEST(an_untested_driver_passes_its_self_test_on_another_stream)
{
    close_all();
    unsetenv("CLDEFORM_SELF_TEST");
    ASSERT_OK(cldf_context_create_cuda(0, NULL, &ctx));
    cldf_status (*const self_test)(cldf_context *, const struct cldf_trial *) = ctx->self_test;
    ck_assert(self_test);
    cldf_context_destroy(ctx);
    open_on(0, NULL);
    ctx->self_test = self_test;
    launch.flags = CLDF_PREPARE_ONLY;
    ASSERT_OK(convolve(memory, &launch));
    ck_assert_int_gt(stand_in.launches, 0);
    ck_assert(stand_in.last_stream && stand_in.last_stream != launch.stream);
}
END_TEST

START_TEST(ptx_loses_opencls_registers_and_its_large_array_becomes_dynamic)
{
    cldf_launchable_ptx out;
    ASSERT_OK(cldf_ptx_adapt(".entry small(\n\t.shared .align 4 .b8 a[49152];\n"
                             "\tmov.b32 %r1, %envreg5;\n"
                             ".entry large(\n\t.shared .align 16 .b8 b[49153];\n"
                             "\tmov.b32 %r2, %envreg8;\n",
                             true, &out));
    ck_assert_str_eq(out.text, ".entry small(\n\t.shared .align 4 .b8 a[49152];\n"
                               "\tmov.b32 %r1, 0;\n"
                               ".extern .shared .align 16 .b8 b[];\n.entry large(\n\t\n"
                               "\tmov.b32 %r2, %nctaid.z;\n");
    ck_assert_str_eq(out.dynamic_kernel, "large");
    ck_assert_uint_eq(out.dynamic_bytes, 49153);
    free(out.text);
    ASSERT_REFUSED(cldf_ptx_adapt("mov.b32 %r1, %envreg12;", true, &out), CLDF_ERROR_BUILD,
                   "%envreg12");
    free(out.text);
    ASSERT_REFUSED(cldf_ptx_adapt(".entry k(\n.shared .align 4 .b8 a[50000];\n"
                                  ".shared .align 4 .b8 b[50000];\n",
                                  true, &out),
                   CLDF_ERROR_BUILD, "only one");
}
END_TEST

#define KERNEL(target, end)                                                                        \
    "\n.target " target ", texmode_independent\n.func f(\n)\n{\n\tret;\n}\n"                       \
    ".entry k(\n\t.param .u32 k_0\n)\n.reqntid 1, 1, 1\n{\n\tld;\n" end "\n}\n"

START_TEST(ptx_waits_for_earlier_kernels_unless_it_cannot_start_early)
{
    static const char *const in_order[] = {".func f(\n)\n{\n\tret;\n}\n.entry k(.param .u32 ",
                                           "\t.param .u32 k_0",
                                           "{",
                                           "griddepcontrol.wait",
                                           "griddepcontrol.launch_dependents",
                                           "\tld;",
                                           "griddepcontrol.wait",
                                           "\tret;"};
    cldf_launchable_ptx out;
    ASSERT_OK(cldf_ptx_adapt(KERNEL("sm_120", "\tret;"), true, &out));
    ck_assert(out.starts_early);
    const char *at = out.text;
    for (size_t i = 0; i < CLDF_COUNT(in_order); i++)
        ck_assert_msg((at = strstr(at, in_order[i])) != NULL, "%s in %s", in_order[i], out.text);
    free(out.text);

    static const char *const unchanged[] = {KERNEL("sm_90", "\tret;"), KERNEL("sm_89", "\tret;"),
                                            KERNEL("sm_90", "\t@%p1 ret;"),
                                            KERNEL("sm_90", "\texit;")};
    for (size_t i = 0; i < CLDF_COUNT(unchanged); i++) {
        ASSERT_OK(cldf_ptx_adapt(unchanged[i], i > 0, &out));
        ck_assert(!out.starts_early);
        ck_assert_str_eq(out.text, unchanged[i]);
        free(out.text);
    }
}
END_TEST

/* Asked in a child, since a process that has used OpenCL cannot fork. */
static bool stand_in_starts(void)
{
    if (fork() == 0)
        _exit(cldf_cuda_driver_load(&cu));
    int state = -1;
    wait(&state);
    return state == 0;
}

int main(void)
{
    enum { EXIT_SKIPPED = 77 };
    if (!stand_in_starts())
        return puts("skipped: the stand-in needs an OpenCL device that is a CPU"), EXIT_SKIPPED;
    Suite *suite = suite_create("CUDA back end");
    TCase *cases = tcase_create("stand-in driver");
    tcase_set_timeout(cases, 300);
    tcase_add_checked_fixture(cases, open_first, close_all);
    tcase_add_test(cases, a_call_runs_on_its_stream_and_never_waits);
    tcase_add_loop_test(cases, the_callers_context_and_capture_mode_stay_as_they_were, 0, 2);
    tcase_add_test(cases, opencl_has_one_context_while_compiling_and_none_with_a_warm_cache);
    tcase_add_test(cases, a_workspace_takes_the_place_of_the_pool);
    tcase_add_test(cases, host_memory_is_copied_there_and_back);
    tcase_add_test(cases, what_is_not_of_this_context_is_refused);
    tcase_add_test(cases, each_failure_of_the_driver_is_reported_and_passes);
    tcase_add_test(cases, a_frequent_call_becomes_a_graph_that_follows_its_tensors);
    tcase_add_test(cases, a_graph_serves_neither_another_stream_nor_a_capture);
    tcase_add_loop_test(cases, a_graph_that_fails_gives_way_to_single_launches, 0, 2);
    tcase_add_test(cases, kernels_start_early_on_a_stream_and_in_a_graph);
    tcase_add_test(cases, an_untested_driver_passes_its_self_test_on_another_stream);
    tcase_add_test(cases, ptx_loses_opencls_registers_and_its_large_array_becomes_dynamic);
    tcase_add_test(cases, ptx_waits_for_earlier_kernels_unless_it_cannot_start_early);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
