/* Finds the knobs that a workload reads, and the fastest choice of each. */
#ifndef CLDF_CLI_TUNER_H
#define CLDF_CLI_TUNER_H

#include "workload.h"

/* Prints each decision, and records it in the context's tuning. knobs holds patterns for
 * option_matches, and verbose adds each row's time under each choice. */
cldf_status tuner_run(const workload *work, const verify_session *session, const char *knobs,
                      bool verbose);

#endif
