#include "proof.h"

#include "command.h"
#include "verify/runner.h"

#include <stdio.h>
#include <string.h>

/* About half a second of the reference, where a sample costs as much as SAMPLE_COST products. */
enum { MOST_PRODUCTS = 1 << 27, SAMPLE_COST = 16 };

static double products_of(const verify_problem *problem)
{
    const verify_case *test = &problem->test;
    const int64_t filters = test->filters / test->groups;
    return (double)test->batch * (double)problem->positions * (double)problem->taps *
           (double)test->channels * (double)(filters + SAMPLE_COST);
}

/* Fewer and smaller images take the same kernels. */
static verify_case shrunk(const verify_case *layer)
{
    verify_case test = *layer, smaller = test;
    verify_problem problem;
    while (verify_problem_describe(&smaller, &problem) == CLDF_OK) {
        test = smaller;
        int64_t *longest = smaller.in;
        for (int axis = 1; axis < problem.axes; axis++)
            longest = smaller.in[axis] > *longest ? &smaller.in[axis] : longest;
        if (products_of(&problem) <= MOST_PRODUCTS || (smaller.batch == 1 && *longest < 3))
            break;
        if (smaller.batch > 1)
            smaller.batch /= 2;
        else
            *longest = *longest / 2 + 1;
    }
    return test;
}

static bool passes(const verify_case *test)
{
    verify_verdict verdict;
    verify_run_case(&session, test, "tensor", &verdict);
    if (verdict.outcome == VERIFY_PASSED && !verdict.partial)
        return true;
    progress_clear();
    options_print_failure("tensor", verify_case_format(test).text);
    printf("  %s%s", verdict.message + strspn(verdict.message, " "),
           verdict.outcome == VERIFY_FAILED ? "" : "\n");
    return false;
}

bool proof_passes(const verify_case *layer)
{
    verify_case given_form = shrunk(layer);
    given_form.units = 1;

    /* The switch serves all three products, whichever the layer has. Nothing may drown their sums,
     * which are now cut into many parts. */
    verify_case bare = given_form;
    bare.grads = verify_case_default().grads;
    bare.bias = bare.sigmoid_mask = bare.residual = bare.activation = 0;
    bare.units = 128;

    /* Some matrix units take f16's subnormal numbers for zero. */
    verify_case tiny = bare, nonfinite = bare;
    tiny.values = VERIFY_TINY;
    nonfinite.values = VERIFY_NONFINITE;
    return passes(&given_form) && passes(&tiny) && passes(&nonfinite);
}
