#include "ops/deform_conv/tiled/product.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "engines/ring.h"
#include "ops/deform_conv/pack.h"
#include "ops/deform_conv/tiled/choices.h"

enum {
    MOST_SLAB_VECTORS = 8,
    SAMPLE_COST_IN_VECTORS = 2, /* Finding a sample, against reading one vector of it. */
    NARROW_BYTES = 32,
    WIDE_STRIP = 32,
    FEWEST_FUSED_ROWS = 32,
    LIGHT_FOOTPRINT_BYTES = 32,
    FEWEST_RING_SLABS = 4,    /* Of the weights' gradient. */
    FEWEST_RING_K_BLOCKS = 2, /* For each compute unit. */
};

/* Whether narrow offset groups get a plane each, where one cache line holds several pixels. */
static const cldf_knob planar_knob = {"conv.planar", cldf_no_or_yes, CLDF_COUNT(cldf_no_or_yes), 1};
/* Whether mma.sync is faster with producers and consumers than with warps that do both. */
static const cldf_knob ring_knob = {"conv.mma_ring", cldf_no_or_yes, CLDF_COUNT(cldf_no_or_yes), 1};

const char *cldf_short_mma_decline(const cldf_device *device, const cldf_conv_problem *p,
                                   uint32_t flags)
{
    if (cldf_dtype_size(p->dtype) != 2 || p->window.axes != 2)
        return "it takes f16 and bf16 in two dimensions";
    if (!cldf_mma_engine(device, p->dtype, flags))
        return "it needs an NVIDIA GPU of compute capability 8.0 or later";
    return NULL;
}

cldf_channel_layout cldf_channels_tiled(const cldf_conv_problem *p, const cldf_engine *engine)
{
    const int vec = engine->vec;
    cldf_channel_layout c = {.vec = vec,
                             .segment = cldf_gcd(p->group_channels, p->channels / p->offset_groups),
                             .group_outputs = cldf_round_up(p->group_outputs, vec)};
    int64_t least_cost = INT64_MAX;
    for (int64_t vectors = 1; vectors <= MOST_SLAB_VECTORS; vectors *= 2) {
        const int64_t cost =
            cldf_ceil_div(c.segment, vectors * vec) * (vectors + SAMPLE_COST_IN_VECTORS);
        if (cost < least_cost) {
            least_cost = cost;
            c.slab = vectors * vec;
        }
    }
    c.padded_segment = cldf_round_up(c.segment, c.slab);
    c.group_channels = p->group_channels / c.segment * c.padded_segment;
    return c;
}

cldf_use cldf_tiled_input_use(const cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_layout *channels)
{
    const int64_t width = channels->group_channels * p->groups / p->offset_groups;
    const bool narrow = p->offset_groups > 1 && width * cldf_dtype_size(p->dtype) <= NARROW_BYTES;
    const bool planar = narrow && p->taps > 1 && cldf_call_choice(call, &planar_knob).value[0];
    const cldf_staging staging = {p->dtype, channels->segment, channels->padded_segment,
                                  p->offset_groups, planar};
    return (cldf_use){CLDF_READ, staging, channels->vec, CLDF_ANY_SPACING};
}

cldf_batches cldf_tiled_batches(cldf_call *call, const cldf_conv_problem *p,
                                const cldf_engine *engine)
{
    cldf_batches batches = cldf_batches_of(call, &p->sampler);
    batches.sampler.ptx = engine->is_ptx && !call->device->emulate_tensor_cores;
    call->engine = engine->name;
    return batches;
}

/* What a product's local memory depends on, beside its tile. */
typedef struct sampling {
    cldf_product_kind kind;
    int64_t slab, footprint_bytes;
} sampling;

static int64_t pass_columns(const cldf_tile *tile)
{
    return cldf_min(tile->n, CLDF_SCATTER_PASS);
}

