#include "engines/tile.h"

#include "base/arith.h"

#include <inttypes.h>

enum {
    DRIVER_BYTES = 64,          /* Local memory that a driver may take for itself. */
    SHORT_K_VECTORS = 4,        /* To save local memory, a k-block shrinks this far first. */
    SPLIT_COST_IN_K_BLOCKS = 6, /* Writing a tile of partial sums, and reading it again. */
    MOST_WAVES = 4,
    MARGIN = 8, /* More splits must save one part in so many. */
    RING_MARGIN = 16,
};

static int lanes_of(const cldf_engine *engine)
{
    return engine->lanes_m * engine->lanes_n;
}

static int64_t local_bytes(const cldf_device *device, const cldf_tile_request *request,
                           const cldf_tile *tile)
{
    const cldf_engine *engine = tile->engine;
    const int64_t a_bytes = (engine->double_buffered ? 2 : 1) * engine->a_tile_bytes(tile);
    return request->local_bytes(request->user, tile, a_bytes) + engine->own_bytes(device, tile);
}

/* Halves the longer side, if it can. */
static bool shrink(const cldf_tile_request *request, cldf_tile *tile)
{
    const bool m_can = tile->m > cldf_max(request->least_m, tile->engine->least_warp_m);
    const bool n_can = tile->n > tile->engine->least_warp_n;
    if (m_can && (tile->m >= tile->n || !n_can))
        tile->m /= 2;
    else if (n_can)
        tile->n /= 2;
    return m_can || n_can;
}

/* Square warp tiles read the least local memory per sum. Tall ones suit engines whose warps each
 * read their columns from global memory. */
static void arrange_warps(cldf_tile *tile)
{
    const int least_m = tile->engine->least_warp_m, least_n = tile->engine->least_warp_n;
    const int lanes = lanes_of(tile->engine), most_warps = tile->m / least_m * (tile->n / least_n);
    tile->threads = (int)cldf_min(tile->threads, (int64_t)most_warps * lanes);
    const int area = tile->m * tile->n / (tile->threads / lanes);
    tile->warp_n = (int)cldf_clamp(area >= 1024 ? 32 : 16, cldf_max(least_n, area / tile->m),
                                   cldf_min(tile->n, area / least_m));
    tile->warp_m = area / tile->warp_n;
}

cldf_tile cldf_tile_fit(cldf_call *call, const cldf_tile_request *request, cldf_choice choice)
{
    const cldf_device *device = call->device;
    const cldf_engine *engine = request->engine;
    const int m = choice.value[0], n = choice.value[1], threads = choice.value[2];
    const int resident_threads = threads * choice.value[3];
    cldf_tile tile = {
        .engine = engine,
        .dtype = request->dtype,
        .layout = request->layout,
        .m = (int)cldf_clamp(cldf_pow2_ceil(request->m), engine->least_warp_m, m),
        .n = (int)cldf_clamp(cldf_pow2_ceil(request->n), engine->least_warp_n, n),
        .k = (int)cldf_clamp(cldf_pow2_ceil(request->k), engine->least_k, engine->most_k),
        .threads = (int)cldf_max(cldf_call_group_size(call, threads), lanes_of(engine))};
    /* Doubles take two registers each. */
    const int64_t most_sums =
        cldf_min(m * n / threads, request->dtype == CLDF_F64 ? 32 : INT32_MAX);
    while ((int64_t)tile.m * tile.n > most_sums * tile.threads && shrink(request, &tile))
        continue;
    const int64_t room = device->local_bytes - DRIVER_BYTES;
    const int64_t short_k = cldf_max((int64_t)SHORT_K_VECTORS * engine->vec, engine->least_k);
    /* On CDNA, all resident work-groups share as much local memory as one of them may have. */
    while (device->matrix_unit == CLDF_UNIT_MFMA && tile.k > short_k &&
           local_bytes(device, request, &tile) * choice.value[3] > device->local_bytes)
        tile.k /= 2;
    while (local_bytes(device, request, &tile) > room) {
        if (tile.k > short_k)
            tile.k /= 2;
        else if (!shrink(request, &tile))
            break;
    }
    arrange_warps(&tile);
    /* Each work-item keeps to one vector of every line that it fills. */
    while (cldf_max(tile.layout == CLDF_M_MAJOR ? tile.m : 0, tile.n) / engine->vec >
               tile.threads &&
           shrink(request, &tile))
        arrange_warps(&tile);
    /* Few work-items per compute unit have registers to spare. */
    tile.prefetch = request->may_prefetch && !engine->double_buffered && resident_threads <= 256 &&
                    tile.m * tile.k / engine->vec <= 4 * tile.threads;
    tile.resident = resident_threads / tile.threads;
    tile.local_bytes = local_bytes(device, request, &tile);
    if (tile.local_bytes > room && call->status == CLDF_OK)
        call->status = cldf_fail(CLDF_ERROR_UNSUPPORTED,
                                 "the smallest tile needs %" PRId64
                                 " bytes of local memory, and the device has %" PRId64,
                                 tile.local_bytes + DRIVER_BYTES, device->local_bytes);
    return tile;
}

