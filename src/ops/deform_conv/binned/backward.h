#ifndef CLDF_OPS_DEFORM_CONV_BINNED_BACKWARD_H
#define CLDF_OPS_DEFORM_CONV_BINNED_BACKWARD_H

#include "ops/deform_conv/weights.h"

/* The gradients of input, offset and mask. */
void cldf_binned_data_gradients(cldf_call *call, const cldf_conv_problem *p,
                                const cldf_channel_layout *channels);

#endif
