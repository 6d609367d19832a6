#include "ops/deform_conv/cpu/layer.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { WIDEST_TILE = 32 };

/* The floats across a register tile. 0: two of the device's vectors. */
static const cldf_choice tile_floats[] = {{{0}}, {{WIDEST_TILE / 2}}, {{WIDEST_TILE}}};
static const cldf_knob tile_knob = {"conv.cpu.tile", tile_floats, CLDF_COUNT(tile_floats), 0};

static bool is_depthwise(const cldf_conv_problem *p)
{
    return p->group_channels == 1 && p->group_outputs == 1;
}

/* Channels that share an offset group and, unless depthwise, a weight group. */
static int64_t segment_of(const cldf_conv_problem *p)
{
    const int64_t per_offset_group = p->channels / p->offset_groups;
    return is_depthwise(p) ? per_offset_group : cldf_gcd(per_offset_group, p->group_channels);
}

static int64_t padded_count(const cldf_conv_problem *p, int64_t channels)
{
    return channels / segment_of(p) * cldf_round_up(segment_of(p), CLDF_CPU_VEC);
}

int64_t cldf_cpu_padded_channels(const cldf_conv_problem *problem)
{
    return padded_count(problem, problem->channels);
}

bool cldf_cpu_layer_fits(const cldf_conv_problem *problem)
{
    const int64_t depth = cldf_mul_sat(problem->taps, cldf_cpu_padded_channels(problem));
    return cldf_mul_sat(depth, problem->group_outputs + WIDEST_TILE) <= CLDF_MAX_COUNT;
}

static int tile_width_of(const cldf_call *call, uint32_t real)
{
    int floats = cldf_call_choice(call, &tile_knob).value[0];
    if (floats == 0)
        floats =
            call->device->float_vector_width >= WIDEST_TILE / 2 ? WIDEST_TILE : WIDEST_TILE / 2;
    return real == CLDF_F64 ? floats / 2 : floats;
}

cldf_cpu_layer cldf_cpu_layer_of(const cldf_call *call, const cldf_conv_problem *problem)
{
    const uint32_t real = cldf_dtype_real(problem->dtype);
    const int64_t segment = segment_of(problem), padded = padded_count(problem, segment);
    const int64_t per_offset_group =
        padded_count(problem, problem->channels / problem->offset_groups);
    cldf_cpu_layer layer = {
        .problem = *problem,
        .depthwise = is_depthwise(problem),
        .real = real,
        .tile_width = tile_width_of(call, real),
        .input_staging = {real, segment, padded, problem->offset_groups, false}};
    cldf_conv_problem *p = &layer.problem;
    p->sampler.dtype = real;

    layer.weights = cldf_channels_unpadded(p);
    int64_t per_group = per_offset_group;
    if (layer.depthwise) {
        p->groups = p->offset_groups;
        p->group_outputs = segment;
        layer.weights.group_outputs = padded;
    } else {
        per_group = padded_count(problem, p->group_channels);
        layer.weights.segment = segment;
        layer.weights.padded_segment = padded;
        layer.weights.slab = layer.weights.group_channels = per_group;
        layer.weights.group_outputs = cldf_round_up(p->group_outputs, layer.tile_width);
    }
    layer.channels = (cldf_cpu_channels){.groups = (int32_t)p->groups,
                                         .per_group = cldf_divisor_of(per_group),
                                         .per_offset_group = cldf_divisor_of(per_offset_group),
                                         .outputs = (int32_t)p->group_outputs,
                                         .padded_outputs = (int32_t)layer.weights.group_outputs};
    return layer;
}

cldf_spec cldf_cpu_spec(const cldf_cpu_layer *layer, const cldf_sampler *sampler, const char *file)
{
    cldf_spec spec = cldf_sampler_spec(sampler, file, CLDF_CPU_VEC);
    cldf_define(&spec, "TILE_WIDTH", layer->tile_width);
    cldf_define(&spec, "DEPTHWISE", layer->depthwise);
    return spec;
}