/* A slab must lie within the terms that the kernel samples at once. */
static int64_t slab_in(const sampling *s, const cldf_tile *tile)
{
    const int64_t at_once[] = {[CLDF_PRODUCT_FORWARD] = tile->k,
                               [CLDF_PRODUCT_WEIGHTS] = tile->m,
                               [CLDF_PRODUCT_COLUMNS] = s->slab,
                               [CLDF_PRODUCT_FUSED] = pass_columns(tile)};
    return cldf_min(s->slab, at_once[s->kind]);
}

/* Each kernel asserts that this is what it declares. */
static int64_t local_bytes(const void *user, const cldf_tile *tile, int64_t a_bytes)
{
    const sampling *s = user;
    const int64_t slab = slab_in(s, tile), pass = pass_columns(tile);
    if (s->kind == CLDF_PRODUCT_COLUMNS)
        return a_bytes;
    if (s->kind == CLDF_PRODUCT_FUSED) {
        const int64_t padded_gradients = (pass + 4) * cldf_dtype_size(CLDF_F32);
        return cldf_max(a_bytes, tile->m * (padded_gradients + pass / slab * s->footprint_bytes));
    }
    const bool shared = slab / tile->engine->vec >= CLDF_SHARED_FOOTPRINT_VECTORS;
    const int64_t tables = tile->engine->double_buffered ? 2 : 1;
    return a_bytes + (shared ? tables * tile->m * tile->k / slab : 1) * s->footprint_bytes;
}

static int64_t footprint_bytes(const cldf_sampler *sampler)
{
    const int64_t corner =
        cldf_dtype_size(cldf_dtype_real(sampler->dtype)) + (sampler->wide ? 8 : 4);
    return cldf_round_up(corner << sampler->rank, 16);
}

/* INT32_MAX stands for the rows. */
typedef struct product_size {
    int64_t m, n, k;
} product_size;

static product_size size_of(const cldf_conv_problem *p, const cldf_channel_layout *channels,
                            cldf_product_kind kind)
{
    const int64_t terms = p->taps * channels->group_channels, outputs = channels->group_outputs;
    if (kind == CLDF_PRODUCT_FORWARD)
        return (product_size){INT32_MAX, outputs, terms};
    if (kind == CLDF_PRODUCT_WEIGHTS)
        return (product_size){terms, outputs, INT32_MAX};
    return (product_size){INT32_MAX, terms, outputs};
}

static cldf_a_layout layout_of(cldf_product_kind kind)
{
    return kind == CLDF_PRODUCT_WEIGHTS ? CLDF_M_MAJOR : CLDF_K_MAJOR;
}

static cldf_tile_request request_for(const cldf_conv_problem *p,
                                     const cldf_channel_layout *channels, const cldf_engine *engine,
                                     const sampling *s)
{
    const product_size size = size_of(p, channels, s->kind);
    return (cldf_tile_request){.engine = engine,
                               .dtype = p->dtype,
                               .layout = layout_of(s->kind),
                               .m = size.m,
                               .n = size.n,
                               .k = size.k,
                               .least_m = s->kind == CLDF_PRODUCT_FUSED ? FEWEST_FUSED_ROWS : 0,
                               .may_prefetch = p->dtype != CLDF_F64 &&
                                               s->footprint_bytes <= LIGHT_FOOTPRINT_BYTES,
                               .local_bytes = local_bytes,
                               .user = s};
}

static cldf_product product_with(const cldf_conv_problem *p, cldf_product_kind kind, cldf_tile tile,
                                 cldf_channel_layout c)
{
    const product_size size = size_of(p, &c, kind);
    const int64_t group_vectors = c.group_channels / c.vec;
    const int64_t k_blocks = cldf_ceil_div(size.k, tile.k);
    const cldf_conv_tiles tiles = {
        .row_tiles = cldf_divisor_of(cldf_ceil_div(size.m, tile.m)),
        .column_tiles = cldf_divisor_of(cldf_ceil_div(size.n, tile.n)),
        .groups = cldf_divisor_of(p->groups),
        .splits = cldf_divisor_of(1),
        .offset_vectors = cldf_divisor_of(group_vectors * p->groups / p->offset_groups),
        .group_vectors = cldf_divisor_of(group_vectors),
        .slabs = (int32_t)(p->taps * c.group_channels / c.slab),
        .outputs = (int32_t)p->group_outputs,
        .output_vectors = (int32_t)(c.group_outputs / c.vec),
        .k_blocks = (int32_t)k_blocks,
        .k_blocks_per_split = (int32_t)k_blocks};
    return (cldf_product){kind, tile, c, tiles, false};
}

