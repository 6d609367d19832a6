#include "verify/stage.h"

#include "backend/opencl/error.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "verify/allocate.h"
#include "verify/compare.h"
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

size_t verify_stage_offset(const verify_problem *problem, int slot)
{
    const cldf_tensor *view = &problem->tensors[slot].view;
    return (size_t)(problem->test.shift - layout_span(view).begin) *
           (size_t)cldf_dtype_size(view->dtype);
}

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
        region->origin = region->begin + guard + (int64_t)verify_stage_offset(stage->problem, slot);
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

static cldf_status add_buffer(verify_stage *stage, cl_context context, int64_t begin, int64_t end)
{
    cl_int code;
    cl_mem handle = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                   (size_t)(end - begin), stage->initial + begin, &code);
    CLDF_TRY(cldf_opencl_check(code, "allocating the case's tensors"));
    stage->buffers[stage->buffer_count++] = (struct verify_buffer){handle, begin, end - begin};
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (region->begin >= begin && region->end <= end && region->begin < region->end)
            stage->tensors[slot].memory =
                (cldf_memory){.buffer = handle, .offset = (size_t)(region->origin - begin)};
    }
    return CLDF_OK;
}

cldf_status verify_stage_create(const verify_session *session, const verify_problem *problem,
                                verify_stage *stage)
{
    const bool exact = session->profile & VERIFY_EXACT_BUFFERS;
    *stage = (verify_stage){.problem = problem};
    place_regions(stage, exact ? 0 : GUARD_BYTES);
    stage->initial = verify_allocate(stage->size, 1);
    stage->fetched = verify_allocate(stage->size, 1);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const struct verify_region *region = &stage->regions[slot];
        if (region->begin == region->end)
            continue;
        write_region(stage, slot);
        if (exact)
            CLDF_TRY(add_buffer(stage, session->context, region->begin, region->end));
    }
    return exact || stage->size == 0 ? CLDF_OK
                                     : add_buffer(stage, session->context, 0, stage->size);
}

void verify_stage_free(verify_stage *stage)
{
    for (int i = 0; i < stage->buffer_count; i++)
        clReleaseMemObject(stage->buffers[i].handle);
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
    for (const struct verify_buffer *b = stage->buffers; b < stage->buffers + stage->buffer_count;
         b++)
        CLDF_TRY(
            cldf_opencl_check(clEnqueueWriteBuffer(queue, b->handle, CL_TRUE, 0, (size_t)b->size,
                                                   stage->initial + b->begin, 0, NULL, NULL),
                              "writing the case's tensors"));
    return CLDF_OK;
}

cldf_status verify_stage_fetch(verify_stage *stage, cl_command_queue queue)
{
    for (const struct verify_buffer *b = stage->buffers; b < stage->buffers + stage->buffer_count;
         b++)
        CLDF_TRY(
            cldf_opencl_check(clEnqueueReadBuffer(queue, b->handle, CL_TRUE, 0, (size_t)b->size,
                                                  stage->fetched + b->begin, 0, NULL, NULL),
                              "waiting for the results"));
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
