/* The public functions of multi-scale deformable attention: validation, and where its samples lie.
 */
#include "base/arith.h"
#include "base/growable.h"
#include "ops/aggregation.h"

#include <inttypes.h>

/* The axes of locations, but for its last. With level_points, LEVEL is the axis of all points. */
enum { IMAGE, QUERY, HEAD, LEVEL, POINT };
/* Up to this size a level's side and its half steps are exact in f32. */
enum { LONGEST_SIDE = 1 << 22 };

typedef struct parsed {
    cldf_deform_attn op;
    int64_t shape[3]; /* The output's. */
    int weights_rank; /* Also the axis of locations that holds the pairs. */
    int64_t taps;
    struct cldf_level levels[CLDF_MAX_LEVELS];
    cldf_aggregation_problem problem;
} parsed;

static cldf_status parse_shape(const cldf_deform_attn *given, parsed *a)
{
    cldf_view *value = &a->problem.input, *locations = &a->problem.offset;
    CLDF_TRY(cldf_growable_copy(&a->op, sizeof a->op,
                                CLDF_SIZE_THROUGH(cldf_deform_attn, level_starts), given, "op"));
    if (a->op.flags & ~(uint32_t)(CLDF_ZERO_SLOPE_AT_MINUS_ONE | CLDF_ATTN_SOFTMAX))
        return cldf_invalid("op.flags is 0x%x, which has unknown bits", a->op.flags);
    CLDF_TRY(cldf_view_require(a->op.value, "value", CLDF_OPERAND, value));
    CLDF_TRY(cldf_view_require(a->op.locations, "locations", CLDF_OPERAND, locations));
    if (value->rank != 4 || value->shape[2] < 1 || value->shape[3] < 1)
        return cldf_invalid(
            "value has shape %s, expected (N, positions, heads, channels per head), "
            "with at least one head and channel",
            cldf_shape_format(value->rank, value->shape).text);
    const int64_t *l = locations->shape;
    const bool ragged = a->op.level_points != NULL;
    a->weights_rank = ragged ? LEVEL + 1 : POINT + 1;
    a->taps = cldf_mul_sat(l[LEVEL], ragged ? 1 : l[POINT]);
    if (locations->rank != a->weights_rank + 1 || l[IMAGE] != value->shape[0] ||
        l[HEAD] != value->shape[2] || a->taps < 1 || l[a->weights_rank] != 2)
        return cldf_invalid("locations has shape %s, expected (%" PRId64 ", queries, %" PRId64
                            ", %s, 2), with at least one level and point",
                            cldf_shape_format(locations->rank, l).text, value->shape[0],
                            value->shape[2], ragged ? "the sum of level_points" : "levels, points");
    if (l[QUERY] > CLDF_MAX_COUNT || value->shape[1] > CLDF_MAX_COUNT)
        return cldf_invalid("value has %" PRId64 " positions and locations %" PRId64
                            " queries; the limit for each is %d",
                            value->shape[1], l[QUERY], CLDF_MAX_COUNT);
    a->shape[0] = l[IMAGE];
    a->shape[1] = l[QUERY];
    a->shape[2] = value->shape[2] * value->shape[3];
    return cldf_sampler_check_row(a->shape[2], a->taps);
}

static cldf_status parse_points(parsed *a)
{
    const int64_t *given = a->op.level_points, *shape = a->problem.offset.shape;
    const size_t levels = a->op.level_count;
    if (!given && levels != (uint64_t)shape[LEVEL])
        return cldf_invalid("level_count is %zu, but locations has %" PRId64 " levels", levels,
                            shape[LEVEL]);
    if (levels > CLDF_MAX_LEVELS)
        return cldf_invalid("level_count is %zu, above the limit of %d", levels, CLDF_MAX_LEVELS);
    int64_t taps = 0;
    for (size_t l = 0; l < levels; l++) {
        const int64_t points = given ? given[l] : shape[POINT];
        if (points < 1 || points > a->taps)
            return cldf_invalid("level_points[%zu] is %" PRId64
                                "; it must be from 1 to the %" PRId64 " points of locations",
                                l, points, a->taps);
        a->levels[l].taps = (int32_t)points;
        taps += points;
    }
    if (taps != a->taps)
        return cldf_invalid("level_points add up to %" PRId64 ", but locations has %" PRId64
                            " points",
                            taps, a->taps);
    return CLDF_OK;
}

