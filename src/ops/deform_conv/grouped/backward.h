/* The backward pass of the "grouped" path. */
#ifndef CLDF_OPS_DEFORM_CONV_GROUPED_BACKWARD_H
#define CLDF_OPS_DEFORM_CONV_GROUPED_BACKWARD_H

#include "ops/deform_conv/problem.h"

cldf_path_function cldf_grouped_backward;

#endif
