#include "ops/deform_conv/halo/blocking.h"

#include "base/arith.h"
#include "engines/ring.h"
#include "ops/deform_conv/halo/gradient_tiles.h"
#include "ops/deform_conv/tiled/product.h"

enum {
    VEC = CLDF_HALO_VEC,
    WARP = 32,
    STEP_VECTORS = 4,
    VECTOR_BYTES = 16,
    THREADS = 512,
    RING_STAGES = 3,
    /* Pixels: a tile of 16 by 16 under a 3 by 3 window, with halos of 4 and 7. */
    LEAST_PATCH = 26 * 26,
    MOST_PATCH = 32 * 32,
    PACKING_GROUP = 256,
    ZEROING_GROUPS = 8, /* For each compute unit. */
};

/* Of local memory. The kernel asserts that it takes no more. */
enum {
    CHANNEL_BYTES = 2 + sizeof(int), /* A pixel's value, and its sum. */
    THREAD_BYTES = 3,                /* The rows' norms, and the warps' sizes. */
    STAGED_BYTES = CLDF_HALO_STAGED_TAPS * STEP_VECTORS * 3, /* For each work-item. */
    FIXED_BYTES = 1536, /* The patch's last square, the scales, and padding. */
};

/* Returns whether each offset group is one slab of such a stack, within one weight group. */
static bool cut_channels(const cldf_device *device, cldf_halo_blocking *blocking,
                         int64_t stack_vectors)
{
    const cldf_conv_problem *p = blocking->p;
    cldf_channel_layout channels = cldf_channels_tiled(p, cldf_mma_engine(device, p->dtype, 0));
    const int64_t slab_vectors = cldf_gcd(channels.padded_segment / VEC, stack_vectors);
    const int64_t group_slabs = p->group_channels / channels.segment;
    channels.slab = slab_vectors * VEC;
    blocking->channels = channels;
    blocking->slabs = (int)cldf_gcd(group_slabs, stack_vectors / slab_vectors);
    blocking->stacks = (cldf_halo_stacks){
        .groups = cldf_divisor_of(p->groups),
        .stacks = cldf_divisor_of(group_slabs / blocking->slabs),
        .segment_vectors = (int32_t)(channels.padded_segment / VEC),
        .output_vectors = (int32_t)(channels.group_outputs / VEC),
        .steps = (int32_t)cldf_ceil_div(blocking->slabs * p->taps * slab_vectors, STEP_VECTORS)};
    return channels.segment == p->channels / p->offset_groups && channels.segment <= channels.slab;
}

/* Whether the view's 16-bit elements can be moved in aligned runs of this many, along one axis. */
static bool has_runs(const cldf_view *view, int axis, int64_t run)
{
    bool fits = view->dtype != CLDF_F32 && view->stride[axis] == 1 &&
                view->shape[axis] % run == 0 && view->alignment % (2 * run) == 0;
    for (int other = 0; other < view->rank; other++)
        fits &= other == axis || view->stride[other] % run == 0;
    return fits || !view->present;
}

static bool points_have_runs(const cldf_conv_problem *p, int axis, int offsets, int masks)
{
    return has_runs(&p->offset, axis, offsets) && has_runs(&p->grad_offset, axis, offsets) &&
           has_runs(&p->mask, axis, masks) && has_runs(&p->grad_mask, axis, masks);
}

static int64_t step_bytes(const cldf_halo_blocking *blocking)
{
    return (int64_t)blocking->output_blocks * CLDF_HALO_BLOCK * STEP_VECTORS * VECTOR_BYTES;
}

static int64_t pixel_bytes(const cldf_halo_blocking *blocking)
{
    return blocking->slabs * blocking->channels.slab * CHANNEL_BYTES;
}

static int64_t bytes_beside_patch(const cldf_device *device, const cldf_halo_blocking *blocking)
{
    const int64_t staged = blocking->points == CLDF_HALO_POINTS_STAGED ? STAGED_BYTES : 0;
    return FIXED_BYTES + blocking->threads * (THREAD_BYTES + staged) +
           blocking->stages * step_bytes(blocking) +
           cldf_warp_model_bytes(device, blocking->threads);
}

/* Takes the largest patch that fits beside such points, and returns whether it is large enough. */
static bool fit_patch(const cldf_device *device, cldf_halo_blocking *blocking, int points)
{
    blocking->points = points;
    /* A warpgroup waits for its slowest warp, which costs too much if they load their own points.
     */
    const bool has_ring =
        points == CLDF_HALO_POINTS_STAGED && cldf_has_wgmma(device) && blocking->threads == THREADS;
    blocking->stages = has_ring ? RING_STAGES : 0;
    const int64_t room = cldf_max(device->local_bytes, device->large_local_bytes) -
                         bytes_beside_patch(device, blocking);
    blocking->patch_pixels = (int)cldf_min(room / pixel_bytes(blocking), MOST_PATCH) / 4 * 4;
    return blocking->patch_pixels >=
           cldf_max(LEAST_PATCH, cldf_halo_least_patch(&blocking->p->window));
}

