/* How the convolution chooses its engine and its tiles. Calls are prepared on the stub back end. */
#include "fixture.h"
#include "knobs.h"
#include "stub_backend.h"
#include "suites.h"

#include "engines/engine.h"
#include "runtime/embedded.h"
#include "runtime/tuning_file.h"
#include "verify/case_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static verify_session stub;
static char forward_options[1024]; /* Of the last program with the tiled forward kernel. */

static void note_forward(const stub_program *program, const char *name)
{
    if (strcmp(name, "forward") == 0)
        snprintf(forward_options, sizeof forward_options, "%s", program->options);
}

static void close_stub(void)
{
    cldf_context_destroy(stub.ctx);
    stub.ctx = NULL;
    stub_on_kernel = NULL;
}

/* A device with real instructions, and this version of its driver. */
static void pretend(const char *words, const char *driver)
{
    cldf_device device = with_profile(stub_device(CLDF_FAMILY_CPU), words);
    device.emulate_tensor_cores = false;
    snprintf(device.driver, sizeof device.driver, "%s", driver);
    close_stub();
    ASSERT_OK(stub_open(&device, &stub));
    stub_on_kernel = note_forward;
}

/* One square image of one channel, under a 3 by 3 window. */
static cldf_report prepare_forward(uint32_t dtype, int64_t side, int stride, const char *path,
                                   uint32_t flags)
{
    const int64_t out = (side - 3) / stride + 1;
    const cldf_tensor input = {.dtype = dtype, .rank = 4, .shape = {1, 1, side, side}};
    const cldf_tensor offset = {.dtype = dtype, .rank = 4, .shape = {1, 18, out, out}};
    const cldf_tensor weight = {.dtype = dtype, .rank = 4, .shape = {16, 1, 3, 3}};
    const cldf_tensor output = {.dtype = dtype, .rank = 4, .shape = {1, 16, out, out}};
    const cldf_deform_conv op = CLDF_INIT(cldf_deform_conv, .window.stride = {stride, stride},
                                          .input = &input, .offset = &offset, .weight = &weight);
    cldf_report report = CLDF_INIT(cldf_report, .path = NULL);
    const cldf_launch launch =
        CLDF_INIT(cldf_launch, .flags = flags | CLDF_PREPARE_ONLY, .path = path, .report = &report);
    ASSERT_OK(cldf_deform_conv_forward(stub.ctx, &op, &output, &launch));
    return report;
}

START_TEST(one_channel_is_not_staged_as_eight_for_a_few_samples)
{
    pretend(_i ? "sm90" : "", "");
    const cldf_report sparse = prepare_forward(CLDF_F32, 9000, 100, NULL, 0);
    ck_assert_uint_lt(sparse.scratch_bytes, 16 << 20);
    ck_assert_str_ne(prepare_forward(CLDF_F32, 9000, 1, NULL, 0).path, "portable");
}
END_TEST

/* Only the staged copy has 2^31 elements, which changes the size of a footprint. */
START_TEST(tiles_are_sized_for_the_staged_image)
{
    char expected[sizeof forward_options];
    pretend("gpu,wide", "");
    prepare_forward(CLDF_F32, 900, 100, "gather", 0);
    snprintf(expected, sizeof expected, "%s", forward_options);
    ck_assert_ptr_nonnull(strstr(expected, "-DWIDE=1"));
    pretend("gpu", "");
    prepare_forward(CLDF_F32, 24000, 100, "gather", 0);
    ck_assert_str_eq(forward_options, expected);
}
END_TEST

START_TEST(the_architecture_chooses_the_engine)
{
    static const struct {
        const char *profile, *named;
        uint32_t dtype, flags;
        const char *path, *engine;
    } rows[] = {
        {"sm90", NULL, CLDF_F32, 0, "scatter", "mma-split"},
        {"sm80", NULL, CLDF_F32, 0, "tensor", "mma-split"},
        {"sm86", NULL, CLDF_F32, 0, "gather", "plain"},
        {"sm86", "tensor", CLDF_F32, 0, "tensor", "mma-split"},
        {"sm86", NULL, CLDF_F32, CLDF_ALLOW_TF32, "tensor", "mma-tf32"},
        {"sm86", NULL, CLDF_F16, 0, "tensor", "mma"},
        {"sm75", NULL, CLDF_F32, 0, "gather", "plain"},
        {"sm90", "portable", CLDF_F32, 0, "portable", NULL},
    };
    pretend(rows[_i].profile, "");
    const cldf_report report =
        prepare_forward(rows[_i].dtype, 9, 1, rows[_i].named, rows[_i].flags);
    ck_assert_str_eq(report.path, rows[_i].path);
    ck_assert_pstr_eq(report.engine, rows[_i].engine);
}
END_TEST

START_TEST(tuning_overrides_the_architecture)
{
    pretend("sm86", "");
    ASSERT_OK(cldf_tuning_set(&stub.ctx->tuning, "conv.split_f32", (cldf_choice){{1}}));
    ck_assert_str_eq(prepare_forward(CLDF_F32, 9, 1, NULL, 0).engine, "mma-split");
}
END_TEST

static const char *const switched[][2] = {
    {"gfx1100", "wmma-gfx11"}, {"gfx1201", "wmma-gfx12"}, {"gfx90a", "mfma"},
    {"gfx942", "mfma"},        {"dg2", "dpas-8"},         {"xe2", "dpas-16"},
};

