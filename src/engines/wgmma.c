/* The host's half of cl/engines/wgmma.cl, and of the main loop in cl/deform_conv/ring. */
#include "engines/wgmma.h"

enum {
    CAPABILITY = 90, /* No later one has these instructions. */
    FIRST_DRIVER = 530,
    TILE_M = 128,
    TILE_K = 64,
    STAGES = 3, /* A fourth takes too much of the cache that shares their memory. */
    LINE_BYTES = 128,
    FOOTPRINT_BYTES = 32,
    POSITION_BYTES = 4,
    SIGNAL_BYTES = 8,
    SWIZZLE_BYTES = 1024,
};

/* Sampling sets the pace, so it gets all the registers that the sums leave. */
static int producers(int columns)
{
    return columns == CLDF_WGMMA_WIDE ? 256 : 512;
}

static void define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    (void)device;
    cldf_define(spec, "STAGES", STAGES);
    cldf_define(spec, "PRODUCERS", producers(tile->n));
}

const cldf_engine cldf_wgmma_engine = {.name = "wgmma",
                                       .number = CLDF_ENGINE_WGMMA,
                                       .vec = 8,
                                       .is_ptx = true,
                                       .packed_k = TILE_K,
                                       .define = define};

/* Of cl/deform_conv/ring/ring.cl, which asserts it. */
static int64_t ring_bytes(cldf_a_layout layout, int columns)
{
    const int stage = (TILE_M + columns) * LINE_BYTES + 2 * SIGNAL_BYTES;
    const int plan = TILE_M * (FOOTPRINT_BYTES + (layout == CLDF_M_MAJOR ? POSITION_BYTES : 0));
    const int plans = 2 * producers(columns) / TILE_M;
    return STAGES * stage + plans * plan + SWIZZLE_BYTES;
}

cldf_tile cldf_wgmma_tile(const cldf_device *device, uint32_t dtype, cldf_a_layout layout,
                          int columns)
{
    const int consumers = device->emulate_tensor_cores ? 0 : columns;
    return (cldf_tile){.engine = &cldf_wgmma_engine,
                       .dtype = dtype,
                       .layout = layout,
                       .m = TILE_M,
                       .n = columns,
                       .k = TILE_K,
                       .threads = producers(columns) + consumers,
                       .resident = 1,
                       .local_bytes = ring_bytes(layout, columns)};
}

bool cldf_has_wgmma(const cldf_device *device, uint32_t dtype)
{
    return (dtype == CLDF_F16 || dtype == CLDF_BF16) && device->nvidia_capability == CAPABILITY &&
           cldf_takes_ptx(device, CAPABILITY, FIRST_DRIVER) &&
           device->max_group_size >= producers(CLDF_WGMMA_NARROW) + CLDF_WGMMA_NARROW &&
           device->large_local_bytes >= ring_bytes(CLDF_M_MAJOR, CLDF_WGMMA_WIDE);
}
