#include "verify/runner.h"

#include "backend/opencl/error.h"
#include "verify/allocate.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_GUARD_BYTES = 256, POISON = 0xff };

typedef struct trial {
    verify_session *session;
    const verify_problem *problem;
    const char *path;
    verify_verdict *verdict;
    unsigned calls; /* The directions that the path accepts. */
    int64_t scratch_limit[2];
    size_t scratch_bytes[2];
    int64_t saved_limit;
    int saved_units;
    cldf_tuning saved_tuning;
} trial;

static const char *const direction_names[] = {"forward", "backward"};

static void impose_choice(void *user, const cldf_knob *knob)
{
    trial *run = user;
    const cldf_choice choice = knob->choices[(run->problem->test.tuning - 1) % knob->choice_count];
    if (cldf_tuning_set(&run->session->ctx->tuning, knob->name, choice) != CLDF_OK)
        verify_fault(run->verdict, "%s", cldf_last_error());
}

static void borrow_settings(trial *run)
{
    cldf_context *ctx = run->session->ctx;
    run->saved_limit = ctx->scratch_limit;
    run->saved_units = ctx->device.compute_units;
    run->saved_tuning = ctx->tuning;
    if (run->problem->test.units)
        ctx->device.compute_units = (int)run->problem->test.units;
    if (run->problem->test.tuning)
        ctx->tuning = (cldf_tuning){.observe = impose_choice, .observe_user = run};
}

static void restore_settings(const trial *run)
{
    cldf_context *ctx = run->session->ctx;
    if (run->problem->test.tuning)
        cldf_tuning_free(&ctx->tuning);
    ctx->tuning = run->saved_tuning;
    ctx->device.compute_units = run->saved_units;
    ctx->scratch_limit = run->saved_limit;
}

static cldf_launch launch_of(const trial *run, cldf_report *report)
{
    *report = CLDF_INIT(cldf_report, .path = NULL);
    return CLDF_INIT(cldf_launch, .flags = verify_case_flags(&run->problem->test),
                     .queue = run->session->queue, .path = run->path, .report = report);
}

static cldf_status prepare_within(trial *run, cldf_direction direction, int64_t limit)
{
    cldf_tensor views[VERIFY_SLOT_COUNT];
    const cldf_tensor *arguments[VERIFY_SLOT_COUNT];
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        /* The alignment that the stage will give, since it selects kernels. */
        views[slot] = run->problem->tensors[slot].view;
        views[slot].memory.offset = verify_stage_offset(run->problem, slot);
        arguments[slot] = run->problem->tensors[slot].used ? &views[slot] : NULL;
    }
    cldf_report report;
    cldf_launch launch = launch_of(run, &report);
    launch.flags |= CLDF_PREPARE_ONLY;
    run->session->ctx->scratch_limit = run->scratch_limit[direction] = limit;
    const cldf_status status =
        verify_problem_call(run->problem, run->session->ctx, arguments, direction, &launch);
    run->scratch_bytes[direction] = report.scratch_bytes;
    return status;
}

/* Finds the scratch limit for one direction: the case's share, raised until the path accepts. */
static cldf_status prepare_direction(trial *run, cldf_direction direction)
{
    CLDF_TRY(prepare_within(run, direction, run->saved_limit));
    const int64_t wanted = (int64_t)run->scratch_bytes[direction];
    for (int64_t limit = wanted / run->problem->test.squeeze + 1; limit < wanted;
         limit += limit / 8 + 1) {
        const cldf_status status = prepare_within(run, direction, limit);
        if (status != CLDF_ERROR_SCRATCH)
            return status;
    }
    return run->problem->test.squeeze > 1 ? prepare_within(run, direction, run->saved_limit)
                                          : CLDF_OK;
}

static bool has_results(const verify_problem *problem, cldf_direction direction)
{
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++)
        if (problem->tensors[slot].used && verify_slot_direction(slot) == direction)
            return true;
    return false;
}

/* Whether there is anything to run. */
static bool prepare(trial *run)
{
    verify_verdict *verdict = run->verdict;
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        if (!has_results(run->problem, direction))
            continue;
        const cldf_status status = prepare_direction(run, direction);
        if (status == CLDF_OK)
            run->calls |= 1U << direction;
        else if (status != CLDF_ERROR_UNSUPPORTED)
            verify_fault(verdict, "%s: %s", direction_names[direction], cldf_last_error());
        else if (verdict->outcome != VERIFY_FAILED)
            snprintf(verdict->message, sizeof verdict->message, "%s", cldf_last_error());
    }
    if (verdict->outcome != VERIFY_FAILED && !run->calls)
        verdict->outcome = VERIFY_SKIPPED;
    return verdict->outcome == VERIFY_PASSED;
}

