/* The host's half of cl/engines/plain.cl. */
#include "base/dtype.h"
#include "engines/engine.h"

static int64_t real_size(const cldf_tile *tile)
{
    return cldf_dtype_size(cldf_dtype_real(tile->dtype));
}

static int64_t a_tile_bytes(const cldf_tile *tile)
{
    return real_size(tile) * tile->k * tile->m;
}

static int64_t b_tile_bytes(const cldf_device *device, const cldf_tile *tile)
{
    (void)device;
    return real_size(tile) * tile->k * tile->n;
}

const cldf_engine cldf_plain_engine = {.name = "plain",
                                       .number = CLDF_ENGINE_PLAIN,
                                       .vec = 4,
                                       .lanes_m = 8,
                                       .lanes_n = 4,
                                       .least_warp_m = 32,
                                       .least_warp_n = 16,
                                       .least_k = 8,
                                       .most_k = 32,
                                       .packs_reals = true,
                                       .packed_k = 1,
                                       .a_tile_bytes = a_tile_bytes,
                                       .own_bytes = b_tile_bytes};
