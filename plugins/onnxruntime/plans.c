#include "plans.h"

#include "device.h"

#include <pthread.h>

enum { KEPT_PLANS = 4 };

typedef struct kept_plan {
    cldf_plan *plan;
    int64_t input_shape[CLDF_MAX_RANK];
    uint64_t last_use; /* 0 while there is no plan. */
    int users;
} kept_plan;

struct plan_cache {
    pthread_mutex_t lock;
    uint64_t clock;
    kept_plan kept[KEPT_PLANS];
};

plan_cache *plans_create(void)
{
    plan_cache *cache = calloc(1, sizeof *cache);
    if (cache)
        pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void plans_destroy(plan_cache *cache)
{
    if (!cache || driver_is_lost())
        return;
    for (size_t i = 0; i < KEPT_PLANS; i++)
        cldf_plan_destroy(cache->kept[i].plan);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* NULL if every plan is running, or the new one cannot be made. */
static kept_plan *find_or_make(plan_cache *cache, cldf_context *ctx, const cldf_deform_conv *op,
                               const cldf_tensor *output, cldf_launch launch)
{
    kept_plan *oldest = NULL;
    for (kept_plan *kept = cache->kept; kept < cache->kept + KEPT_PLANS; kept++) {
        if (kept->plan &&
            memcmp(kept->input_shape, op->input->shape, sizeof kept->input_shape) == 0)
            return kept;
        if (!kept->users && (!oldest || kept->last_use < oldest->last_use))
            oldest = kept;
    }
    cldf_plan *plan = NULL;
    cldf_report report = CLDF_INIT(cldf_report, .path = NULL);
    launch.flags = CLDF_PREPARE_ONLY | CLDF_PACK_WEIGHTS;
    launch.plan = &plan;
    launch.report = &report;
    if (!oldest || cldf_deform_conv_forward(ctx, op, output, &launch) != CLDF_OK)
        return NULL;
    log_line(ORT_LOGGING_LEVEL_INFO, "packed a weight for a new input shape, on path %s",
             report.path);
    cldf_plan_destroy(oldest->plan);
    oldest->plan = plan;
    memcpy(oldest->input_shape, op->input->shape, sizeof oldest->input_shape);
    return oldest;
}

static cldf_status run_plan(const cldf_plan *plan, const cldf_deform_conv *op,
                            const cldf_tensor *output, const cldf_launch *launch)
{
    const cldf_tensor *tensors[5] = {op->input, op->offset};
    size_t count = 2;
    if (op->mask)
        tensors[count++] = op->mask;
    if (op->bias)
        tensors[count++] = op->bias;
    tensors[count++] = output;
    return cldf_plan_run(plan, tensors, count, launch);
}

cldf_status plans_convolve(plan_cache *cache, cldf_context *ctx, const cldf_deform_conv *op,
                           const cldf_tensor *output, const cldf_launch *launch)
{
    pthread_mutex_lock(&cache->lock);
    kept_plan *kept = find_or_make(cache, ctx, op, output, *launch);
    if (kept) {
        kept->users++;
        kept->last_use = ++cache->clock;
    }
    pthread_mutex_unlock(&cache->lock);

    if (kept) {
        const cldf_status status = run_plan(kept->plan, op, output, launch);
        pthread_mutex_lock(&cache->lock);
        kept->users--;
        pthread_mutex_unlock(&cache->lock);
        if (status != CLDF_ERROR_INVALID)
            return status;
    }
    /* This takes a feed that is less aligned than the plan's, and says what is wrong with others.
     */
    return cldf_deform_conv_forward(ctx, op, output, launch);
}
