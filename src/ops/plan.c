#include "ops/plan.h"

#include "base/dtype.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The widest loads of a GPU, which is also what malloc promises, and those of a CPU. */
enum { USUAL_ALIGNMENT = 16, CPU_ALIGNMENT = 64 };

/* Runs only read it, so threads can share it. */
struct cldf_plan {
    const cldf_context *ctx;
    const cldf_path *path;
    cldf_recording *recording;
    cldf_memory packed; /* Of size 0 without packed weights. */
    size_t view_count, tensor_count;
    cldf_view views[CLDF_MAX_TENSORS]; /* By slot. */
    size_t slot_of[CLDF_MAX_TENSORS];  /* By place in a run's list of tensors. */
};

cldf_status cldf_plan_admit(const cldf_device *device, const cldf_request *request,
                            const cldf_launch *launch)
{
    for (size_t slot = 0; slot < request->view_count; slot++) {
        cldf_view *view = request->views[slot];
        const bool gains =
            device->family == CLDF_FAMILY_CPU && view->memory.kind != CLDF_MEMORY_HOST;
        cldf_view_lower_alignment(view, gains ? CPU_ALIGNMENT : USUAL_ALIGNMENT);
    }
    return launch->flags & CLDF_PACK_WEIGHTS ? cldf_view_expect_memory(request->packable) : CLDF_OK;
}

static void list_tensors(cldf_plan *plan, const cldf_request *request, const cldf_view *packed,
                         bool results)
{
    for (size_t slot = 0; slot < request->view_count; slot++) {
        const cldf_view *view = request->views[slot];
        if (view->present && view->is_result == results && view != packed)
            plan->slot_of[plan->tensor_count++] = slot;
    }
}

/* Waits, so that any queue can run the plan, and the caller can free the weights. */
static cldf_status pack(cldf_plan *plan, const cldf_view *weights, const cldf_binding *whole,
                        cldf_launch launch)
{
    const cldf_context *ctx = plan->ctx;
    const int64_t bytes = plan->recording->packed_bytes;
    if (bytes > ctx->device.max_alloc_bytes)
        return cldf_fail(CLDF_ERROR_MEMORY,
                         "the packed weights take %" PRId64
                         " bytes, but the largest buffer of %s has %" PRId64,
                         bytes, ctx->device.name, ctx->device.max_alloc_bytes);
    cldf_binding binding = {.views = whole->views, .view_count = whole->view_count};
    cldf_host_layout host;
    for (size_t slot = 0; slot < whole->view_count; slot++)
        if (whole->views[slot] == weights) {
            binding.slots[slot] = whole->slots[slot];
            binding.has_host_memory = whole->slots[slot].kind == CLDF_MEMORY_HOST;
        }
    CLDF_TRY(cldf_host_lay_out(&ctx->device, &binding, &host));
    CLDF_TRY(CLDF_BACKEND(ctx->backend, allocate, (size_t)bytes, NULL, false,
                          &binding.slots[CLDF_PACKED_SLOT]));
    plan->packed = binding.slots[CLDF_PACKED_SLOT];
    launch.done = NULL;
    bool started = false;
    CLDF_TRY(cldf_launch_submit(ctx, &launch, plan->recording->packing, &binding, &host, &started));
    return CLDF_BACKEND(ctx->backend, finish, &launch);
}

cldf_status cldf_plan_create(const cldf_context *ctx, const cldf_request *request,
                             const cldf_binding *binding, const cldf_path *path,
                             cldf_recording *recording, const cldf_launch *launch)
{
    cldf_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a plan");
    *plan = (cldf_plan){ctx, path, recording, .view_count = request->view_count};
    cldf_recording_retain(recording);
    for (size_t slot = 0; slot < request->view_count; slot++)
        plan->views[slot] = *request->views[slot];
    const cldf_view *packed = launch->flags & CLDF_PACK_WEIGHTS ? request->packable : NULL;
    list_tensors(plan, request, packed, false);
    list_tensors(plan, request, packed, true);

    const cldf_status status = recording->packing ? pack(plan, packed, binding, *launch) : CLDF_OK;
    if (status == CLDF_OK)
        *launch->plan = plan;
    else
        cldf_plan_destroy(plan);
    return status;
}

size_t cldf_plan_workspace_size(const cldf_plan *plan)
{
    return plan ? (size_t)plan->recording->scratch_bytes : 0;
}

void cldf_plan_destroy(cldf_plan *plan)
{
    if (!plan)
        return;
    if (plan->packed.size > 0)
        CLDF_BACKEND(plan->ctx->backend, release, &plan->packed);
    cldf_recording_release(plan->recording);
    free(plan);
}

