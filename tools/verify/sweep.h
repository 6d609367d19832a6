/* Runs a list of cases on every path of their operators, and keeps count. */
#ifndef VERIFY_SWEEP_H
#define VERIFY_SWEEP_H

#include "verify/case_list.h"
#include "verify/verdict.h"

enum { VERIFY_MAX_PATHS = 16 };

typedef struct verify_tally {
    const char *path;    /* NULL: this entry is unused. */
    int64_t outcomes[3]; /* By verify_outcome. */
    double worst;        /* Among those that passed. */
    char skip_reason[256];
} verify_tally;

typedef struct verify_sweep verify_sweep;
struct verify_sweep {
    const verify_case_list *cases;
    const char *path; /* NULL: all. Leaves out the operators that have no such path. */
    const char *device;
    const cldf_context_params *params;
    unsigned profile;
    int jobs;
    /* Called in this process: after every run, and for each failure. A failure between two runs
     * has no test and no path. */
    void (*on_progress)(const verify_sweep *sweep);
    void (*on_failure)(const verify_case *test, const char *path, const char *message);

    /* Results, which start at zero. A worker that crashes leaves finished below planned. */
    char device_name[128];
    int64_t planned, finished, failed;
    verify_tally tallies[VERIFY_OP_COUNT][VERIFY_MAX_PATHS];
};

/* Fails only if the sweep cannot be run. With jobs above 1, see verify_crew_run. */
cldf_status verify_sweep_run(verify_sweep *sweep);

#endif
