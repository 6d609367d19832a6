/* The public functions of DCNv3 and DCNv4: validation, and where their samples lie. */
#include "base/arith.h"
#include "base/growable.h"
#include "ops/aggregation.h"

#include <inttypes.h>
#include <math.h>

typedef struct parsed {
    cldf_dcn op;
    cldf_sliding window;
    int64_t points, shape[4]; /* shape is the output's. */
    bool packed;
    cldf_aggregation_problem problem;
} parsed;

static cldf_status parse_points(parsed *d)
{
    const cldf_dcn *op = &d->op;
    d->points = (int64_t)op->kernel[0] * op->kernel[1];
    if (op->flags & CLDF_DCN_REMOVE_CENTER) {
        if (d->points % 2 == 0 || d->points == 1)
            return cldf_invalid("removing the centre needs an odd kernel larger than 1, but kernel "
                                "is (%d, %d)",
                                op->kernel[0], op->kernel[1]);
        d->points--;
    }
    return cldf_sampler_check_row(d->shape[3], d->points);
}

static cldf_status parse_shape(const cldf_dcn *given, parsed *d)
{
    const cldf_dcn *op = &d->op;
    cldf_view *input = &d->problem.input;
    CLDF_TRY(
        cldf_growable_copy(&d->op, sizeof d->op, CLDF_SIZE_THROUGH(cldf_dcn, mask), given, "op"));
    if (op->flags &
        ~(uint32_t)(CLDF_DCN_REMOVE_CENTER | CLDF_DCN_PACKED | CLDF_ZERO_SLOPE_AT_MINUS_ONE))
        return cldf_invalid("op.flags is 0x%x, which has unknown bits", op->flags);
    if (op->reserved)
        return cldf_invalid("op.reserved is %d; it must be 0", op->reserved);
    if (!isfinite((float)op->offset_scale))
        return cldf_invalid("offset_scale is %g; it must be finite", op->offset_scale);
    CLDF_TRY(cldf_view_require(op->input, "input", CLDF_OPERAND, input));
    if (input->rank != 4)
        return cldf_invalid("input has shape %s, expected (N, H, W, channels)",
                            cldf_shape_format(input->rank, input->shape).text);
    if (op->groups < 1 || input->shape[3] < 1 || input->shape[3] % op->groups != 0)
        return cldf_invalid("groups is %d, which does not divide the input's %" PRId64
                            " channels into groups of at least 1",
                            op->groups, input->shape[3]);
    const int64_t kernel[2] = {op->kernel[0], op->kernel[1]};
    CLDF_TRY(cldf_sliding_parse(&op->window, 2, input->shape + 1, kernel, (cldf_window_rules){0},
                                &d->window));
    CLDF_TRY(cldf_sampler_check_window(&d->window));
    d->packed = (op->flags & CLDF_DCN_PACKED) != 0;
    d->shape[0] = input->shape[0];
    d->shape[1] = d->window.out[1];
    d->shape[2] = d->window.out[2];
    d->shape[3] = input->shape[3];
    return parse_points(d);
}

static cldf_status parse_offsets(parsed *d)
{
    cldf_aggregation_problem *p = &d->problem;
    const int64_t samples = d->op.groups * d->points;
    int64_t shape[4] = {d->shape[0], d->shape[1], d->shape[2], samples};
    CLDF_TRY(cldf_view_require(d->op.offset, "offset", CLDF_OPERAND, &p->offset));
    if (d->packed && d->op.mask)
        return cldf_invalid("mask is given, but with CLDF_DCN_PACKED it is part of offset");
    CLDF_TRY(d->packed ? cldf_view_parse(NULL, "mask", CLDF_OPERAND, &p->mask)
                       : cldf_view_require(d->op.mask, "mask", CLDF_OPERAND, &p->mask));
    CLDF_TRY(cldf_view_expect_shape(&p->mask, 4, shape));
    shape[3] = d->packed ? cldf_max(3 * samples, p->offset.shape[3]) : 2 * samples;
    CLDF_TRY(cldf_view_expect_shape(&p->offset, 4, shape));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->offset, &p->input));
    return cldf_view_expect_coordinate_dtype(&p->mask, &p->input);
}

