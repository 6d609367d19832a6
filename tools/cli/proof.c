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

bool proof_passes(const verify_case *layer)
{
    /* Sums in one piece and in many. Some matrix units take f16's subnormal numbers for zero. */
    static const struct {
        int64_t units, values;
    } forms[] = {{1, VERIFY_NORMAL}, {128, VERIFY_NONFINITE}, {0, VERIFY_TINY}};
    verify_case test = shrunk(layer);
    for (size_t i = 0; i < CLDF_COUNT(forms); i++) {
        test.units = forms[i].units;
        test.values = forms[i].values;
        test.bias = layer->bias && test.values != VERIFY_TINY; /* It would drown the sums. */
        verify_verdict verdict;
        verify_run_case(&session, &test, "tensor", &verdict);
        if (verdict.outcome == VERIFY_PASSED && !verdict.partial)
            continue;
        progress_clear();
        const char *reason = verdict.message + strspn(verdict.message, " ");
        printf("FAILED: cldeform check --path tensor --case '%s'\n  %s%s",
               verify_case_format(&test).text, reason,
               verdict.outcome == VERIFY_FAILED ? "" : "\n");
        return false;
    }
    return true;
}
