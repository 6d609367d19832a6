#include "runtime/call.h"

#include "base/arith.h"

#include <inttypes.h>

static const char scratch_name[] = "scratch", packed_name[] = "packed weights";

cldf_span cldf_call_scratch(cldf_call *call, int64_t bytes)
{
    const int64_t start = cldf_round_up(call->scratch_used, CLDF_SCRATCH_ALIGNMENT);
    const int64_t end = cldf_add_sat(start, bytes);
    if (end > call->scratch_limit) {
        if (call->status == CLDF_OK)
            call->status = cldf_fail(CLDF_ERROR_SCRATCH,
                                     "the call needs at least %" PRId64 " bytes of scratch", end);
        return (cldf_span){0};
    }
    call->scratch_used = end;
    call->recording->scratch_bytes = cldf_max(call->recording->scratch_bytes, end);
    return (cldf_span){scratch_name, start};
}

cldf_span cldf_call_packed(cldf_call *call, int64_t bytes)
{
    if (!call->packed_view)
        return cldf_call_scratch(call, bytes);
    const int64_t start = cldf_round_up(call->recording->packed_bytes, CLDF_SCRATCH_ALIGNMENT);
    call->recording->packed_bytes = cldf_add_sat(start, bytes);
    return (cldf_span){packed_name, start};
}

int64_t cldf_call_scratch_left(const cldf_call *call)
{
    return call->scratch_limit - cldf_round_up(call->scratch_used, CLDF_SCRATCH_ALIGNMENT);
}

cldf_choice cldf_call_choice(const cldf_call *call, const cldf_knob *knob)
{
    return cldf_tuning_get(call->tuning, call->device, knob);
}

int cldf_call_group_size(const cldf_call *call, int wanted)
{
    return (int)cldf_pow2_floor(cldf_min(wanted, call->device->max_group_size));
}

cldf_grid cldf_grid_over(int64_t items, int group_size)
{
    return CLDF_GRID(group_size, cldf_ceil_div(items, group_size), 1, 1);
}

static cldf_place place_of(const cldf_call *call, cldf_span span)
{
    if (span.owner == scratch_name)
        return (cldf_place){CLDF_SCRATCH_SLOT, span.offset};
    if (span.owner == packed_name)
        return (cldf_place){CLDF_PACKED_SLOT, span.offset};
    for (size_t slot = 0; slot < call->view_count; slot++)
        if (span.owner == call->views[slot]->name && call->views[slot]->count > 0)
            return (cldf_place){(int)slot, span.offset};
    return (cldf_place){CLDF_NULL_SLOT, 0};
}

static int64_t max_groups(const cldf_device *device, int axis, int64_t group_size)
{
    switch (device->grid_limit) {
    case CLDF_GRID_32_BIT_ITEMS:
        return UINT32_MAX / (axis == 0 ? group_size : 1);
    case CLDF_GRID_CUDA:
        return axis == 0 ? INT32_MAX : UINT16_MAX;
    default:
        return INT64_MAX;
    }
}

static cldf_status check_grid(const cldf_device *device, const char *name, cldf_grid grid)
{
    if (grid.group_size > device->max_group_size)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                         "%s needs work-groups of %" PRId64 ", and the device allows %d", name,
                         grid.group_size, device->max_group_size);
    for (int axis = 0; axis < 3; axis++) {
        const int64_t most = max_groups(device, axis, grid.group_size);
        if (grid.groups[axis] > most)
            return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                             "%s needs %" PRId64 " work-groups on axis %d, and the device allows "
                             "%" PRId64,
                             name, grid.groups[axis], axis, most);
    }
    return CLDF_OK;
}

static cldf_status check_args(const cldf_device *device, const char *name, const cldf_arg *args,
                              size_t count)
{
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t size = args[i].span ? 2 * (int64_t)sizeof(int64_t) : (int64_t)args[i].size;
        bytes = cldf_round_up(bytes, cldf_gcd(size, sizeof(int64_t))) + size;
    }
    if (bytes <= device->max_argument_bytes && count <= CLDF_MAX_ARGS)
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                     "%s takes %zu arguments of %" PRId64 " bytes, and the device allows %d bytes",
                     name, count, bytes, device->max_argument_bytes);
}

