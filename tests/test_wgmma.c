/* The engines with a ring: in their software model, or on a GPU that has warpgroups. */
#include "fixture.h"
#include "stub_backend.h"
#include "suites.h"

#include "engines/ring.h"
#include "ops/deform_conv/paths.h"
#include "self_test/self_test.h"

#include <stdio.h>
#include <string.h>

/* Both directions must run on the engine. `units` is small, so that they are worth it. */
static void assert_on(const char *engine, const char *text)
{
    const char *path = strcmp(engine, "mma-ring") == 0 ? "tensor" : "scatter";
    const verify_case test = case_of("grads=w units=1 %s", text);
    staged call;
    staged_open(&call, test);
    cldf_context *ctx = shared.ctx;
    const int units = ctx->device.compute_units;
    ctx->device.compute_units = (int)test.units;
    call.launch.path = path;
    call.launch.flags |= CLDF_PREPARE_ONLY;
    const cldf_direction last = test.grads && !test.activation ? CLDF_BACKWARD : CLDF_FORWARD;
    for (cldf_direction direction = CLDF_FORWARD; direction <= last; direction++) {
        ASSERT_OK(staged_call(&call, ctx, direction));
        ck_assert_pstr_eq(call.report.engine, engine);
    }
    ctx->device.compute_units = units;
    staged_close(&call);

    verify_verdict verdict;
    verify_run_case(&shared, &test, path, &verdict);
    ck_assert_msg(verdict.outcome == VERIFY_PASSED && !verdict.partial, "%s\n%s",
                  verify_case_format(&test).text, verdict.message);
}

static const char *const cases[] = {
    /* Ragged rows, strips and outputs; an odd number of slabs; several tiles to a work-group. */
    "dtype=f16 c=64 k=136 n=2 in=7x11 pad=1 layout=nhwc bias=1",
    "dtype=bf16 c=64 k=72 n=2 in=7x11 pad=1 layout=nhwc bias=1",
    /* Neighbouring rows share a word of the output: all, some, and misaligned ones. */
    "dtype=f16 c=64 k=131 in=6x18 kernel=2x3 pad=1 bias=1",
    "dtype=bf16 c=64 k=67 n=2 in=6x19 kernel=2x3 pad=1 pad-end=0x1 bias=1",
    "dtype=bf16 c=64 k=67 in=6x18 kernel=2x3 pad=1 shift=1",
    /* Padded channels, and two tiles of outputs. */
    "dtype=bf16 c=120 k=264 in=9x8 kernel=3x1 stride=2 dilation=2x1 pad=1 layout=strided",
    "dtype=f16 c=256 k=144 groups=2 offset-groups=4 in=5x6 kernel=2 layout=nhwc bias=1",
    /* Split sums. */
    "dtype=f16 c=256 k=136 in=5x7 pad=1 layout=nhwc bias=1 units=4",
    "dtype=f16 c=512 k=136 in=11x13 pad=1 layout=nhwc bias=1 units=3",
    "dtype=f16 c=64 k=72 n=5 in=17x19 kernel=2 units=6 deterministic=1",
    /* A long split and a short one. */
    "dtype=f16 c=64 k=72 n=5 in=28x28 kernel=2 layout=nhwc units=3",
    /* Several batches, and more rows than one run of sums takes. */
    "dtype=f16 c=64 k=72 n=7 in=17x19 kernel=2 squeeze=2",
    "dtype=f16 c=64 k=72 in=130x130 kernel=2 layout=nhwc",
    /* What is not finite spoils just what the reference says. */
    "dtype=f16 c=64 k=136 in=5x7 pad=1 layout=nhwc values=nonfinite offsets=spread",
    "dtype=f16 c=64 k=136 in=5x7 pad=1 layout=nhwc offsets=extreme",
    "dtype=bf16 c=64 k=72 in=5x7 pad=1 layout=nhwc offsets=nan",
    /* Folded tiles, which images of up to 64 rows also get, with an odd number of slabs. */
    "dtype=f16 c=64 k=136 in=9x11 pad=1 layout=nhwc bias=1 units=2",
    "dtype=f16 c=64 k=60 in=6x10 pad=1 bias=1",
    /* The output's gradient in planes: k-blocks that span images, groups, one slab, batches. */
    "dtype=f16 c=128 k=262 groups=2 n=3 in=6x12 pad=1 bias=1 grads=wb",
    "dtype=bf16 c=64 k=67 n=7 in=20x22 kernel=1 bias=1 grads=wb squeeze=2 units=2",
    "dtype=f16 c=64 k=60 n=2 in=5x8 pad=1 values=nonfinite",
    /* The narrowest tiles. */
    "dtype=f16 c=64 k=60 in=6x18 kernel=2x3 pad=1 bias=1",
};

