/* What the path `tiled` of DCN and attention promises beyond the ordinary cases. */
#include "fixture.h"
#include "knobs.h"
#include "stub_backend.h"
#include "suites.h"

enum { SIDE = 64, CHANNELS = 8, POINTS = 4 };

/* All samples lie at one place. The first half of the queries have the gradient `first`, and the
 * others `second`, so a sum that is rounded on the way overflows or is far off. */
static const struct {
    const char *dtype;
    int queries;
    double y, x, first, second;
    double nearest; /* The gradient of the pixel at or before that place. */
} crowds[] = {
    {"f16", 1150, 10, 10, 200, -199, 575},
    {"bf16", 1150, 10, 10, 1, -0.984375, 8.984375},
    {"f16", 560, 10.5, 10.5, 1000, -999, 70},           /* On two lattices, not four. */
    {"f16", 1150, SIDE - 0.5, 11.5, 600, -599, 143.75}, /* All hits lie on an odd line. */
};

START_TEST(a_crowded_shard_rounds_its_sums_once)
{
    const verify_case test =
        case_of("op=deform-attn dtype=%s offset-f32=1 c=%d queries=%d "
                "points=%d levels=%dx%d grads=i",
                crowds[_i].dtype, CHANNELS, crowds[_i].queries, POINTS, SIDE, SIDE);
    verify_problem problem;
    ASSERT_OK(verify_problem_create(&test, &problem));
    verify_tensor *t = problem.tensors;
    for (int64_t i = 0; i < t[VERIFY_MASK].count; i++) {
        t[VERIFY_OFFSET].real[2 * i] = (crowds[_i].x + 0.5) / SIDE;
        t[VERIFY_OFFSET].real[2 * i + 1] = (crowds[_i].y + 0.5) / SIDE;
        t[VERIFY_MASK].real[i] = 1.0 / POINTS;
    }
    verify_tensor *gradient = &t[VERIFY_GRAD_OUTPUT];
    for (int64_t i = 0; i < gradient->count; i++)
        gradient->real[i] = i < gradient->count / 2 ? crowds[_i].first : crowds[_i].second;
    verify_problem_solve(&problem);
    const int64_t pixel = (int64_t)crowds[_i].y * SIDE + (int64_t)crowds[_i].x;
    ck_assert_double_eq(t[VERIFY_GRAD_INPUT].real[pixel * CHANNELS], crowds[_i].nearest);

    const cldf_device real = shared.ctx->device;
    if (real.family == CLDF_FAMILY_CPU)
        shared.ctx->device = with_profile(real, "gpu");
    verify_verdict verdict;
    verify_run_problem(&shared, &problem, "tiled", &verdict);
    shared.ctx->device = real;
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "%s", verdict.message);
    verify_problem_free(&problem);
}
END_TEST

/* ---- Programs. The stub back end counts them, on any machine. ---- */

static const char *const devices[] = {"gpu", "sm80", "sm90", ""};
static const char *const dtypes[] = {"f32", "f16"};
static const int sides[] = {2, 7, 14, 31, 56, 100, 167};
static const int query_counts[] = {1, 30, 100, 300, 577, 900, 1153, 2000, 5000, 40000};
enum {
    SWEEPS = CLDF_COUNT(devices) * CLDF_COUNT(dtypes),
    GPU_SWEEPS = SWEEPS - CLDF_COUNT(dtypes)
};

static verify_session open_stub(int sweep)
{
    const cldf_device device =
        with_profile(stub_device(CLDF_FAMILY_CPU), devices[sweep / CLDF_COUNT(dtypes)]);
    verify_session session;
    ASSERT_OK(stub_open(&device, &session));
    return session;
}

/* Prepares both directions, and returns the number of programs that the context has by then. */
static size_t programs_after(const verify_session *session, verify_case test)
{
    ASSERT_OK(knobs_read_by(session, &test, NULL, &(knob_set){0}));
    return cldf_programs_count(session->ctx->programs);
}

static void assert_no_build(const verify_session *session, verify_case test)
{
    const size_t before = cldf_programs_count(session->ctx->programs);
    ck_assert_msg(programs_after(session, test) == before, "a new program for %s",
                  verify_case_format(&test).text);
}

static verify_case dcn(int sweep, int images, int side)
{
    return case_of("op=dcn dtype=%s n=%d c=64 groups=4 in=%dx%d pad=1",
                   dtypes[sweep % CLDF_COUNT(dtypes)], images, side, side + 1);
}

START_TEST(dcn_builds_nothing_for_another_size)
{
    const verify_session session = open_stub(_i);
    ck_assert_uint_gt(programs_after(&session, dcn(_i, 2, 20)), 0);
    for (size_t side = 0; side < CLDF_COUNT(sides); side++)
        for (int images = 1; images <= 16; images *= 4)
            assert_no_build(&session, dcn(_i, images, sides[side]));
    cldf_context_destroy(session.ctx);
}
END_TEST

/* With no queries given, it is an encoder. */
static verify_case attention(int sweep, const char *settings, int images, int side, int queries)
{
    const int half = (side + 1) / 2;
    return case_of(
        "op=deform-attn dtype=%s n=%d c=256 groups=8 queries=%d levels=%dx%d,%dx%d,1x1 %s",
        dtypes[sweep % CLDF_COUNT(dtypes)], images,
        queries ? queries : side * side + half * half + 1, side, side, half, half, settings);
}

static void sweep_attention(const verify_session *session, int sweep, const char *settings)
{
    for (size_t side = 0; side < CLDF_COUNT(sides); side++)
        for (int images = 1; images <= 16; images *= 4) {
            assert_no_build(session, attention(sweep, settings, images, sides[side], 0));
            for (size_t i = 0; i < CLDF_COUNT(query_counts); i++)
                assert_no_build(session,
                                attention(sweep, settings, images, sides[side], query_counts[i]));
        }
}

START_TEST(attention_builds_no_forward_for_another_size)
{
    const verify_session session = open_stub(_i);
    ck_assert_uint_eq(programs_after(&session, attention(_i, "grads=", 2, 20, 50)), 1);
    sweep_attention(&session, _i, "grads=");
    cldf_context_destroy(session.ctx);
}
END_TEST

/* The input's gradient has one method for few samples, and one for many. A CPU copies
 * an image that has many samples into planes. */
START_TEST(attention_builds_nothing_after_a_decoder_and_an_encoder)
{
    static const char *const settings[] = {"", "softmax=1 references=2"};
    for (size_t i = 0; i < CLDF_COUNT(settings); i++) {
        const verify_session session = open_stub(_i);
        programs_after(&session, attention(_i, settings[i], 2, 20, 50));
        programs_after(&session, attention(_i, settings[i], 2, 50, 0));
        sweep_attention(&session, _i, settings[i]);
        cldf_context_destroy(session.ctx);
    }
}
END_TEST

const char *add_tiled(TCase *tests)
{
    tcase_add_loop_test(tests, a_crowded_shard_rounds_its_sums_once, 0, CLDF_COUNT(crowds));
    tcase_add_loop_test(tests, dcn_builds_nothing_for_another_size, 0, SWEEPS);
    tcase_add_loop_test(tests, attention_builds_no_forward_for_another_size, 0, GPU_SWEEPS);
    tcase_add_loop_test(tests, attention_builds_nothing_after_a_decoder_and_an_encoder, 0, SWEEPS);
    return NULL;
}
