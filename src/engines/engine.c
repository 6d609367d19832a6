#include "engines/engine.h"

/* Best first. */
static cldf_engine_finder *const finders[] = {cldf_mma_engine, cldf_subgroup_engine};

const cldf_engine *cldf_matrix_engine(const cldf_device *device, uint32_t dtype, uint32_t flags)
{
    const cldf_engine *engine = NULL;
    for (size_t i = 0; i < CLDF_COUNT(finders) && !engine; i++)
        engine = finders[i](device, dtype, flags);
    return engine;
}

const cldf_knob *cldf_engine_switch(const cldf_device *device, uint32_t dtype)
{
    const cldf_engine *engine = cldf_matrix_engine(device, dtype, 0);
    return engine && engine->switches ? &engine->switches[dtype == CLDF_BF16] : NULL;
}
