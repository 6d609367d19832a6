/* Chooses the shape of the data gradients' tiles and patches. Neither is compiled in. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_GRADIENT_TILES_H
#define CLDF_OPS_DEFORM_CONV_HALO_GRADIENT_TILES_H

#include "ops/deform_conv/halo/blocking.h"

/* The pixels of one pair of positions' windows, and a halo. */
int64_t cldf_halo_least_patch(const cldf_sliding *window);
/* The tiles that finish this many images soonest. It searches, so it is not for every call. */
cldf_halo_tiles cldf_halo_gradient_tiles(const cldf_device *device,
                                         const cldf_halo_blocking *blocking, int64_t images);
/* A quick estimate of a compute unit's cycles for each row of each stack, if it has enough work. */
double cldf_halo_cycles_per_row(const cldf_halo_blocking *blocking);

#endif
