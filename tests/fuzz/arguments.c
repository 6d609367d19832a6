/* Argument validation and planning, with no driver. The input chooses a sound call of any operator,
 * and then spoils some of its settings and tensors. The call is refused with a message, or else
 * stays in its buffers. */
#include "fuzz.h"

#include "../stub_backend.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "verify/case_list.h"
#include "verify/layout.h"
#include "verify/problem.h"

#include <string.h>

static const uint8_t *next, *end;
static size_t buffer_sizes[VERIFY_SLOT_COUNT];

static int take_byte(void)
{
    return next < end ? *next++ : 0;
}

/* Mostly a little above least, and sometimes beside a power of two of either sign. */
static int64_t take(int least)
{
    const int byte = take_byte();
    if (byte < 192)
        return least + byte % 8;
    const uint64_t value = (UINT64_C(1) << (byte - 192)) + (uint64_t)(take_byte() % 3) - 1;
    return (int64_t)(take_byte() < 224 ? value : -value);
}

static void spoil(cldf_tensor *tensor)
{
    const int field = take_byte() % 8, axis = take_byte() % CLDF_MAX_RANK;
    const int64_t value = take(-1);
    uint32_t *const words[] = {&tensor->dtype, &tensor->rank, &tensor->flags};
    size_t *const sizes[] = {&tensor->memory.offset, &tensor->memory.size};
    if (field < 3) {
        *words[field] = (uint32_t)value;
    } else if (field < 5) {
        *sizes[field - 3] = (size_t)value;
    } else if (field == 5) {
        tensor->shape[axis] = value;
    } else if (field == 6) {
        tensor->flags = CLDF_TENSOR_STRIDED;
        tensor->strides[axis] = value;
    } else {
        tensor->memory.buffer = (cl_mem)&buffer_sizes[take_byte() % VERIFY_SLOT_COUNT];
    }
}

/* Changes one number of the case. Unless `freely`, it stays within what the grammar allows. */
static void change_setting(verify_case *test, bool freely)
{
    const verify_field *field = &verify_fields[1];
    for (int steps = take_byte(); steps > 0; steps--)
        field = field[1].name ? field + 1 : &verify_fields[1];
    int64_t *values = (int64_t *)((char *)test + field->offset);
    int64_t *chosen = &values[(size_t)take_byte() % (field->size / sizeof *values)];
    const int64_t value = take((int)field->least - freely);
    if (field->kind == VERIFY_REAL)
        *(double *)values = (double)value / 2;
    else if (field->kind == VERIFY_SWITCH)
        *chosen = value & 1;
    else if (field->kind != VERIFY_WORD)
        *chosen = freely ? value : cldf_clamp(value, field->least, INT32_MAX);
}

/* Gives each tensor a buffer of its own, and perhaps spoils it or leaves it out. */
static void take_tensors(verify_problem *problem)
{
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        verify_tensor *tensor = &problem->tensors[slot];
        const double bytes =
            (double)tensor->view.memory.offset + 8 * (double)layout_span(&tensor->view).end;
        buffer_sizes[slot] = bytes < 0x1p36 ? (size_t)bytes + 8 : (size_t)1 << 36;
        tensor->view.memory.buffer = (cl_mem)&buffer_sizes[slot];
        tensor->used &= take_byte() < 248;
        while (take_byte() >= 240)
            spoil(&tensor->view);
    }
}

/* In floating point, which cannot overflow, and is exact for anything that fits a buffer. */
static void require_inside_buffer(const cldf_tensor *tensor)
{
    REQUIRE(tensor->rank <= CLDF_MAX_RANK && tensor->dtype < CLDF_DTYPE_COUNT);
    const double element = cldf_dtype_size(tensor->dtype);
    double low = (double)tensor->memory.offset, high = low + element, dense = 1;
    for (int axis = (int)tensor->rank - 1; axis >= 0; axis--) {
        REQUIRE(tensor->shape[axis] >= 0);
        if (tensor->shape[axis] == 0)
            return;
        const double stride = tensor->flags ? (double)tensor->strides[axis] : dense;
        *(stride < 0 ? &low : &high) += stride * element * (double)(tensor->shape[axis] - 1);
        dense *= (double)tensor->shape[axis];
    }
    REQUIRE(low >= 0 && high <= (double)*(const size_t *)tensor->memory.buffer);
}

/* One context serves every input, so that each program's source is put together once. */
static cldf_context take_context(void)
{
    static verify_session session;
    cldf_device device = stub_device(take_byte() % CLDF_FAMILY_COUNT);
    REQUIRE(session.ctx || stub_open(&device, &session) == CLDF_OK);
    device.nvidia_capability = device.family == CLDF_FAMILY_NVIDIA ? 90 : 0;
    device.max_group_size = 64 << take_byte() % 5;
    device.local_bytes = 16384 << take_byte() % 3;
    device.max_alloc_bytes = device.global_bytes;
    cldf_context ctx = *session.ctx;
    ctx.device = device;
    ctx.recordings = NULL;
    return ctx;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    next = data;
    end = data + size;
    const int kind = take_byte() | take_byte() << 8;
    verify_case test = verify_random_case(kind, take_byte());
    cldf_context ctx = take_context();
    const cldf_launch launch =
        CLDF_INIT(cldf_launch, .flags = CLDF_PREPARE_ONLY | take_byte() % 4,
                  .path = cldf_path_name((int32_t)test.op, take_byte() % 16));
    const cldf_direction direction = take_byte() % 2;
    while (take_byte() >= 128)
        change_setting(&test, false);
    verify_problem problem;
    if (verify_problem_describe(&test, &problem) != CLDF_OK)
        return 0;
    while (take_byte() >= 224)
        change_setting(&problem.test, true);
    take_tensors(&problem);

    cldf_set_error("%s", "");
    REQUIRE(verify_problem_shape(&problem, &(cldf_tensor){0}) == CLDF_OK || *cldf_last_error());
    cldf_set_error("%s", "");
    if (verify_problem_call(&problem, &ctx, NULL, direction, &launch) != CLDF_OK) {
        REQUIRE(cldf_last_error()[0] != '\0');
        return 0;
    }
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (verify_slot_is_touched(&problem, slot, direction))
            require_inside_buffer(&problem.tensors[slot].view);
    return 0;
}
