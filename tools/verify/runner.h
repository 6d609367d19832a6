/* Runs one problem on one path, under every check that we have. */
#ifndef VERIFY_RUNNER_H
#define VERIFY_RUNNER_H

#include "verify/stage.h"

/* path is a name, or NULL for the library's choice. A path that declines both directions gives
 * VERIFY_SKIPPED. */
void verify_run_problem(const verify_session *session, const verify_problem *problem,
                        const char *path, verify_verdict *verdict);
/* The same, but spends no time on the reference when the path declines. */
void verify_run_case(const verify_session *session, const verify_case *test, const char *path,
                     verify_verdict *verdict);

#endif
