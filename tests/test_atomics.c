/* Each way to add floats atomically. The compiler's options show which one ran. */
#include "fixture.h"
#include "suites.h"

#include <stdio.h>
#include <string.h>

static bool lists_float_atomics(void)
{
    static char extensions[1 << 14];
    clGetDeviceInfo(shared.device, CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL);
    return strstr(extensions, "cl_ext_float_atomics") != NULL;
}

static bool was_compiled(const log_book *book, cldf_atomic_add variant)
{
    char option[32];
    snprintf(option, sizeof option, "-DATOMIC_ADD=%d", (int)variant);
    return strstr(book->text, option) != NULL;
}

/* Thousands of samples meet in one cell, so an add that is not atomic loses some. */
static void assert_scatters(cldf_atomic_add offered, int amd_add, cldf_atomic_add variant,
                            cldf_atomic_add other)
{
    static log_book book;
    memset(&book, 0, sizeof book);
    staged call;
    staged_open(&call,
                case_of("%s in=24x25 offsets=pile grads=i", plain_cases[CLDF_OP_DEFORM_CONV]));
    cldf_context *ctx = NEW_CONTEXT(&book, .log_level = CLDF_LOG_INFO);
    ctx->device.atomic_add = offered;
    if (amd_add)
        ASSERT_OK(cldf_tuning_set(&ctx->tuning, "scatter.amd_add", (cldf_choice){{amd_add}}));
    call.launch.path = "portable";
    ASSERT_OK(staged_call(&call, ctx, CLDF_BACKWARD));
    staged_assert(&call, VERIFY_BACKWARD_CALL);
    ck_assert_msg(was_compiled(&book, variant) && !was_compiled(&book, other), "%s", book.text);
    cldf_context_destroy(ctx);
    staged_close(&call);
}

START_TEST(compare_and_swap_adds)
{
    assert_scatters(CLDF_ATOMIC_COMPARE_AND_SWAP, 1, CLDF_ATOMIC_COMPARE_AND_SWAP,
                    CLDF_ATOMIC_NATIVE);
}
END_TEST

START_TEST(amds_add_is_off_by_default)
{
    assert_scatters(CLDF_ATOMIC_AMD, 0, CLDF_ATOMIC_COMPARE_AND_SWAP, CLDF_ATOMIC_AMD);
}
END_TEST

/* Under any other compiler that add does nothing, as it does on AMD's fine-grained memory. */
START_TEST(no_sum_is_lost_where_amds_add_has_no_effect)
{
    assert_scatters(CLDF_ATOMIC_AMD, 1, CLDF_ATOMIC_AMD, CLDF_ATOMIC_COMPARE_AND_SWAP);
}
END_TEST

START_TEST(the_native_add_is_chosen_and_adds)
{
    ck_assert_msg(shared.ctx->device.atomic_add == CLDF_ATOMIC_NATIVE, "%s",
                  shared.ctx->device.atomic_reason);
    assert_scatters(CLDF_ATOMIC_NATIVE, 0, CLDF_ATOMIC_NATIVE, CLDF_ATOMIC_COMPARE_AND_SWAP);
}
END_TEST

const char *add_swap_atomics(TCase *tests)
{
    tcase_add_test(tests, compare_and_swap_adds);
    tcase_add_test(tests, amds_add_is_off_by_default);
    tcase_add_test(tests, no_sum_is_lost_where_amds_add_has_no_effect);
    return NULL;
}

const char *add_native_atomics(TCase *tests)
{
    tcase_add_test(tests, the_native_add_is_chosen_and_adds);
    return lists_float_atomics() ? NULL : "the device does not list cl_ext_float_atomics";
}
