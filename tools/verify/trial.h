/* One problem on one path, under the conditions that its case names: flags, compute units, tuning
 * and scratch limit. */
#ifndef VERIFY_TRIAL_H
#define VERIFY_TRIAL_H

#include "verify/problem.h"
#include "verify/session.h"

typedef struct verify_trial {
    const verify_session *session;
    const verify_problem *problem;
    cldf_context ctx; /* The session's, with those conditions. */
    cldf_launch launch;
    cldf_report reports[2]; /* By direction, from its latest call. */
    int64_t scratch_limits[2];
    cldf_setting imposed;
    cldf_plan *plans[2]; /* By direction. */
} verify_trial;

/* path is a name, or NULL for the library's choice. The trial must not move. */
void verify_trial_begin(verify_trial *trial, const verify_session *session,
                        const verify_problem *problem, const char *path);
/* Whether the problem has results in this direction. */
bool verify_trial_has(const verify_trial *trial, cldf_direction direction);
/* Builds the kernels, and finds the scratch limit. Needs no memory. */
cldf_status verify_trial_prepare(verify_trial *trial, cldf_direction direction);
/* In a planned case, makes the plan that this direction's calls then run, and reports on it. A
 * convolution's weights are read now. The trial then needs verify_trial_end. */
cldf_status verify_trial_plan(verify_trial *trial, const cldf_tensor *const *tensors,
                              cldf_direction direction);
void verify_trial_end(const verify_trial *trial);
/* Here and above, tensors is as for verify_problem_call. */
cldf_status verify_trial_call(verify_trial *trial, const cldf_tensor *const *tensors,
                              cldf_direction direction);

#endif
