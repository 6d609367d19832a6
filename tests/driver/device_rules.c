/* Devices that the OpenCL specification allows and this machine lacks, made by changing some of
 * the real driver's answers. */
#include "backend/opencl/device.h"
#include "base/error.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

enum { F32_ATOMICS = 0x4231, ATOMIC_SCOPES = 0x1063, GLOBAL_ADD = 1 << 1, DEVICE_SCOPE = 1 << 5 };

enum { INTEL_EUS_PER_CORE = 0x4254, INTEL_SUB_GROUP_SIZES = 0x4108, AMD_WAVE_LANES = 0x4043 };

typedef struct answer {
    cl_device_info what;
    const char *text;
    cl_ulong number;
} answer;

static const answer *answers;
static size_t answer_count;

/* The linker sends the library's questions here. */
cl_int real_info(cl_device_id id, cl_device_info what, size_t size, void *value,
                 size_t *used) __asm__("__real_clGetDeviceInfo");
cl_int changed_info(cl_device_id id, cl_device_info what, size_t size, void *value,
                    size_t *used) __asm__("__wrap_clGetDeviceInfo");
cl_int changed_info(cl_device_id id, cl_device_info what, size_t size, void *value, size_t *used)
{
    for (size_t i = 0; i < answer_count; i++) {
        const answer *a = &answers[i];
        if (a->what != what)
            continue;
        if (what == INTEL_SUB_GROUP_SIZES) { /* 32, and the answer. */
            memcpy(value, (size_t[]){32, a->number}, 2 * sizeof(size_t));
            return CL_SUCCESS;
        }
        if (used)
            *used = a->text ? strlen(a->text) + 1 : size;
        if (value)
            memcpy(value, a->text ? (const void *)a->text : &a->number, size);
        return CL_SUCCESS;
    }
    return real_info(id, what, size, value, used);
}

/* The platform's name changes if the first answer is to CL_PLATFORM_NAME. */
cl_int real_platform_info(cl_platform_id id, cl_platform_info what, size_t size, void *value,
                          size_t *used) __asm__("__real_clGetPlatformInfo");
cl_int changed_platform_info(cl_platform_id id, cl_platform_info what, size_t size, void *value,
                             size_t *used) __asm__("__wrap_clGetPlatformInfo");
cl_int changed_platform_info(cl_platform_id id, cl_platform_info what, size_t size, void *value,
                             size_t *used)
{
    if (answer_count > 0 && answers[0].what == what)
        return changed_info(NULL, what, size, value, used);
    return real_platform_info(id, what, size, value, used);
}

static cldf_status query_with(const answer *changes, size_t count, cldf_device *device)
{
    cl_device_id ids[CLDF_MAX_DEVICES];
    int found = 0;
    ck_assert_int_eq(cldf_device_list(ids, &found), CLDF_OK);
    answers = changes;
    answer_count = count;
    const cldf_status status = cldf_device_query(ids[0], device);
    answer_count = 0;
    return status;
}

static const struct {
    answer change;
    const char *message;
} unusable[] = {
    {{CL_DEVICE_VERSION, "OpenCL 1.1 Mesa 22.3.6", 0}, "OpenCL 1.2 or later"},
    {{CL_DEVICE_AVAILABLE, NULL, CL_FALSE}, "not available"},
    {{CL_DEVICE_COMPILER_AVAILABLE, NULL, CL_FALSE}, "no compiler"},
    {{CL_DEVICE_ENDIAN_LITTLE, NULL, CL_FALSE}, "little-endian"},
};

START_TEST(an_unusable_device_is_refused_with_the_reason)
{
    cldf_device device;
    ck_assert_int_eq(query_with(&unusable[_i].change, 1, &device), CLDF_ERROR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(cldf_last_error(), unusable[_i].message));
}
END_TEST

