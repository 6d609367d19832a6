/* Rules that the kernels keep on every device. */
#include "fixture.h"
#include "suites.h"

#include "runtime/embedded.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cldf_device real_device;

static cldf_device *pretend(const char *words)
{
    shared.ctx->device = with_profile(real_device, words);
    return &shared.ctx->device;
}

static void restore_device(void)
{
    shared.ctx->device = real_device;
}

typedef struct row {
    const char *profile, *path, *text;
} row;

/* ---- Alignment. A misaligned vector crashes the suite. ---- */

static const row aligned_rows[] = {
    /* The register tile of AVX-512 is wider than a group's padded channels. */
    {"vector16,aligned", "cpu", "c=8 k=4 in=5x5 pad=1"},
    {"vector16,aligned", "cpu", "c=3 k=16 in=5x5 pad=1"},
    {"vector16,aligned", "cpu", "n=2 c=48 k=64 groups=2 in=4x5 pad=1 layout=nhwc shift=8"},
    {"vector16,aligned", "cpu", "c=67 k=300 in=3x4 pad=1 layout=strided"},
    {"vector16,aligned", "cpu", "c=24 groups=24 offset-groups=2 in=4x5 pad=1 layout=nhwc"},
    {"gpu,aligned", "gather", "n=2 c=16 in=5x7 pad=1 layout=nhwc"},
    {"gpu,aligned", "gather", "n=2 c=16 in=5x7 pad=1 layout=nhwc shift=2"},
    {"gpu,aligned", "gather", "n=2 c=15 k=13 in=5x7 pad=1 layout=strided"},
    /* Enough weights to finish their gradient by slabs, with a last work-group that has fewer. */
    {"gpu,aligned", "gather", "n=2 c=32 k=46 groups=2 in=5x7 pad=1 units=1 grads=w"},
    {"gpu,aligned", "portable", "c=20 k=30 in=4x5 kernel=4x2 dtype=f16 units=1 grads=w"},
    /* NCHW images are staged with the widest accesses that their size and address allow. */
    {"gpu,aligned", "gather", "n=2 c=16 in=16x18 pad=1 units=1 grads=i"},
    {"gpu,aligned", "gather", "n=2 c=16 in=16x18 pad=1 units=1 grads=i shift=2"},
    {"gpu,aligned", "portable", "n=2 c=32 in=16x18 kernel=1 dtype=f16 units=1 grads=i"},
    {"gpu,aligned", "direct", "n=2 c=32 groups=32 in=24x24 kernel=1 dtype=f16 units=1"},
    {"gpu,aligned", "direct", "n=2 c=8 groups=8 in=5x7 pad=1 layout=nhwc shift=1"},
    {"sm90,aligned", "scatter", "n=2 c=16 in=5x7 pad=1 dtype=f16 layout=nhwc shift=4"},
};

START_TEST(every_vector_is_aligned)
{
    const row *r = &aligned_rows[_i];
    pretend(r->profile);
    ck_assert(try_case(case_of("%s", r->text), r->path));
}
END_TEST

/* Where the text first matches outside comments, or NULL. */
static const char *find_in_code(const char *text, const char *pattern)
{
    static char found[80];
    char *code = strdup(text);
    for (char *at = code; (at = strstr(at, "/*"));)
        memset(at, ' ', (size_t)(strstr(at, "*/") - at));
    regex_t regex;
    regmatch_t match;
    ck_assert_int_eq(regcomp(&regex, pattern, REG_EXTENDED), 0);
    const bool matches = regexec(&regex, code, 1, &match, 0) == 0;
    if (matches)
        snprintf(found, sizeof found, "%s", code + match.rm_so);
    regfree(&regex);
    free(code);
    return matches ? found : NULL;
}

static void assert_in_no_kernel(const char *pattern, const char *example, const char *advice)
{
    ck_assert_ptr_nonnull(find_in_code(example, pattern));
    for (size_t i = 0; i < cldf_source_count; i++) {
        const cldf_source *source = &cldf_sources[i];
        const char *found =
            strstr(source->name, ".tuning") ? NULL : find_in_code(source->text, pattern);
        ck_assert_msg(!found, "%s: %s: %s", source->name, advice, found);
    }
}

START_TEST(no_cast_escapes_the_alignment_check)
{
    assert_in_no_kernel("\\(global (const )?(vec|stored_vec|simd|[a-z]+(2|4|8|16)) \\*\\)",
                        "(global const float4 *)p", "cast with VECTORS");
}
END_TEST

/* Most compilers let these pass. */
START_TEST(no_kernel_uses_a_reserved_word)
{
    assert_in_no_kernel("[^[:alnum:]_](quad|complex|imaginary|ulonglong|pipe|generic)[^[:alnum:]_]",
                        "const int quad = 1;", "OpenCL C reserves this word");
}
END_TEST

/* ---- Long products ---- */

static const row long_rows[] = {
    {"gpu", "gather", "n=3 c=16 in=9x11 pad=1 units=1"},
    {"gpu", "gather", "n=5 c=16 in=9x11 pad=1 units=2 squeeze=4"},
    {"gpu", "direct", "n=3 c=8 groups=8 in=9x11 pad=1"},
    {"sm90", "scatter", "n=3 c=16 in=9x11 pad=1 dtype=f16 layout=nhwc units=2"},
};

START_TEST(a_product_may_take_several_launches)
{
    const row *r = &long_rows[_i];
    pretend(r->profile)->short_launches = true;
    ck_assert(try_case(case_of("%s", r->text), r->path));
}
END_TEST

/* A GPU's plan cannot count on the 32 bytes that align a vector of f64, so it stages the image. */
START_TEST(a_squeezed_plan_has_room_for_its_staging)
{
    pretend("gpu");
    ck_assert(try_case(case_of("dtype=f64 n=2 c=8 groups=8 in=9x11 pad=1 layout=nhwc grads=w "
                               "planned=1 squeeze=5 units=1"),
                       "direct"));
}
END_TEST

const char *add_kernels(TCase *tests)
{
    real_device = shared.ctx->device;
    tcase_add_checked_fixture(tests, NULL, restore_device);
    tcase_add_loop_test(tests, every_vector_is_aligned, 0, CLDF_COUNT(aligned_rows));
    tcase_add_test(tests, no_cast_escapes_the_alignment_check);
    tcase_add_test(tests, no_kernel_uses_a_reserved_word);
    tcase_add_loop_test(tests, a_product_may_take_several_launches, 0, CLDF_COUNT(long_rows));
    tcase_add_test(tests, a_squeezed_plan_has_room_for_its_staging);
    return real_device.family == CLDF_FAMILY_CPU ? NULL : "the checking build needs a CPU";
}
