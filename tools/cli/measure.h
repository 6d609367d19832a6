/* Runs and times a described problem on buffers of its own, with no reference. */
#ifndef CLDF_CLI_MEASURE_H
#define CLDF_CLI_MEASURE_H

#include "verify/trial.h"

/* ---- buffers.c ---- */

typedef struct buffers {
    const verify_session *session;
    verify_problem problem;                /* Its views point into the memory. */
    cldf_memory memory[VERIFY_SLOT_COUNT]; /* Each starts at its tensor's lowest address. */
    int64_t bytes[VERIFY_SLOT_COUNT];      /* 0 for a slot with no buffer. */
} buffers;

/* Pooling's backward reads the indices that its forward wrote. Release even after a failure. */
cldf_status buffers_allocate(const verify_session *session, const verify_problem *problem,
                             buffers *held);
void buffers_release(buffers *held);
/* Gives the operands seeded values, quickly at any size. */
cldf_status buffers_fill(const buffers *held);
/* An operand's storage repeats after this many elements: a prime for plain noise, so that the
 * repeats line up with no axis, or one image where values depend on their position. */
int64_t buffers_period(const buffers *held, int slot);

/* ---- timing.c: batches of warm calls run back to back, and are timed by the wall clock ---- */

/* Per call, as medians over the batches. */
typedef struct timing {
    double total_ms;
    double host_ms; /* Until the call returns. */
} timing;

/* Spends about budget_ms, or with 0 what suits the device, but at least five calls. */
cldf_status timing_calls(verify_trial *trial, cldf_direction direction, double budget_ms,
                         timing *result);
/* The bytes read plus the bytes written by a large copy, in GB/s. */
cldf_status timing_copy_bandwidth(const verify_session *session, double *gigabytes_per_second);

enum { MAX_PROFILE_KERNELS = 48 };

/* Where the device's time goes within one warm call. */
typedef struct profile {
    int count;
    struct profile_kernel {
        const char *name;
        int launches;
        double run_ms;
        double gap_ms;              /* Since the command before each launch ended. */
    } kernels[MAX_PROFILE_KERNELS]; /* In the order of their first launches. */
    double end_ms;
} profile;

cldf_status timing_profile(verify_trial *trial, cldf_direction direction, profile *result);

#endif