static cldf_status parse_levels(parsed *a)
{
    const cldf_deform_attn *op = &a->op;
    const int64_t levels = (int64_t)op->level_count;
    if (!op->level_shapes)
        return cldf_invalid("level_shapes is NULL");
    int64_t positions = 0;
    for (int64_t l = 0; l < levels; l++) {
        const int64_t height = op->level_shapes[2 * l], width = op->level_shapes[2 * l + 1];
        if (cldf_min(height, width) < 1 || cldf_max(height, width) > LONGEST_SIDE)
            return cldf_invalid("level_shapes[%" PRId64 "] is (%" PRId64 ", %" PRId64
                                "); sides run from 1 to %d",
                                l, height, width, LONGEST_SIDE);
        if (op->level_starts && op->level_starts[l] != positions)
            return cldf_invalid("level_starts[%" PRId64 "] is %" PRId64
                                ", but the levels before it have %" PRId64 " positions",
                                l, op->level_starts[l], positions);
        a->levels[l] = (struct cldf_level){{1, (int32_t)height, (int32_t)width}, a->levels[l].taps};
        positions += height * width;
    }
    if (positions != a->problem.input.shape[1])
        return cldf_invalid("level_shapes add up to %" PRId64 " positions, but value has %" PRId64,
                            positions, a->problem.input.shape[1]);
    return CLDF_OK;
}

static cldf_status parse_fusion(parsed *a)
{
    cldf_aggregation_problem *p = &a->problem;
    cldf_view *references = &p->fusion.references;
    p->fusion.softmax = (a->op.flags & CLDF_ATTN_SOFTMAX) != 0;
    CLDF_TRY(cldf_view_parse(a->op.references, "references", CLDF_OPERAND, references));
    const int64_t *shape = references->shape, levels = (int64_t)a->op.level_count;
    if (references->present &&
        (references->rank != 4 || shape[0] != a->shape[0] || shape[1] != a->shape[1] ||
         shape[2] != levels || (shape[3] != 2 && shape[3] != 4)))
        return cldf_invalid(
            "references has shape %s, expected (%" PRId64 ", %" PRId64 ", %" PRId64 ", 2 or 4)",
            cldf_shape_format(references->rank, shape).text, a->shape[0], a->shape[1], levels);
    return cldf_view_expect_coordinate_dtype(references, &p->input);
}

static cldf_status parse_grads(const cldf_deform_attn_grads *grads, cldf_aggregation_problem *p)
{
    cldf_deform_attn_grads known;
    CLDF_TRY(cldf_growable_copy(
        &known, sizeof known, CLDF_SIZE_THROUGH(cldf_deform_attn_grads, weights), grads, "grads"));
    if (known.reserved)
        return cldf_invalid("grads.reserved is %u; it must be 0", known.reserved);
    CLDF_TRY(cldf_view_parse_gradient(known.value, "grads.value", &p->input, &p->grad_input));
    CLDF_TRY(
        cldf_view_parse_gradient(known.locations, "grads.locations", &p->offset, &p->grad_offset));
    CLDF_TRY(cldf_view_parse_gradient(known.references, "grads.references", &p->fusion.references,
                                      &p->fusion.grad_references));
    return cldf_view_parse_gradient(known.weights, "grads.weights", &p->mask, &p->grad_mask);
}

