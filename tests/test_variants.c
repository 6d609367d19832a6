/* The kernels that other devices and other tuning would select, on this device. */
#include "engines/engine.h"
#include "fixture.h"
#include "knobs.h"
#include "operators/operator.h"
#include "shim.h"
#include "stub_backend.h"
#include "suites.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Both directions must run, and within the profile's limits. */
static void assert_on_profile(const char *profile, const verify_case *test, const char *path)
{
    cldf_context ctx = *shared.ctx;
    verify_session session = shared;
    session.ctx = &ctx;
    ctx.device = with_profile(ctx.device, profile);
    shim_enforce_limits(&ctx.device);
    verify_verdict verdict;
    verify_run_case(&session, test, path, &verdict);
    shim_enforce_limits(NULL);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial,
                  "--as '%s' --path %s --case '%s'\n%s", profile, path ? path : "",
                  verify_case_format(test).text, verdict.message);
}

/* ---- Facts of the device ---- */

#define CONV "n=2 c=16 in=9x11 pad=1 "
#define LARGE_TILE "c=32 k=136 in=7x10 pad=1 layout=nhwc "
#define DEPTHWISE "n=2 c=8 groups=8 in=9x11 pad=1 "
#define POOL "op=max-pool n=2 c=16 in=19x24 stride=2 pad=1 "
#define DCN "op=dcn n=2 c=32 groups=2 in=9x11 pad=1 "
#define ATTENTION "op=deform-attn n=2 c=32 groups=2 queries=37 levels=7x9,4x5,1x2 "
#define ENCODER ATTENTION "c=64 queries=888 levels=19x35,10x19,3x11 points=3,6,1 "

static const struct {
    const char *profile, *path, *text;
} fact_cases[] = {
    {"vector4,aligned", "cpu", "c=24 k=40 in=5x7 pad=1"},
    {"vector8,aligned", "cpu", "c=24 k=40 in=5x7 pad=1"},
    {"vector16,aligned", "cpu", "c=24 k=40 in=5x7 pad=1"},

    {"group256", "gather", LARGE_TILE},
    {"local32", "gather", LARGE_TILE},
    {"kernel128", "gather", LARGE_TILE},
    {"kernel128", "portable", CONV},
    {"kernel128", "direct", DEPTHWISE},
    {"kernel128", "neutral", POOL},
    {"kernel128", "neutral", DCN},

    {"sm75", "gather", CONV "dtype=f16 layout=nhwc"},
    {"sm80", "tensor", CONV "dtype=f16 layout=nhwc"},
    {"sm86", "tensor", CONV "layout=nhwc"},
    {"sm90", "scatter", LARGE_TILE "dtype=f16 grads=iom"},

    /* The sorting scatter with each kind of add, ordered rows, sums that are cleared apart, a part
     * of a large work-group, and shards on two and four lattices. */
    {"sm90,aligned", "tiled", ENCODER "dtype=f16 offset-f32=1 offsets=spread units=1"},
    {"sm90,aligned", "tiled", ENCODER "dtype=f16 offset-f32=1 offsets=nan units=1"},
    {"sm90,aligned", "tiled", ENCODER "dtype=f16 offset-f32=1 values=nonfinite units=1"},
    {"sm90,aligned", "tiled",
     ENCODER "dtype=f16 offset-f32=1 offsets=extreme queries=2100 units=1"},
    {"sm90,aligned", "tiled", ENCODER "dtype=f16 offset-f32=1 queries=800 levels=60x60,10x19,3x11"},
    {"sm90,aligned", "tiled", DCN "in=21x23 grads=o tuning=6"},
    {"gpu,aligned", "tiled", DCN "grads=i tuning=2"},
    {"sm80,aligned", "tiled", DCN "c=48 in=37x41 kernel=4 packed=1 offsets=spread units=1"},
    {"sm80,aligned", "tiled", DCN "c=48 in=37x41 kernel=4 packed=1 offsets=extreme units=1"},
    {"sm80,aligned", "tiled", DCN "dtype=bf16 offsets=pile squeeze=2"},
    {"sm90,aligned", "tiled", ENCODER "dtype=f16 softmax=1 references=2 units=1"},
    {"small", "tiled", ATTENTION "queries=280 levels=50x45,3x2,1x2 offsets=pile"},
    {"small", "tiled", ATTENTION "queries=280 levels=131x67,3x1,1x2 offsets=spread"},
    {"small", "tiled", ATTENTION "queries=100 levels=131x67,3x1,1x2 offsets=integer"},

    /* Pooling that outgrows the caches; and staged sums that two windows in depth pass over. */
    {"aligned", "cpu", POOL "n=1 c=72 in=176x176 kernel=1x2 stride=1 pad=0 layout=nhwc"},
    {"aligned", "cpu", POOL "dtype=f16 in=1x9x8 kernel=2 stride=1 layout=nhwc"},

    {"wide", "cpu", DCN},
    {"wide", "cpu", CONV},
    {"gpu,wide", "gather", CONV "units=128"},
    {"gpu,wide", "direct", DEPTHWISE "layout=nhwc deterministic=1"},
    {"gpu,wide", "portable", CONV "layout=strided"},
    {"sm90,wide", "scatter", CONV "dtype=f16 layout=nhwc offsets=extreme grads=iom"},
    {"wide", "channels_first", POOL},
    {"gpu,wide", "channels_last", POOL "layout=nhwc"},
    {"wide", "portable", POOL},
    {"gpu,wide", "neutral", DCN},
    {"gpu,wide", "neutral", ATTENTION},
};

