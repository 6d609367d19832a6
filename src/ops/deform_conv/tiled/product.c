#include "ops/deform_conv/tiled/product.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/tiled/choices.h"

enum {
    WIDEST_UNIT = 8,        /* Slots. */
    UNIT_COST_IN_SLOTS = 2, /* Finding a sample, against reading one slot of it. */
    NARROW_BYTES = 32,
};

static const cldf_choice no_or_yes[] = {{{0}}, {{1}}};
/* Whether narrow offset groups get a plane each, where one cache line holds several pixels. */
static const cldf_knob planar_knob = {"conv.planar", no_or_yes, CLDF_COUNT(no_or_yes), 1};

cldf_channel_plan cldf_channel_plan_tiled(const cldf_conv_problem *p, int engine)
{
    const int vec = cldf_engine_vec(engine);
    cldf_channel_plan plan = {
        .vec = vec,
        .packed_dtype = engine == CLDF_ENGINE_PLAIN ? cldf_dtype_real(p->dtype) : p->dtype,
        .segment = cldf_gcd(p->group_channels, p->channels / p->offset_groups),
        .group_outputs = cldf_round_up(p->group_outputs, vec)};
    int64_t least_cost = INT64_MAX;
    for (int64_t slots = 1; slots <= WIDEST_UNIT; slots *= 2) {
        const int64_t cost =
            cldf_ceil_div(plan.segment, slots * vec) * (slots + UNIT_COST_IN_SLOTS);
        if (cost < least_cost) {
            least_cost = cost;
            plan.unit = slots * vec;
        }
    }
    plan.padded_segment = cldf_round_up(plan.segment, plan.unit);
    plan.group_channels = p->group_channels / plan.segment * plan.padded_segment;
    return plan;
}

static cldf_tile_request request_for(const cldf_conv_problem *p, const cldf_channel_plan *plan,
                                     int engine, cldf_conv_product product)
{
    const int64_t terms = p->taps * plan->group_channels, outputs = plan->group_outputs;
    const int real_size = cldf_dtype_size(cldf_dtype_real(p->dtype));
    cldf_tile_request request = {.engine = engine,
                                 .dtype = p->dtype,
                                 .across = product == CLDF_PRODUCT_WEIGHTS,
                                 .m = INT32_MAX,
                                 .n = outputs,
                                 .terms = terms,
                                 .footprint_bytes = (real_size + (p->sampler.wide ? 8 : 4))
                                                    << p->window.axes,
                                 .unit_slots = (int)(plan->unit / plan->vec)};
    request.footprint_bytes = (int)cldf_round_up(request.footprint_bytes, 16);
    if (product == CLDF_PRODUCT_WEIGHTS) {
        request.m = terms;
        request.terms = INT32_MAX;
    } else if (product != CLDF_PRODUCT_FORWARD) {
        request.n = terms;
        request.terms = outputs;
        request.sampling =
            product == CLDF_PRODUCT_FUSED ? CLDF_SAMPLES_RESULT : CLDF_SAMPLES_NOTHING;
    }
    return request;
}

