/* The host's half of cl/engines/mma.cl. */
#include "base/arith.h"
#include "engines/engine.h"

#include <stdlib.h>

enum {
    MMA_CAPABILITY = 80,
    FIRST_DRIVER = 450,       /* The first for that capability. */
    CACHE_HINTS_DRIVER = 470, /* PTX 7.4. */
    VECTOR_ATOMIC_CAPABILITY = 90,
    VECTOR_ATOMIC_DRIVER = 530,
    VECTOR_BYTES = 16,
    EXCHANGE_BYTES = 24, /* Per work-item, in cl/common/warp_model.cl. */
    REGISTERS = 65536,   /* Per compute unit. */
};

bool cldf_takes_ptx(const cldf_device *device, int capability, int driver)
{
    if (device->emulate_tensor_cores && device->nvidia_capability == 0 && !device->matrix_unit)
        return true;
    /* A version that is not in NVIDIA's form, such as 580.65, leaves the answer to the compiler. */
    const long version = strtol(device->driver, NULL, 10);
    const bool too_old = version >= FIRST_DRIVER && version < driver;
    return device->nvidia_capability >= capability && !too_old;
}

bool cldf_has_vector_atomics(const cldf_device *device)
{
    return cldf_takes_ptx(device, VECTOR_ATOMIC_CAPABILITY, VECTOR_ATOMIC_DRIVER);
}

int cldf_register_share(int threads, int resident)
{
    /* Each of a compute unit's four schedulers has a quarter of the registers. */
    const int64_t lanes = cldf_round_up((int64_t)threads * resident, 128);
    return (int)cldf_min(REGISTERS / lanes / 8 * 8, 255);
}

int64_t cldf_warp_model_bytes(const cldf_device *device, int threads)
{
    return device->emulate_tensor_cores ? EXCHANGE_BYTES * threads : 0;
}

static int64_t a_tile_bytes(const cldf_tile *tile)
{
    const cldf_engine *engine = tile->engine;
    const bool k_major = tile->layout == CLDF_K_MAJOR;
    const int64_t lines = k_major ? tile->m : tile->k;
    const int64_t vectors = (k_major ? tile->k : tile->m) / engine->vec;
    const int planes = engine->variant == CLDF_MMA_SPLIT ? 2 : 1;
    const int padding = !k_major && tile->dtype == CLDF_F32 ? 2 : 1;
    return lines * (planes * vectors + padding) * VECTOR_BYTES;
}

static int64_t model_bytes(const cldf_device *device, const cldf_tile *tile)
{
    return cldf_warp_model_bytes(device, tile->threads);
}

static void define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    cldf_define(spec, "MMA_FORMAT", tile->engine->variant);
    if (device->emulate_tensor_cores)
        return;
    cldf_define(spec, "CACHE_HINTS", cldf_takes_ptx(device, MMA_CAPABILITY, CACHE_HINTS_DRIVER));
    /* Work-groups hide each other's loads, so it pays to hold the compiler to a share. */
    spec->register_limit = cldf_register_share(tile->threads, tile->resident);
}

#define MMA_ENGINE(label, format, elements, most_vectors)                                          \
    {                                                                                              \
        .name = (label), .number = CLDF_ENGINE_MMA, .variant = (format), .vec = (elements),        \
        .lanes_m = 8, .lanes_n = 4, .least_warp_m = 16, .least_warp_n = 32,                        \
        .least_k = 2 * (elements), .most_k = (most_vectors) * (elements), .double_buffered = true, \
        .packed_k = 2 * (elements), .a_tile_bytes = a_tile_bytes, .own_bytes = model_bytes,        \
        .define = define, .is_ptx = true                                                           \
    }
static const cldf_engine for_16_bits = MMA_ENGINE("mma", CLDF_MMA_SHORT, 8, 8);
static const cldf_engine for_f32 = MMA_ENGINE("mma-split", CLDF_MMA_SPLIT, 4, 4);
static const cldf_engine for_tf32 = MMA_ENGINE("mma-tf32", CLDF_MMA_TF32, 4, 8);

const cldf_engine *cldf_mma_engine(const cldf_device *device, uint32_t dtype, uint32_t flags)
{
    if (dtype == CLDF_F64 || !cldf_takes_ptx(device, MMA_CAPABILITY, FIRST_DRIVER))
        return NULL;
    if (dtype != CLDF_F32)
        return &for_16_bits;
    return flags & CLDF_ALLOW_TF32 ? &for_tf32 : &for_f32;
}