bool cldf_halo_blocking_of(const cldf_device *device, const cldf_conv_problem *p,
                           cldf_halo_blocking *blocking)
{
    if (p->group_outputs > CLDF_HALO_MOST_OUTPUTS || device->max_group_size < WARP)
        return false;
    *blocking = (cldf_halo_blocking){
        .p = p,
        .output_blocks = (int)cldf_ceil_div(p->group_outputs, CLDF_HALO_BLOCK),
        .threads = (int)cldf_min(THREADS, (int64_t)device->max_group_size / WARP * WARP)};

    const bool can_stage = p->taps <= CLDF_HALO_STAGED_TAPS && points_have_runs(p, 1, 8, 4);
    const int unstaged =
        points_have_runs(p, 3, 2, 2) ? CLDF_HALO_POINTS_ADJACENT : CLDF_HALO_POINTS_ANY;
    /* The patch keeps its size, and takes fewer channels at a time if memory is short. */
    for (int stack_vectors = STEP_VECTORS; stack_vectors > 0; stack_vectors /= 2) {
        if (!cut_channels(device, blocking, stack_vectors))
            return false;
        const bool stages_points = can_stage && blocking->slabs == STEP_VECTORS;
        if ((stages_points && fit_patch(device, blocking, CLDF_HALO_POINTS_STAGED)) ||
            fit_patch(device, blocking, unstaged))
            return true;
    }
    return false;
}

int64_t cldf_halo_stack_count(const cldf_halo_blocking *blocking)
{
    return blocking->p->groups * blocking->stacks.stacks.value;
}

static void define_stack(cldf_spec *spec, const cldf_halo_blocking *blocking)
{
    cldf_define(spec, "SLABS", blocking->slabs);
    cldf_define(spec, "SLAB_VECTORS", blocking->channels.slab / VEC);
    cldf_define(spec, "OUTPUT_BLOCKS", blocking->output_blocks);
    cldf_define(spec, "STAGES", blocking->stages);
}

cldf_spec cldf_halo_spec(const cldf_device *device, const cldf_halo_blocking *blocking,
                         const cldf_sampler *sampler)
{
    cldf_spec spec = cldf_sampler_spec(sampler, "deform_conv/halo/data_gradients.cl", VEC);
    define_stack(&spec, blocking);
    cldf_define(&spec, "POINTS", blocking->points);
    cldf_define(&spec, "THREADS", blocking->threads);
    cldf_define(&spec, "PATCH_PIXELS", blocking->patch_pixels);
    cldf_define(&spec, "LOCAL_BYTES",
                blocking->patch_pixels * pixel_bytes(blocking) +
                    bytes_beside_patch(device, blocking));
    if (sampler->ptx)
        spec.register_limit = cldf_register_share(blocking->threads, 1);
    return spec;
}

static cldf_spec packing_spec(const cldf_call *call, const cldf_halo_blocking *blocking)
{
    cldf_spec spec = {.file = "deform_conv/halo/weights.cl"};
    cldf_define(&spec, "DTYPE", blocking->p->dtype);
    cldf_define(&spec, "VEC", VEC);
    cldf_define(&spec, "GROUP", cldf_call_group_size(call, PACKING_GROUP));
    define_stack(&spec, blocking);
    return spec;
}

static int64_t stack_channels(const cldf_halo_blocking *blocking)
{
    return cldf_halo_stack_count(blocking) * blocking->slabs * blocking->channels.slab;
}

cldf_halo_packed cldf_halo_reserve_packed(cldf_call *call, const cldf_halo_blocking *blocking)
{
    const int64_t bytes =
        cldf_halo_stack_count(blocking) * blocking->stacks.steps * step_bytes(blocking);
    cldf_check_padded_weights(call, bytes / 2);
    cldf_halo_packed packed = {.weights = cldf_call_packed(call, bytes)};
    packed.scales = cldf_call_scratch(call, stack_channels(blocking) * (int64_t)sizeof(float));
    return packed;
}

void cldf_halo_pack_and_zero(cldf_call *call, const cldf_halo_blocking *blocking,
                             const cldf_halo_packed *packed, cldf_span zeroed, int64_t bytes)
{
    const cldf_conv_problem *p = blocking->p;
    const cldf_spec spec = packing_spec(call, blocking);
    const cldf_weight_layout layout = cldf_weight_layout_of(p, &blocking->channels, &p->weight);
    const int group = cldf_call_group_size(call, PACKING_GROUP);
    const int64_t channels = stack_channels(blocking), vectors = cldf_ceil_div(bytes, VECTOR_BYTES);
    const int64_t zeroing = cldf_min(cldf_ceil_div(vectors, group),
                                     (int64_t)ZEROING_GROUPS * call->device->compute_units);
    CLDF_LAUNCH(call, &spec, "halo_pack_backward", CLDF_GRID(group, channels + zeroing, 1, 1),
                CLDF_SPAN(p->weight.span), CLDF_VALUE(layout), CLDF_VALUE(blocking->stacks),
                CLDF_SPAN(packed->weights), CLDF_SPAN(packed->scales), CLDF_INT(channels),
                CLDF_SPAN(zeroed), CLDF_LONG(vectors));
}