static const struct {
    const char *version;
    cl_ulong operations, scopes;
    int language; /* 0: compare-and-swap. */
} atomics[] = {
    {"OpenCL 3.0 NEO", GLOBAL_ADD, DEVICE_SCOPE, 300},
    {"OpenCL 3.0 NEO", GLOBAL_ADD, DEVICE_SCOPE - 1, 0},
    {"OpenCL 3.0 NEO", ~(cl_ulong)GLOBAL_ADD, DEVICE_SCOPE, 0},
    {"OpenCL 2.1 ", GLOBAL_ADD, 0, 200},
    {"OpenCL 1.2 ", GLOBAL_ADD, DEVICE_SCOPE, 0},
};

START_TEST(the_native_add_needs_the_language_the_operation_and_the_scope)
{
    const answer changes[] = {{CL_DEVICE_EXTENSIONS, "cl_ext_float_atomics", 0},
                              {CL_DEVICE_VERSION, atomics[_i].version, 0},
                              {F32_ATOMICS, NULL, atomics[_i].operations},
                              {ATOMIC_SCOPES, NULL, atomics[_i].scopes}};
    cldf_device device;
    ck_assert_int_eq(query_with(changes, CLDF_COUNT(changes), &device), CLDF_OK);
    ck_assert_int_eq(device.atomic_add == CLDF_ATOMIC_NATIVE, atomics[_i].language != 0);
    ck_assert_int_eq(device.atomic_language, atomics[_i].language);
}
END_TEST

static const struct {
    const char *extensions;
    cl_ulong floats;
    const char *message; /* NULL: usable. */
} embedded[] = {
    {"cles_khr_int64", CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN, NULL},
    {"", CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN, "64-bit integers"},
    {"cles_khr_int64", CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN, "rounding"},
    {"cles_khr_int64", CL_FP_ROUND_TO_NEAREST, "NaN"},
};

START_TEST(the_embedded_profile_needs_what_the_full_one_promises)
{
    const answer changes[] = {{CL_DEVICE_PROFILE, "EMBEDDED_PROFILE", 0},
                              {CL_DEVICE_EXTENSIONS, embedded[_i].extensions, 0},
                              {CL_DEVICE_SINGLE_FP_CONFIG, NULL, embedded[_i].floats},
                              {CL_DEVICE_MAX_PARAMETER_SIZE, NULL, 256}};
    cldf_device device;
    const cldf_status status = query_with(changes, CLDF_COUNT(changes), &device);
    ck_assert_int_eq(status, embedded[_i].message ? CLDF_ERROR_UNSUPPORTED : CLDF_OK);
    ck_assert(status == CLDF_OK ? device.max_argument_bytes == 256
                                : strstr(cldf_last_error(), embedded[_i].message) != NULL);
}
END_TEST

static const struct {
    const char *platform, *name, *extensions;
    cl_ulong type, units;
    int cores;
    const char *architecture;
} vendors[] = {
    {"Intel(R) OpenCL Graphics", "Arc A770", "cl_intel_device_attribute_query", CL_DEVICE_TYPE_GPU,
     512, 32, ""},
    {"Intel(R) OpenCL HD Graphics", "UHD 630", "", CL_DEVICE_TYPE_GPU, 24, 3, ""},
    {"Intel(R) OpenCL", "Xeon", "", CL_DEVICE_TYPE_CPU, 24, 24, ""},
    {"AMD Accelerated Parallel Processing", "gfx90a:sramecc+:xnack-", "", CL_DEVICE_TYPE_GPU, 104,
     104, "gfx90a"},
};

