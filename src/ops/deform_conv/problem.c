#include "ops/deform_conv/problem.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "base/growable.h"
#include "ops/deform_conv/activation.h"

#include <inttypes.h>

/* These leave room for padding within 31 bits. */
enum { MOST_OUTPUTS = 1 << 23, MOST_WEIGHTS = 1 << 30 };

static cldf_status copy_op(const cldf_deform_conv *given, cldf_deform_conv *op)
{
    CLDF_TRY(
        cldf_growable_copy(op, sizeof *op, CLDF_SIZE_THROUGH(cldf_deform_conv, bias), given, "op"));
    if (op->flags & ~(uint32_t)(CLDF_ZERO_SLOPE_AT_MINUS_ONE | CLDF_CONV_SIGMOID_MASK))
        return cldf_invalid("op.flags is 0x%x, which has unknown bits", op->flags);
    if (op->reserved)
        return cldf_invalid("op.reserved is %u; it must be 0", op->reserved);
    return CLDF_OK;
}

static cldf_status parse_channels(cldf_conv_problem *p)
{
    p->channels = p->input.shape[1];
    p->outputs = p->weight.shape[0];
    p->group_channels = p->weight.shape[1];
    if (p->channels < 1 || p->outputs < 1 || p->group_channels < 1)
        return cldf_invalid("input has shape %s and weight %s; only the batch may be empty",
                            cldf_shape_format(p->input.rank, p->input.shape).text,
                            cldf_shape_format(p->weight.rank, p->weight.shape).text);
    if (p->channels % p->group_channels != 0)
        return cldf_invalid("input has %" PRId64 " channels, which is not a multiple of "
                            "weight.shape[1], the %" PRId64 " channels of one group",
                            p->channels, p->group_channels);
    p->groups = p->channels / p->group_channels;
    if (p->outputs % p->groups != 0)
        return cldf_invalid("weight.shape[0] is %" PRId64 ", which the %" PRId64
                            " weight groups do not divide",
                            p->outputs, p->groups);
    p->group_outputs = p->outputs / p->groups;
    return CLDF_OK;
}

static cldf_status check_limits(const cldf_conv_problem *p)
{
    if (p->outputs > MOST_OUTPUTS || p->weight.count > MOST_WEIGHTS)
        return cldf_invalid("weight has shape %s; the limits are 2^23 outputs and 2^30 weights",
                            cldf_shape_format(p->weight.rank, p->weight.shape).text);
    CLDF_TRY(cldf_sampler_check_row(p->channels, p->taps));
    return cldf_sampler_check_window(&p->window);
}

static cldf_status parse_shape(const cldf_deform_conv *op, cldf_conv_problem *p, int64_t *shape)
{
    *p = (cldf_conv_problem){0};
    CLDF_TRY(cldf_view_require(op->input, "input", CLDF_OPERAND, &p->input));
    CLDF_TRY(cldf_view_require(op->weight, "weight", CLDF_OPERAND, &p->weight));
    const int rank = p->input.rank;
    if (rank < 3 || rank > 5)
        return cldf_invalid("input has shape %s; expected a batch axis, a channel axis and 1 to 3 "
                            "spatial axes",
                            cldf_shape_format(rank, p->input.shape).text);
    if (p->weight.rank != rank)
        return cldf_invalid("weight has shape %s and input %s; they need the same number of axes",
                            cldf_shape_format(p->weight.rank, p->weight.shape).text,
                            cldf_shape_format(rank, p->input.shape).text);
    CLDF_TRY(parse_channels(p));
    CLDF_TRY(cldf_sliding_parse(&op->window, rank - 2, p->input.shape + 2, p->weight.shape + 2,
                                (cldf_window_rules){0}, &p->window));
    p->dtype = p->input.dtype;
    p->images = p->input.shape[0];
    p->taps = cldf_volume(p->window.kernel);
    shape[0] = p->images;
    shape[1] = p->outputs;
    for (int axis = 2; axis < rank; axis++)
        shape[axis] = p->window.out[3 - rank + axis];
    return check_limits(p);
}

cldf_status cldf_conv_parse_shape(const cldf_deform_conv *op, cldf_conv_problem *problem,
                                  int64_t *shape)
{
    cldf_deform_conv known;
    CLDF_TRY(copy_op(op, &known));
    return parse_shape(&known, problem, shape);
}

