/* Judges a result against the reference, within the manual's tolerances. */
#ifndef VERIFY_COMPARE_H
#define VERIFY_COMPARE_H

#include "base/error.h"
#include "verify/problem.h"

typedef enum verify_outcome { VERIFY_PASSED, VERIFY_SKIPPED, VERIFY_FAILED } verify_outcome;

/* How one check came out. Starts as {0}. */
typedef struct verify_verdict {
    verify_outcome outcome;
    bool partial;                    /* The path declined one of the directions. */
    char engine[32];                 /* The matrix engine that ran, if any. */
    double worst;                    /* The largest error, as a share of its tolerance. */
    char message[CLDF_MESSAGE_SIZE]; /* A line per fault, or why the path declined. */
} verify_verdict;

/* Fails the verdict and adds a line. */
void verify_fault(verify_verdict *verdict, const char *format, ...) CLDF_PRINTF(2);

/* origin is the host address of the result's element at index 0, laid out as the slot's view. */
void verify_compare(const verify_problem *problem, int slot, const void *origin,
                    verify_verdict *verdict);

#endif
