#include "engines/engine.h"

/* Best first. */
static cldf_engine_finder *const finders[] = {cldf_mma_engine};

const cldf_engine *cldf_matrix_engine(const cldf_device *device, uint32_t dtype, uint32_t flags)
{
    const cldf_engine *engine = NULL;
    for (size_t i = 0; i < CLDF_COUNT(finders) && !engine; i++)
        engine = finders[i](device, dtype, flags);
    return engine;
}
