/* The engines for AMD's and Intel's matrix units, on their software models. */
#include "fixture.h"
#include "suites.h"
#include "verify/rng.h"

/* gfx942 has gfx90a's engine. */
static const struct {
    const char *profile, *engine;
} units[] = {
    {"gfx1100", "wmma-gfx11"}, {"gfx1201", "wmma-gfx12"}, {"gfx90a", "mfma"},
    {"dg2", "dpas-8"},         {"xe2", "dpas-16"},
};
enum { UNITS = CLDF_COUNT(units) };

static void assert_on_unit(int unit, verify_case test)
{
    cldf_context ctx = *shared.ctx;
    verify_session session = shared;
    session.ctx = &ctx;
    ctx.device = with_profile(ctx.device, units[unit].profile);
    verify_verdict verdict;
    verify_run_case(&session, &test, "tensor", &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial,
                  "--as %s --path tensor --case '%s'\n%s", units[unit].profile,
                  verify_case_format(&test).text, verdict.message);
    ck_assert_str_eq(verdict.engine, units[unit].engine);
}

/* Each has programs of its own: the default tile with shared footprints and a ragged last k-block,
 * and a narrow tile that prefetches, with thin slabs and two weight groups. */
static const char *const layers[] = {
    "dtype=f16 c=64 k=72 in=7x10 kernel=2 layout=nhwc",
    "dtype=bf16 c=32 k=38 groups=2 offset-groups=2 in=7x10 pad=1 tuning=5",
};

START_TEST(a_layer_is_right_on_any_operands)
{
    static const char *const forms[] = {
        "units=1",
        "units=128 offsets=extreme",
        "values=nonfinite",
        "values=tiny bias=0",
        "n=3 squeeze=5 offsets=nan",
    };
    for (size_t i = 0; i < CLDF_COUNT(forms); i++)
        assert_on_unit(_i % UNITS, case_of("%s %s", layers[_i / UNITS], forms[i]));
}
END_TEST

START_TEST(a_layer_is_right_at_any_size)
{
    rng random = {(uint64_t)_i};
    for (int draw = 0; draw < 4; draw++) {
        verify_case test = case_of("%s seed=%d", layers[_i / UNITS], draw);
        test.batch = rng_between(&random, 1, 2);
        test.in[0] = rng_between(&random, 2, 9);
        test.in[1] = rng_between(&random, 2, 13);
        test.filters += test.groups * rng_between(&random, 0, 12);
        assert_on_unit(_i % UNITS, test);
    }
}
END_TEST

const char *add_subgroup(TCase *tests)
{
    tcase_add_loop_test(tests, a_layer_is_right_on_any_operands, 0, UNITS * CLDF_COUNT(layers));
    tcase_add_loop_test(tests, a_layer_is_right_at_any_size, 0, UNITS * CLDF_COUNT(layers));
    return NULL;
}

/* Small enough for a simulator. The forward and the weight gradient take two k-blocks. */
START_TEST(tiny_layer)
{
    assert_on_unit(_i, case_of("dtype=bf16 c=32 k=8 in=68 kernel=3 units=1 grads=mw"));
}
END_TEST

const char *add_tiny_subgroup(TCase *tests)
{
    tcase_add_loop_test(tests, tiny_layer, 0, UNITS);
    return NULL;
}
