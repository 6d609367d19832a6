#ifndef CLDF_OPS_DEFORM_CONV_BINNED_GATHER_H
#define CLDF_OPS_DEFORM_CONV_BINNED_GATHER_H

#include "ops/deform_conv/binned/index.h"

/* Turns the columns' gradient of one of the index's chunks into the gradients of input, offset and
 * mask. The chunks of an image must come in their order. `input` starts at the call's first image.
 */
void cldf_binned_gather(cldf_call *call, const cldf_bin_index *index, cldf_rows chunk,
                        cldf_span columns, const cldf_image *input);

#endif
