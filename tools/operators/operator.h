/* All that the tools know of an operator. Each file of this folder describes one, for `check`,
 * `bench`, `tune`, `run`, the tests, the fuzzer and the offline compilers.
 *
 * The references follow the manual's formulas in double precision, and share no code with the
 * library. */
#ifndef OPERATORS_OPERATOR_H
#define OPERATORS_OPERATOR_H

#include "base/error.h"
#include "verify/case_list.h"
#include "verify/problem.h"

/* What one element of the offset tensor means. */
typedef struct verify_anchor {
    enum { VERIFY_COORDINATE, VERIFY_FACTOR, VERIFY_UNREAD } use;
    /* A coordinate of value v samples at origin + scale * v, on an axis of this size. */
    double origin, scale;
    int64_t size;
    double rest;  /* Where the sample lies when it is not displaced. */
    double phase; /* Of a smooth displacement. */
    bool scaled;  /* The operator multiplies v, which may round. */
} verify_anchor;

/* Names of fields, with spaces between them. */
typedef struct verify_settings {
    const char *required, *optional;
} verify_settings;

typedef struct verify_operand {
    const char *name, *gradient; /* As in the public header. NULL: the operator has none. */
    int batched_rank;            /* Its least rank less the spatial axes, if it has a batch axis. */
    const char *help;
    bool optional;
} verify_operand;

/* A problem of the size that real models have. */
typedef struct verify_layer {
    const char *name, *shape;
    bool tuned; /* `tune` measures it. Together these must read every knob. */
} verify_layer;

enum { VERIFY_ANY_AXES = -1 };

typedef struct verify_operator {
    const char *noun, *set; /* For messages, and for `tune --set`. */
    const char *example;    /* The arguments of a `run`. */
    int axes;               /* Spatial ones. */
    bool channels_first;    /* Channels are axis 1, so there are two layouts. */
    bool selects;           /* It picks inputs rather than sums them, so integers will do. */
    verify_settings columns, flags; /* Of layer files, and of `run`. */
    verify_operand operands[VERIFY_GRAD_OUTPUT + 1];

    /* Declares the operands and the output. Gradients follow from those. */
    cldf_status (*describe)(verify_problem *problem);
    /* NULL if there are no offsets. */
    verify_anchor (*anchor)(const verify_problem *problem, int64_t element);
    /* Optional. An element of the WEIGHT slot, where that is no random matrix. */
    double (*weight)(const verify_problem *problem, int64_t element);
    /* The reference. Adds every result into tensors that start at zero. */
    void (*solve)(verify_problem *problem);
    /* The public functions, on tensors by slot. */
    cldf_status (*shape)(const verify_problem *problem, const cldf_tensor *const *tensors,
                         cldf_tensor *output);
    cldf_status (*call)(const verify_problem *problem, cldf_context *ctx,
                        const cldf_tensor *const *tensors, cldf_direction direction,
                        const cldf_launch *launch);

    /* Random cases: first what selects programs, and then the rest. A larger `shrink` asks for a
     * smaller problem. */
    void (*draw_kind)(verify_case *test, rng *random);
    void (*draw_rest)(verify_case *test, int64_t shrink, rng *random);
    const verify_family *families; /* The fixed cases. Both lists end with a NULL shape. */
    const verify_layer *layers;
} verify_operator;

extern const verify_operator *const verify_operators[VERIFY_OP_COUNT]; /* By CLDF_OP_... */

static inline const verify_operator *verify_operator_of(const verify_problem *problem)
{
    return verify_operators[problem->test.op];
}

/* Gives a slot its type, and the shape `leading` followed by `spatial`, which may be NULL. */
void verify_declare(verify_problem *problem, verify_slot slot, const int64_t *spatial,
                    const int64_t *leading, size_t leading_count);
#define VERIFY_DECLARE(problem, slot, spatial, ...)                                                \
    verify_declare(problem, slot, spatial, (const int64_t[]){__VA_ARGS__},                         \
                   CLDF_COUNT(((const int64_t[]){__VA_ARGS__})))

#endif
