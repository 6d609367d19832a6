/* The "halo" path: 16-bit data in two dimensions, sampled from a patch of the image in local
 * memory. What its own kernels do not cover runs on the tiled products. */
#include "ops/deform_conv/paths.h"

#include "base/arith.h"
#include "ops/deform_conv/halo/data_gradients.h"
#include "ops/deform_conv/halo/forward.h"
#include "ops/deform_conv/tiled/passes.h"
#include "sampling/backward.h"

enum {
    LEAST_TAPS = 9, /* With fewer, loading and flushing a patch costs more than it saves. */
};

static bool is_forward(const cldf_conv_problem *p)
{
    return p->output.is_result;
}

/* Staged copies and sums count too, with every segment and weight group padded to the most. */
static bool needs_wide_offsets(const cldf_device *device, const cldf_conv_problem *p,
                               const cldf_engine *engine)
{
    const cldf_channel_layout channels = cldf_channels_tiled(p, engine);
    const int64_t inputs =
        cldf_mul_sat(cldf_volume(p->window.in), p->groups * channels.group_channels);
    const int64_t outputs = cldf_mul_sat(p->sampler.rows, p->groups * channels.group_outputs);
    const int64_t vectors = p->groups * channels.group_channels / channels.vec;
    const int64_t most_items = cldf_mul_sat(cldf_mul_sat(p->images, p->sampler.rows), vectors);
    return cldf_conv_has_wide_tensors(device, p) ||
           cldf_max(cldf_max(inputs, outputs), most_items) > CLDF_MAX_COUNT;
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    const char *reason = cldf_short_mma_decline(device, p, flags);
    if (reason)
        return reason;
    const cldf_engine *engine = cldf_mma_engine(device, p->dtype, flags);
    if (needs_wide_offsets(device, p, engine))
        return "it counts elements in 32 bits";
    if (p->group_outputs > CLDF_HALO_MOST_OUTPUTS)
        return "a weight group has more than 64 outputs";
    if (!cldf_conv_wants_data(p))
        return NULL;
    cldf_halo_blocking blocking;
    if (!cldf_halo_blocking_of(device, p, &blocking))
        return "its data gradients need a patch of a whole offset group to fit in local memory, "
               "with up to 32 channels of one weight group";
    return cldf_scatter_decline(device, CLDF_F32, flags);
}

static bool defer(const cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    return p->taps < LEAST_TAPS || !(is_forward(p) ? cldf_halo_forward_wins(call->device, p)
                                                   : cldf_halo_backward_wins(call->device, p));
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    cldf_stage_plan plan;
    if (cldf_halo_plan_forward(call->device, p, &plan))
        cldf_halo_forward(call, &plan);
    else
        cldf_tiled_forward(call, p, cldf_mma_engine(call->device, p->dtype, call->flags),
                           cldf_product_of);
}

static void backward(cldf_call *call, const void *problem)
{
    cldf_halo_backward(call, problem);
}

const cldf_path cldf_conv_halo_path = {.name = "halo",
                                       .vendor_code = true,
                                       .decline = decline,
                                       .defer = defer,
                                       .run = {forward, backward}};
