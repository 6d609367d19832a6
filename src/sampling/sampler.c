#include "sampling/sampler.h"

#include "base/arith.h"
#include "base/dtype.h"

#include <inttypes.h>

cldf_points cldf_points_of_view(const cldf_view *view, int64_t first)
{
    return (cldf_points){.present = view->present,
                         .wide = cldf_view_is_wide(view),
                         .dtype = view->dtype,
                         .span = cldf_view_at(view, first)};
}

void cldf_sampler_finish(cldf_sampler *sampler)
{
    cldf_geometry *g = &sampler->geometry;
    const cldf_anchor *anchor = &sampler->anchor;
    sampler->rank = anchor->rank;
    sampler->rows = cldf_volume(anchor->out);
    sampler->taps = sampler->cells = 0;
    for (int l = 0; l < anchor->level_count; l++) {
        sampler->taps += anchor->levels[l].taps;
        sampler->cells =
            cldf_add_sat(sampler->cells, cldf_level_cells(&anchor->levels[l], anchor->rank));
    }
    sampler->wide |= sampler->offset.wide || sampler->mask.wide || sampler->grad_offset.wide ||
                     sampler->grad_mask.wide;
    g->offset = sampler->offset.stride;
    g->mask = sampler->mask.stride;
    for (int axis = 0; axis < 3; axis++)
        g->out[axis] = cldf_divisor_of(anchor->out[axis]);
    g->rows = cldf_divisor_of(sampler->rows);
    g->groups = cldf_divisor_of(sampler->groups);
    g->taps = cldf_divisor_of(sampler->taps);
    g->cells = (int32_t)cldf_min(sampler->cells, CLDF_MAX_COUNT);
    /* Neighbouring work-items should read neighbouring offsets. */
    const bool rows_fastest = imaxabs(g->offset.out[2]) < imaxabs(g->offset.axis);
    g->row_shift = rows_fastest ? CLDF_ROW_RUN_SHIFT : 0;
    cldf_sampler_set_strips(sampler, rows_fastest ? 1 << CLDF_ROW_RUN_SHIFT : 8);
}

void cldf_sampler_set_strips(cldf_sampler *sampler, int64_t width)
{
    cldf_geometry *g = &sampler->geometry;
    const int64_t whole = g->out[2].value;
    const int64_t strip = width == 0 ? whole : cldf_min(width, whole);
    g->strip_rows = cldf_divisor_of(sampler->rows / whole * strip);
    g->strip_width = cldf_divisor_of(strip);
    g->last_strip_width = cldf_divisor_of(whole % strip);
    g->full_strips = (int32_t)(whole / strip);
}

static void skip_images(cldf_points *points, int64_t images)
{
    if (points->present)
        points->span = cldf_span_at(points->span,
                                    images * points->stride.image * cldf_dtype_size(points->dtype));
}

cldf_sampler cldf_sampler_batch(const cldf_sampler *sampler, int64_t first, int64_t count)
{
    cldf_sampler batch = *sampler;
    batch.images = cldf_min(count, sampler->images - first);
    skip_images(&batch.offset, first);
    skip_images(&batch.mask, first);
    skip_images(&batch.frames, first);
    skip_images(&batch.grad_offset, first);
    skip_images(&batch.grad_mask, first);
    return batch;
}

int64_t cldf_sampler_numbers(const cldf_sampler *sampler, int64_t rows)
{
    return cldf_round_up(rows, INT64_C(1) << sampler->geometry.row_shift) * sampler->groups *
           sampler->taps;
}

cldf_spec cldf_sampler_spec(const cldf_sampler *sampler, const char *file, int vec)
{
    const int levels = sampler->anchor.level_count;
    cldf_spec spec = {.file = file};
    cldf_define(&spec, "DTYPE", sampler->dtype);
    cldf_define(&spec, "VEC", vec);
    cldf_define(&spec, "WIDE", sampler->wide);
    cldf_define(&spec, "PTX", sampler->ptx);
    cldf_define(&spec, "RANK", sampler->rank);
    cldf_define(&spec, "ANCHOR", sampler->anchor.id);
    cldf_define(&spec, "LEVELS", levels == 1 ? 1 : cldf_round_up(levels, 4));
    cldf_define(&spec, "OPEN_BORDER", sampler->open_border);
    cldf_define(&spec, "OFFSET_TYPE", sampler->offset.dtype);
    cldf_define(&spec, "PAIRS", sampler->pairs);
    cldf_define(&spec, "MASKED", sampler->mask.present);
    cldf_define(&spec, "MASK_TYPE", sampler->mask.present ? sampler->mask.dtype : sampler->dtype);
    if (sampler->sigmoid_mask)
        cldf_define(&spec, "SIGMOID_MASK", 1);
    if (sampler->frames.present) {
        cldf_define(&spec, "SOFTMAX", sampler->softmax);
        cldf_define(&spec, "REFERENCES", sampler->references);
        cldf_define(&spec, "BY_POSITION", sampler->by_position);
        cldf_define(&spec, "REAL_GRAD_MASK", sampler->softmax);
    }
    return spec;
}

int cldf_sampling_vec(uint32_t dtype, int64_t width)
{
    return (int)cldf_gcd(width, cldf_dtype_size(dtype) == 2 ? 8 : 4);
}
