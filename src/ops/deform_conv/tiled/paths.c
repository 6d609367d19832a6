/* The paths that are built on tiled products. They differ in two things:
 *
 *              Engine                      The input's gradient
 *   gather     plain                       gathered
 *   tensor     the device's matrix units   gathered
 *   scatter    mma or wgmma                scattered by the product's own kernel */
#include "ops/deform_conv/paths.h"

#include "ops/deform_conv/tiled/passes.h"
#include "sampling/backward.h"
#include "sampling/index.h"

/* Whether f32 at full accuracy is faster on matrix units than on the plain engine. */
static const cldf_knob split_knob = {"conv.split_f32", cldf_no_or_yes, CLDF_COUNT(cldf_no_or_yes),
                                     1};

static const char *decline_on(const cldf_engine *engine, const cldf_device *device,
                              const cldf_conv_problem *p)
{
    if (device->max_group_size < engine->lanes_m * engine->lanes_n)
        return "it needs work-groups of a whole warp, such as 32";
    return p->grad_input.present ? cldf_index_decline(&p->sampler) : NULL;
}

static bool pads_too_much(const cldf_conv_problem *p, const cldf_engine *engine)
{
    return cldf_conv_staging_is_wasteful(p, p->dtype,
                                         p->groups * cldf_channels_tiled(p, engine).group_channels);
}

static const char *decline_gather(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)flags;
    return decline_on(&cldf_plain_engine, device, problem);
}

static bool defer_gather(const cldf_call *call, const void *problem)
{
    (void)call;
    return pads_too_much(problem, &cldf_plain_engine);
}

static void gather_forward(cldf_call *call, const void *problem)
{
    cldf_tiled_forward(call, problem, &cldf_plain_engine, cldf_product_of);
}

static void gather_backward(cldf_call *call, const void *problem)
{
    cldf_tiled_backward(call, problem, &cldf_plain_engine, CLDF_PRODUCT_COLUMNS);
}

const cldf_path cldf_conv_gather_path = {.name = "gather",
                                         .decline = decline_gather,
                                         .defer = defer_gather,
                                         .run = {gather_forward, gather_backward}};

static const char *decline_tensor(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    const cldf_engine *engine = cldf_matrix_engine(device, p->dtype, flags);
    if (engine)
        return decline_on(engine, device, p);
    if (device->matrix_unit)
        return "it takes f16 and bf16 on this GPU";
    if (p->dtype == CLDF_F64)
        return "it takes f16, bf16 and f32";
    return "it needs an NVIDIA GPU of compute capability 8.0 or later, or AMD's or Intel's matrix "
           "units";
}

static const cldf_engine *matrix_engine(const cldf_call *call, const cldf_conv_problem *p)
{
    return cldf_matrix_engine(call->device, p->dtype, call->flags);
}

static bool tensor_is_off(const cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const cldf_knob *knob = cldf_engine_switch(call->device, p->dtype);
    return knob && !cldf_call_choice(call, knob).value[0];
}

static bool defer_tensor(const cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    const bool is_split = p->dtype == CLDF_F32 && !(call->flags & CLDF_ALLOW_TF32);
    return (is_split && !cldf_call_choice(call, &split_knob).value[0]) ||
           pads_too_much(p, matrix_engine(call, p));
}

static void tensor_forward(cldf_call *call, const void *problem)
{
    cldf_tiled_forward(call, problem, matrix_engine(call, problem), cldf_product_of);
}

static void tensor_backward(cldf_call *call, const void *problem)
{
    cldf_tiled_backward(call, problem, matrix_engine(call, problem), CLDF_PRODUCT_COLUMNS);
}

const cldf_path cldf_conv_tensor_path = {.name = "tensor",
                                         .vendor_code = true,
                                         .decline = decline_tensor,
                                         .is_off = tensor_is_off,
                                         .defer = defer_tensor,
                                         .run = {tensor_forward, tensor_backward}};

static const char *decline_scatter(const cldf_device *device, const void *problem, uint32_t flags)
{
    const cldf_conv_problem *p = problem;
    if (!cldf_has_vector_atomics(device))
        return "it needs an NVIDIA GPU of compute capability 9.0 or later, and driver 530 or later";
    const char *reason =
        cldf_conv_wants_data(p) ? cldf_scatter_decline(device, CLDF_F32, flags) : NULL;
    if (reason)
        return reason;
    if (p->sampler.rows * p->offset_groups * p->taps > CLDF_MAX_COUNT)
        return "an image has 2^31 or more samples";
    return decline_tensor(device, problem, flags);
}

static void scatter_forward(cldf_call *call, const void *problem)
{
    cldf_tiled_forward(call, problem, matrix_engine(call, problem), cldf_fastest_product_of);
}

static void scatter_backward(cldf_call *call, const void *problem)
{
    const cldf_conv_problem *p = problem;
    cldf_tiled_backward(call, p, cldf_mma_engine(call->device, p->dtype, call->flags),
                        CLDF_PRODUCT_FUSED);
}

const cldf_path cldf_conv_scatter_path = {.name = "scatter",
                                          .vendor_code = true,
                                          .decline = decline_scatter,
                                          .defer = defer_tensor,
                                          .run = {scatter_forward, scatter_backward}};