cldf_tiled_product cldf_tiled_product_of(const cldf_call *call, const cldf_conv_problem *p,
                                         int engine, cldf_conv_product product)
{
    cldf_channel_plan plan = cldf_channel_plan_tiled(p, engine);
    const bool narrow = plan.unit <= 2 * (int64_t)plan.vec;
    /* The wider a unit of the columns' gradient, the less work its consumers repeat. */
    if (product == CLDF_PRODUCT_COLUMNS)
        plan.unit = plan.padded_segment;
    if (product == CLDF_PRODUCT_FUSED)
        plan.unit = cldf_gcd(plan.padded_segment, CLDF_RESULT_PASS);
    const cldf_tile_request request = request_for(p, &plan, engine, product);
    const cldf_knob *knob = cldf_conv_tile_knob(product, engine, narrow, p->group_outputs);
    const cldf_tile tile = cldf_tile_fit(call->device, &request, cldf_call_choice(call, knob));
    plan.unit = cldf_min(plan.unit, cldf_tile_widest_unit(&request, &tile));

    const int64_t group_vectors = plan.group_channels / plan.vec;
    const int64_t stages = cldf_ceil_div(request.terms, (int64_t)tile.depth * tile.vec);
    return (cldf_tiled_product){
        tile,
        plan,
        {.row_tiles = cldf_divisor_of(cldf_ceil_div(request.m, tile.m)),
         .column_tiles = cldf_divisor_of(cldf_ceil_div(request.n, tile.n)),
         .groups = cldf_divisor_of(p->groups),
         .splits = cldf_divisor_of(1),
         .offset_vectors = cldf_divisor_of(group_vectors * p->groups / p->offset_groups),
         .group_vectors = cldf_divisor_of(group_vectors),
         .units = (int32_t)(p->taps * plan.group_channels / plan.unit),
         .outputs = (int32_t)p->group_outputs,
         .output_vectors = (int32_t)(plan.group_outputs / plan.vec),
         .stages = (int32_t)stages,
         .stages_per_split = (int32_t)stages}};
}

cldf_span cldf_tiled_pack(cldf_call *call, const cldf_conv_problem *p,
                          const cldf_tiled_product *product, bool forward)
{
    const cldf_tile *tile = &product->tile;
    const int64_t lines = (int64_t)product->tiles.stages * tile->depth * tile->vec;
    const int64_t length = (int64_t)product->tiles.column_tiles.value * tile->n;
    if (tile->engine != CLDF_ENGINE_PLAIN)
        return cldf_pack_fragments(call, p, &product->plan, lines, length, forward);
    return (forward ? cldf_pack_outputs : cldf_pack_terms)(call, p, &product->plan, lines, length);
}

cldf_spec cldf_tiled_spec(const cldf_call *call, const cldf_tiled_product *product,
                          const cldf_sampler *sampler, const char *file)
{
    cldf_spec spec = cldf_sampler_spec(sampler, file, product->plan.vec);
    cldf_tile_define(call->device, &product->tile, &spec);
    return spec;
}

cldf_conv_tiles cldf_tiles_over_rows(const cldf_tiled_product *product, int64_t rows)
{
    cldf_conv_tiles tiles = product->tiles;
    tiles.row_tiles = cldf_divisor_of(cldf_ceil_div(rows, product->tile.m));
    return tiles;
}

void cldf_tiles_split(cldf_conv_tiles *tiles, int64_t splits)
{
    tiles->stages_per_split = (int32_t)cldf_ceil_div(tiles->stages, splits);
    tiles->splits = cldf_divisor_of(cldf_ceil_div(tiles->stages, tiles->stages_per_split));
}

int64_t cldf_tiles_count(const cldf_conv_tiles *tiles)
{
    return (int64_t)tiles->row_tiles.value * tiles->column_tiles.value * tiles->groups.value *
           tiles->splits.value;
}

cldf_sampler cldf_tiled_sampler(const cldf_call *call, const cldf_conv_problem *p, int engine)
{
    cldf_sampler sampler = p->sampler;
    sampler.ptx = engine != CLDF_ENGINE_PLAIN && !call->device->emulate_tensor_cores;
    return sampler;
}

cldf_operand cldf_tiled_input(const cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_plan *plan, const cldf_image *image)
{
    const int64_t width = plan->group_channels * p->groups / p->offset_groups;
    const bool narrow = p->offset_groups > 1 && width * cldf_dtype_size(p->dtype) <= NARROW_BYTES;
    const cldf_staging staging = {.dtype = p->dtype,
                                  .segment = plan->segment,
                                  .padded_segment = plan->padded_segment,
                                  .groups = p->offset_groups,
                                  .planar = narrow && p->taps > 1 &&
                                            cldf_call_choice(call, &planar_knob).value[0]};
    return cldf_operand_of(image, p->images, staging, plan->vec, false);
}
