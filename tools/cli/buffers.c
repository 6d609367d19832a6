#include "measure.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/allocate.h"
#include "verify/layout.h"
#include "verify/scalar.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static int64_t bytes_of(const buffers *held, int slot)
{
    const verify_tensor *tensor = &held->problem.tensors[slot];
    if (!tensor->used || tensor->count == 0 || slot == VERIFY_GIVEN_INDICES)
        return 0;
    return cldf_add_sat(
        cldf_mul_sat(layout_span(&tensor->view).end, cldf_dtype_size(tensor->view.dtype)),
        (int64_t)tensor->view.memory.offset);
}

cldf_status buffers_allocate(const verify_problem *problem, buffers *held)
{
    const cldf_device *device = &session.ctx->device;
    *held = (buffers){.problem = *problem};
    verify_trial_begin(&held->trial, &session, &held->problem, given.path);
    verify_tensor *t = held->problem.tensors;
    int64_t total = 0;
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const int64_t bytes = bytes_of(held, slot);
        total = cldf_add_sat(total, bytes);
        if (bytes > device->max_alloc_bytes || total > device->global_bytes)
            return cldf_fail(CLDF_ERROR_MEMORY,
                             "%s has %" PRId64 " bytes, and the device holds %" PRId64
                             " in a buffer and %" PRId64 " in all",
                             verify_slot_name(problem, slot), bytes, device->max_alloc_bytes,
                             device->global_bytes);
        if (bytes == 0)
            continue;
        CLDF_TRY(
            VERIFY_DEVICE(&session, allocate, (size_t)bytes, NULL, false, &held->memory[slot]));
        held->bytes[slot] = bytes;
        t[slot].view.memory =
            verify_memory_at(held->memory[slot], (int64_t)t[slot].view.memory.offset);
    }
    t[VERIFY_GIVEN_INDICES] = t[VERIFY_INDICES];
    return CLDF_OK;
}

void buffers_release(const buffers *held)
{
    VERIFY_DEVICE(&session, finish, &session.launch);
    verify_trial_end(&held->trial);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (held->bytes[slot])
            VERIFY_DEVICE(&session, release, &held->memory[slot]);
}

/* Noise that is simply added to the undeformed place is the same everywhere. */
static bool depends_on_position(const verify_problem *problem, int slot)
{
    const int64_t pattern = problem->test.offsets;
    const bool noise =
        pattern == VERIFY_NOISE_2 || pattern == VERIFY_NOISE_16 || pattern == VERIFY_ZERO;
    if (slot == VERIFY_WEIGHT)
        return verify_operator_of(problem)->weight != NULL;
    return slot == VERIFY_OFFSET &&
           (!noise || verify_operator_of(problem)->anchor(problem, 0).scaled);
}

int64_t buffers_period(const buffers *held, int slot)
{
    /* One prime each keeps the operands from repeating together. */
    static const int64_t primes[VERIFY_OUTPUT] = {32749, 32719, 32717, 32713, 32707, 32687, 32693};
    const verify_case *test = &held->problem.test;
    const int64_t count =
        held->bytes[slot] / cldf_dtype_size(held->problem.tensors[slot].view.dtype);
    if (!depends_on_position(&held->problem, slot))
        return cldf_min(count, primes[slot]);
    return test->layout <= VERIFY_MIXED && !test->shift ? count / test->batch : count;
}

static double draw(const verify_problem *problem, int slot, int64_t element, rng *random)
{
    if (slot == VERIFY_OFFSET)
        return verify_draw_offset(problem, element, random);
    if (slot == VERIFY_WEIGHT && verify_operator_of(problem)->weight)
        return verify_operator_of(problem)->weight(problem, element);
    if (slot == VERIFY_MASK)
        return rng_uniform(random);
    const int64_t terms =
        slot == VERIFY_WEIGHT ? problem->tensors[slot].count / problem->test.filters : 1;
    return rng_normal(random) / sqrt((double)terms);
}

static cldf_status fill_operand(const buffers *held, int slot)
{
    const verify_problem *problem = &held->problem;
    const verify_tensor *tensor = &problem->tensors[slot];
    const uint32_t dtype = tensor->view.dtype;
    const int64_t size = cldf_dtype_size(dtype), period = buffers_period(held, slot);
    const bool placed = depends_on_position(problem, slot);
    char *block = verify_allocate(period, (size_t)size);
    char *origin = block + (tensor->view.memory.offset - held->memory[slot].offset);
    rng random = {(uint64_t)(problem->test.seed * VERIFY_SLOT_COUNT + slot)};
    layout_cursor at = {0};
    const int64_t images = placed && period * size < held->bytes[slot] ? problem->test.batch : 1;
    for (int64_t i = 0; i < (placed ? tensor->count / images : period);
         i++, layout_advance(&tensor->view, &at)) {
        char *element = placed ? origin + at.offset * size : block + i * size;
        if (cldf_dtype_is_float(dtype))
            scalar_store(dtype, element, draw(problem, slot, i % tensor->count, &random));
        else
            scalar_store_integer(dtype, element, rng_between(&random, 0, 127));
    }
    const cldf_status status =
        verify_session_fill(&session, held->memory[slot], held->bytes[slot], block, period * size);
    free(block);
    return status;
}

cldf_status buffers_fill(const buffers *held)
{
    for (int slot = 0; slot < VERIFY_OUTPUT; slot++)
        if (held->bytes[slot])
            CLDF_TRY(fill_operand(held, slot));
    return CLDF_OK;
}
