/* The pooling path that runs everything: one work-item per element, and the window as data. */
#include "base/arith.h"
#include "ops/max_pool/kernel.h"
#include "ops/max_pool/paths.h"

static void run(cldf_call *call, const void *problem)
{
    const cldf_spec spec = cldf_pool_spec(call->device, "max_pool/portable.cl", problem);
    const int64_t count = cldf_pool_result(problem)->count;
    const int size = cldf_call_group_size(call, CLDF_POOL_GROUP_SIZE);
    cldf_pool_walk walk = cldf_pool_walk_of(problem);
    for (; walk.first < count && call->status == CLDF_OK; walk.first = walk.end) {
        const int64_t items = cldf_min(count - walk.first, cldf_pool_results_per_launch(problem));
        walk.end = walk.first + items;
        cldf_pool_launch(call, problem, &spec, cldf_ceil_div(items, size), size, CLDF_VALUE(walk));
    }
}

const cldf_path cldf_pool_portable = {.name = "portable", .run = {run, run}};
