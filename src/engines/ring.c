/* The host's half of cl/deform_conv/ring, and of the packing in cl/engines/wgmma.cl. */
#include "engines/ring.h"

#include "base/arith.h"

enum {
    WGMMA_CAPABILITY = 90, /* No later one has these instructions. */
    WGMMA_DRIVER = 530,
    SIGNAL_CAPABILITY = 80,
    SIGNAL_DRIVER = 470, /* PTX 7.4. */
    TILE_M = CLDF_RING_ROWS,
    LINE_VECTORS = 8,
    LINE_BYTES = 128,
    FOOTPRINT_BYTES = 32,
    DOTS_BYTES = 16,
    POSITION_BYTES = 4,
    SIGNAL_BYTES = 8,
    SWIZZLE_BYTES = 1024,
};

/* The macros of cl/deform_conv/ring. Sampling sets the pace, so it gets all the registers that the
 * sums leave. More stages would take too much of the cache that shares their memory. */
typedef struct shape {
    int producers, depth, consumers, consumer_registers, stages;
} shape;

enum { WIDTHS = 3 };
/* By kernel, and for 64, 128 and 256 columns. Those that are left out do not exist. */
typedef shape shapes[CLDF_RING_KERNELS][WIDTHS];
static const shapes short_shapes = {
    {{512, 2, 128, 0, 3}, {512, 2, 128, 160, 3}, {256, 2, 256, 160, 3}},
    {{512, 2, 128, 0, 3}, {512, 2, 128, 160, 3}, {256, 2, 256, 160, 3}},
    [CLDF_RING_FOLDED] = {{512, 2, 128, 0, 3}, {512, 2, 128, 0, 3}, {256, 4, 256, 0, 2}}};
static const shapes float_shapes = {{{256, 4, 256, 0, 3}, {256, 4, 256, 144, 3}},
                                    {{512, 2, 128, 184, 3}, {256, 4, 256, 144, 3}},
                                    {{256, 0, 256, 160, 3}, {256, 0, 256, 176, 2}}};
static const shapes mma_shapes = {
    {{256, 4, 128, 0, 2}, {256, 4, 256, 0, 2}, {128, 4, 256, 0, 2}},
    {[1] = {256, 4, 128, 0, 2}},
    [CLDF_RING_FOLDED] = {{256, 4, 128, 0, 2}, {256, 4, 256, 0, 2}, {256, 4, 256, 0, 2}}};

static bool has_warpgroups(const cldf_engine *engine)
{
    return engine->number != CLDF_ENGINE_MMA;
}

static shape shape_of(const cldf_tile *tile)
{
    const shapes *all = tile->dtype == CLDF_F32 ? &float_shapes : &short_shapes;
    if (!has_warpgroups(tile->engine))
        all = &mma_shapes;
    return (*all)[tile->kernel][tile->n / (2 * CLDF_RING_NARROW)];
}

static void define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    const shape s = shape_of(tile);
    cldf_define(spec, "MMA_FORMAT", tile->engine->variant);
    cldf_define(spec, "WARPGROUPS", has_warpgroups(tile->engine));
    cldf_define(spec, "CACHE_HINTS", !device->emulate_tensor_cores);
    cldf_define(spec, "PRODUCERS", s.producers);
    cldf_define(spec, "DEPTH", s.depth);
    cldf_define(spec, "CONSUMERS", s.consumers);
    cldf_define(spec, "CONSUMER_REGISTERS", s.consumer_registers);
    cldf_define(spec, "STAGES", s.stages);
}

#define RING_ENGINE(label, engine, format, elements, packed_vectors)                               \
    {                                                                                              \
        .name = (label), .number = (engine), .variant = (format), .vec = (elements),               \
        .is_ptx = true, .has_ring = true, .packed_k = (packed_vectors) * (elements),               \
        .packs_two_planes = (format) == CLDF_MMA_SPLIT, .define = define                           \
    }
