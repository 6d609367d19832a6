#include "verify/runner.h"

#include "verify/allocate.h"
#include "verify/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_GUARD_BYTES = 256, POISON = 0xff };

/* Returns the set of directions that the path accepts, which is empty after a fault. */
static unsigned prepare(verify_trial *trial, verify_verdict *verdict)
{
    unsigned calls = 0;
    *verdict = (verify_verdict){0};
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        if (!verify_trial_has(trial, direction))
            continue;
        const cldf_status status = verify_trial_prepare(trial, direction);
        if (status != CLDF_OK && status != CLDF_ERROR_UNSUPPORTED) {
            verify_fault(verdict, "%s: %s", verify_direction_names[direction], cldf_last_error());
            return 0;
        }
        if (status != CLDF_OK)
            snprintf(verdict->message, sizeof verdict->message, "%s", cldf_last_error());
        else if (trial->reports[direction].engine)
            snprintf(verdict->engine, sizeof verdict->engine, "%s",
                     trial->reports[direction].engine);
        verdict->partial |= status != CLDF_OK;
        calls |= (unsigned)(status == CLDF_OK) << direction;
    }
    verdict->outcome = calls ? VERIFY_PASSED : VERIFY_SKIPPED;
    return calls;
}

static cldf_status call_as_announced(verify_trial *trial, const verify_stage *stage,
                                     cldf_direction direction)
{
    const size_t announced = trial->reports[direction].scratch_bytes;
    const int64_t limit = trial->scratch_limits[direction];
    CLDF_TRY(verify_trial_call(trial, stage->arguments, direction));
    if (trial->reports[direction].scratch_bytes != announced)
        return cldf_invalid("the call took %zu bytes of scratch, but announced %zu",
                            trial->reports[direction].scratch_bytes, announced);
    if (limit && (int64_t)announced > limit)
        return cldf_invalid("%zu bytes of scratch exceed the limit of %" PRId64, announced, limit);
    return CLDF_OK;
}

/* The workspace starts as NaN, and guard bytes follow it. */
static cldf_status call_in_workspace(verify_trial *trial, const verify_stage *stage,
                                     cldf_direction direction, cldf_memory workspace)
{
    uint8_t poison[SCRATCH_GUARD_BYTES], guard[SCRATCH_GUARD_BYTES];
    const size_t used = trial->reports[direction].scratch_bytes;
    const cldf_memory end = verify_memory_at(workspace, (int64_t)used);
    memset(poison, POISON, sizeof poison);
    CLDF_TRY(verify_session_fill(trial->session, workspace, (int64_t)(used + sizeof guard), poison,
                                 sizeof poison));
    workspace.size = used;
    trial->launch.workspace = &workspace;
    const cldf_status status = call_as_announced(trial, stage, direction);
    trial->launch.workspace = NULL;
    CLDF_TRY(status);
    CLDF_TRY(VERIFY_QUEUE(trial->session, read, guard, &end, sizeof guard));
    if (memcmp(guard, poison, sizeof guard) != 0)
        return cldf_invalid("a stray write went past the %zu bytes of scratch memory", used);
    return CLDF_OK;
}

static cldf_status call(verify_trial *trial, const verify_stage *stage, cldf_direction direction,
                        bool guarded)
{
    CLDF_TRY(verify_trial_plan(trial, stage->arguments, direction));
    const size_t announced = trial->reports[direction].scratch_bytes;
    if (!guarded || announced == 0)
        return call_as_announced(trial, stage, direction);
    cldf_memory workspace;
    CLDF_TRY(VERIFY_DEVICE(trial->session, allocate, announced + SCRATCH_GUARD_BYTES, NULL, false,
                           &workspace));
    const cldf_status status = call_in_workspace(trial, stage, direction, workspace);
    VERIFY_DEVICE(trial->session, release, &workspace);
    return status;
}

static cldf_status call_and_fetch(verify_trial *trial, verify_stage *stage, unsigned calls,
                                  bool guarded)
{
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        const cldf_status status =
            calls >> direction & 1 ? call(trial, stage, direction, guarded) : CLDF_OK;
        if (status != CLDF_OK)
            return cldf_fail(status, "%s: %s", verify_direction_names[direction],
                             cldf_last_error());
    }
    return verify_stage_fetch(stage, trial->session->queue);
}

/* The second run takes the context's own scratch, whatever that holds. */
static cldf_status check_repeat(verify_trial *trial, verify_stage *stage, unsigned calls,
                                verify_verdict *verdict)
{
    char *first = verify_allocate(stage->size, 1);
    memcpy(first, stage->fetched, (size_t)stage->size);
    cldf_status status = verify_stage_reset(stage, trial->session->queue);
    if (status == CLDF_OK)
        status = call_and_fetch(trial, stage, calls, false);
    for (int slot = 0; status == CLDF_OK && slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (memcmp(first + region->begin, stage->fetched + region->begin,
                   (size_t)(region->end - region->begin)) != 0)
            verify_fault(verdict, "%s differs between two deterministic runs",
                         verify_slot_name(trial->problem, slot));
    }
    free(first);
    return status;
}

static void execute(verify_trial *trial, unsigned calls, verify_verdict *verdict)
{
    verify_stage stage;
    cldf_status status = verify_stage_create(trial->session, trial->problem, &stage);
    if (status == CLDF_OK)
        status = call_and_fetch(trial, &stage, calls, true);
    if (status == CLDF_OK)
        verify_stage_check(&stage, calls, verdict);
    if (status == CLDF_OK && trial->problem->test.deterministic)
        status = check_repeat(trial, &stage, calls, verdict);
    if (status != CLDF_OK)
        verify_fault(verdict, "%s", cldf_last_error());
    verify_trial_end(trial);
    verify_stage_free(&stage);
}

void verify_run_problem(const verify_session *session, const verify_problem *problem,
                        const char *path, verify_verdict *verdict)
{
    verify_trial trial;
    verify_trial_begin(&trial, session, problem, path);
    const unsigned calls = prepare(&trial, verdict);
    if (calls)
        execute(&trial, calls, verdict);
}

void verify_run_case(const verify_session *session, const verify_case *test, const char *path,
                     verify_verdict *verdict)
{
    verify_problem problem;
    verify_trial trial;
    *verdict = (verify_verdict){0};
    cldf_status status = verify_problem_describe(test, &problem);
    verify_trial_begin(&trial, session, &problem, path);
    const unsigned calls = status == CLDF_OK ? prepare(&trial, verdict) : 0;
    if (calls)
        status = verify_problem_create(test, &problem);
    if (status != CLDF_OK)
        verify_fault(verdict, "%s", cldf_last_error());
    else if (calls)
        execute(&trial, calls, verdict);
    verify_problem_free(&problem);
}
