/* The "grouped" path: 16-bit data in two dimensions, with many small weight groups that share their
 * offsets, as in ResNeXt. Its kernels take several weight groups at a time, and use no float
 * atomics. */
#include "ops/deform_conv/paths.h"

#include "base/arith.h"
#include "engines/engine.h"
#include "ops/deform_conv/grouped/backward.h"
#include "ops/deform_conv/grouped/bundles.h"
#include "ops/deform_conv/tiled/product.h"

enum { VEC = CLDF_GROUPED_VEC, WARP = 32, NARROWEST = 4, WIDEST = 32 };
enum { FEWEST_BLOCKS = 8 };     /* For each compute unit. */
enum { MOST_INDEX_BYTES = 34 }; /* For a sample's entry and a cell's list. */

/* Kernels count the elements of one image, the bytes of its scratch, and the pixels of a batch. */
static bool needs_wide_offsets(const cldf_device *device, const cldf_conv_problem *p)
{
    const int64_t places = cldf_max(p->sampler.rows, p->sampler.cells);
    const int64_t terms = cldf_mul_sat(p->taps, p->channels);
    const int64_t index =
        p->grad_input.present ? cldf_mul_sat(p->taps, MOST_INDEX_BYTES * p->offset_groups) : 0;
    const int64_t scratch = cldf_add_sat(terms / 4, index);
    return device->always_wide || p->sampler.wide ||
           cldf_mul_sat(places, cldf_max(scratch, p->channels)) > CLDF_MAX_COUNT ||
           cldf_mul_sat(cldf_mul_sat(places, p->images), p->channels / VEC) > CLDF_MAX_COUNT;
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    const char *reason = cldf_short_mma_decline(device, p, flags);
    if (reason)
        return reason;
    if (device->max_group_size < WARP)
        return "it needs work-groups of 32";
    if (p->group_outputs != p->group_channels || p->group_channels < NARROWEST ||
        WIDEST % p->group_channels != 0)
        return "it needs weight groups of 4, 8, 16 or 32 channels, both in and out";
    if (p->channels / p->offset_groups % CLDF_BUNDLE_CHANNELS != 0)
        return "it needs offset groups of a multiple of 64 channels";
    return needs_wide_offsets(device, p) ? "it counts elements in 32 bits" : NULL;
}

/* The index takes several launches, which a small layer does not repay. "scatter" needs none. */
static bool defer(const cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const int64_t blocks =
        p->images * p->sampler.rows / CLDF_BUNDLE_ROWS * (p->channels / CLDF_BUNDLE_CHANNELS);
    return p->grad_input.present && p->group_channels > NARROWEST &&
           cldf_has_vector_atomics(call->device) && !(call->flags & CLDF_DETERMINISTIC) &&
           blocks < (int64_t)FEWEST_BLOCKS * call->device->compute_units;
}

static void forward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const cldf_image whole_output = cldf_image_of_view(&p->output, 1, 1);
    cldf_batches b;
    const cldf_image *input = cldf_grouped_batches(call, p, true, &b);
    const cldf_image *output = cldf_batches_add_in_place(&b, &whole_output);
    const cldf_span packed = cldf_grouped_pack(call, p, false);
    const cldf_grouped_form form = cldf_grouped_block_form(call);

    cldf_batches_begin(call, &b);
    while (cldf_batches_next(call, &b)) {
        const cldf_spec spec = cldf_grouped_spec(
            p, &b.batch, form, cldf_sampler_spec(&b.batch, "deform_conv/grouped/forward.cl", VEC));
        const cldf_epilogue epilogue = cldf_epilogue_from(cldf_conv_epilogue(p, 1, VEC), b.first);
        const cldf_bundles bundles = cldf_bundles_of(p, &b.batch);
        const cldf_image_strides layout = cldf_image_vector_strides(input, VEC);
        CLDF_LAUNCH_WITH_EPILOGUE(
            call, &epilogue, &spec, "grouped_forward", cldf_grouped_grid(&bundles, form),
            CLDF_POINT_ARGS(&b.batch), CLDF_VALUE(bundles), CLDF_SPAN(input->span),
            CLDF_VALUE(layout), CLDF_SPAN(packed), CLDF_EPILOGUE_ARGS(output->span),
            CLDF_VALUE(output->stride),
            CLDF_INT(cldf_image_has_whole_vectors(output, b.batch.images, 2)));
    }
}

const cldf_path cldf_conv_grouped_path = {.name = "grouped",
                                          .vendor_code = true,
                                          .decline = decline,
                                          .defer = defer,
                                          .run = {forward, cldf_grouped_backward}};