static const struct {
    const char *engine, *text;
} other_cases[] = {
    /* Slabs of 64 channels that are a whole offset group, and that are not; and those of 32. */
    {"wgmma-split", "c=64 k=136 n=2 in=7x11 pad=1 layout=nhwc bias=1 grads=iomw"},
    {"wgmma-split", "c=256 k=144 groups=2 in=5x6 kernel=2 layout=nhwc grads=iomw units=4"},
    {"wgmma-split",
     "c=64 k=72 in=5x7 pad=1 layout=nhwc values=nonfinite offsets=spread grads=iomw"},
    {"wgmma-split", "c=64 k=72 in=5x7 pad=1 layout=nhwc offsets=nan grads=om"},
    {"wgmma-split",
     "c=64 k=72 n=3 in=9x11 kernel=2 layout=nhwc offsets=extreme grads=iw squeeze=2"},
    {"wgmma-split", "c=30 k=59 n=2 in=6x19 kernel=1x5 pad=1 pad-end=0x1 bias=1 grads=iomw"},
    /* The input is staged in its gradient, which earlier batches have begun to fill. */
    {"wgmma-split", "c=64 k=72 n=7 in=17x19 kernel=2 grads=iw squeeze=3"},
    {"wgmma-split", "c=32 k=40 in=12x13 kernel=1x2 grads=iom"},
    {"wgmma-tf32", "c=64 k=72 in=6x18 kernel=2 pad=1 tf32=1 grads=iomw"},
    {"wgmma-split", "c=32 k=72 in=6x18 kernel=2 pad=1 residual=1 activation=relu"},
    {"mma-ring", "dtype=f16 c=64 k=136 n=2 in=7x11 kernel=1x5 pad=1 layout=nhwc bias=1 grads="},
    {"mma-ring", "dtype=bf16 c=256 k=144 groups=2 in=5x6 kernel=2 units=4"},
    {"mma-ring", "dtype=f16 c=64 k=60 in=6x18 kernel=2 pad=1 values=nonfinite grads="},
    {"mma-ring", "dtype=f16 c=64 k=60 in=6x17 kernel=2 pad=1 grads="},
    {"mma-ring", "dtype=f16 c=64 k=136 in=6x10 pad=1 layout=nhwc bias=1 grads="},
    {"mma-ring", "dtype=bf16 c=64 k=72 n=2 in=7x11 kernel=1x5 pad=1 values=nonfinite"},
};

START_TEST(the_products_are_right)
{
    assert_on("wgmma", cases[_i]);
}
END_TEST

START_TEST(so_are_those_of_the_other_engines)
{
    assert_on(other_cases[_i].engine, other_cases[_i].text);
}
END_TEST

START_TEST(a_product_may_take_several_launches)
{
    shared.ctx->device.short_launches = true;
    assert_on("wgmma", cases[0]);
    shared.ctx->device.short_launches = false;
}
END_TEST

/* Small enough for a simulator. The forward in f32 goes round the ring, and reuses a stage. */
START_TEST(tiny_products_are_right)
{
    static const char *const tiny[][2] = {
        {"wgmma", "dtype=bf16 c=64 k=65 in=5x5 kernel=2 offsets=extreme bias=1 grads=wb"},
        {"wgmma-split", "c=32 k=33 in=4x13 kernel=2 layout=nhwc grads=iomw"},
        {"mma-ring", "dtype=f16 c=64 k=65 in=4x5 kernel=2 layout=nhwc"}};
    assert_on(tiny[_i][0], tiny[_i][1]);
}
END_TEST

/* ---- Drivers that fail ---- */

