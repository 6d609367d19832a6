/* The "binned" path: for 16-bit data in two dimensions and wide offset groups, a backward pass
 * whose gather runs on tensor cores. All else runs on the tiled products. */
#include "ops/deform_conv/paths.h"

#include "base/arith.h"
#include "ops/deform_conv/binned/backward.h"
#include "ops/deform_conv/binned/chunks.h"
#include "ops/deform_conv/tiled/passes.h"

enum {
    HALF_LINE = CLDF_BINNED_LINE / 2,
    MOST_CHANNELS = 512,      /* In an offset group, and outputs in a weight group. */
    MOST_TERMS = 1 << 24,     /* Of all weight groups. */
    FEWEST_VALUES = 30 << 10, /* Of the columns, for each compute unit. */
};

static bool needs_wide_offsets(const cldf_device *device, const cldf_conv_problem *p)
{
    const int64_t cells = cldf_mul_sat(p->sampler.cells, p->offset_groups);
    return cldf_conv_has_wide_tensors(device, p) ||
           cldf_max(cells, cldf_mul_sat(p->images, p->sampler.rows)) > CLDF_MAX_COUNT / 4;
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    const char *reason = cldf_short_mma_decline(device, p, flags);
    if (reason)
        return reason;
    const cldf_engine *engine = cldf_mma_engine(device, p->dtype, flags);
    if (device->max_group_size < CLDF_COLUMN_THREADS)
        return "it needs work-groups of 256";
    const cldf_channel_layout channels = cldf_channels_tiled(p, engine);
    const int64_t padded = p->groups * channels.group_channels;
    if (channels.padded_segment % HALF_LINE != 0)
        return "it needs groups whose channels pad well to a multiple of 32";
    if (cldf_max(padded / p->offset_groups, p->group_outputs) > MOST_CHANNELS)
        return "an offset group has more than 512 channels, or a weight group as many outputs";
    /* The weights are staged as one image for each output. */
    if (needs_wide_offsets(device, p) || p->outputs > CLDF_MAX_GRID_SIDE ||
        cldf_mul_sat(padded, p->taps) > MOST_TERMS)
        return "it counts elements in 32 bits";
    if (p->grad_input.present && flags & CLDF_DETERMINISTIC)
        return "its lists come in no repeatable order";
    return NULL;
}

/* Where "scatter" can run, its fewer launches win on a small layer. */
static bool defer(const cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const int64_t values = p->images * p->sampler.rows * p->taps * p->channels;
    return !p->grad_input.present ||
           (cldf_has_vector_atomics(call->device) &&
            values < (int64_t)FEWEST_VALUES * call->device->compute_units);
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    cldf_tiled_forward(call, p, cldf_mma_engine(call->device, p->dtype, call->flags),
                       cldf_fastest_product_of);
}

static void backward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const cldf_engine *engine = cldf_mma_engine(call->device, p->dtype, call->flags);
    const cldf_channel_layout channels = cldf_channels_tiled(p, engine);
    call->engine = engine->name;
    cldf_tiled_parameters_first(call, p, engine);
    if (cldf_conv_wants_data(p))
        cldf_binned_data_gradients(call, p, &channels);
}

const cldf_path cldf_conv_binned_path = {.name = "binned",
                                         .vendor_code = true,
                                         .decline = decline,
                                         .defer = defer,
                                         .run = {forward, backward}};