/* shape is the output's. The wording of two messages is what torchvision's users match on. */
static cldf_status check_points(cldf_conv_problem *p, const int64_t *output_shape)
{
    const int rank = p->input.rank, axes = p->window.axes;
    const int64_t per_group = p->taps * axes;
    int64_t shape[CLDF_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = axis == 1 ? per_group : output_shape[axis];
    if (p->offset.rank != rank)
        return cldf_view_expect_shape(&p->offset, rank, shape);
    if (p->offset.shape[1] == 0 || p->offset.shape[1] % per_group != 0)
        return cldf_invalid("the shape of the offset tensor is %s, but its %" PRId64
                            " channels must be a positive multiple of %" PRId64
                            " (%d coordinates for each of %" PRId64 " taps)",
                            cldf_shape_format(rank, p->offset.shape).text, p->offset.shape[1],
                            per_group, axes, p->taps);
    p->offset_groups = p->offset.shape[1] / per_group;
    if (p->channels % p->offset_groups != 0)
        return cldf_invalid("offset has %" PRId64 " channels, so %" PRId64
                            " offset groups, which do not divide the input's %" PRId64 " channels",
                            p->offset.shape[1], p->offset_groups, p->channels);
    shape[1] = p->offset.shape[1];
    CLDF_TRY(cldf_view_expect_shape(&p->offset, rank, shape));
    shape[1] = p->offset_groups * p->taps;
    if (p->mask.present && p->mask.rank == rank && p->mask.shape[1] != shape[1])
        return cldf_invalid("mask.shape[1] is not valid: mask has shape %s, expected %s",
                            cldf_shape_format(rank, p->mask.shape).text,
                            cldf_shape_format(rank, shape).text);
    return cldf_view_expect_shape(&p->mask, rank, shape);
}

static cldf_status check_types(const cldf_conv_problem *p)
{
    CLDF_TRY(cldf_view_expect_float(&p->input));
    CLDF_TRY(cldf_view_expect_dtype(&p->weight, &p->input));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->bias, &p->input));
    CLDF_TRY(cldf_view_expect_dtype(&p->residual, &p->input));
    CLDF_TRY(cldf_view_expect_dtype(&p->output, &p->input));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->offset, &p->input));
    return cldf_view_expect_coordinate_dtype(&p->mask, &p->input);
}

static cldf_status refuse_forward_options(const cldf_deform_conv *op)
{
    if (op->activation != CLDF_ACTIVATION_NONE)
        return cldf_invalid("op.activation is %u, but only the forward takes an activation",
                            op->activation);
    if (op->residual)
        return cldf_invalid("op.residual is given, but only the forward takes a residual");
    if (op->flags & CLDF_CONV_SIGMOID_MASK)
        return cldf_invalid("op.flags has CLDF_CONV_SIGMOID_MASK, which only the forward takes");
    return CLDF_OK;
}

static cldf_status parse_grads(const cldf_deform_conv_grads *grads, cldf_conv_problem *p)
{
    cldf_deform_conv_grads known;
    CLDF_TRY(cldf_growable_copy(&known, sizeof known,
                                CLDF_SIZE_THROUGH(cldf_deform_conv_grads, bias), grads, "grads"));
    if (known.reserved)
        return cldf_invalid("grads.reserved is %u; it must be 0", known.reserved);
    CLDF_TRY(cldf_view_parse_gradient(known.input, "grads.input", &p->input, &p->grad_input));
    CLDF_TRY(cldf_view_parse_gradient(known.offset, "grads.offset", &p->offset, &p->grad_offset));
    CLDF_TRY(cldf_view_parse_gradient(known.mask, "grads.mask", &p->mask, &p->grad_mask));
    CLDF_TRY(cldf_view_parse(known.weight, "grads.weight", CLDF_RESULT, &p->grad_weight));
    CLDF_TRY(cldf_view_expect_shape(&p->grad_weight, p->weight.rank, p->weight.shape));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->grad_weight, &p->weight));
    CLDF_TRY(cldf_view_parse(known.bias, "grads.bias", CLDF_RESULT, &p->grad_bias));
    CLDF_TRY(cldf_view_expect_shape(&p->grad_bias, 1, &p->outputs));
    return cldf_view_expect_coordinate_dtype(&p->grad_bias, &p->input);
}

/* The view has `per_tap` channels for each tap of each offset group. */
static cldf_points points_of(const cldf_conv_problem *p, const cldf_view *view, int per_tap)
{
    cldf_points points = cldf_points_of_view(view, 0);
    const int64_t channel = view->stride[1];
    points.stride = (cldf_point_strides){.image = view->stride[0],
                                         .group = p->taps * per_tap * channel,
                                         .point = per_tap * channel,
                                         .axis = channel};
    for (int axis = 2; axis < view->rank; axis++)
        points.stride.out[3 - view->rank + axis] = view->stride[axis];
    return points;
}