static cldf_product without_ring(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_batches *batches, const cldf_engine *engine,
                                 cldf_product_kind kind)
{
    cldf_channel_layout c = cldf_channels_tiled(p, engine);
    const cldf_knob *knob = cldf_conv_tile_knob(p, engine, kind, c.slab <= 2 * (int64_t)c.vec);
    /* The thicker a slab of the columns' gradient, the less work its consumers repeat. */
    if (kind == CLDF_PRODUCT_COLUMNS)
        c.slab = c.padded_segment;
    if (kind == CLDF_PRODUCT_FUSED)
        c.slab = cldf_gcd(c.padded_segment, CLDF_SCATTER_PASS);
    const sampling s = {kind, c.slab, footprint_bytes(&batches->sampler)};
    const cldf_tile_request request = request_for(p, &c, engine, &s);
    const cldf_tile tile = cldf_tile_fit(call, &request, cldf_call_choice(call, knob));
    c.slab = slab_in(&s, &tile);

    return product_with(p, kind, tile, c);
}

static int64_t all_rows(const cldf_sampler *sampler)
{
    return cldf_min(sampler->images * sampler->rows, CLDF_MAX_COUNT);
}

/* A ring takes slabs of whole lines. It gains nothing on a tile that is half padding, or on a
 * product that ends before the ring is full, unless it spares a staged copy. */
static bool ring_wins(const cldf_device *device, const cldf_product *product, int64_t rows)
{
    const cldf_conv_tiles tiles = cldf_product_tiles(product, rows);
    const bool has_terms = product->kind == CLDF_PRODUCT_FUSED
                               ? tiles.slabs * product->channels.slab >= CLDF_RING_NARROW
                               : product->kind == CLDF_PRODUCT_FORWARD || product->reads_planes ||
                                     tiles.slabs >= FEWEST_RING_SLABS;
    /* On mma.sync it would sample the weights' gradient twice, where its rival has wider tiles. */
    if (product->kind == CLDF_PRODUCT_WEIGHTS && product->tile.engine->number == CLDF_ENGINE_MMA &&
        tiles.column_tiles.value > 1)
        return false;
    return product->channels.slab >= MOST_SLAB_VECTORS * product->channels.vec &&
           tiles.outputs > CLDF_RING_NARROW / 2 && has_terms &&
           cldf_tiles_count(&tiles) * tiles.k_blocks >=
               (int64_t)FEWEST_RING_K_BLOCKS * device->compute_units;
}

static int64_t tile_count(const cldf_product *product, int64_t rows)
{
    const cldf_conv_tiles tiles = cldf_product_tiles(product, rows);
    return cldf_tiles_count(&tiles);
}

/* The k-blocks of the busiest compute unit. */
static int64_t longest_run(const cldf_device *device, const cldf_product *product, int64_t rows)
{
    return cldf_ceil_div(tile_count(product, rows), device->compute_units) *
           product->tiles.k_blocks;
}

/* Takes smaller tiles if compute units would be idle. Folded ones read the weights twice as often,
 * and narrow ones sample twice. Either costs less than splitting the sums. */
static void spread_forward(const cldf_device *device, const cldf_conv_problem *p, int64_t rows,
                           cldf_product *product)
{
    cldf_tile tile = product->tile;
    if (cldf_ring_tile(device, tile.engine, p->dtype, CLDF_RING_FOLDED, tile.n, &tile)) {
        const cldf_product folded = product_with(p, product->kind, tile, product->channels);
        if (5 * longest_run(device, &folded, rows) < 4 * longest_run(device, product, rows))
            *product = folded;
    }
    tile = product->tile;
    if (tile.n == CLDF_RING_WIDE && 2 * tile_count(product, rows) <= device->compute_units &&
        cldf_ring_tile(device, tile.engine, p->dtype, tile.kernel, tile.n / 2, &tile))
        *product = product_with(p, product->kind, tile, product->channels);
}