/* Pairs are (x, y), so the slower coordinate comes second. Weights have no such axis. */
static cldf_points points_of(const parsed *a, const cldf_view *view)
{
    const int64_t *stride = view->stride, coordinate = stride[a->weights_rank];
    cldf_points points = cldf_points_of_view(view, coordinate);
    points.stride = (cldf_point_strides){.image = stride[IMAGE],
                                         .out = {0, 0, stride[QUERY]},
                                         .group = stride[HEAD],
                                         .level = stride[LEVEL],
                                         .point = stride[a->weights_rank - 1],
                                         .axis = -coordinate};
    return points;
}

static void describe_sampling(parsed *a)
{
    cldf_aggregation_problem *p = &a->problem;
    const int64_t *l = p->offset.shape;
    p->sampler = (cldf_sampler){.open_border = (a->op.flags & CLDF_ZERO_SLOPE_AT_MINUS_ONE) != 0,
                                .dtype = p->input.dtype,
                                .images = l[IMAGE],
                                .groups = l[HEAD],
                                .offset = points_of(a, &p->offset),
                                .mask = points_of(a, &p->mask),
                                .grad_offset = points_of(a, &p->grad_offset),
                                .grad_mask = points_of(a, &p->grad_mask)};
    p->sampler.anchor =
        cldf_anchor_for_attention(a->levels, (int)a->op.level_count, l[QUERY],
                                  l[a->weights_rank - 1], &p->sampler.geometry.anchor);
    cldf_sampler_finish(&p->sampler);
}

/* The levels make one line of positions, and heads are its groups. */
static cldf_image image_of(const cldf_view *view, int64_t heads)
{
    cldf_view first_head = *view;
    first_head.rank = 3;
    first_head.shape[2] = view->shape[3];
    first_head.stride[2] = view->stride[3];
    cldf_image image = cldf_image_of_view(&first_head, 2, 1);
    image.groups = heads;
    image.stride.group = view->stride[2];
    return image;
}

static cldf_status run(cldf_context *ctx, const cldf_deform_attn *op, const cldf_tensor *output,
                       const cldf_deform_attn_grads *grads, const cldf_launch *launch)
{
    parsed a = {0};
    cldf_aggregation_problem *p = &a.problem;
    CLDF_TRY(parse_shape(op, &a));
    CLDF_TRY(parse_points(&a));
    CLDF_TRY(parse_levels(&a));
    CLDF_TRY(cldf_view_require(a.op.weights, "weights", CLDF_OPERAND, &p->mask));
    CLDF_TRY(cldf_view_require_output(output, grads != NULL, &p->output));
    CLDF_TRY(cldf_view_expect_shape(&p->mask, a.weights_rank, p->offset.shape));
    CLDF_TRY(cldf_view_expect_shape(&p->output, 3, a.shape));
    CLDF_TRY(cldf_view_expect_float(&p->input));
    CLDF_TRY(cldf_view_expect_dtype(&p->output, &p->input));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->offset, &p->input));
    CLDF_TRY(cldf_view_expect_coordinate_dtype(&p->mask, &p->input));
    CLDF_TRY(parse_fusion(&a));
    if (grads)
        CLDF_TRY(parse_grads(grads, p));
    describe_sampling(&a);
    p->image_of = image_of;
    return cldf_aggregation_dispatch(ctx, &cldf_deform_attn_paths,
                                     grads ? CLDF_BACKWARD : CLDF_FORWARD, p, launch);
}

cldf_status cldf_deform_attn_shape(const cldf_deform_attn *op, cldf_tensor *output)
{
    parsed a = {0};
    CLDF_TRY(parse_shape(op, &a));
    return cldf_tensor_set_shape(output, 3, a.shape);
}

cldf_status cldf_deform_attn_forward(cldf_context *ctx, const cldf_deform_attn *op,
                                     const cldf_tensor *output, const cldf_launch *launch)
{
    return run(ctx, op, output, NULL, launch);
}

cldf_status cldf_deform_attn_backward(cldf_context *ctx, const cldf_deform_attn *op,
                                      const cldf_tensor *grad_output,
                                      const cldf_deform_attn_grads *grads,
                                      const cldf_launch *launch)
{
    return grads ? run(ctx, op, grad_output, grads, launch) : cldf_invalid("grads is NULL");
}
