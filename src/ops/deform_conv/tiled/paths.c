/* The paths that are built on tiled products: which engine multiplies, and how the input's
 * gradient is spread. */
#include "ops/deform_conv/paths.h"
#include "ops/deform_conv/tiled/product.h"
#include "sampling/index.h"

enum { TENSOR_CAPABILITY = 80, VECTOR_ATOMIC_CAPABILITY = 90, LEAST_GROUP = 32 };

static const char *decline_gather(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)flags;
    const cldf_conv_problem *p = problem;
    if (device->max_group_size < LEAST_GROUP)
        return "it needs work-groups of 32";
    return p->grad_input.present ? cldf_index_decline(&p->sampler) : NULL;
}

static void gather_forward(cldf_call *call, const void *problem)
{
    cldf_tiled_forward(call, problem, CLDF_ENGINE_PLAIN);
}

static void gather_backward(cldf_call *call, const void *problem)
{
    cldf_tiled_backward(call, problem, CLDF_ENGINE_PLAIN, false);
}

const cldf_path cldf_conv_gather_path = {
    .name = "gather", .decline = decline_gather, .run = {gather_forward, gather_backward}};

static const char *decline_tensor(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    if (device->nvidia_capability < TENSOR_CAPABILITY && !device->emulate_tensor_cores)
        return "it needs an NVIDIA GPU of compute capability 8.0 or later";
    if (p->dtype == CLDF_F64)
        return "it takes f16, bf16 and f32";
    return decline_gather(device, problem, flags);
}

static int tensor_engine(const cldf_call *call, const cldf_conv_problem *p)
{
    if (p->dtype != CLDF_F32)
        return CLDF_ENGINE_SHORT;
    return call->flags & CLDF_ALLOW_TF32 ? CLDF_ENGINE_TF32 : CLDF_ENGINE_SPLIT;
}

static void tensor_forward(cldf_call *call, const void *problem)
{
    cldf_tiled_forward(call, problem, tensor_engine(call, problem));
}

static void tensor_backward(cldf_call *call, const void *problem)
{
    cldf_tiled_backward(call, problem, tensor_engine(call, problem), false);
}

const cldf_path cldf_conv_tensor_path = {.name = "tensor",
                                         .vendor_code = true,
                                         .decline = decline_tensor,
                                         .run = {tensor_forward, tensor_backward}};

static const char *decline_scatter(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    if (device->nvidia_capability < VECTOR_ATOMIC_CAPABILITY && !device->emulate_tensor_cores)
        return "it needs an NVIDIA GPU of compute capability 9.0 or later";
    const char *reason =
        cldf_conv_wants_data(p) ? cldf_scatter_decline(device, CLDF_F32, flags) : NULL;
    if (reason)
        return reason;
    if (p->sampler.rows * p->offset_groups * p->taps > CLDF_MAX_COUNT)
        return "an image has 2^31 or more samples";
    return decline_tensor(device, problem, flags);
}

static void scatter_backward(cldf_call *call, const void *problem)
{
    cldf_tiled_backward(call, problem, tensor_engine(call, problem), true);
}

const cldf_path cldf_conv_scatter_path = {.name = "scatter",
                                          .vendor_code = true,
                                          .decline = decline_scatter,

                                          .run = {tensor_forward, scatter_backward}};
