/* Runs and times a described problem on buffers of its own, with no reference. */
#ifndef CLDF_CLI_MEASURE_H
#define CLDF_CLI_MEASURE_H

#include "command.h"
#include "verify/trial.h"

/* ---- buffers.c ---- */

typedef struct buffers {
    verify_problem problem;                /* Its views point into the memory. */
    verify_trial trial;                    /* Of that problem, on the path of --path. */
    cldf_memory memory[VERIFY_SLOT_COUNT]; /* Each starts at its tensor's lowest address. */
    int64_t bytes[VERIFY_SLOT_COUNT];      /* 0 for a slot with no buffer. */
} buffers;

/* Pooling's backward reads the indices that its forward wrote. Release even after a failure. */
cldf_status buffers_allocate(const verify_problem *problem, buffers *held);
void buffers_release(const buffers *held);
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
cldf_status timing_copy_bandwidth(double *gigabytes_per_second);

enum { MAX_PROFILE_KERNELS = 48 };

typedef struct profile_kernel {
    const char *name;
    int launches;
    double run_ms, gap_ms; /* A gap lasts from the end of the command before each launch. */
} profile_kernel;

/* Where the device's time goes within one warm call. Starts as {0}. */
typedef struct profile {
    profile_kernel kernels[MAX_PROFILE_KERNELS + 1]; /* By first launch, up to one with no name. */
    double end_ms;
} profile;

cldf_status timing_profile(verify_trial *trial, cldf_direction direction, profile *result);

#endif
