/* The engines whose producers and consumers share a ring: cl/deform_conv/ring. They have
 * tiles of their own in place of cldf_tile_fit's. */
#ifndef CLDF_ENGINES_RING_H
#define CLDF_ENGINES_RING_H

#include "engines/engine.h"

/* The rows of their tiles, and the columns, which are the powers of two between these. */
enum { CLDF_RING_ROWS = 128, CLDF_RING_NARROW = 64, CLDF_RING_WIDE = 256 };

typedef enum cldf_ring_kernel {
    CLDF_RING_FORWARD,
    CLDF_RING_WEIGHTS,
    CLDF_RING_SCATTER, /* For f32 only. */
    CLDF_RING_FOLDED,  /* The forward in tiles of half the rows. Not for f32. */
    CLDF_RING_KERNELS
} cldf_ring_kernel;

/* Whether the device has the warpgroups of compute capability 9.0, and room for their rings. */
bool cldf_has_wgmma(const cldf_device *device);
/* The engine that can take the place of one of cldf_mma_engine's, or NULL. */
const cldf_engine *cldf_ring_engine(const cldf_device *device, const cldf_engine *mma,
                                    bool may_use_wgmma);
/* Its tile with so many columns, or with fewer if it has none that wide. Returns whether that fits
 * the device. */
bool cldf_ring_tile(const cldf_device *device, const cldf_engine *engine, uint32_t dtype,
                    cldf_ring_kernel kernel, int columns, cldf_tile *tile);

#endif
