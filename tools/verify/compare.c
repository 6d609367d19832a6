#include "verify/stage.h"

#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/allocate.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One element may be off by this many tolerances of the largest one. */
enum { ELEMENT_ALLOWANCE = 10 };

/* Over the finite elements. */
typedef struct magnitude {
    double norm, largest;
} magnitude;

void verify_fault(verify_verdict *verdict, const char *format, ...)
{
    char line[CLDF_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t used = verdict->outcome == VERIFY_FAILED ? strlen(verdict->message) : 0;
    snprintf(verdict->message + used, sizeof verdict->message - used, "  %s\n", line);
    verdict->outcome = VERIFY_FAILED;
}

/* The relative L2 error that the case's results may have. */
static double tolerance_of(const verify_case *test)
{
    static const double by_type[] = {
        [CLDF_F32] = 5e-6, [CLDF_F16] = 1.5e-3, [CLDF_BF16] = 1.2e-2, [CLDF_F64] = 1e-12};
    const bool multiplies =
        verify_field_is_in(verify_field_named("tf32"), verify_operators[test->op]->flags.optional);
    return test->dtype == CLDF_F32 && test->tf32 && multiplies ? 1e-3 : by_type[test->dtype];
}

static cldf_shape_text index_text(const cldf_tensor *view, int64_t element)
{
    int64_t index[CLDF_MAX_RANK];
    for (int axis = (int)view->rank - 1; axis >= 0; axis--) {
        index[axis] = element % view->shape[axis];
        element /= view->shape[axis];
    }
    return cldf_shape_format((int)view->rank, index);
}

static void compare_integers(const verify_problem *problem, int slot, const char *origin,
                             verify_verdict *verdict)
{
    const verify_tensor *want = &problem->tensors[slot];
    const uint32_t dtype = want->view.dtype;
    const int size = cldf_dtype_size(dtype);
    layout_cursor at = {0};
    for (int64_t i = 0; i < want->count; i++, layout_advance(&want->view, &at)) {
        int64_t right;
        scalar_store_integer(dtype, &right, want->integer[i]);
        if (memcmp(origin + at.offset * size, &right, (size_t)size) != 0) {
            verify_fault(verdict, "%s%s is %" PRId64 " and should be %" PRId64,
                         verify_slot_name(problem, slot), index_text(&want->view, i).text,
                         scalar_load_integer(dtype, origin + at.offset * size), want->integer[i]);
            return;
        }
    }
}

static magnitude measure(const double *values, int64_t count)
{
    magnitude size = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(values[i])) {
            size.norm += values[i] * values[i];
            size.largest = fmax(size.largest, fabs(values[i]));
        }
    }
    size.norm = sqrt(size.norm);
    return size;
}

/* A result of very few elements can cancel to nearly 0 by chance, and then no arithmetic has a
 * small relative error. Its size under other signs of the operands is the fair yardstick. For a
 * result of many elements that size is its own, so nothing is loosened. */
static magnitude typical_magnitude(const verify_problem *problem, int slot)
{
    enum { TRIALS = 8 };
    verify_problem trial;
    verify_problem_copy(problem, &trial);
    trial.test.activation = CLDF_ACTIVATION_NONE;
    rng random = {0};
    magnitude mean = {0, 0};
    for (int round = 0; round < TRIALS; round++) {
        for (int operand = VERIFY_INPUT; operand <= VERIFY_GRAD_OUTPUT; operand++) {
            verify_tensor *tensor = &trial.tensors[operand];
            for (int64_t i = 0; operand != VERIFY_OFFSET && i < tensor->count; i++)
                tensor->real[i] *= rng_one_in(&random, 2) ? -1 : 1;
        }
        verify_problem_solve(&trial);
        const magnitude size = measure(trial.tensors[slot].real, trial.tensors[slot].count);
        mean.norm += size.norm / TRIALS;
        mean.largest += size.largest / TRIALS;
    }
    verify_problem_free(&trial);
    return mean;
}

/* An activation keeps the errors of its sums but may hide their size, which this returns. It also
 * makes numbers of some infinite sums. Those may have become NaN, and then count as right. */