typedef cldf_status compiler(cldf_backend *self, const cldf_program_text *text, void **program);
static const cldf_backend_table *real_table;

static bool is_of_warpgroups(const cldf_program_text *text)
{
    return strstr(text->options, "-DWARPGROUPS=1") != NULL;
}

static cldf_status compile_rightly(cldf_backend *self, const cldf_program_text *text,
                                   void **program)
{
    return real_table->compile(self, text, program);
}

static cldf_status refuse(cldf_backend *self, const cldf_program_text *text, void **program)
{
    if (is_of_warpgroups(text))
        return cldf_fail(CLDF_ERROR_BUILD, "unknown target");
    return compile_rightly(self, text, program);
}

/* No work-group finds a tile. */
static cldf_status miscompile(cldf_backend *self, const cldf_program_text *text, void **program)
{
    static char source[1 << 20];
    snprintf(source, sizeof source, "#define get_group_id(axis) 99\n%s", text->source);
    cldf_program_text spoiled = *text;
    spoiled.source = source;
    return compile_rightly(self, is_of_warpgroups(text) ? &spoiled : text, program);
}

static cldf_context *with_compiler(cldf_context *ctx, compiler *compile)
{
    static cldf_backend_table table;
    real_table = ctx->backend->table;
    table = *real_table;
    table.compile = compile;
    ctx->backend->table = &table;
    return ctx;
}

START_TEST(the_self_test_rejects_only_wrong_results)
{
    static compiler *const compilers[] = {compile_rightly, refuse, miscompile};
    cldf_context *ctx = with_compiler(NEW_CONTEXT(NULL, .log = NULL), compilers[_i]);
    const cldf_trial trial = {&cldf_deform_conv_paths, &cldf_conv_scatter_path, CLDF_FORWARD,
                              CLDF_F16, 0};
    if (compilers[_i] == miscompile)
        ASSERT_REFUSED(cldf_self_test(ctx, &trial), CLDF_ERROR_UNSUPPORTED, "cannot be trusted");
    else
        ASSERT_OK(cldf_self_test(ctx, &trial));
    cldf_context_destroy(ctx);
}
END_TEST

/* ---- Which calls get it. They are prepared on the stub back end. ---- */

#define HOPPER "sm90,large226"

static const struct choice {
    const char *profile, *driver, *path;
    uint32_t dtype;
    int64_t channels, outputs, side, kernel;
    const char *engines[2]; /* By direction. */
} choices[] = {
    {HOPPER, "580.65", NULL, CLDF_F16, 256, 256, 64, 3, {"wgmma", "wgmma"}},
    {HOPPER, "580.65", NULL, CLDF_BF16, 128, 128, 64, 3, {"wgmma", "wgmma"}},
    {HOPPER, "580.65", NULL, CLDF_F16, 64, 256, 255, 1, {"wgmma", "mma"}},
    {HOPPER, "580.65", NULL, CLDF_F16, 64, 256, 256, 1, {"wgmma", "wgmma"}}, /* It reads planes. */
    {HOPPER, "580.65", NULL, CLDF_F16, 256, 64, 64, 3, {"wgmma", "wgmma"}},
    {HOPPER, "580.65", NULL, CLDF_F32, 256, 256, 64, 3, {"wgmma-split", "wgmma-split"}},
    {HOPPER, "580.65", "tensor", CLDF_F16, 256, 256, 64, 3, {"mma-ring", "mma"}},
    {HOPPER, "580.65", "tensor", CLDF_F32, 256, 256, 64, 3, {"mma-split", "mma-split"}},
    {HOPPER, "580.65", NULL, CLDF_F16, 256, 32, 64, 3, {"mma", "mma"}},
    {HOPPER, "580.65", NULL, CLDF_F16, 96, 256, 64, 3, {"mma", "mma"}},
    {HOPPER, "580.65", NULL, CLDF_F16, 128, 128, 6, 3, {"mma", "mma"}},
    {HOPPER, "525.147", NULL, CLDF_F16, 256, 256, 64, 3, {"mma-ring", "mma"}},
    {HOPPER ",wide", "580.65", NULL, CLDF_F16, 256, 256, 64, 3, {"mma", "mma"}},
    {"sm90", "580.65", NULL, CLDF_F16, 128, 128, 64, 3, {"mma-ring", "mma"}},
    {"sm86,large99", "580.65", "tensor", CLDF_F16, 128, 128, 64, 3, {"mma-ring", "mma-ring"}},
    {"sm86,large99", "460.32", "tensor", CLDF_F16, 256, 256, 64, 3, {"mma", "mma"}},
};