/* Returns whether the ring engine has a product. */
static bool find_ring(const cldf_device *device, const cldf_conv_problem *p,
                      const cldf_sampler *sampler, const cldf_engine *engine,
                      cldf_product_kind kind, cldf_product *product)
{
    static const cldf_ring_kernel kernels[] = {[CLDF_PRODUCT_FORWARD] = CLDF_RING_FORWARD,
                                               [CLDF_PRODUCT_WEIGHTS] = CLDF_RING_WEIGHTS,
                                               [CLDF_PRODUCT_FUSED] = CLDF_RING_SCATTER};
    if (!engine || kind == CLDF_PRODUCT_COLUMNS || sampler->rank != 2 || sampler->wide)
        return false;
    cldf_channel_layout channels = cldf_channels_tiled(p, engine);
    if (kind == CLDF_PRODUCT_FUSED)
        channels.slab = cldf_gcd(channels.padded_segment, CLDF_SCATTER_PASS);
    const int64_t n = size_of(p, &channels, kind).n;
    const int columns = (int)cldf_clamp(cldf_pow2_ceil(n), CLDF_RING_NARROW, CLDF_RING_WIDE);
    cldf_tile tile;
    if (!cldf_ring_tile(device, engine, p->dtype, kernels[kind], columns, &tile))
        return false;
    *product = product_with(p, kind, tile, channels);
    if (kind == CLDF_PRODUCT_FORWARD)
        spread_forward(device, p, all_rows(sampler), product);
    return true;
}

static const cldf_engine *ring_engine(const cldf_call *call, const cldf_engine *engine,
                                      bool may_use_wgmma)
{
    const cldf_engine *ring = cldf_ring_engine(call->device, engine, may_use_wgmma);
    return ring && ring->number == engine->number && !cldf_call_choice(call, &ring_knob).value[0]
               ? NULL
               : ring;
}

static cldf_product choose(cldf_call *call, const cldf_conv_problem *p, const cldf_batches *batches,
                           const cldf_engine *engine, cldf_product_kind kind, bool may_use_wgmma)
{
    const cldf_engine *ring = ring_engine(call, engine, may_use_wgmma);
    cldf_product product;
    if (!find_ring(call->device, p, &batches->sampler, ring, kind, &product) ||
        !ring_wins(call->device, &product, all_rows(&batches->sampler)))
        return without_ring(call, p, batches, engine, kind);
    call->engine = ring->name;
    return product;
}

bool cldf_find_product_on_planes(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_batches *batches, const cldf_engine *engine,
                                 cldf_product *product)
{
    const cldf_engine *ring = ring_engine(call, engine, true);
    if (!find_ring(call->device, p, &batches->sampler, ring, CLDF_PRODUCT_WEIGHTS, product))
        return false;
    product->reads_planes = true;
    if (!ring_wins(call->device, product, all_rows(&batches->sampler)))
        return false;
    call->engine = ring->name;
    return true;
}

cldf_product cldf_product_of(cldf_call *call, const cldf_conv_problem *p,
                             const cldf_batches *batches, const cldf_engine *engine,
                             cldf_product_kind kind)
{
    return choose(call, p, batches, engine, kind, kind == CLDF_PRODUCT_FUSED);
}

cldf_product cldf_fastest_product_of(cldf_call *call, const cldf_conv_problem *p,
                                     const cldf_batches *batches, const cldf_engine *engine,
                                     cldf_product_kind kind)
{
    return choose(call, p, batches, engine, kind, true);
}

void cldf_product_set_strips(const cldf_conv_problem *p, const cldf_product *product,
                             cldf_sampler *sampler)
{
    const bool stores_rows = product->kind == CLDF_PRODUCT_FORWARD &&
                             product->tile.engine->has_ring && p->output.stride[1] != 1;
    if (product->tile.engine->is_ptx && (p->taps == 1 || stores_rows))
        cldf_sampler_set_strips(sampler, WIDE_STRIP);
}