START_TEST(fact_case)
{
    const verify_case test = case_of("%s", fact_cases[_i].text);
    const char *path = fact_cases[_i].path;
    const bool runs_here = strcmp(path, "cpu") != 0 || shared.ctx->device.family == CLDF_FAMILY_CPU;
    assert_on_profile(fact_cases[_i].profile, &test, runs_here ? path : "neutral");
}
END_TEST

const char *add_fact_cases(TCase *tests)
{
    tcase_add_loop_test(tests, fact_case, 0, CLDF_COUNT(fact_cases));
    return NULL;
}

/* ---- Knobs. The stub back end finds the cases that read them. ---- */

static const char *const devices[] = {"", "gpu", "sm90", "sm80"};
/* Their engines share the knobs of their tiles, and have kernels of their own. */
static const char *const subgroup_devices[] = {"gfx1100", "gfx1201", "gfx90a", "dg2", "xe2"};

/* A case that is the first to read some knobs, the longest of which has this many choices. */
typedef struct carrier {
    const char *profile, *path;
    verify_case test;
    int choices;
} carrier;

static knob_set every_knob;
static carrier carriers[MAX_KNOBS];
static int carrier_count;

static verify_session open_stub(const char *profile)
{
    const cldf_device device = with_profile(stub_device(CLDF_FAMILY_CPU), profile);
    verify_session session;
    ASSERT_OK(stub_open(&device, &session));
    return session;
}

/* The cheapest first, and among equals, those that ask for every gradient and nothing odd. */
static int by_cost(const void *first, const void *second)
{
    double costs[2];
    for (int i = 0; i < 2; i++) {
        verify_problem problem;
        const verify_case *test = i ? second : first;
        verify_problem_describe(test, &problem);
        costs[i] =
            (double)problem.tensors[VERIFY_OUTPUT].count * (double)(problem.taps * test->channels);
        if (test->grads != 31 || test->batch == 0 || test->deterministic ||
            test->layout > VERIFY_CHANNELS_LAST || problem.pixels < 30)
            costs[i] += 1e15;
    }
    const int order = (costs[0] > costs[1]) - (costs[0] < costs[1]);
    return order ? order : memcmp(first, second, sizeof(verify_case));
}

static void try_as_carrier(const verify_session *session, carrier candidate, knob_set *carried)
{
    const int before = carried->count;
    ASSERT_OK(knobs_read_by(session, &candidate.test, candidate.path, carried));
    for (int i = before; i < carried->count; i++)
        if (carried->knobs[i]->choice_count > candidate.choices)
            candidate.choices = carried->knobs[i]->choice_count;
    if (candidate.choices)
        carriers[carrier_count++] = candidate;
}

static void find_subgroup_carriers(const verify_case_list *cases)
{
    const knob_set common = every_knob;
    for (size_t device = 0; device < CLDF_COUNT(subgroup_devices); device++) {
        const char *profile = subgroup_devices[device];
        const verify_session session = open_stub(profile);
        knob_set carried = common;
        for (const verify_case *test = cases->items; test < cases->items + cases->count; test++)
            if (test->op == CLDF_OP_DEFORM_CONV)
                try_as_carrier(&session, (carrier){profile, "tensor", *test, 0}, &carried);
        for (int i = 0; i < carried.count; i++)
            knob_set_add(&every_knob, carried.knobs[i]);
        cldf_context_destroy(session.ctx);
    }
}

static void find_carriers(void)
{
    verify_case_list cases = {0};
    ASSERT_OK(verify_list_add_fixed(&cases, false));
    qsort(cases.items, (size_t)cases.count, sizeof *cases.items, by_cost);
    for (size_t device = 0; device < CLDF_COUNT(devices); device++) {
        const verify_session session = open_stub(devices[device]);
        const char *path;
        for (const verify_case *test = cases.items; test < cases.items + cases.count; test++)
            for (size_t i = 0; (path = cldf_path_name((int32_t)test->op, i)); i++)
                try_as_carrier(&session, (carrier){devices[device], path, *test, 0}, &every_knob);
        /* Some knobs decide between paths. */
        for (const verify_case *test = cases.items; test < cases.items + cases.count; test++)
            try_as_carrier(&session, (carrier){devices[device], NULL, *test, 0}, &every_knob);
        cldf_context_destroy(session.ctx);
    }
    find_subgroup_carriers(&cases);
    free(cases.items);
}

