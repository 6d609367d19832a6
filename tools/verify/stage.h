/* A problem's tensors in device memory, set up to show any stray access. Results start as NaN.
 * Guard bytes lie around each tensor and in its gaps: NaN beside operands, so that a stray read
 * spoils a result, and a number beside results, so that a stray addition changes it. */
#ifndef VERIFY_STAGE_H
#define VERIFY_STAGE_H

#include "verify/problem.h"
#include "verify/session.h"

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

/* Judges a result within the manual's tolerances. origin is the host address of the result's
 * element at index 0, laid out as the slot's view. */
void verify_compare(const verify_problem *problem, int slot, const void *origin,
                    verify_verdict *verdict);

typedef struct verify_stage {
    const verify_session *session;
    const verify_problem *problem;
    cldf_tensor tensors[VERIFY_SLOT_COUNT];          /* Tests may change these, */
    const cldf_tensor *arguments[VERIFY_SLOT_COUNT]; /* or leave some out of the call. */

    /* Host images of all the memory, as it started and as it was last fetched. */
    char *initial, *fetched;
    int64_t size;
    struct verify_region {
        int64_t begin, origin, end; /* Bytes into an image. */
    } regions[VERIFY_SLOT_COUNT];
    /* One buffer for everything, or one per region. */
    int buffer_count;
    struct verify_buffer {
        cldf_memory memory;
        int64_t begin, size;
    } buffers[VERIFY_SLOT_COUNT];
} verify_stage;

/* Borrows both. The stage must not move, and needs verify_stage_free even on failure. */
cldf_status verify_stage_create(const verify_session *session, const verify_problem *problem,
                                verify_stage *stage);
void verify_stage_free(verify_stage *stage);

cldf_status verify_stage_call(const verify_stage *stage, cldf_context *ctx,
                              cldf_direction direction, const cldf_launch *launch);

/* Both wait until the copy is done. On CUDA, queue is NULL. */
cldf_status verify_stage_reset(verify_stage *stage, cl_command_queue queue);
cldf_status verify_stage_fetch(verify_stage *stage, cl_command_queue queue);

/* Sets of directions. */
enum {
    VERIFY_NO_CALL = 0,
    VERIFY_FORWARD_CALL = 1 << CLDF_FORWARD,
    VERIFY_BACKWARD_CALL = 1 << CLDF_BACKWARD,
    VERIFY_BOTH_CALLS = VERIFY_FORWARD_CALL | VERIFY_BACKWARD_CALL
};
/* Judges the fetched image: these calls' results are right, and every other byte is as it was. */
void verify_stage_check(const verify_stage *stage, unsigned calls, verify_verdict *verdict);

#endif
