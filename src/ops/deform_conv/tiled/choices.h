/* The tile sizes of the convolution's products, as data. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_CHOICES_H
#define CLDF_OPS_DEFORM_CONV_TILED_CHOICES_H

#include "ops/deform_conv/tiled/product.h"

/* narrow: a sample serves at most two vectors. */
const cldf_knob *cldf_conv_tile_knob(const cldf_conv_problem *p, const cldf_engine *engine,
                                     cldf_product_kind kind, bool narrow);

#endif
