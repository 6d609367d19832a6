#include "sampling/fusion.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { IMAGE, QUERY, LEVEL, NUMBER }; /* The axes of references. */
enum { GROUP_SIZE = 256, TEAM = 4 };
enum { MOST_REALS_PER_SAMPLE = 12 }; /* In the frame of a row with one sample. */

/* A run of images, with the scratch that the pass has written or will write. */
typedef struct run {
    cldf_sampler sampler; /* Its gradients are the caller's. */
    cldf_points references, grad_references, by_weight, by_position;
    int group, team;
} run;

static cldf_points references_of(const cldf_view *view, int64_t first_image)
{
    const int64_t *stride = view->stride;
    cldf_points points = cldf_points_of_view(view, first_image * stride[IMAGE]);
    points.stride = (cldf_point_strides){.image = stride[IMAGE],
                                         .out = {0, 0, stride[QUERY]},
                                         .level = stride[LEVEL],
                                         .axis = stride[NUMBER]};
    return points;
}

/* Scratch with `count` reals for each sample, the slowest coordinate last. */
static cldf_points reserve_reals(cldf_call *call, const cldf_sampler *s, int64_t images, int count)
{
    const uint32_t real = cldf_dtype_real(s->dtype);
    const int64_t size = cldf_dtype_size(real), per_row = s->groups * s->taps * count;
    const cldf_span span = cldf_call_scratch(call, images * s->rows * per_row * size);
    return (cldf_points){
        .present = true,
        .dtype = real,
        .span = cldf_span_at(span, (count - 1) * size),
        .stride = {.image = s->rows * per_row,
                   .out = {0, 0, per_row},
                   .group = s->taps * count,
                   .level = (int64_t)s->geometry.anchor.attention.points.value * count,
                   .point = count,
                   .axis = -1}};
}

static void launch_rows(cldf_call *call, const run *r, cldf_rows rows, bool after)
{
    const cldf_sampler *s = &r->sampler;
    const int levels = s->anchor.level_count;
    cldf_spec spec = cldf_sampler_spec(s, "sampling/fusion.cl", 1);
    cldf_define(&spec, "GROUP", r->group);
    cldf_define(&spec, "TEAM", r->team);
    cldf_define(&spec, "REFERENCE_TYPE", r->references.present ? r->references.dtype : s->dtype);
    const cldf_grid teams = cldf_grid_over(rows.count * s->groups * r->team, r->group);
    if (!after) {
        const int64_t for_normalisers =
            s->geometry.anchor.attention.frame_levels > 0 ? teams.groups[0] : 0;
        const int64_t for_levels =
            r->references.present ? cldf_ceil_div((int64_t)rows.count * levels, r->group) : 0;
        CLDF_LAUNCH(call, &spec, "write_frames",
                    CLDF_GRID(r->group, for_normalisers + for_levels, 1, 1),
                    CLDF_SPAN(s->mask.span), CLDF_GEOMETRY_ARG(s), CLDF_SPAN(r->references.span),
                    CLDF_VALUE(r->references.stride), CLDF_DIVISOR(levels), CLDF_VALUE(rows),
                    CLDF_INT(for_normalisers), CLDF_SPAN(s->frames.span));
    }
    if (after && r->by_weight.present)
        CLDF_LAUNCH(call, &spec, "softmax_backward", teams, CLDF_POINT_ARGS(s), CLDF_VALUE(rows),
                    CLDF_SPAN(r->by_weight.span), CLDF_SPAN(s->grad_mask.span),
                    CLDF_VALUE(s->grad_mask.stride));
    if (after && r->by_position.present) {
        const cldf_span pairs =
            cldf_span_at(r->by_position.span, -cldf_dtype_size(r->by_position.dtype));
        CLDF_LAUNCH(call, &spec, "references_backward",
                    cldf_grid_over(2LL * rows.count * levels, r->group), CLDF_POINT_ARGS(s),
                    CLDF_VALUE(rows), CLDF_DIVISOR(levels), CLDF_SPAN(pairs),
                    CLDF_SLOPE_TARGET(s->grad_offset), CLDF_SPAN(r->grad_references.span),
                    CLDF_VALUE(r->grad_references.stride));
    }
}