cldf_span cldf_product_pack(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_product *product)
{
    const cldf_tile *tile = &product->tile;
    const bool forward = product->kind == CLDF_PRODUCT_FORWARD;
    const int planes = tile->engine->packs_two_planes ? 2 : 1;
    return cldf_pack_weights(call, p, &product->channels, tile->engine,
                             forward ? CLDF_TERMS_BY_OUTPUTS : CLDF_OUTPUTS_BY_TERMS,
                             (int64_t)product->tiles.k_blocks * tile->k,
                             (int64_t)product->tiles.column_tiles.value * tile->n * planes);
}

cldf_spec cldf_product_spec(const cldf_call *call, const cldf_product *product,
                            const cldf_sampler *sampler)
{
    static const char *const files[][2] = {
        [CLDF_PRODUCT_FORWARD] = {"deform_conv/tiled/forward.cl", "deform_conv/ring/forward.cl"},
        [CLDF_PRODUCT_WEIGHTS] = {"deform_conv/tiled/weight_gradient.cl",
                                  "deform_conv/ring/weight_gradient.cl"},
        [CLDF_PRODUCT_COLUMNS] = {"deform_conv/tiled/column_gradient.cl"},
        [CLDF_PRODUCT_FUSED] = {"deform_conv/tiled/fused_scatter.cl",
                                "deform_conv/ring/fused_scatter.cl"}};
    const char *file = files[product->kind][product->tile.engine->has_ring];
    cldf_spec spec = cldf_sampler_spec(sampler, file, product->channels.vec);
    cldf_tile_define(call->device, &product->tile, &spec);
    if (product->reads_planes)
        cldf_define(&spec, "B_IN_PLANES", 1);
    if (product->kind != CLDF_PRODUCT_COLUMNS)
        cldf_define(&spec, "SLAB_VECTORS", product->channels.slab / product->channels.vec);
    return spec;
}

cldf_conv_tiles cldf_product_tiles(const cldf_product *product, int64_t rows)
{
    cldf_conv_tiles tiles = product->tiles;
    if (product->kind == CLDF_PRODUCT_WEIGHTS)
        tiles.k_blocks = (int32_t)cldf_ceil_div(rows, product->tile.k);
    else
        tiles.row_tiles = cldf_divisor_of(cldf_ceil_div(rows, product->tile.m));
    return tiles;
}

void cldf_tiles_split(cldf_conv_tiles *tiles, int64_t splits)
{
    tiles->k_blocks_per_split = (int32_t)cldf_ceil_div(tiles->k_blocks, splits);
    tiles->splits = cldf_divisor_of(cldf_ceil_div(tiles->k_blocks, tiles->k_blocks_per_split));
}

int64_t cldf_tiles_count(const cldf_conv_tiles *tiles)
{
    return (int64_t)tiles->row_tiles.value * tiles->column_tiles.value * tiles->groups.value *
           tiles->splits.value;
}

bool cldf_tiles_next_launch(const cldf_call *call, const cldf_product *product,
                            cldf_conv_tiles *tiles, cldf_grid *grid)
{
    const cldf_tile *tile = &product->tile;
    const int64_t count = cldf_tiles_count(tiles);
    const int units = call->device->compute_units;
    const int64_t most = cldf_tile_launch_limit(call->device, tile) / tiles->k_blocks_per_split;
    const int64_t each = cldf_even_piece(count, cldf_max(most, units));
    tiles->first_work_group += grid->groups[0] ? tiles->launched : 0;
    tiles->launched = (int32_t)cldf_min(each, count - tiles->first_work_group);
    /* A ring's work-groups take one tile after another. */
    const int64_t groups =
        tile->engine->has_ring ? cldf_min(tiles->launched, units) : tiles->launched;
    *grid = CLDF_GRID(tile->threads, groups, 1, 1);
    return groups > 0 && call->status == CLDF_OK;
}