static cldf_status check_launch(const cldf_plan *plan, const cldf_launch *launch)
{
    if (launch->flags)
        return cldf_invalid("launch.flags is 0x%x, but a plan keeps those that it was made with",
                            launch->flags);
    if (launch->path)
        return cldf_invalid("launch.path is \"%s\", but a plan keeps its own, \"%s\"", launch->path,
                            plan->path->name);
    if (launch->plan)
        return cldf_invalid("launch.plan is set, but only an operator's function makes a plan");
    if (launch->workspace && launch->workspace->size < cldf_plan_workspace_size(plan))
        return cldf_fail(CLDF_ERROR_SCRATCH,
                         "launch.workspace has %zu bytes, but the plan needs %zu",
                         launch->workspace->size, cldf_plan_workspace_size(plan));
    return CLDF_BACKEND(plan->ctx->backend, check_launch, launch);
}

static cldf_status check_count(const cldf_plan *plan, const cldf_tensor *const *tensors,
                               size_t count)
{
    if (!tensors)
        return cldf_invalid("tensors is NULL");
    if (count == plan->tensor_count)
        return CLDF_OK;
    char names[CLDF_MESSAGE_SIZE / 2] = "";
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                       plan->views[plan->slot_of[i]].name);
    }
    return cldf_invalid("count is %zu, but the plan takes %zu tensors: %s", count,
                        plan->tensor_count, names);
}

static cldf_status parse_tensor(const cldf_tensor *tensor, const cldf_view *planned,
                                cldf_view *view)
{
    CLDF_TRY(cldf_view_require(tensor, planned->name,
                               planned->is_result ? CLDF_RESULT : CLDF_OPERAND, view));
    if (view->dtype != planned->dtype)
        return cldf_invalid("%s has type %s, expected %s", view->name, cldf_dtype_name(view->dtype),
                            cldf_dtype_name(planned->dtype));
    CLDF_TRY(cldf_view_expect_shape(view, planned->rank, planned->shape));
    if (memcmp(view->stride, planned->stride, sizeof view->stride) != 0)
        return cldf_invalid("%s has strides %s, expected %s", view->name,
                            cldf_shape_format(view->rank, view->stride).text,
                            cldf_shape_format(view->rank, planned->stride).text);
    return CLDF_OK;
}

static cldf_status does_not_fit(size_t index)
{
    return cldf_invalid("tensors[%zu] does not fit the plan: %s", index, cldf_last_error());
}

/* Binding may have lowered an alignment. */
static cldf_status check_alignments(const cldf_plan *plan, const cldf_view *views)
{
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const cldf_view *view = &views[plan->slot_of[i]], *planned = &plan->views[plan->slot_of[i]];
        if (view->count == 0 || view->alignment >= planned->alignment)
            continue;
        cldf_set_error("%s is aligned to %d bytes, expected %d; make the plan with a memory.offset "
                       "of %d to allow that",
                       view->name, view->alignment, planned->alignment, view->alignment);
        return does_not_fit(i);
    }
    return CLDF_OK;
}

cldf_status cldf_plan_run(const cldf_plan *plan, const cldf_tensor *const *tensors, size_t count,
                          const cldf_launch *launch)
{
    if (!plan)
        return cldf_invalid("plan is NULL");
    cldf_launch known;
    CLDF_TRY(cldf_launch_parse(launch, &known));
    CLDF_TRY(check_launch(plan, &known));
    CLDF_TRY(check_count(plan, tensors, count));

    cldf_view views[CLDF_MAX_TENSORS], absent = {0}, *by_slot[CLDF_MAX_TENSORS];
    for (size_t slot = 0; slot < plan->view_count; slot++)
        by_slot[slot] = &absent;
    for (size_t i = 0; i < count; i++) {
        const size_t slot = plan->slot_of[i];
        by_slot[slot] = &views[slot];
        if (parse_tensor(tensors[i], &plan->views[slot], &views[slot]) != CLDF_OK)
            return does_not_fit(i);
    }

    const cldf_context *ctx = plan->ctx;
    cldf_binding binding;
    cldf_host_layout host;
    CLDF_TRY(cldf_bind(ctx->backend, &known, by_slot, plan->view_count, &binding));
    if (binding.has_host_memory)
        CLDF_TRY(cldf_host_lay_out(&ctx->device, &binding, &host));
    CLDF_TRY(check_alignments(plan, views));
    binding.slots[CLDF_PACKED_SLOT] = plan->packed;
    bool started = false;
    CLDF_TRY(cldf_launch_submit(ctx, &known, plan->recording, &binding, &host, &started));
    cldf_launch_report(&known, plan->path, plan->recording);
    return CLDF_OK;
}
