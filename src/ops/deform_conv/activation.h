/* From the caller's activation to the form that kernels apply. */
#ifndef CLDF_OPS_DEFORM_CONV_ACTIVATION_H
#define CLDF_OPS_DEFORM_CONV_ACTIVATION_H

#include "prims/epilogue.h"

/* dtype is the data's. *activation starts as {0}. */
cldf_status cldf_activation_parse(const cldf_deform_conv *op, uint32_t dtype,
                                  cldf_activation *activation);

#endif