static cldf_context *context_for(const char *words, const char *driver)
{
    cldf_device device = stub_device(CLDF_FAMILY_NVIDIA);
    device.local_bytes = 48 << 10;
    device.compute_units = 132;
    device = with_profile(device, words);
    device.emulate_tensor_cores = false;
    snprintf(device.driver, sizeof device.driver, "%s", driver);
    verify_session session;
    ASSERT_OK(stub_open(&device, &session));
    return session.ctx;
}

static void assert_engines(cldf_context *ctx, const struct choice *row)
{
    const uint32_t dtype = row->dtype;
    const int64_t c = row->channels, k = row->outputs, side = row->side;
    const int64_t window = row->kernel, out = side - window + 1;
    const cldf_tensor input = {.dtype = dtype, .rank = 4, .shape = {2, c, side, side}},
                      offset = {.dtype = dtype,
                                .rank = 4,
                                .shape = {2, 2 * window * window, out, out}},
                      weight = {.dtype = dtype, .rank = 4, .shape = {k, c, window, window}},
                      output = {.dtype = dtype, .rank = 4, .shape = {2, k, out, out}};
    const cldf_deform_conv op =
        CLDF_INIT(cldf_deform_conv, .input = &input, .offset = &offset, .weight = &weight);
    const cldf_deform_conv_grads grads = CLDF_INIT(cldf_deform_conv_grads, .weight = &weight);
    cldf_report report = CLDF_INIT(cldf_report, .path = NULL);
    const cldf_launch launch =
        CLDF_INIT(cldf_launch, .flags = CLDF_PREPARE_ONLY, .path = row->path, .report = &report);
    ASSERT_OK(cldf_deform_conv_forward(ctx, &op, &output, &launch));
    ck_assert_pstr_eq(report.engine, row->engines[CLDF_FORWARD]);
    ASSERT_OK(cldf_deform_conv_backward(ctx, &op, &output, &grads, &launch));
    ck_assert_pstr_eq(report.engine, row->engines[CLDF_BACKWARD]);
}

START_TEST(it_runs_only_where_it_wins)
{
    cldf_context *ctx = context_for(choices[_i].profile, choices[_i].driver);
    assert_engines(ctx, &choices[_i]);
    cldf_context_destroy(ctx);
}
END_TEST

START_TEST(a_failed_build_leaves_the_call_to_mma)
{
    struct choice row = choices[0];
    row.engines[CLDF_FORWARD] = "mma-ring";
    row.engines[CLDF_BACKWARD] = "mma";
    cldf_context *ctx = with_compiler(context_for(row.profile, row.driver), refuse);
    assert_engines(ctx, &row);
    ctx->backend->table = real_table; /* All stub contexts share one back end. */
    cldf_context_destroy(ctx);
}
END_TEST

static const char *obstacle(void)
{
    return cldf_has_wgmma(&shared.ctx->device)
               ? NULL
               : "the device has no warpgroups, and the profile is not sm90,large226";
}

const char *add_wgmma(TCase *tests)
{
    tcase_add_loop_test(tests, the_products_are_right, 0, CLDF_COUNT(cases));
    tcase_add_loop_test(tests, so_are_those_of_the_other_engines, 0, CLDF_COUNT(other_cases));
    tcase_add_test(tests, a_product_may_take_several_launches);
    tcase_add_loop_test(tests, the_self_test_rejects_only_wrong_results, 0, 3);
    tcase_add_loop_test(tests, it_runs_only_where_it_wins, 0, CLDF_COUNT(choices));
    tcase_add_test(tests, a_failed_build_leaves_the_call_to_mma);
    return obstacle();
}

const char *add_tiny_wgmma(TCase *tests)
{
    tcase_add_loop_test(tests, tiny_products_are_right, 0, 3);
    return obstacle();
}
