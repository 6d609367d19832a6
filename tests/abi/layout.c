/* What compiled programs rely on: the place of each field and the value of each constant, on
 * 64-bit systems. A line here never changes, except the size of a struct that gains fields. */
#include <cldeform.h>

#include <check.h>
#include <stdlib.h>

typedef struct fact {
    const char *what;
    long actual, promised;
} fact;

/* clang-format off */
#define FIELD(type, field, offset, size) \
    {"the offset of " #type "." #field, offsetof(type, field), offset}, \
    {"the size of " #type "." #field, sizeof(((type *)0)->field), size}
#define STRUCT(type, size) {"the size of " #type, sizeof(type), size}
#define CONSTANT(name, value) {#name, name, value}
/* clang-format on */

static const fact facts[] = {
    FIELD(cldf_context_params, struct_size, 0, 4),
    FIELD(cldf_context_params, log_level, 4, 4),
    FIELD(cldf_context_params, log, 8, 8),
    FIELD(cldf_context_params, log_user, 16, 8),
    FIELD(cldf_context_params, cache_dir, 24, 8),
    FIELD(cldf_context_params, scratch_limit, 32, 8),
    FIELD(cldf_context_params, tuning_file, 40, 8),
    FIELD(cldf_context_params, cache_limit, 48, 8),
    FIELD(cldf_memory, buffer, 0, 8),
    FIELD(cldf_memory, offset, 8, 8),
    FIELD(cldf_memory, size, 16, 8),
    FIELD(cldf_memory, kind, 24, 4),
    FIELD(cldf_memory, reserved, 28, 4),
    FIELD(cldf_tensor, memory, 0, 32),
    FIELD(cldf_tensor, extension, 32, 8),
    FIELD(cldf_tensor, dtype, 40, 4),
    FIELD(cldf_tensor, rank, 44, 4),
    FIELD(cldf_tensor, flags, 48, 4),
    FIELD(cldf_tensor, reserved, 52, 4),
    FIELD(cldf_tensor, shape, 56, 64),
    FIELD(cldf_tensor, strides, 120, 64),
    FIELD(cldf_report, struct_size, 0, 4),
    FIELD(cldf_report, reserved, 4, 4),
    FIELD(cldf_report, path, 8, 8),
    FIELD(cldf_report, scratch_bytes, 16, 8),
    FIELD(cldf_report, engine, 24, 8),
    FIELD(cldf_launch, struct_size, 0, 4),
    FIELD(cldf_launch, flags, 4, 4),
    FIELD(cldf_launch, queue, 8, 8),
    FIELD(cldf_launch, wait, 16, 8),
    FIELD(cldf_launch, wait_count, 24, 8),
    FIELD(cldf_launch, done, 32, 8),
    FIELD(cldf_launch, path, 40, 8),
    FIELD(cldf_launch, report, 48, 8),
    FIELD(cldf_launch, stream, 56, 8),
    FIELD(cldf_launch, workspace, 64, 8),
    FIELD(cldf_launch, plan, 72, 8),
    FIELD(cldf_window, stride, 0, 12),
    FIELD(cldf_window, dilation, 12, 12),
    FIELD(cldf_window, pad_begin, 24, 12),
    FIELD(cldf_window, pad_end, 36, 12),
    FIELD(cldf_deform_conv, struct_size, 0, 4),
    FIELD(cldf_deform_conv, flags, 4, 4),
    FIELD(cldf_deform_conv, window, 8, 48),
    FIELD(cldf_deform_conv, input, 56, 8),
    FIELD(cldf_deform_conv, offset, 64, 8),
    FIELD(cldf_deform_conv, mask, 72, 8),
    FIELD(cldf_deform_conv, weight, 80, 8),
    FIELD(cldf_deform_conv, bias, 88, 8),
    FIELD(cldf_deform_conv, residual, 96, 8),
    FIELD(cldf_deform_conv, activation, 104, 4),
    FIELD(cldf_deform_conv, reserved, 108, 4),
    FIELD(cldf_deform_conv, clamp_low, 112, 8),
    FIELD(cldf_deform_conv, clamp_high, 120, 8),
    FIELD(cldf_deform_conv, negative_slope, 128, 8),
    FIELD(cldf_deform_conv_grads, struct_size, 0, 4),
    FIELD(cldf_deform_conv_grads, reserved, 4, 4),
    FIELD(cldf_deform_conv_grads, input, 8, 8),
    FIELD(cldf_deform_conv_grads, offset, 16, 8),
    FIELD(cldf_deform_conv_grads, mask, 24, 8),
    FIELD(cldf_deform_conv_grads, weight, 32, 8),
    FIELD(cldf_deform_conv_grads, bias, 40, 8),
    FIELD(cldf_max_pool, struct_size, 0, 4),
    FIELD(cldf_max_pool, flags, 4, 4),
    FIELD(cldf_max_pool, window, 8, 48),
    FIELD(cldf_max_pool, kernel, 56, 12),
    FIELD(cldf_max_pool, reserved, 68, 4),
    FIELD(cldf_max_pool, input, 72, 8),
    FIELD(cldf_max_pool, indices, 80, 8),
    FIELD(cldf_dcn, struct_size, 0, 4),
    FIELD(cldf_dcn, flags, 4, 4),
    FIELD(cldf_dcn, window, 8, 48),
    FIELD(cldf_dcn, kernel, 56, 8),
    FIELD(cldf_dcn, groups, 64, 4),
    FIELD(cldf_dcn, reserved, 68, 4),
    FIELD(cldf_dcn, offset_scale, 72, 8),
    FIELD(cldf_dcn, input, 80, 8),
    FIELD(cldf_dcn, offset, 88, 8),
    FIELD(cldf_dcn, mask, 96, 8),
    FIELD(cldf_dcn_grads, struct_size, 0, 4),
    FIELD(cldf_dcn_grads, reserved, 4, 4),
    FIELD(cldf_dcn_grads, input, 8, 8),
    FIELD(cldf_dcn_grads, offset, 16, 8),
    FIELD(cldf_dcn_grads, mask, 24, 8),
    FIELD(cldf_deform_attn, struct_size, 0, 4),
    FIELD(cldf_deform_attn, flags, 4, 4),
    FIELD(cldf_deform_attn, value, 8, 8),
    FIELD(cldf_deform_attn, locations, 16, 8),
    FIELD(cldf_deform_attn, weights, 24, 8),
    FIELD(cldf_deform_attn, level_count, 32, 8),
    FIELD(cldf_deform_attn, level_shapes, 40, 8),
    FIELD(cldf_deform_attn, level_starts, 48, 8),
    FIELD(cldf_deform_attn, level_points, 56, 8),
    FIELD(cldf_deform_attn, references, 64, 8),
    FIELD(cldf_deform_attn_grads, struct_size, 0, 4),
    FIELD(cldf_deform_attn_grads, reserved, 4, 4),
    FIELD(cldf_deform_attn_grads, value, 8, 8),
    FIELD(cldf_deform_attn_grads, locations, 16, 8),
    FIELD(cldf_deform_attn_grads, weights, 24, 8),
    FIELD(cldf_deform_attn_grads, references, 32, 8),

    STRUCT(cldf_context_params, 56),
    STRUCT(cldf_memory, 32),
    STRUCT(cldf_tensor, 184),
    STRUCT(cldf_report, 32),
    STRUCT(cldf_launch, 80),
    STRUCT(cldf_window, 48),
    STRUCT(cldf_deform_conv, 136),
    STRUCT(cldf_deform_conv_grads, 48),
    STRUCT(cldf_max_pool, 88),
    STRUCT(cldf_dcn, 104),
    STRUCT(cldf_dcn_grads, 32),
    STRUCT(cldf_deform_attn, 72),
    STRUCT(cldf_deform_attn_grads, 40),

    CONSTANT(CLDF_OK, 0),
    CONSTANT(CLDF_ERROR_INVALID, 1),
    CONSTANT(CLDF_ERROR_UNSUPPORTED, 2),
    CONSTANT(CLDF_ERROR_MEMORY, 3),
    CONSTANT(CLDF_ERROR_SCRATCH, 4),
    CONSTANT(CLDF_ERROR_BUILD, 5),
    CONSTANT(CLDF_ERROR_OPENCL, 6),
    CONSTANT(CLDF_ERROR_NO_DEVICE, 7),
    CONSTANT(CLDF_ERROR_CUDA, 8),
    CONSTANT(CLDF_LOG_WARNING, 0),
    CONSTANT(CLDF_LOG_INFO, 1),
    CONSTANT(CLDF_LOG_TRACE, 2),
    CONSTANT(CLDF_MEMORY_BUFFER, 0),
    CONSTANT(CLDF_MEMORY_HOST, 1),
    CONSTANT(CLDF_MEMORY_CUDA, 2),
    CONSTANT(CLDF_MEMORY_SVM, 3),
    CONSTANT(CLDF_MEMORY_USM, 4),
    CONSTANT(CLDF_F32, 0),
    CONSTANT(CLDF_F16, 1),
    CONSTANT(CLDF_BF16, 2),
    CONSTANT(CLDF_F64, 3),
    CONSTANT(CLDF_I8, 4),
    CONSTANT(CLDF_I16, 5),
    CONSTANT(CLDF_I32, 6),
    CONSTANT(CLDF_I64, 7),
    CONSTANT(CLDF_U8, 8),
    CONSTANT(CLDF_U16, 9),
    CONSTANT(CLDF_U32, 10),
    CONSTANT(CLDF_U64, 11),
    CONSTANT(CLDF_MAX_RANK, 8),
    CONSTANT(CLDF_TENSOR_STRIDED, 1),
    CONSTANT(CLDF_DETERMINISTIC, 1),
    CONSTANT(CLDF_ALLOW_TF32, 2),
    CONSTANT(CLDF_PREPARE_ONLY, 4),
    CONSTANT(CLDF_OP_DEFORM_CONV, 0),
    CONSTANT(CLDF_OP_MAX_POOL, 1),
    CONSTANT(CLDF_OP_DCN, 2),
    CONSTANT(CLDF_OP_DEFORM_ATTN, 3),
    CONSTANT(CLDF_WORKSPACE_ALIGNMENT, 128),
    CONSTANT(CLDF_ZERO_SLOPE_AT_MINUS_ONE, 256),
    CONSTANT(CLDF_CONV_SIGMOID_MASK, 1),
    CONSTANT(CLDF_ACTIVATION_NONE, 0),
    CONSTANT(CLDF_ACTIVATION_RELU, 1),
    CONSTANT(CLDF_ACTIVATION_CLAMP, 2),
    CONSTANT(CLDF_ACTIVATION_LEAKY_RELU, 3),
    CONSTANT(CLDF_ACTIVATION_SILU, 4),
    CONSTANT(CLDF_POOL_CEIL, 1),
    CONSTANT(CLDF_DCN_REMOVE_CENTER, 1),
    CONSTANT(CLDF_DCN_PACKED, 2),
};

START_TEST(fields_and_constants_keep_their_values)
{
    for (size_t i = 0; i < sizeof facts / sizeof facts[0]; i++)
        ck_assert_msg(facts[i].actual == facts[i].promised, "%s is %ld, not %ld", facts[i].what,
                      facts[i].actual, facts[i].promised);
}
END_TEST

START_TEST(library_and_header_have_one_version)
{
    ck_assert_uint_eq(cldf_version(), CLDF_VERSION);
    ck_assert_uint_eq(cldf_version(), PROJECT_VERSION);
}
END_TEST

int main(void)
{
    enum { EXIT_SKIPPED = 77 };
    if (sizeof(void *) != 8)
        return EXIT_SKIPPED;
    Suite *suite = suite_create("abi");
    TCase *cases = tcase_create("layout");
    tcase_add_test(cases, fields_and_constants_keep_their_values);
    tcase_add_test(cases, library_and_header_have_one_version);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
