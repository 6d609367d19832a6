#include "sampling/sampler.h"

#include "base/arith.h"
#include "base/dtype.h"

#include <inttypes.h>

enum {
    MOST_ROW_WORK = 1 << 23, /* Leaves room for padding and for runs of rows. */
    MOST_IMAGES = 65535,     /* What every GPU allows on the second and third axis of a grid. */
    ROW_RUN_SHIFT = 4,       /* 16 neighbours fill a 32-byte sector even with 16-bit offsets. */
};

static const cldf_choice mebibytes[] = {{{16}}, {{24}}, {{32}}, {{64}}, {{96}}, {{128}}};
static const cldf_knob budget_knob = {"sampling.staging_mib", mebibytes, CLDF_COUNT(mebibytes), 1};
/* A chunk of the gather takes eight launches, so it pays to have few. */
static const cldf_knob chunk_knob = {"sampling.chunk_mib", mebibytes, CLDF_COUNT(mebibytes), 4};

cldf_status cldf_sampler_check_window(const cldf_sliding *window)
{
    const int64_t in = cldf_volume(window->in), out = cldf_volume(window->out);
    if (cldf_max(in, out) <= CLDF_MAX_COUNT)
        return CLDF_OK;
    return cldf_invalid("one image of the %s has %" PRId64 " positions, above the limit of %d",
                        in > out ? "input" : "output", cldf_max(in, out), CLDF_MAX_COUNT);
}

cldf_status cldf_sampler_check_row(int64_t channels, int64_t taps)
{
    if (cldf_mul_sat(channels, taps) <= MOST_ROW_WORK)
        return CLDF_OK;
    return cldf_invalid("%" PRId64 " channels times %" PRId64
                        " sampling points are above the limit of %d",
                        channels, taps, MOST_ROW_WORK);
}

cldf_points cldf_points_of_view(const cldf_view *view, int64_t first)
{
    return (cldf_points){.present = view->present,
                         .wide = cldf_view_is_wide(view),
                         .dtype = view->dtype,
                         .span = cldf_view_at(view, first)};
}

static int64_t count_cells(cldf_sampler *sampler, const cldf_sliding *window)
{
    if (sampler->anchor != CLDF_ANCHOR_ATTENTION) {
        int64_t cells = 1;
        for (int axis = 3 - window->axes; axis < 3; axis++)
            cells = cldf_mul_sat(cells, window->in[axis] + 1);
        return cells;
    }
    int64_t cells = 0, positions = 0;
    for (int l = 0; l < sampler->level_count; l++) {
        cldf_level *level = &sampler->geometry.levels[l];
        level->first_position = (int32_t)positions;
        level->first_cell = (int32_t)cells;
        positions += (int64_t)level->height * level->width;
        cells += (int64_t)(level->height + 1) * (level->width + 1);
    }
    return cells;
}

void cldf_sampler_finish(cldf_sampler *sampler, const cldf_sliding *window)
{
    cldf_geometry *g = &sampler->geometry;
    sampler->rank = window->axes;
    sampler->rows = cldf_volume(window->out);
    sampler->cells = count_cells(sampler, window);
    sampler->wide |= sampler->offset.wide || sampler->mask.wide || sampler->grad_offset.wide ||
                     sampler->grad_mask.wide;
    g->offset = sampler->offset.stride;
    g->mask = sampler->mask.stride;
    for (int axis = 0; axis < 3; axis++) {
        g->in[axis] = window->in[axis];
        g->stride[axis] = window->stride[axis];
        g->dilation[axis] = window->dilation[axis];
        g->pad[axis] = window->pad_begin[axis];
        g->out[axis] = cldf_divisor_of(window->out[axis]);
        g->kernel_size[axis] = cldf_divisor_of(window->kernel[axis]);
    }
    g->rows = cldf_divisor_of(sampler->rows);
    g->groups = cldf_divisor_of(sampler->groups);
    g->taps = cldf_divisor_of(sampler->taps);
    g->cells = (int32_t)cldf_min(sampler->cells, CLDF_MAX_COUNT);
    /* Neighbouring work-items should read neighbouring offsets. */
    const bool rows_fastest = imaxabs(g->offset.out[2]) < imaxabs(g->offset.axis);
    g->row_shift = rows_fastest ? ROW_RUN_SHIFT : 0;
    cldf_sampler_set_strips(sampler, rows_fastest ? 1 << ROW_RUN_SHIFT : 8);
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
    skip_images(&batch.grad_offset, first);
    skip_images(&batch.grad_mask, first);
    return batch;
}

static int64_t budget_of(const cldf_call *call, const cldf_knob *knob)
{
    return cldf_min((int64_t)cldf_call_choice(call, knob).value[0] << 20U,
                    cldf_call_scratch_left(call) / 2);
}

int64_t cldf_sampling_budget(const cldf_call *call)
{
    return budget_of(call, &budget_knob);
}

int64_t cldf_sampling_chunk_budget(const cldf_call *call)
{
    return budget_of(call, &chunk_knob);
}

int64_t cldf_sampler_batch_size(const cldf_call *call, const cldf_sampler *sampler,
                                int64_t bytes_per_image)
{
    const int64_t budget =
        cldf_min(3 * cldf_sampling_budget(call), cldf_call_scratch_left(call) / 3);
    int64_t most =
        cldf_min(MOST_IMAGES, CLDF_MAX_COUNT / cldf_max(1, sampler->rows * sampler->taps));
    if (bytes_per_image > 0)
        most = cldf_min(most, budget / bytes_per_image);
    return cldf_even_piece(sampler->images, most);
}

int64_t cldf_sampler_numbers(const cldf_sampler *sampler, int64_t rows)
{
    return cldf_round_up(rows, INT64_C(1) << sampler->geometry.row_shift) * sampler->groups *
           sampler->taps;
}

cldf_spec cldf_sampler_spec(const cldf_sampler *sampler, const char *file, int vec)
{
    cldf_spec spec = {.file = file};
    cldf_define(&spec, "DTYPE", sampler->dtype);
    cldf_define(&spec, "VEC", vec);
    cldf_define(&spec, "WIDE", sampler->wide);
    cldf_define(&spec, "PTX", sampler->ptx);
    cldf_define(&spec, "RANK", sampler->rank);
    cldf_define(&spec, "ANCHOR", sampler->anchor);
    cldf_define(&spec, "LEVELS", cldf_round_up(sampler->level_count, 4));
    cldf_define(&spec, "OFFSET_TYPE", sampler->offset.dtype);
    cldf_define(&spec, "MASKED", sampler->mask.present);
    cldf_define(&spec, "MASK_TYPE", sampler->mask.present ? sampler->mask.dtype : sampler->dtype);
    return spec;
}

int cldf_sampling_vec(uint32_t dtype, int64_t width)
{
    return (int)cldf_gcd(width, cldf_dtype_size(dtype) == 2 ? 8 : 4);
}
