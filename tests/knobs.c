#include "knobs.h"

#include <stdlib.h>
#include <string.h>

int knob_set_add(knob_set *set, const cldf_knob *knob)
{
    for (int i = 0; i < set->count; i++)
        if (strcmp(set->knobs[i]->name, knob->name) == 0)
            return i;
    if (set->count == MAX_KNOBS)
        abort();
    set->knobs[set->count] = knob;
    return set->count++;
}

static void observe(void *set, const cldf_knob *knob)
{
    knob_set_add(set, knob);
}

cldf_status knobs_read_by(const verify_session *session, const verify_case *test, const char *path,
                          knob_set *set)
{
    verify_problem problem;
    verify_trial trial;
    CLDF_TRY(verify_problem_describe(test, &problem));
    verify_trial_begin(&trial, session, &problem, path);
    trial.ctx.tuning.observe = observe;
    trial.ctx.tuning.observe_user = set;
    for (cldf_direction direction = CLDF_FORWARD; direction <= CLDF_BACKWARD; direction++) {
        const int before = set->count;
        const cldf_status status =
            verify_trial_has(&trial, direction) ? verify_trial_prepare(&trial, direction) : CLDF_OK;
        if (status == CLDF_ERROR_UNSUPPORTED && path)
            set->count = before;
        else
            CLDF_TRY(status);
    }
    return CLDF_OK;
}
