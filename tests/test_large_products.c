/* CLBlast takes another route for large matrix products, which is faulty and must never be taken.
 * Here small products count as large, and that route gets the parameters of cards on which CLBlast
 * before 1.6.3 is wrong, or corrupts memory. */
#include "backend/opencl/clblast.h"
#include "fixture.h"
#include "os/os.h"
#include "suites.h"

/* Sizes that CLBlast's tiles divide, some that they do not, and a long sum. */
static const char *const cases[] = {"c=128 k=128 kernel=1 in=32x32", "c=6 k=10 groups=2 in=9x11",
                                    "c=32 k=80 in=14x15 pad=1", "c=200 k=3 in=5x5"};

static void set(const char *kernel, size_t count, const char **names, const size_t *values)
{
    enum { SINGLE_PRECISION = 32 };
    int (*override)(cl_device_id, const char *, int, size_t, const char **, const size_t *);
    ck_assert(cldf_library_find(cldf_library_open(CLDF_CLBLAST_LIBRARY),
                                "CLBlastOverrideParameters", &override));
    ck_assert_int_eq(override(shared.device, kernel, SINGLE_PRECISION, count, names, values), 0);
}

START_TEST(the_portable_path_is_right)
{
    const char *names[] = {"GEMMK", "KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB",
                           "NDIMC", "NWG",  "SA",  "SB",  "STRM",  "STRN",  "VWM", "VWN"};
    const size_t values[] = {1, 4, 1, 1, 4, 4, 16, 8, 8, 64, 0, 0, 0, 0, 2, 2};
    set("Xgemm", CLDF_COUNT(names), names, values);
    set("GemmRoutine", 1, (const char *[]){"XGEMM_MIN_INDIRECT_SIZE"}, &(size_t){24});
    ck_assert(try_case(case_of("%s", cases[_i]), "portable"));
}
END_TEST

const char *add_large_products(TCase *tests)
{
    tcase_add_loop_test(tests, the_portable_path_is_right, 0, CLDF_COUNT(cases));
    return cldf_clblast_load() ? NULL : "CLBlast is not installed";
}
