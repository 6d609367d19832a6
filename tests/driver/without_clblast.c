/* A process in which CLBlast does not load. */
#include "backend/opencl/clblast.h"
#include "runtime/context.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

static int attempts;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
void *__real_cldf_library_open(const char *name);
void *__wrap_cldf_library_open(const char *name)
{
    if (strcmp(name, CLDF_CLBLAST_LIBRARY) != 0)
        return __real_cldf_library_open(name);
    attempts++;
    return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static cldf_tensor tensor_of(const float *numbers, int64_t channels)
{
    return (cldf_tensor){{.offset = (uintptr_t)numbers, .kind = CLDF_MEMORY_HOST},
                         .rank = 4,
                         .shape = {1, channels, 1, 1}};
}

static cldf_status convolve(cldf_context *ctx, const cldf_launch *launch, float *result)
{
    const cldf_tensor input = tensor_of((float[]){3}, 1), weight = tensor_of((float[]){5}, 1),
                      offset = tensor_of((float[]){0, 0}, 2), output = tensor_of(result, 1);
    const cldf_deform_conv op =
        CLDF_INIT(cldf_deform_conv, .input = &input, .offset = &offset, .weight = &weight);
    return cldf_deform_conv_forward(ctx, &op, &output, launch);
}

START_TEST(only_the_portable_convolution_misses_it)
{
    cl_context context;
    cl_device_id device;
    cldf_context *ctx;
    cldf_launch launch = CLDF_INIT(cldf_launch, .path = NULL);
    ck_assert_int_eq(cldf_open_device(NULL, &context, &device, &launch.queue), CLDF_OK);
    ck_assert_int_eq(cldf_context_create(context, device, NULL, &ctx), CLDF_OK);
    float result = 0;
    ck_assert_int_eq(convolve(ctx, &launch, &result), CLDF_OK);
    ck_assert_float_eq(result, 15);
    ck_assert_int_eq(attempts, 0);

    launch.path = "portable";
    for (int prepare = 0; prepare < 2; prepare++) {
        launch.flags = prepare ? CLDF_PREPARE_ONLY : 0;
        ck_assert_int_eq(convolve(ctx, &launch, &result), CLDF_ERROR_UNSUPPORTED);
        ck_assert_msg(strstr(cldf_last_error(), "libclblast1"), "%s", cldf_last_error());
    }
    ck_assert_int_eq(attempts, 1);
    cldf_context_destroy(ctx);
    clReleaseCommandQueue(launch.queue);
    clReleaseContext(context);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("without CLBlast");
    TCase *cases = tcase_create("convolution");
    tcase_add_test(cases, only_the_portable_convolution_misses_it);
    suite_add_tcase(suite, cases);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
