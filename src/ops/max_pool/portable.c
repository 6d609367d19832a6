/* The pooling path that runs everything: one work-item per element, and the window as data. */
#include "base/arith.h"
#include "ops/max_pool/kernel.h"
#include "ops/max_pool/paths.h"

#include <stdlib.h>

/* Some drivers count the work-items of a launch in 32 bits. */
enum { ITEMS_PER_LAUNCH = 1 << 30 };

static cldf_pool_walk plan_walk(const cldf_pool_problem *problem)
{
    const cldf_view *result = cldf_pool_result(problem);
    const cldf_pool_strides strides = cldf_pool_strides_of(result);
    const cldf_sliding *window = &problem->window;
    cldf_pool_walk walk = {
        .channel_count = result->shape[1],
        .channels = cldf_divisor_of(cldf_min(result->shape[1], INT32_MAX)),
        .channels_fastest = llabs(strides.channel) < llabs(strides.column),
    };
    for (int axis = 0; axis < 3; axis++) {
        walk.size[axis] = cldf_divisor_of(cldf_pool_result_size(problem)[axis]);
        walk.axis[axis] = (cldf_pool_axis){.stride = cldf_divisor_of(window->stride[axis]),
                                           .dilation = cldf_divisor_of(window->dilation[axis]),
                                           .taps = window->kernel[axis],
                                           .pad = window->pad_begin[axis]};
    }
    return walk;
}

static void run(cldf_call *call, const void *problem)
{
    const cldf_spec spec = cldf_pool_spec(call->device, "max_pool/portable.cl", problem);
    const int64_t count = cldf_pool_result(problem)->count;
    const int size = cldf_call_group_size(call, CLDF_POOL_GROUP_SIZE);
    cldf_pool_walk walk = plan_walk(problem);
    for (; walk.first < count && call->status == CLDF_OK; walk.first = walk.end) {
        const int64_t items = cldf_min(count - walk.first, ITEMS_PER_LAUNCH);
        walk.end = walk.first + items;
        cldf_pool_launch(call, problem, &spec, cldf_ceil_div(items, size), size, CLDF_VALUE(walk));
    }
}

const cldf_path cldf_pool_portable = {.name = "portable", .run = {run, run}};
