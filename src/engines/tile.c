#include "engines/tile.h"

#include "base/arith.h"
#include "base/dtype.h"

enum {
    CLUSTER = 32,
    SHALLOWEST = 2,
    DEEPEST = 8,
    MODEL_BYTES_PER_THREAD = 24, /* What cl/matmul/ptx_model.cl exchanges. */
    DRIVER_BYTES = 64,           /* Local memory that a driver may take for itself. */
    NVIDIA_REGISTERS = 65536,
    SPLIT_COST_IN_STAGES = 6, /* Writing a tile of partial sums, and reading it again. */
    MOST_WAVES = 4,
};

int cldf_engine_vec(int engine)
{
    return engine == CLDF_ENGINE_SHORT ? 8 : 4;
}

static int least_cluster_m(const cldf_tile_request *request)
{
    return request->engine == CLDF_ENGINE_PLAIN ? 32 : 16;
}

static int least_cluster_n(const cldf_tile_request *request)
{
    return request->engine == CLDF_ENGINE_PLAIN ? 16 : 32;
}

static int least_m(const cldf_tile_request *request)
{
    return request->sampling == CLDF_SAMPLES_RESULT ? 32 : least_cluster_m(request);
}

int64_t cldf_tile_widest_unit(const cldf_tile_request *request, const cldf_tile *tile)
{
    if (request->sampling == CLDF_SAMPLES_FACTOR)
        return request->across ? tile->m : tile->depth * tile->vec;
    return request->sampling == CLDF_SAMPLES_RESULT ? cldf_min(tile->n, CLDF_RESULT_PASS)
                                                    : INT32_MAX;
}

/* Follows the declarations in cl/matmul and in the kernels that sample. */
static int64_t local_bytes(const cldf_device *device, const cldf_tile_request *request,
                           const cldf_tile *tile)
{
    static const int across_padding[] = {
        [CLDF_ENGINE_SHORT] = 1, [CLDF_ENGINE_SPLIT] = 2, [CLDF_ENGINE_TF32] = 2};
    const bool plain = tile->engine == CLDF_ENGINE_PLAIN;
    const int64_t terms = (int64_t)tile->depth * tile->vec,
                  planes = tile->engine == CLDF_ENGINE_SPLIT ? 2 : 1;
    const int64_t slots =
        planes * tile->depth * tile->m +
        (request->across ? terms * across_padding[tile->engine] : !plain * tile->m) +
        (plain ? tile->depth * tile->n : 0);
    const int64_t tiles = plain || device->emulate_tensor_cores ? 1 : 2;
    int64_t bytes = tiles * slots * (request->dtype == CLDF_F64 ? 32 : 16);

    const int64_t widest = cldf_tile_widest_unit(request, tile);
    const int64_t unit = cldf_min(request->unit_slots, widest / tile->vec);
    if (request->sampling == CLDF_SAMPLES_FACTOR)
        bytes += (unit >= 4 ? tiles * tile->depth * tile->m / unit : 1) * request->footprint_bytes;
    if (request->sampling == CLDF_SAMPLES_RESULT)
        bytes = cldf_max(bytes, tile->m * (4 * widest + 16 +
                                           widest / tile->vec / unit * request->footprint_bytes));
    const int64_t model = !plain && device->emulate_tensor_cores ? MODEL_BYTES_PER_THREAD : 0;
    return bytes + model * tile->threads + DRIVER_BYTES;
}

/* Halves the longer side, if it can. */
static bool shrink(const cldf_tile_request *request, cldf_tile *tile)
{
    const bool m_can = tile->m > least_m(request), n_can = tile->n > least_cluster_n(request);
    if (m_can && (tile->m >= tile->n || !n_can))
        tile->m /= 2;
    else if (n_can)
        tile->n /= 2;
    return m_can || n_can;
}

/* Square clusters read the least local memory per sum. Tall ones suit tensor cores, where each
 * cluster reads its columns from global memory. */
static void arrange_clusters(const cldf_tile_request *request, cldf_tile *tile)
{
    const int lowest = least_cluster_m(request), least_n = least_cluster_n(request);
    tile->threads = (int)cldf_min(tile->threads, tile->m / lowest * (tile->n / least_n) * CLUSTER);
    const int area = tile->m * tile->n / (tile->threads / CLUSTER);
    int n = area >= 1024 ? 32 : 16;
    n = (int)cldf_clamp(n, cldf_max(least_n, area / tile->m), cldf_min(tile->n, area / lowest));
    tile->cluster_n = n;
    tile->cluster_m = area / n;
}

