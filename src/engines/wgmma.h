/* The engine for the warpgroups of compute capability 9.0. It serves only products whose A is
 * sampled, and has tiles of its own in place of cldf_tile_fit's. */
#ifndef CLDF_ENGINES_WGMMA_H
#define CLDF_ENGINES_WGMMA_H

#include "engines/engine.h"

extern const cldf_engine cldf_wgmma_engine;

/* The columns of its two tiles. */
enum { CLDF_WGMMA_NARROW = 128, CLDF_WGMMA_WIDE = 256 };

bool cldf_has_wgmma(const cldf_device *device, uint32_t dtype);
cldf_tile cldf_wgmma_tile(const cldf_device *device, uint32_t dtype, cldf_a_layout layout,
                          int columns);

#endif