static magnitude allow_for_activation(const verify_problem *problem, int slot, double *got)
{
    verify_problem plain;
    verify_problem_copy(problem, &plain);
    plain.test.activation = CLDF_ACTIVATION_NONE;
    verify_problem_solve(&plain);
    const verify_tensor *sums = &plain.tensors[slot];
    for (int64_t i = 0; i < sums->count; i++)
        if (isinf(sums->real[i]) && isnan(got[i]))
            got[i] = problem->tensors[slot].real[i];
    const magnitude size = measure(sums->real, sums->count);
    verify_problem_free(&plain);
    return size;
}

static magnitude larger(magnitude a, magnitude b)
{
    return (magnitude){fmax(a.norm, b.norm), fmax(a.largest, b.largest)};
}

/* Sums may turn an infinity into NaN, so only an exact result must have the same kind. */
static double element_error(double got, double want, bool exact)
{
    if (exact)
        return got == want || (isnan(got) && isnan(want)) ? 0 : INFINITY;
    if (isfinite(got) && isfinite(want))
        return fabs(got - want);
    return !isfinite(got) && !isfinite(want) ? 0 : INFINITY;
}

static double share_of_tolerance(magnitude error, magnitude size, double tolerance)
{
    if (error.largest == 0)
        return 0;
    return fmax(error.norm / size.norm, error.largest / size.largest / ELEMENT_ALLOWANCE) /
           tolerance;
}

static void report(const verify_problem *problem, int slot, const double *got, double limit,
                   double relative_error, verify_verdict *verdict)
{
    const verify_tensor *want = &problem->tensors[slot];
    int64_t first = 0, last = 0, count = 0;
    for (int64_t i = 0; i < want->count; i++) {
        if (element_error(got[i], want->real[i], want->exact) >= limit) {
            first = count++ ? first : i;
            last = i;
        }
    }
    verify_fault(verdict,
                 "%s%s is %.9g and should be %.9g; %" PRId64 " of %" PRId64
                 " elements are off, the last at %s; L2 error %.2g, tolerance %.2g",
                 verify_slot_name(problem, slot), index_text(&want->view, first).text, got[first],
                 want->real[first], count, want->count, index_text(&want->view, last).text,
                 relative_error, want->exact ? 0 : tolerance_of(&problem->test));
}

static void compare_reals(const verify_problem *problem, int slot, double *got,
                          verify_verdict *verdict)
{
    const verify_tensor *want = &problem->tensors[slot];
    magnitude size = measure(want->real, want->count);
    if (problem->test.activation && !want->exact)
        size = larger(size, allow_for_activation(problem, slot, got));
    magnitude error = {0, 0};
    for (int64_t i = 0; i < want->count; i++) {
        const double distance = element_error(got[i], want->real[i], want->exact);
        error.norm += distance * distance;
        error.largest = fmax(error.largest, distance);
    }
    error.norm = sqrt(error.norm);

    const double tolerance = tolerance_of(&problem->test);
    if (isfinite(error.largest) && share_of_tolerance(error, size, tolerance) > 1)
        size = larger(size, typical_magnitude(problem, slot));
    const double share = share_of_tolerance(error, size, tolerance);
    verdict->worst = fmax(verdict->worst, share);
    if (share > 1) {
        const double allowed = ELEMENT_ALLOWANCE * tolerance * size.largest;
        const double limit = allowed > 0 ? fmin(allowed, error.largest) : error.largest;
        report(problem, slot, got, limit, error.norm / size.norm, verdict);
    }
}

void verify_compare(const verify_problem *problem, int slot, const void *origin,
                    verify_verdict *verdict)
{
    const verify_tensor *want = &problem->tensors[slot];
    const uint32_t dtype = want->view.dtype;
    if (!cldf_dtype_is_float(dtype)) {
        compare_integers(problem, slot, origin, verdict);
        return;
    }
    double *got = verify_allocate(want->count, sizeof(double));
    layout_cursor at = {0};
    for (int64_t i = 0; i < want->count; i++, layout_advance(&want->view, &at))
        got[i] = scalar_load(dtype, (const char *)origin + at.offset * cldf_dtype_size(dtype));
    compare_reals(problem, slot, got, verdict);
    free(got);
}