/* A buffer full of NaN. The caller releases it. */
static cldf_status poison_scratch(const verify_session *session, size_t size, cl_mem *buffer)
{
    cl_int code;
    *buffer = clCreateBuffer(session->context, CL_MEM_READ_WRITE, size, NULL, &code);
    if (code == CL_SUCCESS)
        code = clEnqueueFillBuffer(session->queue, *buffer, &(uint8_t){POISON}, 1, 0, size, 0, NULL,
                                   NULL);
    return cldf_opencl_check(code, "filling the scratch memory");
}

static cldf_status check_scratch_guard(const trial *run, cldf_direction direction, cl_mem buffer)
{
    uint8_t guard[SCRATCH_GUARD_BYTES];
    const size_t used = run->scratch_bytes[direction];
    CLDF_TRY(cldf_opencl_check(clEnqueueReadBuffer(run->session->queue, buffer, CL_TRUE, used,
                                                   sizeof guard, guard, 0, NULL, NULL),
                               "waiting for the results"));
    if (guard[0] != POISON || memcmp(guard, guard + 1, sizeof guard - 1) != 0)
        return cldf_invalid("a stray write went past the %zu bytes of scratch memory", used);
    return CLDF_OK;
}

static cldf_status call_direction(const trial *run, const verify_stage *stage,
                                  cldf_direction direction)
{
    const int64_t limit = run->session->ctx->scratch_limit = run->scratch_limit[direction];
    const size_t planned = run->scratch_bytes[direction];
    cldf_report report;
    cldf_launch launch = launch_of(run, &report);
    cl_mem scratch = NULL;
    cldf_status status =
        planned ? poison_scratch(run->session, planned + SCRATCH_GUARD_BYTES, &scratch) : CLDF_OK;
    launch.workspace = &(cldf_memory){.buffer = scratch, .size = planned};
    if (status == CLDF_OK)
        status = verify_stage_call(stage, run->session->ctx, direction, &launch);
    if (status == CLDF_OK && report.scratch_bytes != planned)
        status = cldf_invalid("the call took %zu bytes of scratch, but announced %zu",
                              report.scratch_bytes, planned);
    if (status == CLDF_OK && limit && (int64_t)planned > limit)
        status = cldf_invalid("%zu bytes of scratch exceed the limit of %" PRId64, planned, limit);
    if (status == CLDF_OK && scratch)
        status = check_scratch_guard(run, direction, scratch);
    if (scratch)
        clReleaseMemObject(scratch);
    return status;
}

static cldf_status call_and_fetch(const trial *run, verify_stage *stage)
{
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        const cldf_status status =
            run->calls >> direction & 1 ? call_direction(run, stage, direction) : CLDF_OK;
        if (status != CLDF_OK)
            return cldf_fail(status, "%s: %s", direction_names[direction], cldf_last_error());
    }
    return verify_stage_fetch(stage, run->session->queue);
}

static cldf_status check_repeat(const trial *run, verify_stage *stage)
{
    char *first = verify_allocate(stage->size, 1);
    memcpy(first, stage->fetched, (size_t)stage->size);
    cldf_status status = verify_stage_reset(stage, run->session->queue);
    if (status == CLDF_OK)
        status = call_and_fetch(run, stage);
    for (int slot = 0; status == CLDF_OK && slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (memcmp(first + region->begin, stage->fetched + region->begin,
                   (size_t)(region->end - region->begin)) != 0)
            verify_fault(run->verdict, "%s differs between two deterministic runs",
                         verify_slot_name(run->problem, slot));
    }
    free(first);
    return status;
}

static void execute(const trial *run)
{
    verify_stage stage;
    cldf_status status = verify_stage_create(run->session, run->problem, &stage);
    if (status == CLDF_OK)
        status = call_and_fetch(run, &stage);
    if (status == CLDF_OK)
        verify_stage_check(&stage, run->calls, run->verdict);
    if (status == CLDF_OK && run->problem->test.deterministic)
        status = check_repeat(run, &stage);
    if (status != CLDF_OK)
        verify_fault(run->verdict, "%s", cldf_last_error());
    verify_stage_free(&stage);
}

void verify_run_problem(verify_session *session, const verify_problem *problem, const char *path,
                        verify_verdict *verdict)
{
    trial run = {.session = session, .problem = problem, .path = path, .verdict = verdict};
    *verdict = (verify_verdict){0};
    borrow_settings(&run);
    if (prepare(&run))
        execute(&run);
    restore_settings(&run);
}

void verify_run_case(verify_session *session, const verify_case *test, const char *path,
                     verify_verdict *verdict)
{
    verify_problem problem;
    trial run = {.session = session, .problem = &problem, .path = path, .verdict = verdict};
    *verdict = (verify_verdict){0};
    cldf_status status = verify_problem_describe(test, &problem);
    borrow_settings(&run);
    if (status == CLDF_OK && prepare(&run)) {
        status = verify_problem_create(test, &problem);
        if (status == CLDF_OK)
            execute(&run);
    }
    if (status != CLDF_OK)
        verify_fault(verdict, "%s", cldf_last_error());
    restore_settings(&run);
    verify_problem_free(&problem);
}
