#include "sampling/tiled/tiled.h"

#include "base/arith.h"
#include "sampling/index.h"
#include "sampling/tiled/launches.h"

enum { QUAD = 4, MOST_TAPS = 256 };

static bool is_large(const cldf_image *image)
{
    return image->wide ||
           cldf_image_positions(image) * image->groups * image->width > INT32_MAX / 8;
}

const char *cldf_tiled_aggregation_decline(const cldf_device *device, const cldf_aggregation *job)
{
    const cldf_sampler *s = &job->sampler;
    const int64_t width = job->input.width;
    if (device->family == CLDF_FAMILY_CPU)
        return "the device is a CPU";
    if (s->dtype == CLDF_F64)
        return "it has no f64 kernels";
    if (width % QUAD != 0 || width / cldf_sampling_vec(s->dtype, width) > CLDF_MOST_LANES)
        return "it needs groups of at most 32 vectors of 4 or 8 channels";
    if (s->taps > MOST_TAPS || device->max_group_size < CLDF_MOST_LANES)
        return "it needs at most 256 points, and work-groups of 32";
    if (device->always_wide || s->wide || is_large(&job->input) || is_large(&job->output) ||
        job->grad_input.wide || s->rows > cldf_rows_per_launch(s, width))
        return "it needs 32-bit offsets, and an image that one launch can take";
    return job->has_grad_input ? cldf_index_decline(s) : NULL;
}

static void begin(cldf_call *call, cldf_aggregation_batches *b)
{
    const cldf_sampler *s = &b->batches.sampler;
    const int64_t per_launch = cldf_rows_per_launch(s, b->input->width) / s->rows;
    cldf_batches_begin_with(
        call, &b->batches,
        cldf_min(per_launch, cldf_sampler_batch_size(call, s, b->batches.image_bytes)));
}

static void forward(cldf_call *call, const cldf_aggregation *job)
{
    cldf_aggregation_batches b;
    cldf_aggregation_open(call, job, CLDF_READ, CLDF_WRITTEN, &b);
    begin(call, &b);
    while (cldf_batches_next(call, &b.batches))
        cldf_teams_forward(call, &b);
}

/* Ordering the rows costs more than a forward pass gains by it, but halves the scatter's time. */
static void scatter(cldf_call *call, cldf_aggregation_batches *b, const cldf_image *sums)
{
    int64_t order_bytes = cldf_order_bytes(call, &b->batches.sampler);
    if (order_bytes + b->batches.image_bytes > cldf_call_scratch_left(call) / 3)
        order_bytes = 0;
    cldf_batches_add_scratch(&b->batches, order_bytes);
    begin(call, b);
    const cldf_span scratch =
        order_bytes > 0 ? cldf_call_scratch(call, b->batches.images * order_bytes) : (cldf_span){0};
    const cldf_span *order = order_bytes > 0 ? &scratch : NULL;
    while (cldf_batches_next(call, &b->batches)) {
        if (order) {
            const cldf_spec spec = cldf_sorted_scatter_spec(call, &b->batches.batch, sums->width);
            cldf_order_rows(call, &spec, &b->batches.batch, *order);
        }
        cldf_teams_slopes(call, b, order, sums);
        cldf_sorted_scatter(call, b, order, sums);
    }
}

/* How the input's gradient is made. Only the gather has a repeatable order. */
typedef enum method { GATHER, SHARDS, SCATTER } method;

static method method_for(const cldf_call *call, const cldf_aggregation *job)
{
    if (!job->has_grad_input || (call->flags & CLDF_DETERMINISTIC))
        return GATHER;
    if (cldf_shards_suit(call, &job->sampler))
        return SHARDS;
    return cldf_sorted_scatter_suits(call, &job->sampler, job->input.width) ? SCATTER : GATHER;
}

static void backward(cldf_call *call, const cldf_aggregation *job)
{
    const bool has_slopes = cldf_sampler_wants_slopes(&job->sampler);
    const method how = method_for(call, job);
    cldf_aggregation_batches b;
    cldf_aggregation_open(call, job, has_slopes ? CLDF_READ : CLDF_UNUSED, CLDF_READ, &b);
    cldf_use use = {CLDF_WRITTEN, cldf_staging_unpadded(&job->input), b.vec, CLDF_EVEN_SPACING};
    if (how == SCATTER) {
        use.staging.dtype = CLDF_F32;
        use.vec = QUAD;
        use.spacing = CLDF_DENSE_SPACING;
        scatter(call, &b, cldf_batches_add(&b.batches, &job->grad_input, use));
        return;
    }
    const cldf_image *gradient =
        how == SHARDS ? cldf_batches_add(&b.batches, &job->grad_input, use) : NULL;
    begin(call, &b);
    while (cldf_batches_next(call, &b.batches)) {
        if (how == SHARDS) {
            cldf_shards_backward(call, &b, gradient);
        } else {
            cldf_teams_slopes(call, &b, NULL, NULL);
            cldf_aggregation_batches input_only = b;
            input_only.batches.batch.grad_offset.present = false;
            input_only.batches.batch.grad_mask.present = false;
            cldf_aggregate_backward(call, job, &input_only, CLDF_SPREAD_GATHER);
        }
    }
}

const cldf_aggregation_pass cldf_tiled_forward_pass = {
    .run = forward, .loads_pairs = true, .own_softmax = true};
const cldf_aggregation_pass cldf_tiled_backward_pass = {.run = backward, .loads_pairs = true};