/* What comes before the pass, or after it. */
static void launch(cldf_call *call, const run *r, bool after)
{
    const int64_t all = r->sampler.images * r->sampler.rows;
    const int64_t piece = cldf_rows_per_launch(&r->sampler, TEAM);
    for (int64_t first = 0; first < all; first += piece)
        launch_rows(call, r, (cldf_rows){(int32_t)first, (int32_t)cldf_min(piece, all - first)},
                    after);
}

static void lay_out_frames(cldf_sampler *s, const cldf_fusion *fusion, bool own_softmax)
{
    cldf_attention_anchor *anchor = &s->geometry.anchor.attention;
    s->softmax = fusion->softmax;
    s->references = fusion->references.present ? (int)fusion->references.shape[NUMBER] : 0;
    anchor->frame_levels =
        (int32_t)(s->softmax && !own_softmax ? cldf_round_up(2 * s->groups, 4) : 0);
    anchor->frame_size = anchor->frame_levels + 2 * s->references * s->anchor.level_count;
    s->frames = (cldf_points){.present = true,
                              .dtype = cldf_dtype_real(s->dtype),
                              .stride.image = s->rows * anchor->frame_size};
}

bool cldf_fusion_is_wide(const cldf_fusion *fusion, const cldf_sampler *sampler)
{
    const int64_t samples = sampler->rows * sampler->groups * sampler->taps;
    return (fusion->softmax || fusion->references.present) &&
           (samples > INT32_MAX / MOST_REALS_PER_SAMPLE || cldf_view_is_wide(&fusion->references) ||
            cldf_view_is_wide(&fusion->grad_references));
}

void cldf_run_fused(cldf_call *call, const cldf_fusion *fusion, const cldf_aggregation *job,
                    cldf_aggregation_pass pass)
{
    if (!fusion->softmax && !fusion->references.present) {
        pass.run(call, job);
        return;
    }
    cldf_sampler whole = job->sampler;
    lay_out_frames(&whole, fusion, pass.own_softmax);
    const bool by_weight = fusion->softmax && whole.grad_mask.present;
    const bool by_position = fusion->grad_references.present;
    const int64_t real_size = cldf_dtype_size(whole.frames.dtype);
    const int64_t reals = whole.frames.stride.image +
                          whole.rows * whole.groups * whole.taps * (by_weight + 2 * by_position);
    const int64_t images = cldf_sampler_batch_size(call, &whole, reals * real_size);
    whole.wide |= call->device->always_wide || cldf_fusion_is_wide(fusion, &whole);

    run r = {.group = cldf_call_group_size(call, GROUP_SIZE)};
    r.team = call->device->family == CLDF_FAMILY_CPU ? 1 : (int)cldf_min(TEAM, r.group);
    const cldf_span frames =
        cldf_call_scratch(call, images * whole.frames.stride.image * real_size);
    if (by_weight)
        r.by_weight = reserve_reals(call, &whole, images, 1);
    if (by_position)
        r.by_position = reserve_reals(call, &whole, images, 2);

    const int64_t mark = cldf_scratch_mark(call);
    for (int64_t first = 0; first < whole.images && call->status == CLDF_OK; first += images) {
        r.sampler = cldf_sampler_batch(&whole, first, images);
        r.sampler.frames.span = frames;
        r.references = references_of(&fusion->references, first);
        r.grad_references = references_of(&fusion->grad_references, first);
        cldf_aggregation part = {.sampler = r.sampler,
                                 .input = cldf_image_from(&job->input, first),
                                 .output = cldf_image_from(&job->output, first),
                                 .has_grad_input = job->has_grad_input,
                                 .grad_input = cldf_image_from(&job->grad_input, first)};
        part.sampler.grad_mask = by_weight ? r.by_weight : r.sampler.grad_mask;
        part.sampler.grad_offset = by_position ? r.by_position : r.sampler.grad_offset;
        part.sampler.by_position = by_position;
        launch(call, &r, false);
        pass.run(call, &part);
        cldf_scratch_release_to(call, mark);
        launch(call, &r, true);
    }
}
