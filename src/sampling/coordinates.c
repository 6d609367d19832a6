#include "sampling/coordinates.h"

#include "base/arith.h"

/* The largest team, the most steps of a work-group, and its size. */
static const cldf_choice teams[] = {{{1, 8, 64}},  {{4, 1, 128}},  {{4, 8, 128}}, {{8, 1, 128}},
                                    {{8, 4, 256}}, {{8, 16, 256}}, {{2, 16, 256}}};
static const cldf_knob narrow_knob = {"coordinates.narrow", teams, CLDF_COUNT(teams), 6};
static const cldf_knob wide_knob = {"coordinates.wide", teams, CLDF_COUNT(teams), 2};

void cldf_coordinate_gradients(cldf_call *call, const cldf_sampler *sampler,
                               const cldf_source_lines *source, const cldf_image *image,
                               cldf_rows rows)
{
    if (!cldf_sampler_wants_slopes(sampler))
        return;
    const cldf_choice choice =
        cldf_call_choice(call, source->width <= 32 ? &narrow_knob : &wide_knob);
    const int group = cldf_call_group_size(call, choice.value[2]);
    const int64_t team =
        cldf_min(cldf_min(choice.value[0], group), cldf_pow2_floor(source->width / source->vec));
    const int64_t runs = cldf_ceil_div(cldf_sampler_numbers(sampler, rows.count), group / team);
    const int64_t steps = cldf_clamp(runs / (16 * call->device->compute_units), 1, choice.value[1]);

    cldf_spec spec = cldf_source_spec(sampler, source, "sampling/coordinates.cl");
    cldf_define(&spec, "GROUP", group);
    cldf_define(&spec, "TEAMS", team > 1);
    const cldf_image_strides layout = cldf_image_vector_strides(image, source->vec);
    CLDF_LAUNCH(call, &spec, "coordinates", CLDF_GRID(group, cldf_ceil_div(runs, steps), 1, 1),
                CLDF_POINT_ARGS(sampler), CLDF_SOURCE_ARGS(source), CLDF_SPAN(image->span),
                CLDF_VALUE(layout), CLDF_SLOPE_ARGS(sampler), CLDF_VALUE(rows),
                CLDF_INT(__builtin_ctzll((uint64_t)team)), CLDF_INT(steps));
}
