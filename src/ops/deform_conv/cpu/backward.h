/* The backward pass of the convolution's CPU path. */
#ifndef CLDF_OPS_DEFORM_CONV_CPU_BACKWARD_H
#define CLDF_OPS_DEFORM_CONV_CPU_BACKWARD_H

#include "runtime/call.h"

void cldf_cpu_backward(cldf_call *call, const void *problem);

#endif