static void turn_on(const char *engine, const char *type)
{
    char name[CLDF_KNOB_NAME_SIZE];
    snprintf(name, sizeof name, "conv.engine.%s.%s", engine, type);
    ASSERT_OK(cldf_tuning_set(&stub.ctx->tuning, name, (cldf_choice){{1}}));
}

START_TEST(an_engine_is_off_but_for_its_own_switch)
{
    const char *engine = switched[_i][1];
    pretend(switched[_i][0], "");
    for (size_t other = 0; other < CLDF_COUNT(switched); other++)
        if (strcmp(switched[other][1], engine) != 0)
            turn_on(switched[other][1], "f16");
    turn_on(engine, "bf16");
    ck_assert_str_eq(prepare_forward(CLDF_BF16, 9, 1, NULL, 0).engine, engine);
    ck_assert_ptr_nonnull(strstr(forward_options, "-DSOFTWARE_MODEL=0"));
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9, 1, NULL, 0).engine, "plain");
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9, 1, "tensor", 0).engine, engine);
    turn_on(engine, "f16");
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9, 1, NULL, 0).engine, engine);
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9, 1, "neutral", 0).engine, "plain");
    ck_assert_str_eq(prepare_forward(CLDF_F32, 9, 1, NULL, 0).engine, "plain");
}
END_TEST

/* Both tiled paths defer to "portable" on this layer, and that one declines. */
START_TEST(an_engine_that_is_off_is_no_last_resort)
{
    pretend("gfx1100", "");
    stub.ctx->device.lacks_clblast = true;
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9000, 100, NULL, 0).path, "gather");
    turn_on("wmma-gfx11", "f16");
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9000, 100, NULL, 0).path, "tensor");
}
END_TEST

START_TEST(an_old_driver_gets_no_ptx_that_it_lacks)
{
    static const char *const rows[][3] = {{"460.91.03", "tensor", "-DCACHE_HINTS=0"},
                                          {"470.42.01", "tensor", "-DCACHE_HINTS=1"},
                                          {"525.147.05", "tensor", "-DCACHE_HINTS=1"},
                                          {"530.30.02", "scatter", "-DCACHE_HINTS=1"}};
    pretend("sm90", rows[_i][0]);
    ck_assert_str_eq(prepare_forward(CLDF_F16, 9, 1, NULL, 0).path, rows[_i][1]);
    ck_assert_ptr_nonnull(strstr(forward_options, rows[_i][2]));
}
END_TEST

static knob_set knobs_of_fixed_cases(void)
{
    static const char *const profiles[] = {"", "sm90", "sm80", "gfx1100"};
    knob_set knobs = {0};
    verify_case_list cases = {0};
    ASSERT_OK(verify_list_add_fixed(&cases, false));
    for (size_t i = 0; i < CLDF_COUNT(profiles); i++) {
        pretend(profiles[i], "");
        for (const verify_case *test = cases.items; test < cases.items + cases.count; test++) {
            const char *path;
            size_t p = 0;
            do { /* Each path by name, and then the library's own choice. */
                path = cldf_path_name((int32_t)test->op, p++);
                ASSERT_OK(knobs_read_by(&stub, test, path, &knobs));
            } while (path);
        }
    }
    free(cases.items);
    return knobs;
}

/* A misspelt name, or values that the knob does not offer, would be passed over in silence. */
START_TEST(every_line_of_the_defaults_takes_effect)
{
    const knob_set knobs = knobs_of_fixed_cases();
    int settings = 0;
    for (const cldf_source *file = cldf_sources; file < cldf_sources + cldf_source_count; file++) {
        cldf_device device = {0};
        if (sscanf(file->name, "tuning/%15[^.]", device.architecture) != 1)
            continue;
        cldf_tuning parsed = {0};
        ASSERT_OK(cldf_tuning_parse(&parsed, file->text, strlen(file->text)));
        for (size_t i = 0; i < parsed.count; i++, settings++) {
            const cldf_setting *setting = &parsed.settings[i];
            cldf_choice got = {{-1}};
            for (int k = 0; k < knobs.count; k++)
                if (strcmp(knobs.knobs[k]->name, setting->name) == 0)
                    got = cldf_tuning_get(&(cldf_tuning){0}, &device, knobs.knobs[k]);
            ck_assert_msg(memcmp(&got, &setting->choice, sizeof got) == 0, "%s: %s", file->name,
                          setting->name);
        }
        cldf_tuning_free(&parsed);
    }
    ck_assert_int_gt(settings, 0);
}
END_TEST

const char *add_engines(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, close_stub);
    tcase_add_loop_test(tests, one_channel_is_not_staged_as_eight_for_a_few_samples, 0, 2);
    tcase_add_test(tests, tiles_are_sized_for_the_staged_image);
    tcase_add_loop_test(tests, the_architecture_chooses_the_engine, 0, 8);
    tcase_add_test(tests, tuning_overrides_the_architecture);
    tcase_add_loop_test(tests, an_engine_is_off_but_for_its_own_switch, 0, CLDF_COUNT(switched));
    tcase_add_test(tests, an_engine_that_is_off_is_no_last_resort);
    tcase_add_loop_test(tests, an_old_driver_gets_no_ptx_that_it_lacks, 0, 4);
    tcase_add_test(tests, every_line_of_the_defaults_takes_effect);
    return NULL;
}
