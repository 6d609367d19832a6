#include "ops/deform_conv/position_sums.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { GROUP = 256, MOST_ITEMS = 32, GROUPS_PER_UNIT = 4, FEWEST_ROWS_PER_ITEM = 8 };

static int64_t items_per_group(const cldf_call *call, const cldf_position_sums *sums)
{
    return cldf_min(cldf_pow2_ceil(sums->items), cldf_call_group_size(call, MOST_ITEMS));
}

cldf_position_sums cldf_position_sums_begin(cldf_call *call, const cldf_conv_problem *p, int vec,
                                            int mix, int64_t lines, int64_t rows)
{
    const int64_t channels = p->groups * lines, terms = mix ? p->taps * mix : 1;
    const int64_t split_bytes = channels * terms * cldf_dtype_size(cldf_dtype_real(p->dtype));
    cldf_position_sums sums = {.vec = vec, .mix = mix, .vectors = channels / vec};
    sums.items = sums.vectors * (mix ? p->taps : 1);

    const int64_t items = items_per_group(call, &sums);
    const int64_t sharers = cldf_call_group_size(call, GROUP) / items;
    int64_t splits =
        GROUPS_PER_UNIT * call->device->compute_units / cldf_ceil_div(sums.items, items);
    splits = cldf_min(splits, rows / (sharers * FEWEST_ROWS_PER_ITEM));
    splits = cldf_clamp(splits, 1, cldf_call_scratch_left(call) / 8 / split_bytes);
    sums.partials = (cldf_partials){cldf_call_scratch(call, splits * split_bytes),
                                    {.split_stride = channels * terms,
                                     .output_stride = 1,
                                     .term_stride = mix ? channels : 0,
                                     .splits = (int32_t)splits,
                                     .lines = (int32_t)lines}};
    return sums;
}

/* The arguments that both forms of the kernel end with. */
#define SUM_ARGS(call, sums, grad_output, vectors, first, count)                                   \
    CLDF_SPAN((grad_output)->span), CLDF_INT(cldf_image_pitch(grad_output) / (sums)->vec),         \
        CLDF_VALUE(vectors), CLDF_INT((sums)->items),                                              \
        CLDF_INT(__builtin_ctzll((uint64_t)items_per_group(call, sums))), CLDF_INT(first),         \
        CLDF_INT((first) + (count)),                                                               \
        CLDF_INT(cldf_ceil_div(count, (sums)->partials.layout.splits)),                            \
        CLDF_SPAN((sums)->partials.span), CLDF_INT((sums)->started)

static cldf_grid finish_spec(const cldf_call *call, const cldf_position_sums *sums, cldf_spec *spec)
{
    const int group = cldf_call_group_size(call, GROUP);
    cldf_define(spec, "MIX", sums->mix);
    cldf_define(spec, "GROUP", group);
    return CLDF_GRID(group, cldf_ceil_div(sums->items, items_per_group(call, sums)),
                     sums->partials.layout.splits, 1);
}

void cldf_add_to_bias_sums(cldf_call *call, cldf_position_sums *sums, const cldf_image *grad_output,
                           int64_t rows)
{
    cldf_spec spec = {.file = "deform_conv/position_sums.cl"};
    cldf_define(&spec, "DTYPE", grad_output->dtype);
    cldf_define(&spec, "VEC", sums->vec);
    cldf_define(&spec, "WIDE", grad_output->wide || call->device->always_wide);
    const cldf_grid grid = finish_spec(call, sums, &spec);
    const cldf_divisor vectors = cldf_divisor_of(sums->vectors);
    CLDF_LAUNCH(call, &spec, "sum_positions", grid,
                SUM_ARGS(call, sums, grad_output, vectors, 0, rows));
    sums->started = true;
}

cldf_position_sums cldf_plane_sums_begin(cldf_call *call, const cldf_conv_problem *p, int vec,
                                         int64_t rows)
{
    const int64_t split_bytes = p->outputs * cldf_dtype_size(cldf_dtype_real(p->dtype));
    const int64_t splits = cldf_clamp(
        rows / ((int64_t)vec * GROUP * FEWEST_ROWS_PER_ITEM), 1,
        cldf_ceil_div((int64_t)GROUPS_PER_UNIT * call->device->compute_units, p->outputs));
    const cldf_partial_layout layout = {.split_stride = p->outputs,
                                        .output_stride = 1,
                                        .splits = (int32_t)splits,
                                        .lines = (int32_t)p->group_outputs};
    return (cldf_position_sums){{cldf_call_scratch(call, splits * split_bytes), layout},
                                .vec = vec};
}

void cldf_add_planes_to_bias_sums(cldf_call *call, cldf_position_sums *sums,
                                  const cldf_image *grad_output, int64_t rows)
{
    const int group = cldf_call_group_size(call, GROUP), vec = sums->vec;
    const int64_t splits = sums->partials.layout.splits;
    cldf_spec spec = {.file = "deform_conv/plane_sums.cl"};
    cldf_define(&spec, "DTYPE", grad_output->dtype);
    cldf_define(&spec, "VEC", vec);
    cldf_define(&spec, "GROUP", group);
    CLDF_LAUNCH(call, &spec, "sum_planes",
                CLDF_GRID(group, grad_output->groups * grad_output->width, splits, 1),
                CLDF_SPAN(grad_output->span), CLDF_LONG(grad_output->stride.channel / vec),
                CLDF_LONG(grad_output->stride.image / vec),
                CLDF_DIVISOR(cldf_image_positions(grad_output) / vec), CLDF_INT(rows / vec),
                CLDF_INT(cldf_ceil_div(rows / vec, splits)), CLDF_SPAN(sums->partials.span),
                CLDF_INT(sums->started));
    sums->started = true;
}

void cldf_add_to_mix_sums(cldf_call *call, cldf_position_sums *sums, const cldf_sampler *batch,
                          const cldf_image *input, const cldf_image *grad_output)
{
    cldf_spec spec = cldf_sampler_spec(batch, "deform_conv/position_sums.cl", sums->vec);
    const cldf_grid grid = finish_spec(call, sums, &spec);
    const cldf_image_strides layout = cldf_image_vector_strides(input, sums->vec);
    const cldf_divisor vectors = cldf_divisor_of(sums->vectors);
    const cldf_divisor width = cldf_divisor_of(input->width / sums->vec);
    const int64_t rows = batch->images * batch->rows;
    const int64_t piece = cldf_even_piece(
        rows, call->device->short_launches ? rows / 2 : cldf_rows_per_launch(batch, input->width));
    for (int64_t first = 0; first < rows; first += piece) {
        CLDF_LAUNCH(
            call, &spec, "sum_positions", grid, CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span),
            CLDF_VALUE(layout), CLDF_VALUE(width),
            SUM_ARGS(call, sums, grad_output, vectors, first, cldf_min(piece, rows - first)));
        sums->started = true;
    }
}
