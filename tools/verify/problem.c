#include "verify/problem.h"

#include "base/dtype.h"
#include "operators/operator.h"
#include "verify/allocate.h"
#include "verify/layout.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HOST_ELEMENTS = 1 << 26, MAX_SHIFT = 4096, MAX_UNITS = 4096 };

const char *const verify_direction_names[] = {"forward", "backward"};
const char *const verify_slot_roles[] = {"input",     "offset",      "mask",        "weight",
                                         "bias",      "residual",    "grad_output", "indices",
                                         "output",    "indices",     "grad_input",  "grad_offset",
                                         "grad_mask", "grad_weight", "grad_bias"};

const char *verify_slot_name(const verify_problem *problem, int slot)
{
    const verify_operand *operands = verify_operator_of(problem)->operands;
    const char *name = slot <= VERIFY_BIAS         ? operands[slot].name
                       : slot >= VERIFY_GRAD_INPUT ? operands[slot - VERIFY_GRAD_INPUT].gradient
                                                   : NULL;
    return name ? name : verify_slot_roles[slot];
}

bool verify_slot_is_touched(const verify_problem *problem, int slot, cldf_direction direction)
{
    const bool forward = slot <= VERIFY_RESIDUAL || slot == VERIFY_OUTPUT || slot == VERIFY_INDICES;
    const bool both = slot < VERIFY_BIAS && !verify_operator_of(problem)->selects;
    return problem->tensors[slot].used && (both || forward == (direction == CLDF_FORWARD));
}

void verify_declare(verify_problem *problem, verify_slot slot, const int64_t *spatial,
                    const int64_t *leading, size_t leading_count)
{
    const verify_case *test = &problem->test;
    verify_tensor *tensor = &problem->tensors[slot];
    const bool is_index = slot == VERIFY_INDICES || slot == VERIFY_GIVEN_INDICES;
    tensor->view.dtype = (uint32_t)(is_index ? test->indices : test->dtype);
    const bool is_place = slot == VERIFY_OFFSET || (slot == VERIFY_WEIGHT && test->references);
    if ((is_place && test->offset_f32) || (slot == VERIFY_MASK && test->mask_f32) ||
        (slot == VERIFY_BIAS && test->bias_f32))
        tensor->view.dtype = CLDF_F32;
    for (size_t axis = 0; axis < leading_count; axis++)
        tensor->view.shape[tensor->view.rank++] = leading[axis];
    for (int axis = 0; spatial && axis < problem->axes; axis++)
        tensor->view.shape[tensor->view.rank++] = spatial[axis];
    tensor->count = layout_count(&tensor->view);
    tensor->used = true;
}

cldf_status verify_require_divisor(const char *name, int64_t divisor, int64_t channels)
{
    if (channels % divisor == 0)
        return CLDF_OK;
    return cldf_invalid("%s is %" PRId64 ", which does not divide the %" PRId64 " channels", name,
                        divisor, channels);
}

static cldf_status check_common_fields(const verify_case *test)
{
    if (test->dtype == VERIFY_NO_INDICES ||
        (!verify_operators[test->op]->selects && !cldf_dtype_is_float((uint32_t)test->dtype)))
        return cldf_invalid("the dtype %s does not suit %s", verify_dtype_words[test->dtype],
                            verify_op_name(test->op));
    if (test->op != CLDF_OP_DEFORM_CONV &&
        (verify_case_is_fused(test) || test->bias_f32 || test->grads_f32))
        return cldf_invalid(
            "residual, activation, sigmoid_mask, bias_f32 and grads_f32 do not suit %s",
            verify_op_name(test->op));
    if (test->shift > MAX_SHIFT || test->units > MAX_UNITS)
        return cldf_invalid("shift must be at most %d, and units %d", MAX_SHIFT, MAX_UNITS);
    return verify_require_divisor("groups", test->groups, test->channels);
}

