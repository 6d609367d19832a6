#include "fixture.h"

#include "verify/case_list.h"
#include "verify/rng.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PATHS = 16 };

verify_session shared;
static int runs[VERIFY_OP_COUNT][MAX_PATHS];

const char *const plain_cases[VERIFY_OP_COUNT] = {
    "op=deform-conv n=2 c=16 in=9x11 pad=1",
    "op=max-pool n=2 c=16 in=19x24 stride=2 pad=1",
    "op=dcn n=2 c=32 groups=2 in=9x11 pad=1",
    "op=deform-attn n=2 c=32 groups=2 queries=37 levels=7x9,4x5,1x2",
};

void assert_refused(cldf_status status, cldf_status expected, const char *const *words)
{
    ck_assert_msg(status == expected, "expected %s about \"%s\", got %s: %s",
                  cldf_status_name(expected), words[0], cldf_status_name(status),
                  cldf_last_error());
    for (; *words; words++)
        ck_assert_msg(strstr(cldf_last_error(), *words), "\"%s\" is missing from: %s", *words,
                      cldf_last_error());
}

verify_case case_of(const char *format, ...)
{
    verify_case_text text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.text, sizeof text.text, format, arguments);
    va_end(arguments);
    verify_case test;
    ASSERT_OK(verify_case_parse(text.text, &test));
    return test;
}

cldf_device with_profile(cldf_device device, const char *words)
{
    unsigned profile = 0;
    ASSERT_OK(verify_profile_parse(words, &profile));
    verify_profile_apply(profile, &device);
    return device;
}

const char *unless_large_oclgrind(void)
{
    const cldf_device *device = &shared.ctx->device;
    return strstr(device->name, "Oclgrind") && device->local_bytes >= 226 << 10
               ? NULL
               : "it is for Oclgrind, with 226 KiB of local memory";
}

verify_case with_random_window(verify_case test, int seed)
{
    rng random = {(uint64_t)seed};
    for (int axis = 0; axis < 2; axis++) {
        test.kernel[axis] = rng_between(&random, 1, 4);
        test.stride[axis] = rng_between(&random, 1, 3);
        test.dilation[axis] = rng_between(&random, 1, 3);
        test.pad[axis] = rng_between(&random, 0, 3);
        test.in[axis] = test.kernel[axis] * test.dilation[axis] + rng_between(&random, 0, 10);
    }
    test.batch = rng_between(&random, 1, 3);
    test.layout = rng_between(&random, VERIFY_DENSE, VERIFY_BROADCAST);
    test.offsets = rng_between(&random, VERIFY_NEAR, VERIFY_NAN);
    test.squeeze = rng_between(&random, 1, 3);
    test.seed = seed;
    return test;
}

int64_t first_kind(int op, uint32_t dtype)
{
    for (int64_t kind = 0;; kind++) {
        const verify_case test = verify_random_case(kind, 0);
        if (test.op == op && test.dtype == dtype && !verify_case_is_fused(&test))
            return kind;
    }
}

static bool ran(const verify_verdict *verdict, const verify_case *test, const char *path)
{
    ck_assert_msg(verdict->outcome != VERIFY_FAILED, "--path %s --case '%s'\n%s",
                  path ? path : "(any)", verify_case_format(test).text, verdict->message);
    return verdict->outcome == VERIFY_PASSED;
}

bool try_case(verify_case test, const char *path)
{
    verify_verdict verdict;
    verify_run_case(&shared, &test, path, &verdict);
    return ran(&verdict, &test, path);
}

void assert_whole_case(verify_case test, const char *path)
{
    verify_verdict verdict;
    verify_run_case(&shared, &test, path, &verdict);
    ck_assert_msg(ran(&verdict, &test, path) && !verdict.partial, "--case '%s' was declined: %s",
                  verify_case_format(&test).text, verdict.message);
}

void assert_every_path(const verify_problem *problem)
{
    const char *path;
    size_t index = 0;
    do {
        path = cldf_path_name((int32_t)problem->test.op, index);
        verify_verdict verdict;
        verify_run_problem(&shared, problem, path, &verdict);
        ck_assert_msg(ran(&verdict, &problem->test, path) || path, "%s", verdict.message);
        runs[problem->test.op][index++] += verdict.outcome == VERIFY_PASSED && !verdict.partial;
    } while (path);
}

int runs_on_path(int op, size_t index)
{
    return runs[op][index];
}

void assert_case_on_every_path(verify_case test)
{
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    assert_every_path(&problem);
    verify_problem_free(&problem);
}

void staged_open(staged *call, verify_case test)
{
    ASSERT_OK(verify_problem_create(&test, &call->problem));
    ASSERT_OK(verify_stage_create(&shared, &call->problem, &call->stage));
    call->report = CLDF_INIT(cldf_report, .path = NULL);
    call->launch = CLDF_INIT(cldf_launch, .flags = verify_case_flags(&test), .queue = shared.queue,
                             .report = &call->report);
}

void staged_close(staged *call)
{
    verify_stage_free(&call->stage);
    verify_problem_free(&call->problem);
}

cldf_status staged_call(staged *call, cldf_context *ctx, cldf_direction direction)
{
    return verify_stage_call(&call->stage, ctx, direction, &call->launch);
}

void staged_assert(staged *call, unsigned calls)
{
    verify_verdict verdict = {0};
    ASSERT_OK(verify_stage_fetch(&call->stage, shared.queue));
    verify_stage_check(&call->stage, calls, &verdict);
    ran(&verdict, &call->problem.test, call->report.path);
}

static void write_log(void *user, int32_t level, const char *line)
{
    log_book *book = user;
    const size_t used = strlen(book->text);
    snprintf(book->text + used, sizeof book->text - used, "%s\n", line);
    book->counts[level]++;
}

cldf_context *context_with(cldf_context_params params, log_book *book)
{
    if (book) {
        memset(book, 0, sizeof *book);
        params.log = write_log;
        params.log_user = book;
    }
    cldf_context *ctx;
    ASSERT_OK(cldf_context_create(shared.context, shared.device, &params, &ctx));
    ctx->device = shared.ctx->device;
    return ctx;
}

cl_command_queue new_queue(bool out_of_order)
{
    cl_int code;
    cl_command_queue queue =
        clCreateCommandQueue(shared.context, shared.device,
                             out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, &code);
    ASSERT_CL(code);
    return queue;
}

const char *temporary_file(const char *text)
{
    static char name[1024];
    const char *folder = getenv("TMPDIR");
    snprintf(name, sizeof name, "%s/cldeform-test-XXXXXX", folder ? folder : "/tmp");
    const int file = mkstemp(name);
    ck_assert_int_ge(file, 0);
    ck_assert_int_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));
    close(file);
    return name;
}
