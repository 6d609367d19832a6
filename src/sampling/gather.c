#include "sampling/index.h"

#include "base/arith.h"
#include "base/dtype.h"

/* Pixels per work-item down and across, and the work-group size. */
static const cldf_choice patches[] = {{{1, 1, 128}}, {{1, 1, 256}}, {{1, 2, 128}},
                                      {{2, 2, 128}}, {{2, 2, 64}},  {{2, 4, 64}}};
static const cldf_knob narrow_knob = {"gather.narrow", patches, CLDF_COUNT(patches), 0};
static const cldf_knob wide_knob = {"gather.wide", patches, CLDF_COUNT(patches), 0};
static const cldf_knob shared_knob = {"gather.shared", patches, CLDF_COUNT(patches), 2};

static int64_t block_count(const cldf_sampler *sampler, int64_t rows)
{
    return rows * sampler->groups * sampler->taps / CLDF_INDEX_BLOCK + 1;
}

int64_t cldf_gather_bytes(const cldf_sampler *sampler, int64_t width, int64_t rows)
{
    return (block_count(sampler, rows) << sampler->rank) * width *
           cldf_dtype_size(cldf_dtype_real(sampler->dtype));
}

static int64_t patch_count(const cldf_sampler *sampler, int high, int wide)
{
    int64_t count = 0;
    for (int l = 0; l < sampler->anchor.level_count; l++) {
        const int32_t *size = sampler->anchor.levels[l].size;
        count += size[0] * cldf_ceil_div(size[1], high) * cldf_ceil_div(size[2], wide);
    }
    return count;
}

static const cldf_knob *knob_for(const cldf_source_lines *source)
{
    if (source->kind != CLDF_SOURCE_COLUMNS)
        return &shared_knob;
    return source->width <= 16 ? &narrow_knob : &wide_knob;
}

static cldf_span starts_of(const cldf_sampler *sampler, const cldf_index *index, cldf_rows rows)
{
    const int64_t skipped = rows.first / sampler->rows - index->rows.first / sampler->rows;
    return cldf_span_at(index->starts,
                        skipped * sampler->groups * sampler->cells * (int64_t)sizeof(uint32_t));
}

void cldf_sum_blocks(cldf_call *call, const cldf_spec *spec, const cldf_sampler *sampler,
                     const cldf_source_lines *source, const cldf_index *index, cldf_span scratch,
                     cldf_rows rows, int group)
{
    const cldf_span starts = starts_of(sampler, index, rows);
    const int64_t vectors = source->width / source->vec;
    const int64_t images = cldf_ceil_div(rows.count, sampler->rows);
    CLDF_LAUNCH(call, spec, "sum_blocks",
                cldf_grid_over(block_count(sampler, rows.count) * vectors, group),
                CLDF_GEOMETRY_ARG(sampler), CLDF_SOURCE_ARGS(source), CLDF_SPAN(starts),
                CLDF_SPAN(index->entries), CLDF_SPAN(index->owners),
                CLDF_INT(images * sampler->groups * sampler->cells), CLDF_DIVISOR(vectors),
                CLDF_SPAN(scratch));
}

void cldf_gather(cldf_call *call, const cldf_sampler *sampler, const cldf_source_lines *source,
                 const cldf_index *index, cldf_span scratch, cldf_rows rows,
                 const cldf_image *gradient, bool add)
{
    const cldf_choice choice = cldf_call_choice(call, knob_for(source));
    const int high = sampler->rank == 2 ? choice.value[0] : 1, wide = choice.value[1];
    const int group = cldf_call_group_size(call, choice.value[2]);
    cldf_spec spec = cldf_source_spec(sampler, source, "sampling/gather.cl");
    cldf_define(&spec, "PATCH_Y", high);
    cldf_define(&spec, "PATCH_X", wide);

    const int64_t images = cldf_ceil_div(rows.count, sampler->rows);
    const cldf_span starts = starts_of(sampler, index, rows);
    const cldf_divisor vectors = cldf_divisor_of(source->width / source->vec);
    cldf_sum_blocks(call, &spec, sampler, source, index, scratch, rows, group);

    const cldf_image_strides layout = cldf_image_vector_strides(gradient, source->vec);
    const int64_t count = patch_count(sampler, high, wide);
    /* Work-items are numbered in 31 bits, and a grid's second axis is short. */
    const int64_t piece = cldf_max(1, CLDF_MAX_COUNT / vectors.value);
    for (int64_t first_group = 0; first_group < sampler->groups; first_group += CLDF_MAX_GRID_SIDE)
        for (int64_t first = 0; first < count; first += piece) {
            const cldf_rows part = {(int32_t)first, (int32_t)cldf_min(piece, count - first)};
            const cldf_grid grid =
                CLDF_GRID(group, cldf_ceil_div((int64_t)part.count * vectors.value, group),
                          cldf_min(CLDF_MAX_GRID_SIDE, sampler->groups - first_group), images);
            CLDF_LAUNCH(call, &spec, "gather", grid, CLDF_GEOMETRY_ARG(sampler),
                        CLDF_SOURCE_ARGS(source), CLDF_SPAN(starts), CLDF_SPAN(index->entries),
                        CLDF_SPAN(scratch), CLDF_VALUE(part), CLDF_VALUE(vectors),
                        CLDF_INT(first_group), CLDF_SPAN(gradient->span), CLDF_VALUE(layout),
                        CLDF_INT(gradient->dtype != sampler->dtype), CLDF_INT(add));
        }
}
