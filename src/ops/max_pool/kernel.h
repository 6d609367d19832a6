/* What every pooling kernel is given. */
#ifndef CLDF_OPS_MAX_POOL_KERNEL_H
#define CLDF_OPS_MAX_POOL_KERNEL_H

#include "max_pool/params.h"
#include "ops/max_pool/problem.h"

/* A view's strides with three spatial axes. */
cldf_pool_strides cldf_pool_strides_of(const cldf_view *view);

/* The tensor whose elements the work-items own, and its spatial sizes. */
const cldf_view *cldf_pool_result(const cldf_pool_problem *problem);
const int32_t *cldf_pool_result_size(const cldf_pool_problem *problem);

/* A program with the macros of cl/max_pool/elements.cl. */
cldf_spec cldf_pool_spec(const cldf_device *device, const char *file,
                         const cldf_pool_problem *problem);

enum { CLDF_POOL_GROUP_SIZE = 128 };

/* Launches the program's kernel for the problem's direction. layout is its last argument. */
void cldf_pool_launch(cldf_call *call, const cldf_pool_problem *problem, const cldf_spec *spec,
                      int64_t groups, int group_size, cldf_arg layout);

#endif
