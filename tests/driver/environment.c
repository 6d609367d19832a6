/* PoCL in a process that lacks something. Check forks each test, and only the forks use OpenCL. */
#include "runtime/context.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;

START_TEST(a_cache_folder_that_cannot_be_written_is_named)
{
    ck_assert_int_eq(setenv("POCL_CACHE_DIR", "/dev/null/pocl", 1), 0);
    ck_assert_int_eq(cldf_open_device("pocl", &context, &device, &queue), CLDF_ERROR_NO_DEVICE);
    ck_assert_msg(strstr(cldf_last_error(), "POCL_CACHE_DIR"), "%s", cldf_last_error());
}
END_TEST

static void limit_address_space(rlim_t more_bytes)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    const rlim_t bytes = strtoull(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + more_bytes;
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}), 0);
}

/* The input is one number, broadcast, so only the sums of its gradient take room. */
START_TEST(scratch_that_cannot_be_had_is_an_error_and_no_abort)
{
    enum { SIDE = 9000, STRIDE = 3000 };
    cldf_context *ctx;
    ck_assert_int_eq(cldf_open_device("pocl", &context, &device, &queue), CLDF_OK);
    ck_assert_int_eq(cldf_context_create(context, device, NULL, &ctx), CLDF_OK);
    static float one = 1, offsets[2 * 3 * 3];
    void *gradient = malloc((size_t)SIDE * SIDE * sizeof one);
    const cldf_memory number = {.offset = (uintptr_t)&one, .kind = CLDF_MEMORY_HOST};
    const cldf_tensor input = {number, .rank = 4, .flags = CLDF_TENSOR_STRIDED,
                               .shape = {1, 1, SIDE, SIDE}},
                      weight = {number, .rank = 4, .shape = {1, 1, 1, 1}},
                      upstream = {number, .rank = 4, .flags = CLDF_TENSOR_STRIDED,
                                  .shape = {1, 1, 3, 3}},
                      offset = {{.offset = (uintptr_t)offsets, .kind = CLDF_MEMORY_HOST},
                                .rank = 4,
                                .shape = {1, 2, 3, 3}},
                      grad_input = {{.offset = (uintptr_t)gradient, .kind = CLDF_MEMORY_HOST},
                                    .rank = 4,
                                    .shape = {1, 1, SIDE, SIDE}};
    const cldf_deform_conv op = CLDF_INIT(cldf_deform_conv, .window.stride = {STRIDE, STRIDE},
                                          .input = &input, .offset = &offset, .weight = &weight);
    const cldf_deform_conv_grads grads = CLDF_INIT(cldf_deform_conv_grads, .input = &grad_input);
    cldf_report report = CLDF_INIT(cldf_report, .path = NULL);
    cldf_launch launch = CLDF_INIT(cldf_launch, .flags = CLDF_PREPARE_ONLY, .queue = queue,
                                   .path = "portable", .report = &report);
    ck_assert_msg(cldf_deform_conv_backward(ctx, &op, &upstream, &grads, &launch) == CLDF_OK, "%s",
                  cldf_last_error());
    limit_address_space(report.scratch_bytes / 4);
    launch.flags = 0;
    ck_assert_int_eq(cldf_deform_conv_backward(ctx, &op, &upstream, &grads, &launch),
                     CLDF_ERROR_MEMORY);
    ck_assert_msg(strstr(cldf_last_error(), "scratch_limit"), "%s", cldf_last_error());
    free(gradient);
}
END_TEST

static bool has_pocl(void)
{
    if (fork() == 0)
        _exit(cldf_open_device("pocl", &context, &device, &queue));
    int state = -1;
    wait(&state);
    return state == 0;
}

int main(void)
{
    enum { EXIT_SKIPPED = 77 };
    if (!has_pocl())
        return puts("skipped: PoCL is not installed"), EXIT_SKIPPED;
    Suite *suite = suite_create("environment");
    TCase *cases = tcase_create("PoCL");
    tcase_set_timeout(cases, 300);
    tcase_add_test(cases, a_cache_folder_that_cannot_be_written_is_named);
    tcase_add_test(cases, scratch_that_cannot_be_had_is_an_error_and_no_abort);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