static cldf_status parse_grads(const cldf_dcn_grads *grads, parsed *d)
{
    cldf_aggregation_problem *p = &d->problem;
    cldf_dcn_grads known;
    CLDF_TRY(cldf_growable_copy(&known, sizeof known, CLDF_SIZE_THROUGH(cldf_dcn_grads, mask),
                                grads, "grads"));
    if (known.reserved)
        return cldf_invalid("grads.reserved is %u; it must be 0", known.reserved);
    CLDF_TRY(cldf_view_parse_gradient(known.input, "grads.input", &p->input, &p->grad_input));
    CLDF_TRY(cldf_view_parse_gradient(known.offset, "grads.offset", &p->offset, &p->grad_offset));
    CLDF_TRY(cldf_view_parse_gradient(known.mask, "grads.mask", &p->mask, &p->grad_mask));
    if (d->packed && p->grad_offset.count > 0) {
        const int64_t used = 3 * d->points * d->op.groups;
        cldf_view *tail = &p->unused_gradient;
        *tail = p->grad_offset;
        tail->span = cldf_view_at(tail, used * tail->stride[3]);
        tail->count = tail->count / tail->shape[3] * (tail->shape[3] - used);
        tail->shape[3] -= used;
    }
    return CLDF_OK;
}

/* Along the view's last axis a group takes per_group numbers and a point per_point, and the first
 * point's slowest coordinate is number `first`. Pairs are (dx, dy), so the next lies before it. */
static cldf_points points_of(const cldf_view *view, int64_t per_group, int per_point, int64_t first)
{
    const int64_t step = view->stride[3];
    cldf_points points = cldf_points_of_view(view, first * step);
    points.stride = (cldf_point_strides){.image = view->stride[0],
                                         .out = {0, view->stride[1], view->stride[2]},
                                         .group = per_group * step,
                                         .point = per_point * step,
                                         .axis = -step};
    return points;
}

static void describe_sampling(parsed *d)
{
    cldf_aggregation_problem *p = &d->problem;
    const int64_t n = d->points, offsets = (d->packed ? 3 : 2) * n;
    const int64_t masks = d->packed ? 3 * n : n, first_mask = d->packed ? 2 * n : 0;
    p->sampler = (cldf_sampler){
        .open_border = (d->op.flags & CLDF_ZERO_SLOPE_AT_MINUS_ONE) != 0,
        .dtype = p->input.dtype,
        .images = d->shape[0],
        .groups = d->op.groups,
        .offset = points_of(&p->offset, offsets, 2, 1),
        .mask = points_of(d->packed ? &p->offset : &p->mask, masks, 1, first_mask),
        .grad_offset = points_of(&p->grad_offset, offsets, 2, 1),
        .grad_mask = points_of(d->packed ? &p->grad_offset : &p->grad_mask, masks, 1, first_mask),
    };
    p->sampler.anchor = cldf_anchor_for_dcn(&d->window, (d->op.flags & CLDF_DCN_REMOVE_CENTER) != 0,
                                            d->op.offset_scale == 0 ? 1 : d->op.offset_scale,
                                            p->input.dtype, &p->sampler.geometry.anchor);
    cldf_sampler_finish(&p->sampler);
}

static cldf_image image_of(const cldf_view *view, int64_t groups)
{
    return cldf_image_of_view(view, 3, groups);
}

static cldf_status run(cldf_context *ctx, const cldf_dcn *op, const cldf_tensor *output,
                       const cldf_dcn_grads *grads, const cldf_launch *launch)
{
    parsed d = {0};
    cldf_aggregation_problem *p = &d.problem;
    CLDF_TRY(parse_shape(op, &d));
    CLDF_TRY(cldf_view_expect_float(&p->input));
    CLDF_TRY(parse_offsets(&d));
    CLDF_TRY(cldf_view_require_output(output, grads != NULL, &p->output));
    CLDF_TRY(cldf_view_expect_shape(&p->output, 4, d.shape));
    CLDF_TRY(cldf_view_expect_dtype(&p->output, &p->input));
    if (grads)
        CLDF_TRY(parse_grads(grads, &d));
    describe_sampling(&d);
    p->image_of = image_of;
    return cldf_aggregation_dispatch(ctx, &cldf_dcn_paths, grads ? CLDF_BACKWARD : CLDF_FORWARD, p,
                                     launch);
}

cldf_status cldf_dcn_shape(const cldf_dcn *op, cldf_tensor *output)
{
    parsed d = {0};
    CLDF_TRY(parse_shape(op, &d));
    return cldf_tensor_set_shape(output, 4, d.shape);
}

cldf_status cldf_dcn_forward(cldf_context *ctx, const cldf_dcn *op, const cldf_tensor *output,
                             const cldf_launch *launch)
{
    return run(ctx, op, output, NULL, launch);
}

cldf_status cldf_dcn_backward(cldf_context *ctx, const cldf_dcn *op, const cldf_tensor *grad_output,
                              const cldf_dcn_grads *grads, const cldf_launch *launch)
{
    return grads ? run(ctx, op, grad_output, grads, launch) : cldf_invalid("grads is NULL");
}
