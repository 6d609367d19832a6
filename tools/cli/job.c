#include "job.h"

#include "backend/opencl/state.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "runtime/context.h"
#include "verify/layout.h"

#include <inttypes.h>
#include <string.h>

const char *const slot_names[] = {
    "input",   "offset",     "mask",        "weight",    "bias",        "grad_output", "output",
    "indices", "grad_input", "grad_offset", "grad_mask", "grad_weight", "grad_bias",
};
const char *const operator_names[] = {[CLDF_OP_DEFORM_CONV] = "deform-conv",
                                      [CLDF_OP_MAX_POOL] = "max-pool",
                                      [CLDF_OP_DCN] = "dcn",
                                      [CLDF_OP_DEFORM_ATTN] = "deform-attn"};
const char *const direction_names[] = {[CLDF_FORWARD] = "forward", [CLDF_BACKWARD] = "backward"};

bool job_has(const job *problem, int slot)
{
    return problem->tensors[slot].rank > 0;
}

static const cldf_tensor *at(const job *problem, int slot)
{
    return job_has(problem, slot) ? &problem->tensors[slot] : NULL;
}

static cldf_deform_conv as_conv(const job *p)
{
    return CLDF_INIT(cldf_deform_conv, .flags = p->flags, .window = p->window,
                     .input = at(p, SLOT_INPUT), .offset = at(p, SLOT_OFFSET),
                     .mask = at(p, SLOT_MASK), .weight = at(p, SLOT_WEIGHT),
                     .bias = at(p, SLOT_BIAS));
}

static cldf_max_pool as_pool(const job *p)
{
    return CLDF_INIT(cldf_max_pool, .flags = p->flags, .window = p->window,
                     .kernel = {p->kernel[0], p->kernel[1], p->kernel[2]},
                     .input = at(p, SLOT_INPUT), .indices = at(p, SLOT_INDICES));
}

static cldf_dcn as_dcn(const job *p)
{
    return CLDF_INIT(cldf_dcn, .flags = p->flags, .window = p->window,
                     .kernel = {p->kernel[0], p->kernel[1]}, .groups = p->groups,
                     .offset_scale = p->offset_scale, .input = at(p, SLOT_INPUT),
                     .offset = at(p, SLOT_OFFSET), .mask = at(p, SLOT_MASK));
}

static cldf_deform_attn as_attn(const job *p)
{
    return CLDF_INIT(cldf_deform_attn, .flags = p->flags, .value = at(p, SLOT_INPUT),
                     .locations = at(p, SLOT_OFFSET), .weights = at(p, SLOT_MASK),
                     .level_count = (size_t)p->level_count, .level_shapes = p->levels[0]);
}

static cldf_status call_conv(const job *p, cldf_context *ctx, cldf_direction direction,
                             const cldf_launch *launch)
{
    const cldf_deform_conv op = as_conv(p);
    if (direction == CLDF_FORWARD)
        return cldf_deform_conv_forward(ctx, &op, at(p, SLOT_OUTPUT), launch);
    const cldf_deform_conv_grads grads =
        CLDF_INIT(cldf_deform_conv_grads, .input = at(p, SLOT_GRAD_INPUT),
                  .offset = at(p, SLOT_GRAD_OFFSET), .mask = at(p, SLOT_GRAD_MASK),
                  .weight = at(p, SLOT_GRAD_WEIGHT), .bias = at(p, SLOT_GRAD_BIAS));
    return cldf_deform_conv_backward(ctx, &op, at(p, SLOT_GRAD_OUTPUT), &grads, launch);
}

static cldf_status call_pool(const job *p, cldf_context *ctx, cldf_direction direction,
                             const cldf_launch *launch)
{
    const cldf_max_pool op = as_pool(p);
    if (direction == CLDF_FORWARD)
        return cldf_max_pool_forward(ctx, &op, at(p, SLOT_OUTPUT), launch);
    return cldf_max_pool_backward(ctx, &op, at(p, SLOT_GRAD_OUTPUT), at(p, SLOT_GRAD_INPUT),
                                  launch);
}

static cldf_status call_dcn(const job *p, cldf_context *ctx, cldf_direction direction,
                            const cldf_launch *launch)
{
    const cldf_dcn op = as_dcn(p);
    if (direction == CLDF_FORWARD)
        return cldf_dcn_forward(ctx, &op, at(p, SLOT_OUTPUT), launch);
    const cldf_dcn_grads grads =
        CLDF_INIT(cldf_dcn_grads, .input = at(p, SLOT_GRAD_INPUT),
                  .offset = at(p, SLOT_GRAD_OFFSET), .mask = at(p, SLOT_GRAD_MASK));
    return cldf_dcn_backward(ctx, &op, at(p, SLOT_GRAD_OUTPUT), &grads, launch);
}

static cldf_status call_attn(const job *p, cldf_context *ctx, cldf_direction direction,
                             const cldf_launch *launch)
{
    const cldf_deform_attn op = as_attn(p);
    if (direction == CLDF_FORWARD)
        return cldf_deform_attn_forward(ctx, &op, at(p, SLOT_OUTPUT), launch);
    const cldf_deform_attn_grads grads =
        CLDF_INIT(cldf_deform_attn_grads, .value = at(p, SLOT_GRAD_INPUT),
                  .locations = at(p, SLOT_GRAD_OFFSET), .weights = at(p, SLOT_GRAD_MASK));
    return cldf_deform_attn_backward(ctx, &op, at(p, SLOT_GRAD_OUTPUT), &grads, launch);
}

