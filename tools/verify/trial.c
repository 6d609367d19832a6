#include "verify/trial.h"

#include <stdio.h>

/* The library looks a knob up right after it tells of it, so one setting serves them all. */
static void impose_choice(void *user, const cldf_knob *knob)
{
    verify_trial *trial = user;
    snprintf(trial->imposed.name, sizeof trial->imposed.name, "%s", knob->name);
    trial->imposed.choice = knob->choices[(trial->problem->test.tuning - 1) % knob->choice_count];
}

void verify_trial_begin(verify_trial *trial, const verify_session *session,
                        const verify_problem *problem, const char *path)
{
    const int64_t limit = session->ctx->scratch_limit;
    *trial = (verify_trial){session, problem, *session->ctx, session->launch,
                            .scratch_limits = {limit, limit}};
    trial->launch.flags = verify_case_flags(&problem->test);
    trial->launch.path = path;
    if (problem->test.units)
        trial->ctx.device.compute_units = (int)problem->test.units;
    if (problem->test.tuning)
        trial->ctx.tuning = (cldf_tuning){.settings = &trial->imposed,
                                          .count = 1,
                                          .observe = impose_choice,
                                          .observe_user = trial};
}

bool verify_trial_has(const verify_trial *trial, cldf_direction direction)
{
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++)
        if (trial->problem->tensors[slot].used && verify_slot_direction(slot) == direction)
            return true;
    return false;
}

static bool packs_weights(const verify_trial *trial, cldf_direction direction)
{
    return trial->problem->test.op == CLDF_OP_DEFORM_CONV && direction == CLDF_FORWARD;
}

/* NULL for a slot that this direction does not touch. */
static const cldf_tensor *tensor_in(const verify_trial *trial, const cldf_tensor *const *tensors,
                                    int slot, cldf_direction direction)
{
    if (!verify_slot_is_touched(trial->problem, slot, direction))
        return NULL;
    return tensors ? tensors[slot] : &trial->problem->tensors[slot].view;
}

/* The slots are in the order in which a plan takes its tensors. */
static cldf_status run_plan(verify_trial *trial, const cldf_tensor *const *tensors,
                            cldf_direction direction)
{
    const cldf_tensor *list[VERIFY_SLOT_COUNT];
    size_t count = 0;
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        list[count] = tensor_in(trial, tensors, slot, direction);
        count += list[count] && !(slot == VERIFY_WEIGHT && packs_weights(trial, direction));
    }
    cldf_launch launch = trial->launch;
    launch.flags = 0;
    launch.path = NULL;
    return cldf_plan_run(trial->plans[direction], list, count, &launch);
}

cldf_status verify_trial_call(verify_trial *trial, const cldf_tensor *const *tensors,
                              cldf_direction direction)
{
    trial->reports[direction] = CLDF_INIT(cldf_report, .path = NULL);
    trial->launch.report = &trial->reports[direction];
    trial->ctx.scratch_limit = trial->scratch_limits[direction];
    if (trial->plans[direction])
        return run_plan(trial, tensors, direction);
    return verify_problem_call(trial->problem, &trial->ctx, tensors, direction, &trial->launch);
}

cldf_status verify_trial_plan(verify_trial *trial, const cldf_tensor *const *tensors,
                              cldf_direction direction)
{
    if (!trial->problem->test.planned || trial->plans[direction])
        return CLDF_OK;
    const cldf_tensor *touched[VERIFY_SLOT_COUNT];
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        touched[slot] = tensor_in(trial, tensors, slot, direction);
    const cldf_launch usual = trial->launch;
    trial->launch.plan = &trial->plans[direction];
    trial->launch.flags |=
        CLDF_PREPARE_ONLY | (packs_weights(trial, direction) ? CLDF_PACK_WEIGHTS : 0);
    const cldf_status status = verify_trial_call(trial, touched, direction);
    trial->launch = usual;
    return status;
}

void verify_trial_end(const verify_trial *trial)
{
    cldf_plan_destroy(trial->plans[CLDF_FORWARD]);
    cldf_plan_destroy(trial->plans[CLDF_BACKWARD]);
}

/* A plan counts on less alignment than a call, so it may need other kernels and more scratch. */
static cldf_status prepare_within(verify_trial *trial, cldf_direction direction, int64_t limit)
{
    const cldf_launch usual = trial->launch;
    cldf_plan *plan = NULL;
    trial->scratch_limits[direction] = limit;
    trial->launch.flags |= CLDF_PREPARE_ONLY;
    trial->launch.plan = trial->problem->test.planned ? &plan : NULL;
    const cldf_status status = verify_trial_call(trial, NULL, direction);
    trial->launch = usual;
    cldf_plan_destroy(plan);
    return status;
}

/* The limit is the case's share, raised until the path accepts. */
cldf_status verify_trial_prepare(verify_trial *trial, cldf_direction direction)
{
    const int64_t squeeze = trial->problem->test.squeeze,
                  usual = trial->session->ctx->scratch_limit;
    CLDF_TRY(prepare_within(trial, direction, usual));
    const int64_t wanted = (int64_t)trial->reports[direction].scratch_bytes;
    for (int64_t limit = wanted / squeeze + 1; limit < wanted; limit += limit / 8 + 1) {
        const cldf_status status = prepare_within(trial, direction, limit);
        if (status != CLDF_ERROR_SCRATCH)
            return status;
    }
    return squeeze > 1 ? prepare_within(trial, direction, usual) : CLDF_OK;
}