cldf_status verify_problem_describe(const verify_case *test, verify_problem *problem)
{
    *problem = (verify_problem){.test = *test};
    if (test->filters == 0)
        problem->test.filters = test->channels;
    if (verify_case_is_fused(test))
        problem->test.grads = 0;
    CLDF_TRY(check_common_fields(test));
    CLDF_TRY(verify_operator_of(problem)->describe(problem));

    verify_tensor *t = problem->tensors;
    t[VERIFY_GRAD_OUTPUT] = t[VERIFY_OUTPUT];
    for (int slot = VERIFY_INPUT; slot <= VERIFY_BIAS; slot++) {
        t[VERIFY_GRAD_INPUT + slot] = t[slot];
        t[VERIFY_GRAD_INPUT + slot].used = t[slot].view.rank && (problem->test.grads >> slot & 1);
        if (test->op == CLDF_OP_DEFORM_CONV && slot >= VERIFY_WEIGHT)
            t[VERIFY_GRAD_INPUT + slot].view.dtype =
                test->grads_f32 ? CLDF_F32 : (uint32_t)test->dtype;
    }
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        cldf_tensor *view = &t[slot].view;
        if (!view->rank)
            continue;
        verify_draw_strides(problem, slot);
        view->memory.offset = ((size_t)test->shift - (size_t)layout_span(view).begin) *
                              (size_t)cldf_dtype_size(view->dtype);
    }
    return CLDF_OK;
}

cldf_status verify_problem_create(const verify_case *test, verify_problem *problem)
{
    CLDF_TRY(verify_problem_describe(test, problem));
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        if (problem->tensors[slot].count > MAX_HOST_ELEMENTS)
            return cldf_invalid("the case's %s has over %d elements, too many for the reference",
                                verify_slot_name(problem, slot), MAX_HOST_ELEMENTS);
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        problem->tensors[slot].real = verify_allocate(problem->tensors[slot].count, sizeof(double));
        if (slot <= VERIFY_GRAD_OUTPUT)
            verify_draw_values(problem, slot);
    }
    verify_problem_solve(problem);
    return CLDF_OK;
}

void verify_problem_copy(const verify_problem *problem, verify_problem *copy)
{
    *copy = *problem;
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        const verify_tensor *tensor = &problem->tensors[slot];
        copy->tensors[slot].real = verify_allocate(tensor->count, sizeof(double));
        memcpy(copy->tensors[slot].real, tensor->real, (size_t)tensor->count * sizeof(double));
    }
}

void verify_problem_free(verify_problem *problem)
{
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++) {
        free(problem->tensors[slot].real);
        problem->tensors[slot].real = NULL;
    }
}

void verify_problem_solve(verify_problem *problem)
{
    for (int slot = VERIFY_OUTPUT; slot < VERIFY_SLOT_COUNT; slot++)
        memset(problem->tensors[slot].real, 0,
               (size_t)problem->tensors[slot].count * sizeof(double));
    verify_operator_of(problem)->solve(problem);
}

static const cldf_tensor *const *list_views(const verify_problem *problem,
                                            const cldf_tensor **views)
{
    for (int slot = 0; slot < VERIFY_SLOT_COUNT; slot++)
        views[slot] = problem->tensors[slot].used ? &problem->tensors[slot].view : NULL;
    return views;
}

cldf_status verify_problem_call(const verify_problem *problem, cldf_context *ctx,
                                const cldf_tensor *const *tensors, cldf_direction direction,
                                const cldf_launch *launch)
{
    const cldf_tensor *own[VERIFY_SLOT_COUNT];
    return verify_operator_of(problem)->call(
        problem, ctx, tensors ? tensors : list_views(problem, own), direction, launch);
}

cldf_status verify_problem_shape(const verify_problem *problem, cldf_tensor *output)
{
    const cldf_tensor *own[VERIFY_SLOT_COUNT];
    return verify_operator_of(problem)->shape(problem, list_views(problem, own), output);
}
