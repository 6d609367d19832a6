#include "verify/stage.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "verify/allocate.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    GUARD_BYTES = 1024,
    NAN_BYTE = 0xff,
    LARGE_BYTE = 0x7e, /* As an integer, it wins nearly every maximum and is a rare index. */
    NUMBER_BYTE = 0x3c
};

static void place_regions(verify_stage *stage, int64_t guard)
{
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const verify_tensor *tensor = &stage->problem->tensors[slot];
        struct verify_region *region = &stage->regions[slot];
        region->begin = region->origin = region->end = stage->size;
        stage->tensors[slot] = tensor->view;
        stage->arguments[slot] = tensor->used ? &stage->tensors[slot] : NULL;
        if (!tensor->used || tensor->count == 0)
            continue;
        const int64_t size = cldf_dtype_size(tensor->view.dtype);
        const layout_range span = layout_span(&tensor->view);
        region->origin = region->begin + guard + (int64_t)tensor->view.memory.offset;
        region->end = cldf_round_up(region->origin + span.end * size + guard, guard ? guard : 1);
        stage->size = region->end;
    }
}

static void write_region(verify_stage *stage, int slot)
{
    const verify_tensor *tensor = &stage->problem->tensors[slot];
    const struct verify_region *region = &stage->regions[slot];
    const uint32_t dtype = tensor->view.dtype;
    const int size = cldf_dtype_size(dtype);
    const int poison = cldf_dtype_is_float(dtype) ? NAN_BYTE : LARGE_BYTE;
    memset(stage->initial + region->begin, verify_slot_is_result(slot) ? NUMBER_BYTE : poison,
           (size_t)(region->end - region->begin));
    layout_cursor at = {0};
    for (int64_t i = 0; i < tensor->count; i++, layout_advance(&tensor->view, &at)) {
        char *element = stage->initial + region->origin + at.offset * size;
        if (verify_slot_is_result(slot))
            memset(element, poison, (size_t)size);
        else if (cldf_dtype_is_float(dtype))
            scalar_store(dtype, element, tensor->real[i]);
        else
            scalar_store_integer(dtype, element, tensor->integer[i]);
    }
}

static cldf_status add_buffer(verify_stage *stage, int64_t begin, int64_t end)
{
    cldf_memory memory;
    CLDF_TRY(VERIFY_DEVICE(stage->session, allocate, (size_t)(end - begin), NULL, false, &memory));
    stage->buffers[stage->buffer_count++] = (struct verify_buffer){memory, begin, end - begin};
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (region->begin >= begin && region->end <= end && region->begin < region->end)
            stage->tensors[slot].memory = verify_memory_at(memory, region->origin - begin);
    }
    return CLDF_OK;
}

cldf_status verify_stage_create(const verify_session *session, const verify_problem *problem,
                                verify_stage *stage)
{
    const bool exact = session->profile & VERIFY_EXACT_BUFFERS;
    *stage = (verify_stage){.session = session, .problem = problem};
    place_regions(stage, exact ? 0 : GUARD_BYTES);
    stage->initial = verify_allocate(stage->size, 1);
    stage->fetched = verify_allocate(stage->size, 1);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (region->begin == region->end)
            continue;
        write_region(stage, slot);
        if (exact)
            CLDF_TRY(add_buffer(stage, region->begin, region->end));
    }
    if (!exact && stage->size)
        CLDF_TRY(add_buffer(stage, 0, stage->size));
    return verify_stage_reset(stage, session->queue);
}

void verify_stage_free(verify_stage *stage)
{
    for (int i = 0; i < stage->buffer_count; i++)
        VERIFY_DEVICE(stage->session, release, &stage->buffers[i].memory);
    free(stage->initial);
    free(stage->fetched);
    *stage = (verify_stage){0};
}

cldf_status verify_stage_call(const verify_stage *stage, cldf_context *ctx,
                              cldf_direction direction, const cldf_launch *launch)
{
    return verify_problem_call(stage->problem, ctx, stage->arguments, direction, launch);
}

cldf_status verify_stage_reset(verify_stage *stage, cl_command_queue queue)
{
    cldf_launch launch = stage->session->launch;
    launch.queue = queue;
    for (const struct verify_buffer *b = stage->buffers; b < stage->buffers + stage->buffer_count;
         b++)
        CLDF_TRY(VERIFY_DEVICE(stage->session, write, &launch, &b->memory,
                               stage->initial + b->begin, (size_t)b->size));
    return CLDF_OK;
}

cldf_status verify_stage_fetch(verify_stage *stage, cl_command_queue queue)
{
    cldf_launch launch = stage->session->launch;
    launch.queue = queue;
    for (const struct verify_buffer *b = stage->buffers; b < stage->buffers + stage->buffer_count;
         b++)
        CLDF_TRY(VERIFY_DEVICE(stage->session, read, &launch, stage->fetched + b->begin, &b->memory,
                               (size_t)b->size));
    return CLDF_OK;
}

/* Copies a result's elements, and not its gaps, from the fetched image. */
static void accept_result(const verify_stage *stage, int slot, char *image)
{
    const verify_tensor *tensor = &stage->problem->tensors[slot];
    const int size = cldf_dtype_size(tensor->view.dtype);
    layout_cursor at = {0};
    for (int64_t i = 0; i < tensor->count; i++, layout_advance(&tensor->view, &at)) {
        const int64_t byte = stage->regions[slot].origin + at.offset * size;
        memcpy(image + byte, stage->fetched + byte, (size_t)size);
    }
}

static void check_untouched(const verify_stage *stage, int slot, const char *expected,
                            verify_verdict *verdict)
{
    const struct verify_region *region = &stage->regions[slot];
    int64_t byte = region->begin;
    if (memcmp(expected + byte, stage->fetched + byte, (size_t)(region->end - byte)) == 0)
        return;
    while (expected[byte] == stage->fetched[byte])
        byte++;
    verify_fault(verdict, "a stray write changed byte %" PRId64 " from the start of %s",
                 byte - region->origin, verify_slot_name(stage->problem, slot));
}

void verify_stage_check(const verify_stage *stage, unsigned calls, verify_verdict *verdict)
{
    char *expected = verify_allocate(stage->size, 1);
    memcpy(expected, stage->initial, (size_t)stage->size);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        if (verify_slot_is_result(slot) && stage->arguments[slot] &&
            (calls >> verify_slot_direction(slot) & 1)) {
            verify_compare(stage->problem, slot, stage->fetched + stage->regions[slot].origin,
                           verdict);
            accept_result(stage, slot, expected);
        }
        check_untouched(stage, slot, expected, verdict);
    }
    free(expected);
}