/* The knobs of the operators' own layers, as `tune` runs them or on every path. */
static knob_set knobs_of_layers(const char *profile, bool as_tune, knob_set found)
{
    const verify_session session = open_stub(profile);
    const cldf_knob *engine = cldf_engine_switch(&session.ctx->device, CLDF_F16);
    if (engine)
        ASSERT_OK(cldf_tuning_set(&session.ctx->tuning, engine->name, (cldf_choice){{1}}));
    /* `tune` goes on to the tiles of mma where they beat its ring. */
    if (as_tune)
        ASSERT_OK(cldf_tuning_set(&session.ctx->tuning, "conv.mma_ring", (cldf_choice){{0}}));
    for (int op = 0; op < VERIFY_OP_COUNT; op++) {
        for (const verify_layer *layer = verify_operators[op]->layers; layer->shape; layer++) {
            verify_case test;
            ASSERT_OK(verify_case_compose(op, layer->shape, "", &test));
            for (int variant = 0; variant < 4 && (layer->tuned || !as_tune); variant++) {
                test.dtype = variant % 2 ? CLDF_F16 : CLDF_F32;
                test.layout = variant / 2 ? VERIFY_CHANNELS_LAST : VERIFY_DENSE;
                ASSERT_OK(knobs_read_by(&session, &test, NULL, &found));
                for (size_t i = 0; !as_tune && cldf_path_name(op, i); i++)
                    ASSERT_OK(knobs_read_by(&session, &test, cldf_path_name(op, i), &found));
            }
        }
    }
    cldf_context_destroy(session.ctx);
    return found;
}

static void assert_includes(knob_set whole, const knob_set *part, const char *complaint)
{
    char missing[4096] = "";
    const int count = whole.count;
    for (int i = 0; i < part->count; i++)
        if (knob_set_add(&whole, part->knobs[i]) >= count)
            snprintf(missing + strlen(missing), sizeof missing - strlen(missing), " %s",
                     part->knobs[i]->name);
    ck_assert_msg(!*missing, "%s%s", complaint, missing);
}

START_TEST(the_fixed_cases_and_tune_reach_every_knob)
{
    enum { RELEASED_KNOBS = 63 };
    knob_set tuned = {0}, of_any_layer = {0};
    for (size_t device = 0; device < CLDF_COUNT(devices); device++) {
        tuned = knobs_of_layers(devices[device], true, tuned);
        of_any_layer = knobs_of_layers(devices[device], false, of_any_layer);
    }
    tuned = knobs_of_layers(subgroup_devices[0], true, tuned);
    assert_includes(every_knob, &of_any_layer, "no fixed case reads");
    assert_includes(tuned, &every_knob, "tune's layers never read");
    ck_assert_int_ge(every_knob.count, RELEASED_KNOBS);
}
END_TEST

static int narrow_programs, wide_programs;

static void count_widths(const stub_program *program, const char *name)
{
    wide_programs += strstr(program->options, "-DWIDE=1") != NULL;
    if (strstr(program->options, "-DWIDE=0") && narrow_programs++ < 5)
        printf("32-bit offsets in %s: %s\n", name, program->options);
}

START_TEST(the_wide_profile_leaves_no_kernel_narrow)
{
    stub_on_kernel = count_widths;
    knobs_of_layers(_i ? "sm90,wide" : "wide", false, (knob_set){0});
    stub_on_kernel = NULL;
    ck_assert_int_eq(narrow_programs, 0);
    ck_assert_int_gt(wide_programs, 0);
}
END_TEST

/* $CLDEFORM_TEST_SHARE of every hundred runs take place, drawn by $CLDEFORM_TEST_SEED. */
START_TEST(a_share_of_the_choices_is_right)
{
    const char *share = getenv("CLDEFORM_TEST_SHARE"), *seed = getenv("CLDEFORM_TEST_SEED");
    rng random = {seed ? strtoull(seed, NULL, 0) : 0};
    int64_t left = 0;
    for (int i = 0; i < carrier_count; i++)
        left += carriers[i].choices;
    int64_t wanted = (left * (share ? strtol(share, NULL, 10) : 1) + 99) / 100;
    printf("%d knobs, %d of %d runs\n", every_knob.count, (int)wanted, (int)left);
    ck_assert_int_gt(wanted, 0);
    for (carrier *run = carriers; run < carriers + carrier_count; run++) {
        const bool needs_cpu = !*run->profile && shared.ctx->device.family != CLDF_FAMILY_CPU;
        for (run->test.tuning = 1; run->test.tuning <= run->choices; run->test.tuning++) {
            if (rng_between(&random, 1, left--) > wanted)
                continue;
            wanted--;
            assert_on_profile(run->profile, &run->test, needs_cpu ? "neutral" : run->path);
        }
    }
}
END_TEST

const char *add_knobs(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, find_carriers, NULL);
    tcase_add_test(tests, the_fixed_cases_and_tune_reach_every_knob);
    tcase_add_loop_test(tests, the_wide_profile_leaves_no_kernel_narrow, 0, 2);
    return NULL;
}

const char *add_knob_cases(TCase *tests)
{
    tcase_add_unchecked_fixture(tests, find_carriers, NULL);
    tcase_add_test(tests, a_share_of_the_choices_is_right);
    return NULL;
}