START_TEST(cores_and_architectures_follow_each_vendors_habits)
{
    const answer changes[] = {{CL_PLATFORM_NAME, vendors[_i].platform, 0},
                              {CL_DEVICE_NAME, vendors[_i].name, 0},
                              {CL_DEVICE_EXTENSIONS, vendors[_i].extensions, 0},
                              {CL_DEVICE_TYPE, NULL, vendors[_i].type},
                              {CL_DEVICE_MAX_COMPUTE_UNITS, NULL, vendors[_i].units},
                              {INTEL_EUS_PER_CORE, NULL, 16}};
    cldf_device device;
    ck_assert_int_eq(query_with(changes, CLDF_COUNT(changes), &device), CLDF_OK);
    ck_assert_int_eq(device.compute_units, vendors[_i].cores);
    ck_assert_str_eq(device.architecture, vendors[_i].architecture);
}
END_TEST

#define AMD "AMD Accelerated Parallel Processing", "cl_amd_device_attribute_query"
#define INTEL "Intel(R) OpenCL Graphics", "cl_intel_required_subgroup_size"
#define INTEL_MATRIX INTEL " cl_intel_subgroup_matrix_multiply_accumulate"

static const struct {
    const char *platform, *extensions, *name;
    cl_ulong lanes;
    cldf_matrix_unit unit;
} matrix_units[] = {
    {AMD, "gfx1100", 32, CLDF_UNIT_WMMA_GFX11},
    {AMD, "gfx1151", 32, CLDF_UNIT_WMMA_GFX11},
    {AMD, "gfx1201", 32, CLDF_UNIT_WMMA_GFX12},
    {AMD, "gfx90a:sramecc+:xnack-", 64, CLDF_UNIT_MFMA},
    {AMD, "gfx942:sramecc+:xnack-", 64, CLDF_UNIT_MFMA},
    {AMD, "gfx1100", 64, CLDF_UNIT_NONE},
    {AMD, "gfx1030", 32, CLDF_UNIT_NONE},
    {AMD, "gfx908", 64, CLDF_UNIT_NONE},
    {AMD, "gfx1250", 32, CLDF_UNIT_NONE},
    {"rusticl", "", "gfx1100", 32, CLDF_UNIT_NONE},
    {INTEL_MATRIX, "Arc A770", 8, CLDF_UNIT_DPAS_8},
    {INTEL_MATRIX, "Arc B580", 16, CLDF_UNIT_DPAS_16},
    {INTEL_MATRIX, "Another", 32, CLDF_UNIT_NONE},
    {INTEL, "Iris Xe", 8, CLDF_UNIT_NONE},
};

START_TEST(a_matrix_unit_needs_its_target_and_its_lanes)
{
    const answer changes[] = {{CL_PLATFORM_NAME, matrix_units[_i].platform, 0},
                              {CL_DEVICE_NAME, matrix_units[_i].name, 0},
                              {CL_DEVICE_EXTENSIONS, matrix_units[_i].extensions, 0},
                              {CL_DEVICE_TYPE, NULL, CL_DEVICE_TYPE_GPU},
                              {AMD_WAVE_LANES, NULL, matrix_units[_i].lanes},
                              {INTEL_SUB_GROUP_SIZES, NULL, matrix_units[_i].lanes}};
    cldf_device device;
    ck_assert_int_eq(query_with(changes, CLDF_COUNT(changes), &device), CLDF_OK);
    ck_assert_int_eq(device.matrix_unit, matrix_units[_i].unit);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("device rules");
    TCase *cases = tcase_create("query");
    tcase_add_loop_test(cases, an_unusable_device_is_refused_with_the_reason, 0,
                        CLDF_COUNT(unusable));
    tcase_add_loop_test(cases, the_native_add_needs_the_language_the_operation_and_the_scope, 0,
                        CLDF_COUNT(atomics));
    tcase_add_loop_test(cases, the_embedded_profile_needs_what_the_full_one_promises, 0,
                        CLDF_COUNT(embedded));
    tcase_add_loop_test(cases, cores_and_architectures_follow_each_vendors_habits, 0,
                        CLDF_COUNT(vendors));
    tcase_add_loop_test(cases, a_matrix_unit_needs_its_target_and_its_lanes, 0,
                        CLDF_COUNT(matrix_units));
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