cldf_status job_call(const job *problem, cldf_context *ctx, cldf_direction direction,
                     const cldf_launch *launch)
{
    switch (problem->op) {
    case CLDF_OP_DEFORM_CONV:
        return call_conv(problem, ctx, direction, launch);
    case CLDF_OP_MAX_POOL:
        return call_pool(problem, ctx, direction, launch);
    case CLDF_OP_DCN:
        return call_dcn(problem, ctx, direction, launch);
    default:
        return call_attn(problem, ctx, direction, launch);
    }
}

void job_set(job *problem, int slot, uint32_t dtype, uint32_t rank, const int64_t *shape)
{
    cldf_tensor tensor = {.dtype = dtype, .rank = rank};
    memcpy(tensor.shape, shape, rank * sizeof *shape);
    layout_set_dense(&tensor);
    problem->tensors[slot] = tensor;
}

static cldf_status output_shape(const job *problem, cldf_tensor *output)
{
    const cldf_deform_conv conv = as_conv(problem);
    const cldf_max_pool pool = as_pool(problem);
    const cldf_dcn dcn = as_dcn(problem);
    const cldf_deform_attn attn = as_attn(problem);
    switch (problem->op) {
    case CLDF_OP_DEFORM_CONV:
        return cldf_deform_conv_shape(&conv, output);
    case CLDF_OP_MAX_POOL:
        return cldf_max_pool_shape(&pool, output);
    case CLDF_OP_DCN:
        return cldf_dcn_shape(&dcn, output);
    default:
        return cldf_deform_attn_shape(&attn, output);
    }
}

cldf_status job_add_output(job *problem)
{
    cldf_tensor output = {0};
    CLDF_TRY(output_shape(problem, &output));
    job_set(problem, SLOT_OUTPUT, problem->tensors[SLOT_INPUT].dtype, output.rank, output.shape);
    if (problem->op == CLDF_OP_MAX_POOL)
        job_set(problem, SLOT_INDICES, CLDF_I64, output.rank, output.shape);
    return CLDF_OK;
}

void job_add_gradients(job *problem)
{
    for (int slot = SLOT_INPUT; slot <= SLOT_BIAS; slot++)
        problem->tensors[SLOT_GRAD_INPUT + slot] = problem->tensors[slot];
    /* Pooling may have integer values beside floating-point gradients. */
    problem->tensors[SLOT_GRAD_INPUT].dtype = problem->tensors[SLOT_GRAD_OUTPUT].dtype;
}

int64_t job_bytes(const job *problem, int slot)
{
    const cldf_tensor *tensor = at(problem, slot);
    return tensor != NULL ? cldf_mul_sat(layout_count(tensor), cldf_dtype_size(tensor->dtype)) : 0;
}

static bool is_touched(const job *problem, cldf_direction direction, int slot)
{
    if (direction == CLDF_FORWARD)
        return slot != SLOT_GRAD_OUTPUT && slot < SLOT_GRAD_INPUT;
    if (slot == SLOT_INPUT)
        return problem->op != CLDF_OP_MAX_POOL;
    return slot != SLOT_OUTPUT && slot != SLOT_BIAS;
}

int64_t job_traffic(const job *problem, cldf_direction direction)
{
    int64_t bytes = 0;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (is_touched(problem, direction, slot))
            bytes = cldf_add_sat(bytes, job_bytes(problem, slot));
    }
    return bytes;
}

static cldf_status check_size(const job *problem, const cldf_device *device)
{
    int64_t total = 0;
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        const int64_t bytes = job_bytes(problem, slot);
        if (bytes > device->max_alloc_bytes)
            return cldf_fail(CLDF_ERROR_MEMORY,
                             "%s has %" PRId64 " bytes, and the device's buffers hold %" PRId64,
                             slot_names[slot], bytes, device->max_alloc_bytes);
        total += bytes;
    }
    if (total > device->global_bytes)
        return cldf_fail(CLDF_ERROR_MEMORY,
                         "the tensors have %" PRId64 " bytes, and the device holds %" PRId64, total,
                         device->global_bytes);
    return CLDF_OK;
}

cldf_status job_allocate(job *problem, const cldf_context *ctx)
{
    CLDF_TRY(check_size(problem, &ctx->device));
    cl_int code = CL_SUCCESS;
    for (int slot = 0; slot < SLOT_COUNT && code == CL_SUCCESS; slot++) {
        const size_t bytes = (size_t)job_bytes(problem, slot);
        if (bytes > 0)
            problem->tensors[slot].memory.buffer = clCreateBuffer(
                cldf_opencl_of(ctx->backend)->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    }
    return cldf_opencl_check(code, "creating a buffer");
}

void job_release(job *problem)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        cldf_memory *memory = &problem->tensors[slot].memory;
        if (memory->buffer != NULL)
            clReleaseMemObject(memory->buffer);
        memory->buffer = NULL;
    }
}