cldf_tile cldf_tile_fit(const cldf_device *device, const cldf_tile_request *request,
                        cldf_choice choice)
{
    const int vec = cldf_engine_vec(request->engine);
    const int64_t area_per_thread = choice.value[0] * choice.value[1] / choice.value[2];
    cldf_tile tile = {
        .engine = request->engine,
        .vec = vec,
        .m = (int)cldf_clamp(cldf_pow2_ceil(request->m), least_cluster_m(request), choice.value[0]),
        .n = (int)cldf_clamp(cldf_pow2_ceil(request->n), least_cluster_n(request), choice.value[1]),
        .depth = (int)cldf_clamp(cldf_pow2_ceil(cldf_ceil_div(request->terms, vec)), SHALLOWEST,
                                 request->engine == CLDF_ENGINE_SPLIT ? DEEPEST / 2 : DEEPEST),
        .threads =
            (int)cldf_clamp(cldf_pow2_floor(device->max_group_size), CLUSTER, choice.value[2]),
        .resident = choice.value[3]};
    /* Doubles take two registers each. */
    const int64_t most_sums =
        request->dtype == CLDF_F64 ? cldf_min(area_per_thread, 32) : area_per_thread;
    while (tile.m * tile.n > most_sums * tile.threads && shrink(request, &tile))
        continue;
    while (local_bytes(device, request, &tile) > device->local_bytes) {
        if (tile.depth > 4)
            tile.depth /= 2;
        else if (!shrink(request, &tile))
            break;
    }
    arrange_clusters(request, &tile);
    /* Each work-item keeps to one slot of every line that it fills. */
    while (cldf_max(request->across ? tile.m : 0, tile.n) / vec > tile.threads &&
           shrink(request, &tile))
        arrange_clusters(request, &tile);
    /* Few work-items per compute unit have registers to spare, unless their loads are wide. */
    tile.prefetch = request->engine == CLDF_ENGINE_PLAIN && request->dtype != CLDF_F64 &&
                    request->footprint_bytes <= 32 && choice.value[2] * choice.value[3] <= 256 &&
                    tile.m * tile.depth <= 4 * tile.threads;
    tile.resident = tile.resident * choice.value[2] / tile.threads;
    return tile;
}

void cldf_tile_define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    cldf_define(spec, "ENGINE", tile->engine);
    cldf_define(spec, "TILE_M", tile->m);
    cldf_define(spec, "TILE_N", tile->n);
    cldf_define(spec, "DEPTH", tile->depth);
    cldf_define(spec, "THREADS", tile->threads);
    cldf_define(spec, "CLUSTER_M", tile->cluster_m);
    cldf_define(spec, "CLUSTER_N", tile->cluster_n);
    cldf_define(spec, "PREFETCH", tile->prefetch);
    /* Work-groups hide each other's loads, so it pays to hold the compiler to a share. */
    if (tile->engine != CLDF_ENGINE_PLAIN && !device->emulate_tensor_cores)
        spec->register_limit =
            (int)cldf_min(NVIDIA_REGISTERS / (tile->threads * tile->resident) / 8 * 8, 255);
}

int64_t cldf_tile_splits(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                         int64_t stages, int64_t most)
{
    const int64_t wave =
        (int64_t)device->compute_units * (device->family == CLDF_FAMILY_CPU ? 1 : tile->resident);
    int64_t best = 1, best_cost = cldf_ceil_div(tiles, wave) * stages;
    for (int waves = 1; waves <= MOST_WAVES; waves++) {
        const int64_t wanted = cldf_clamp(waves * wave / tiles, 1, cldf_min(most, stages / 2));
        const int64_t length = cldf_ceil_div(stages, wanted),
                      splits = cldf_ceil_div(stages, length);
        const int64_t cost = cldf_ceil_div(tiles * splits, wave) * (length + SPLIT_COST_IN_STAGES);
        /* More splits take more memory, so they must win clearly. */
        if (cost * 8 < best_cost * 7) {
            best = splits;
            best_cost = cost;
        }
    }
    return best;
}
