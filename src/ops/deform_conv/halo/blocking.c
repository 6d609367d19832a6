#include "ops/deform_conv/halo/blocking.h"

#include "base/arith.h"
#include "ops/deform_conv/tiled/product.h"

enum {
    VEC = CLDF_HALO_VEC,
    WARP = 32,
    STEP_VECTORS = 4,
    VECTOR_BYTES = 16,
    SURVEY_BYTES = 2, /* Per work-item. */
    OTHER_BYTES = 192,
    PACKING_GROUP = 256,
    ZEROING_GROUPS = 8, /* For each compute unit. */
};

cldf_halo_blocking cldf_halo_blocking_of(const cldf_device *device, const cldf_conv_problem *p,
                                         cldf_halo_group group)
{
    const cldf_channel_layout channels =
        cldf_channels_tiled(p, cldf_mma_engine(device, p->dtype, 0));
    group.threads =
        (int)cldf_clamp((int64_t)device->max_group_size / WARP * WARP, WARP, group.threads);
    const int64_t slab_vectors = cldf_gcd(channels.padded_segment / VEC, group.stack_vectors);
    const int64_t segment_slabs = cldf_ceil_div(channels.segment, slab_vectors * VEC);
    const int64_t group_segments = p->group_channels / channels.segment;
    const int64_t offset_segments = p->channels / p->offset_groups / channels.segment;
    cldf_halo_blocking blocking = {.p = p,
                                   .group = group,
                                   .channels = channels,
                                   .slabs = 1,
                                   .output_blocks =
                                       (int)cldf_ceil_div(p->group_outputs, CLDF_HALO_BLOCK),
                                   .whole_groups = segment_slabs == 1 && offset_segments == 1};
    blocking.channels.slab = slab_vectors * VEC;
    if (blocking.whole_groups)
        blocking.slabs = (int)cldf_gcd(group_segments, group.stack_vectors / slab_vectors);
    blocking.stacks = (cldf_halo_stacks){
        .groups = cldf_divisor_of(p->groups),
        .stacks = cldf_divisor_of(group_segments * segment_slabs / blocking.slabs),
        .segment_slabs = cldf_divisor_of(segment_slabs),
        .offset_segments = cldf_divisor_of(offset_segments),
        .segment_vectors = (int32_t)(channels.padded_segment / VEC),
        .output_vectors = (int32_t)(channels.group_outputs / VEC),
        .steps = (int32_t)cldf_ceil_div(blocking.slabs * p->taps * slab_vectors, STEP_VECTORS)};
    return blocking;
}

int64_t cldf_halo_stack_count(const cldf_halo_blocking *blocking)
{
    return blocking->p->groups * blocking->stacks.stacks.value;
}

static int64_t pixel_bytes(const cldf_halo_blocking *blocking)
{
    return blocking->slabs * blocking->channels.slab / VEC * blocking->group.vector_bytes;
}

static int64_t bytes_beside_patch(const cldf_device *device, const cldf_halo_group *group)
{
    return (int64_t)group->threads * SURVEY_BYTES + cldf_warp_model_bytes(device, group->threads) +
           group->other_bytes + OTHER_BYTES;
}

static int64_t local_bytes(const cldf_device *device, const cldf_halo_blocking *blocking)
{
    return blocking->group.patch_pixels * pixel_bytes(blocking) +
           bytes_beside_patch(device, &blocking->group);
}

int64_t cldf_halo_most_pixels(const cldf_device *device, const cldf_halo_blocking *blocking)
{
    const int64_t room = cldf_max(device->local_bytes, device->large_local_bytes);
    return (room - bytes_beside_patch(device, &blocking->group)) / pixel_bytes(blocking);
}

bool cldf_halo_fits(const cldf_device *device, const cldf_halo_blocking *blocking)
{
    return blocking->group.threads <= device->max_group_size &&
           blocking->group.patch_pixels <= cldf_halo_most_pixels(device, blocking);
}

bool cldf_halo_is_narrow(const cldf_halo_blocking *blocking)
{
    return blocking->whole_groups && blocking->channels.slab / VEC <= 2;
}

static void define_stack(cldf_spec *spec, const cldf_halo_blocking *blocking)
{
    cldf_define(spec, "SLABS", blocking->slabs);
    cldf_define(spec, "SLAB_VECTORS", blocking->channels.slab / VEC);
    cldf_define(spec, "OUTPUT_BLOCKS", blocking->output_blocks);
    cldf_define(spec, "STAGES", blocking->group.stages);
}

cldf_spec cldf_halo_spec(const cldf_device *device, const cldf_halo_blocking *blocking,
                         const cldf_sampler *sampler, const char *file)
{
    const cldf_halo_group *group = &blocking->group;
    cldf_spec spec = cldf_sampler_spec(sampler, file, VEC);
    define_stack(&spec, blocking);
    cldf_define(&spec, "THREADS", group->threads);
    cldf_define(&spec, "PATCH_PIXELS", group->patch_pixels);
    cldf_define(&spec, "LOCAL_BYTES", local_bytes(device, blocking));
    if (sampler->ptx)
        spec.register_limit = cldf_register_share(group->threads, group->resident);
    return spec;
}

static int64_t packed_vectors(const cldf_halo_blocking *blocking)
{
    return cldf_halo_stack_count(blocking) * blocking->stacks.steps * STEP_VECTORS *
           blocking->output_blocks * CLDF_HALO_BLOCK;
}

static cldf_span reserve_packed(cldf_call *call, const cldf_halo_blocking *blocking)
{
    cldf_check_padded_weights(call, packed_vectors(blocking) * VEC);
    return cldf_call_packed(call, packed_vectors(blocking) * VECTOR_BYTES);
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
    cldf_halo_packed packed = {.weights = reserve_packed(call, blocking)};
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
