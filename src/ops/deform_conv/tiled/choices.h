/* The tile sizes of the convolution's products, as data. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_CHOICES_H
#define CLDF_OPS_DEFORM_CONV_TILED_CHOICES_H

#include "ops/deform_conv/tiled/product.h"

/* narrow: a sample serves at most two slots. */
const cldf_knob *cldf_conv_tile_knob(cldf_conv_product product, int engine, bool narrow,
                                     int64_t group_outputs);

#endif