void cldf_tile_define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    const cldf_engine *engine = tile->engine;
    cldf_define(spec, "ENGINE", engine->number);
    cldf_define(spec, "LANES_M", engine->lanes_m);
    cldf_define(spec, "LANES_N", engine->lanes_n);
    cldf_define(spec, "TILE_M", tile->m);
    cldf_define(spec, "TILE_N", tile->n);
    cldf_define(spec, "K_VECTORS", tile->k / engine->vec);
    cldf_define(spec, "THREADS", tile->threads);
    cldf_define(spec, "WARP_M", tile->warp_m);
    cldf_define(spec, "WARP_N", tile->warp_n);
    cldf_define(spec, "PREFETCH", tile->prefetch);
    cldf_define(spec, "LOCAL_BYTES", tile->local_bytes);
    if (engine->define)
        engine->define(device, tile, spec);
}

int64_t cldf_tile_launch_limit(const cldf_device *device, const cldf_tile *tile)
{
    if (device->short_launches)
        return 1;
    if (device->family == CLDF_FAMILY_CPU)
        return INT64_MAX;
    /* A tenth of a second for a compute unit that makes 20 billion f32 multiply-adds a second. */
    int64_t products = INT64_C(1) << 31U;
    if (tile->dtype == CLDF_F64)
        products /= 16;
    else if (tile->engine != &cldf_plain_engine)
        products *= 16;
    return device->compute_units * (products / ((int64_t)tile->m * tile->n * tile->k));
}

int64_t cldf_tile_splits(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                         int64_t k_blocks, int64_t most)
{
    const int64_t wave =
        (int64_t)device->compute_units * (device->family == CLDF_FAMILY_CPU ? 1 : tile->resident);
    int64_t best = 1, best_cost = cldf_ceil_div(tiles, wave) * k_blocks;
    for (int waves = 1; waves <= MOST_WAVES; waves++) {
        const int64_t wanted = cldf_clamp(waves * wave / tiles, 1, cldf_min(most, k_blocks / 2));
        const int64_t length = cldf_ceil_div(k_blocks, wanted),
                      splits = cldf_ceil_div(k_blocks, length);
        const int64_t cost =
            cldf_ceil_div(tiles * splits, wave) * (length + SPLIT_COST_IN_K_BLOCKS);
        /* More splits take more memory, so they must win clearly. A ring has a compute unit to
         * itself, so nothing makes up for those that it leaves idle. */
        const int64_t margin =
            tile->engine->has_ring && tile->layout == CLDF_M_MAJOR ? RING_MARGIN : MARGIN;
        if (cost * margin < best_cost * (margin - 1)) {
            best = splits;
            best_cost = cost;
        }
    }
    return best;
}

int64_t cldf_tile_split_length(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                               int64_t k_blocks, int64_t most)
{
    const int64_t splits = cldf_tile_splits(device, tile, tiles, k_blocks, most);
    const int64_t even = cldf_ceil_div(k_blocks, splits), units = device->compute_units;
    const int64_t long_parts = units / tiles, spare = units % tiles;
    if (!tile->engine->has_ring || spare == 0 || long_parts == 0 || long_parts >= most)
        return even;
    /* While one wave of long parts runs, the spare units take turns at the short ones. */
    const int64_t turns = cldf_ceil_div(tiles, spare);
    const int64_t length = cldf_ceil_div(turns * k_blocks + (turns - 1) * SPLIT_COST_IN_K_BLOCKS,
                                         turns * long_parts + 1);
    const int64_t cost = length + SPLIT_COST_IN_K_BLOCKS;
    const int64_t even_cost =
        cldf_ceil_div(tiles * splits, units) * (even + SPLIT_COST_IN_K_BLOCKS);
    const bool wins = long_parts < splits - 1 ? cost <= even_cost
                                              : cost * RING_MARGIN < even_cost * (RING_MARGIN - 1);
    return wins && length * long_parts < k_blocks ? length : even;
}
