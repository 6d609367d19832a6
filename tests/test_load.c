/* 10,000 calls whose batch, height and width keep changing. */
#include "fixture.h"
#include "shim.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CALLS = 10000,
    CALLS_IN_FLIGHT = 20,
    MOST_IMAGES = 3,
    LONGEST_SIDE = 10,
    MOST_PROGRAMS = 40
};

static verify_case sized_case(int op, int64_t batch, int64_t height, int64_t width)
{
    verify_case test;
    verify_case_parse(plain_cases[op], &test);
    test.batch = batch;
    test.in[0] = test.levels[0] = height;
    test.in[1] = test.levels[1] = test.queries = width;
    return test;
}

/* Runs a smaller problem in the memory of the largest. */
static cldf_status call_resized(const staged *largest, verify_case test, cldf_direction direction)
{
    verify_problem problem;
    CLDF_TRY(verify_problem_describe(&test, &problem));
    const cldf_tensor *arguments[VERIFY_SLOT_COUNT];
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        problem.tensors[slot].view.memory = largest->stage.tensors[slot].memory;
        arguments[slot] = problem.tensors[slot].used ? &problem.tensors[slot].view : NULL;
    }
    cl_event done;
    const cldf_launch launch = CLDF_INIT(cldf_launch, .queue = shared.queue, .done = &done);
    CLDF_TRY(verify_problem_call(&problem, shared.ctx, arguments, direction, &launch));
    clReleaseEvent(done);
    return CLDF_OK;
}

/* Every operator and direction in every size. */
enum { SHAPES = VERIFY_OP_COUNT * 2 * MOST_IMAGES * LONGEST_SIDE * LONGEST_SIDE };

static int take_digit(int *number, int base)
{
    const int digit = *number % base;
    *number /= base;
    return digit;
}

/* The step is a prime, so each SHAPES calls visit every shape once, in a scrambled order. */
static void run_calls(const staged *largest, int count)
{
    for (int i = 0; i < count; i++) {
        int shape = i * 1237 % SHAPES;
        const int op = take_digit(&shape, VERIFY_OP_COUNT), direction = take_digit(&shape, 2);
        const int batch = take_digit(&shape, MOST_IMAGES), width = take_digit(&shape, LONGEST_SIDE);
        ASSERT_OK(call_resized(&largest[op], sized_case(op, batch + 1, shape + 1, width + 1),
                               (cldf_direction)direction));
        if ((i + 1) % CALLS_IN_FLIGHT == 0)
            ASSERT_CL(clFinish(shared.queue));
    }
}

static int64_t resident_bytes(void)
{
    char line[128] = "", *second;
    FILE *file = fopen("/proc/self/statm", "r");
    ck_assert(file && fgets(line, sizeof line, file));
    fclose(file);
    strtoll(line, &second, 10);
    return strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE);
}

START_TEST(programs_handles_and_memory_stay_flat)
{
    staged largest[VERIFY_OP_COUNT];
    for (int op = 0; op < VERIFY_OP_COUNT; op++)
        staged_open(&largest[op], sized_case(op, MOST_IMAGES, LONGEST_SIDE, LONGEST_SIDE));
    run_calls(largest, SHAPES);
    const size_t programs = cldf_programs_count(shared.ctx->programs);
    cldf_recording_cache_clear(shared.ctx->recordings);
    const shim_counts before = shim_count();
    const int64_t resident = resident_bytes();

    run_calls(largest, CALLS - SHAPES);
    const int64_t growth = resident_bytes() - resident;
    printf("%zu programs; resident memory grew by %d KiB\n", programs, (int)(growth >> 10));
    ck_assert_uint_le(programs, MOST_PROGRAMS);
    ck_assert_uint_eq(cldf_programs_count(shared.ctx->programs), programs);
    ck_assert_int_eq(shim_count().handles, before.handles);
    cldf_recording_cache_clear(shared.ctx->recordings);
    ck_assert_int_eq(shim_count().host_blocks, before.host_blocks);
#ifndef __SANITIZE_ADDRESS__ /* It holds freed memory back. */
    ck_assert_int_lt(growth, 8 << 20);
#endif
    for (int op = 0; op < VERIFY_OP_COUNT; op++) {
        ASSERT_OK(verify_stage_reset(&largest[op].stage, shared.queue));
        ASSERT_OK(staged_call(&largest[op], shared.ctx, CLDF_BACKWARD));
        staged_assert(&largest[op], VERIFY_BACKWARD_CALL);
        staged_close(&largest[op]);
    }
}
END_TEST

const char *add_load(TCase *tests)
{
    tcase_add_test(tests, programs_handles_and_memory_stay_flat);
    return NULL;
}