static void describe_sampling(cldf_conv_problem *p, uint32_t flags)
{
    const int axes = p->window.axes;
    p->sampler = (cldf_sampler){
        .open_border = (flags & CLDF_ZERO_SLOPE_AT_MINUS_ONE) != 0,
        .sigmoid_mask = (flags & CLDF_CONV_SIGMOID_MASK) != 0,
        .dtype = p->dtype,
        .wide = cldf_view_is_wide(&p->bias) || cldf_view_is_wide(&p->residual) ||
                cldf_view_is_wide(&p->input) || cldf_view_is_wide(&p->output) ||
                cldf_view_is_wide(&p->grad_input),
        .images = p->images,
        .groups = p->offset_groups,
        .offset = points_of(p, &p->offset, axes),
        .mask = points_of(p, &p->mask, 1),
        .grad_offset = points_of(p, &p->grad_offset, axes),
        .grad_mask = points_of(p, &p->grad_mask, 1),
    };
    p->sampler.anchor = cldf_anchor_for_conv(&p->window, &p->sampler.geometry.anchor);
    cldf_sampler_finish(&p->sampler);
}

cldf_status cldf_conv_parse(const cldf_deform_conv *op, const cldf_tensor *output,
                            const cldf_deform_conv_grads *grads, cldf_conv_problem *problem)
{
    cldf_conv_problem *p = problem;
    int64_t shape[CLDF_MAX_RANK] = {0};
    cldf_deform_conv known;
    CLDF_TRY(copy_op(op, &known));
    if (grads)
        CLDF_TRY(refuse_forward_options(&known));
    CLDF_TRY(parse_shape(&known, p, shape));
    CLDF_TRY(cldf_activation_parse(&known, p->dtype, &p->activation));
    if ((known.flags & CLDF_CONV_SIGMOID_MASK) && !known.mask)
        return cldf_invalid("op.flags has CLDF_CONV_SIGMOID_MASK, but mask is NULL");
    CLDF_TRY(cldf_view_require(known.offset, "offset", CLDF_OPERAND, &p->offset));
    CLDF_TRY(cldf_view_parse(known.mask, "mask", CLDF_OPERAND, &p->mask));
    CLDF_TRY(cldf_view_parse(known.bias, "bias", CLDF_OPERAND, &p->bias));
    CLDF_TRY(cldf_view_parse(known.residual, "residual", CLDF_OPERAND, &p->residual));
    CLDF_TRY(cldf_view_require_output(output, grads != NULL, &p->output));
    CLDF_TRY(check_points(p, shape));
    CLDF_TRY(cldf_view_expect_shape(&p->bias, 1, &p->outputs));
    CLDF_TRY(cldf_view_expect_shape(&p->output, p->input.rank, shape));
    CLDF_TRY(cldf_view_expect_shape(&p->residual, p->input.rank, shape));
    CLDF_TRY(check_types(p));
    if (grads)
        CLDF_TRY(parse_grads(grads, p));
    describe_sampling(p, known.flags);
    return CLDF_OK;
}

cldf_epilogue cldf_conv_epilogue(const cldf_conv_problem *p, int64_t groups, int vec)
{
    cldf_epilogue epilogue = {.bias = p->bias,
                              .real_bias = p->bias.present && p->bias.dtype != p->dtype,
                              .real = cldf_dtype_real(p->dtype),
                              .activation = p->activation};
    if (p->residual.present) {
        const cldf_image residual = cldf_image_of_view(&p->residual, 1, groups);
        cldf_epilogue_add_residual(&epilogue, &residual, vec);
    }
    return epilogue;
}

bool cldf_conv_staging_is_wasteful(const cldf_conv_problem *p, uint32_t dtype, int64_t channels)
{
    enum { LARGE_BYTES = 256 << 20 };
    if (p->images == 0)
        return false;
    const int64_t staged =
        cldf_mul_sat(cldf_volume(p->window.in), channels * cldf_dtype_size(dtype));
    const int64_t elements =
        p->input.count / p->images + p->offset.count / p->images + p->output.count / p->images;
    return staged > LARGE_BYTES && staged / 2 > cldf_mul_sat(elements, cldf_dtype_size(p->dtype));
}