static const cldf_engine on_warps = RING_ENGINE("mma-ring", CLDF_ENGINE_MMA, CLDF_MMA_SHORT, 8, 2);
static const cldf_engine on_warpgroups[] = {
    [CLDF_MMA_SHORT] = RING_ENGINE("wgmma", CLDF_ENGINE_WGMMA, CLDF_MMA_SHORT, 8, LINE_VECTORS),
    [CLDF_MMA_SPLIT] =
        RING_ENGINE("wgmma-split", CLDF_ENGINE_WGMMA_SPLIT, CLDF_MMA_SPLIT, 4, LINE_VECTORS),
    [CLDF_MMA_TF32] =
        RING_ENGINE("wgmma-tf32", CLDF_ENGINE_WGMMA_TF32, CLDF_MMA_TF32, 4, LINE_VECTORS)};

bool cldf_has_wgmma(const cldf_device *device)
{
    return device->nvidia_capability == WGMMA_CAPABILITY &&
           cldf_takes_ptx(device, WGMMA_CAPABILITY, WGMMA_DRIVER) && device->large_local_bytes > 0;
}

const cldf_engine *cldf_ring_engine(const cldf_device *device, const cldf_engine *mma,
                                    bool may_use_wgmma)
{
    if (mma->number != CLDF_ENGINE_MMA)
        return NULL;
    if (may_use_wgmma && cldf_has_wgmma(device))
        return &on_warpgroups[mma->variant];
    const bool has_signals = cldf_takes_ptx(device, SIGNAL_CAPABILITY, SIGNAL_DRIVER);
    return has_signals && mma->variant == CLDF_MMA_SHORT ? &on_warps : NULL;
}

/* Of cl/deform_conv/ring/ring.cl, which asserts it. */
static int64_t ring_bytes(const cldf_tile *tile, shape s)
{
    const bool over_rows = tile->layout == CLDF_M_MAJOR;
    const int planes = tile->engine->packs_two_planes ? 2 : 1;
    const int packed_lines = has_warpgroups(tile->engine) ? planes * TILE_M / tile->m * tile->n : 0;
    const int lines = over_rows ? planes * TILE_M + tile->n : TILE_M + packed_lines;
    const int plan = TILE_M * (FOOTPRINT_BYTES + (over_rows ? POSITION_BYTES : 0));
    const int planned = s.producers / TILE_M;
    const bool is_short = tile->dtype != CLDF_F32;
    const int plans = is_short && has_warpgroups(tile->engine) ? 2 * planned : planned + 1;
    const int gradients = TILE_M * tile->n * (int)sizeof(float) + 2 * SIGNAL_BYTES * TILE_M / 32;
    const int beside =
        tile->kernel == CLDF_RING_SCATTER ? gradients + plan + TILE_M * DOTS_BYTES : plans * plan;
    return s.stages * (lines * LINE_BYTES + 2 * SIGNAL_BYTES) + beside + SWIZZLE_BYTES;
}

bool cldf_ring_tile(const cldf_device *device, const cldf_engine *engine, uint32_t dtype,
                    cldf_ring_kernel kernel, int columns, cldf_tile *tile)
{
    const int folds = kernel == CLDF_RING_FOLDED ? 2 : 1;
    *tile = (cldf_tile){.engine = engine,
                        .dtype = dtype,
                        .layout = kernel == CLDF_RING_WEIGHTS ? CLDF_M_MAJOR : CLDF_K_MAJOR,
                        .kernel = (int)kernel,
                        .m = TILE_M / folds,
                        .n = columns,
                        .k = folds * LINE_VECTORS * engine->vec,
                        .resident = 1};
    if (shape_of(tile).producers == 0)
        tile->n /= 2;
    const shape s = shape_of(tile);
    if (s.producers == 0)
        return false;
    tile->threads = device->emulate_tensor_cores ? (int)cldf_max(s.producers, s.consumers)
                                                 : s.producers + s.consumers;
    tile->local_bytes = ring_bytes(tile, s) + cldf_warp_model_bytes(device, tile->threads);
    return tile->threads <= device->max_group_size &&
           tile->local_bytes < cldf_max(device->local_bytes, device->large_local_bytes);
}
