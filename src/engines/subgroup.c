/* The host's half of cl/engines/subgroup.cl: the engines for AMD's and Intel's matrix units. */
#include "engines/engine.h"

enum {
    VEC = 8,
    VECTOR_BYTES = 16,
    STEP = 16,
    EXCHANGE_BYTES = 64, /* Per work-item, in cl/engines/subgroup_model.cl. */
};

static int64_t bytes_of_lines(const cldf_tile *tile, int64_t lines)
{
    const int64_t skew = tile->layout == CLDF_M_MAJOR ? lines / VEC : 0;
    return (lines * (tile->k / VEC + 1) + skew) * VECTOR_BYTES;
}

static int64_t a_tile_bytes(const cldf_tile *tile)
{
    return bytes_of_lines(tile, tile->m);
}

static int64_t own_bytes(const cldf_device *device, const cldf_tile *tile)
{
    const int number = tile->engine->number;
    const bool is_dpas = number == CLDF_ENGINE_DPAS_8 || number == CLDF_ENGINE_DPAS_16;
    return (tile->layout == CLDF_M_MAJOR && !is_dpas ? bytes_of_lines(tile, tile->n) : 0) +
           (device->emulate_tensor_cores ? EXCHANGE_BYTES * tile->threads : 0);
}

static void define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec)
{
    (void)tile;
    cldf_define(spec, "SOFTWARE_MODEL", device->emulate_tensor_cores);
}

static const cldf_choice off_or_on[] = {{{0}}, {{1}}};

/* Each engine and type has its own switch, so a tuning file turns on only what was proved. */
#define SWITCH(label, type)                                                                        \
    {                                                                                              \
        CLDF_SWITCH_PREFIX label "." type, off_or_on, CLDF_COUNT(off_or_on), 0                     \
    }
#define ENGINE(unit, label, down, along)                                                           \
    [CLDF_UNIT_##                                                                                  \
        unit] = {.name = (label),                                                                  \
                 .number = CLDF_ENGINE_##unit,                                                     \
                 .vec = VEC,                                                                       \
                 .lanes_m = (down),                                                                \
                 .lanes_n = (along),                                                               \
                 .least_warp_m = (down),                                                           \
                 .least_warp_n = VEC * (along),                                                    \
                 .least_k = STEP,                                                                  \
                 .most_k = 4 * STEP,                                                               \
                 .packed_k = STEP,                                                                 \
                 .switches = (const cldf_knob[]){SWITCH(label, "f16"), SWITCH(label, "bf16")},     \
                 .a_tile_bytes = a_tile_bytes,                                                     \
                 .own_bytes = own_bytes,                                                           \
                 .define = define}

static const cldf_engine engines[CLDF_UNIT_COUNT] = {
    ENGINE(WMMA_GFX11, "wmma-gfx11", 16, 2),
    ENGINE(WMMA_GFX12, "wmma-gfx12", 16, 2),
    ENGINE(MFMA, "mfma", 16, 4),
    ENGINE(DPAS_8, "dpas-8", 8, 1),
    ENGINE(DPAS_16, "dpas-16", 16, 1),
};

const cldf_engine *cldf_subgroup_engine(const cldf_device *device, uint32_t dtype, uint32_t flags)
{
    (void)flags;
    const bool is_short = dtype == CLDF_F16 || dtype == CLDF_BF16;
    return is_short && device->matrix_unit ? &engines[device->matrix_unit] : NULL;
}