static cldf_status find_kernel(cldf_call *call, const cldf_spec *spec, const char *name,
                               cldf_grid grid, cldf_kernel *kernel)
{
    cldf_spec whole = *spec;
    if (call->device->check_alignment)
        cldf_define(&whole, "CHECK_ALIGNMENT", 1);
    if (call->device->rusticl_version)
        cldf_define(&whole, "RUSTICL", call->device->rusticl_version);
    CLDF_TRY(cldf_programs_kernel(call->programs, &whole, name, kernel));
    const int cap = call->device->kernel_group_limit;
    const int most = cap ? (int)cldf_min(cap, kernel->max_group_size) : kernel->max_group_size;
    if (grid.group_size <= most)
        return CLDF_OK;
    call->refused_group_size = most;
    return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                     "%s needs work-groups of %" PRId64 ", and the driver allows it %d", name,
                     grid.group_size, most);
}

/* A kernel that reads weights which a plan keeps packed belongs to the packing. */
static cldf_status choose_recording(const cldf_call *call, const char *name, const cldf_arg *args,
                                    size_t arg_count, cldf_recording **recording)
{
    bool reads_weights = false, touches_more = false;
    for (const cldf_arg *arg = args; call->packed_view && arg < args + arg_count; arg++) {
        const char *owner = arg->span ? arg->span->owner : NULL;
        reads_weights |= owner == call->packed_view->name;
        touches_more |= owner && owner != call->packed_view->name && owner != packed_name;
    }
    *recording = call->recording;
    if (!reads_weights)
        return CLDF_OK;
    if (touches_more)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED, "%s reads the weights unpacked", name);
    if (!call->recording->packing)
        CLDF_TRY(cldf_recording_create(&call->recording->packing));
    *recording = call->recording->packing;
    return CLDF_OK;
}

static cldf_status record_kernel(cldf_call *call, const cldf_spec *spec, const char *name,
                                 cldf_grid grid, const cldf_arg *args, size_t arg_count)
{
    cldf_recording *recording;
    cldf_kernel kernel;
    CLDF_TRY(choose_recording(call, name, args, arg_count, &recording));
    CLDF_TRY(check_grid(call->device, name, grid));
    CLDF_TRY(check_args(call->device, name, args, arg_count));
    CLDF_TRY(find_kernel(call, spec, name, grid, &kernel));
    const cldf_command command = {.kind = CLDF_COMMAND_KERNEL,
                                  .name = name,
                                  .kernel = kernel.handle,
                                  .grid = grid,
                                  .first_arg = recording->arg_count,
                                  .arg_count = arg_count};
    for (const cldf_arg *arg = args; arg < args + arg_count; arg++)
        CLDF_TRY(arg->span ? cldf_recording_add_place(recording, place_of(call, *arg->span))
                           : cldf_recording_add_value(recording, arg->value, arg->size));
    return cldf_recording_add_command(recording, &command);
}

void cldf_call_kernel(cldf_call *call, const cldf_spec *spec, const char *name, cldf_grid grid,
                      const cldf_arg *args, size_t arg_count)
{
    if (call->status == CLDF_OK && grid.groups[0] && grid.groups[1] && grid.groups[2])
        call->status = record_kernel(call, spec, name, grid, args, arg_count);
}

void cldf_run_together_since(cldf_call *call, size_t mark)
{
    for (size_t i = mark + 1; i < call->recording->command_count; i++)
        call->recording->commands[i].joins_step = true;
}

static cldf_recorded_matrix matrix_of(const cldf_call *call, const cldf_matrix *matrix)
{
    return (cldf_recorded_matrix){place_of(call, matrix->span), matrix->pitch, matrix->batch_stride,
                                  matrix->transposed};
}

void cldf_call_gemm(cldf_call *call, const cldf_gemm *product)
{
    const cldf_gemm *p = product;
    if (call->status != CLDF_OK || !p->m || !p->n || !p->k || !p->batch)
        return;
    const cldf_command command = {.kind = CLDF_COMMAND_GEMM,
                                  .name = "clblast_gemm",
                                  .gemm = {p->dtype, p->add, p->m, p->n, p->k, p->batch,
                                           matrix_of(call, &p->a), matrix_of(call, &p->b),
                                           matrix_of(call, &p->c)}};
    call->status = cldf_gemm_check_reach(&command.gemm, 0);
    if (call->status == CLDF_OK)
        call->status = cldf_recording_add_command(call->recording, &command);
}
