/* A case made concrete on the host: its tensors, their values, and the right results. */
#ifndef VERIFY_PROBLEM_H
#define VERIFY_PROBLEM_H

#include "ops/dispatch.h"
#include "verify/case.h"
#include "verify/rng.h"

enum { VERIFY_PIXELS_PER_RADIAN = 16 }; /* Of smooth displacements. */

/* Attention's value, locations and weights take the first three slots. */
typedef enum verify_slot {
    VERIFY_INPUT,
    VERIFY_OFFSET,
    VERIFY_MASK,
    VERIFY_WEIGHT,
    VERIFY_BIAS,
    VERIFY_RESIDUAL,
    VERIFY_GRAD_OUTPUT,
    VERIFY_GIVEN_INDICES, /* What pooling's backward reads. */
    VERIFY_OUTPUT,        /* Results start here. */
    VERIFY_INDICES,
    VERIFY_GRAD_INPUT, /* The gradient of operand s is VERIFY_GRAD_INPUT + s. */
    VERIFY_GRAD_OFFSET,
    VERIFY_GRAD_MASK,
    VERIFY_GRAD_WEIGHT,
    VERIFY_GRAD_BIAS,
    VERIFY_SLOT_COUNT
} verify_slot;

typedef struct verify_tensor {
    bool used;        /* The library is given it. The reference computes unused gradients too. */
    bool exact;       /* A result that allows no rounding. */
    cldf_tensor view; /* With explicit strides. Rank 0 if the case has none. */
    int64_t count;
    /* Row-major, whatever the strides. Operands are already rounded to their type. */
    union {
        double *real;
        int64_t *integer;
        uint64_t *bits;
    };
} verify_tensor;

typedef struct verify_problem {
    verify_case test; /* With filters and pad_end resolved, and no grads if it is fused. */
    int axes;
    int64_t out[3];
    int64_t pixels, positions, taps; /* The products of in, out and kernel. */
    verify_tensor tensors[VERIFY_SLOT_COUNT];
} verify_problem;

/* Works out shapes, layouts and each view's distance from an aligned address. It suits any size and
 * needs no release. */
cldf_status verify_problem_describe(const verify_case *test, verify_problem *problem);
/* Also draws the operands and solves the problem. */
cldf_status verify_problem_create(const verify_case *test, verify_problem *problem);
void verify_problem_copy(const verify_problem *problem, verify_problem *copy);
void verify_problem_free(verify_problem *problem);
/* Computes the results from the operands again, for callers that changed some. */
void verify_problem_solve(verify_problem *problem);

/* A slot's name for any operator, and the argument's name in the public header. */
extern const char *const verify_slot_roles[VERIFY_SLOT_COUNT];
const char *verify_slot_name(const verify_problem *problem, int slot);

static inline bool verify_slot_is_result(int slot)
{
    return slot >= VERIFY_OUTPUT;
}

/* The call that writes a result. */
static inline cldf_direction verify_slot_direction(int slot)
{
    return slot >= VERIFY_GRAD_INPUT ? CLDF_BACKWARD : CLDF_FORWARD;
}

/* Whether a call reads or writes this tensor. */
bool verify_slot_is_touched(const verify_problem *problem, int slot, cldf_direction direction);

/* Makes the public call. tensors is indexed by slot, and NULL leaves an argument out. With no
 * tensors, it passes the problem's own views. */
cldf_status verify_problem_call(const verify_problem *problem, cldf_context *ctx,
                                const cldf_tensor *const *tensors, cldf_direction direction,
                                const cldf_launch *launch);
/* The same for the function that gives the output's shape, on the problem's own views. */
cldf_status verify_problem_shape(const verify_problem *problem, cldf_tensor *output);

cldf_status verify_require_divisor(const char *name, int64_t divisor, int64_t channels);
extern const char *const verify_direction_names[2];

/* The seeded choices inside a case: strides and operand values. */
void verify_draw_strides(verify_problem *problem, int slot);
void verify_draw_values(verify_problem *problem, int slot);
/* One element of the offset tensor, by its row-major number. */
double verify_draw_offset(const verify_problem *problem, int64_t element, rng *random);

#endif
