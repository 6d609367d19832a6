/* A program of release 1.0.0, built against that release's header, runs on today's library. Each
 * growable struct is followed by bytes that the library must neither read nor write. */
#include "1.0.0/cldeform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FENCED(type, name, ...)                                                                    \
    struct {                                                                                       \
        type value;                                                                                \
        long fence[4];                                                                             \
    }(name) = {CLDF_INIT(type, __VA_ARGS__), {-1, -1, -1, -1}}
#define REQUIRE(condition)                                                                         \
    if (!(condition))                                                                              \
    return printf("%s failed: %s\n", #condition, cldf_last_error()), EXIT_FAILURE

int main(void)
{
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
    cldf_context *ctx;
    FENCED(cldf_context_params, params, .log = NULL);
    REQUIRE(cldf_open_device(NULL, &context, &device, &queue) == CLDF_OK);
    REQUIRE(cldf_context_create(context, device, &params.value, &ctx) == CLDF_OK);

    /* One query samples the middle of a 2 by 2 level, with a weight of 2. */
    float data[] = {1, 2, 8, 16, 0.5F, 0.5F, 2, 0};
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof data, data, NULL);
    const cldf_tensor value = {.memory = {buffer, 0, 0, 0, 0}, .rank = 4, .shape = {1, 4, 1, 1}},
                      locations = {.memory = {buffer, 16, 0, 0, 0},
                                   .rank = 6,
                                   .shape = {1, 1, 1, 1, 1, 2}},
                      weights = {.memory = {buffer, 24, 0, 0, 0},
                                 .rank = 5,
                                 .shape = {1, 1, 1, 1, 1}},
                      output = {.memory = {buffer, 28, 0, 0, 0}, .rank = 3, .shape = {1, 1, 1}};
    const int64_t levels[] = {2, 2};
    FENCED(cldf_deform_attn, op, .value = &value, .locations = &locations, .weights = &weights,
           .level_count = 1, .level_shapes = levels);
    FENCED(cldf_report, report, .path = NULL);
    FENCED(cldf_launch, launch, .queue = queue, .path = "gather", .report = &report.value);
    REQUIRE(cldf_deform_attn_forward(ctx, &op.value, &output, &launch.value) == CLDF_OK);
    REQUIRE(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    REQUIRE(data[7] == 13.5F);
    REQUIRE(strcmp(report.value.path, "gather") == 0 && report.fence[0] == -1);

    cldf_context_destroy(ctx);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return EXIT_SUCCESS;
}
