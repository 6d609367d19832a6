/* Chooses the shape of a halo kernel's tiles and patches. Neither is compiled in. */
#ifndef CLDF_OPS_DEFORM_CONV_HALO_TILES_H
#define CLDF_OPS_DEFORM_CONV_HALO_TILES_H

#include "ops/deform_conv/halo/blocking.h"

/* Whether a patch holds at least one position's window and its halo. */
bool cldf_halo_has_tiles(const cldf_halo_blocking *blocking);
/* The tiles that finish soonest, if each tile of an image is taken `copies` times. */
cldf_halo_tiles cldf_halo_tiles_for(const cldf_device *device, const cldf_halo_blocking *blocking,
                                    int64_t copies);
int64_t cldf_halo_tile_count(const cldf_halo_tiles *tiles); /* Per image. */
/* The share of the device's lanes that have a row, over a whole launch. */
double cldf_halo_use(const cldf_device *device, const cldf_halo_blocking *blocking, int64_t copies);

#endif
