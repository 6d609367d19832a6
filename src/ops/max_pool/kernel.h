/* What every pooling kernel is given. */
#ifndef CLDF_OPS_MAX_POOL_KERNEL_H
#define CLDF_OPS_MAX_POOL_KERNEL_H

#include "max_pool/params.h"
#include "ops/max_pool/problem.h"

/* The tensor whose elements the work-items own, and its spatial sizes. */
const cldf_view *cldf_pool_result(const cldf_pool_problem *problem);
const int32_t *cldf_pool_result_size(const cldf_pool_problem *problem);

cldf_pool_tensors cldf_pool_tensors_of(const cldf_pool_problem *problem);
/* Over the result, with no range set. */
cldf_pool_walk cldf_pool_walk_of(const cldf_pool_problem *problem);

/* Whether this axis has stride 1, or size 1, in every tensor. */
bool cldf_pool_has_unit_strides(const cldf_pool_problem *problem, int axis);
/* The problem with its tensors starting at image `first`. Their shapes stay. */
cldf_pool_problem cldf_pool_from_image(const cldf_pool_problem *problem, int64_t first);
/* From a window's first tap to its last, inclusive. */
int cldf_pool_reach(const cldf_sliding *window, int axis);
/* Errs towards true where the taps are further apart than the input is long. */
bool cldf_pool_may_have_empty_window(const cldf_sliding *window);
/* The most taps of a window, or in the backward pass, the most windows over an element. */
int64_t cldf_pool_reads_per_result(const cldf_pool_problem *problem);
/* How many of the result's elements one launch should compute at most. */
int64_t cldf_pool_results_per_launch(const cldf_pool_problem *problem);

/* A program with the macros of cl/max_pool/elements.cl. */
cldf_spec cldf_pool_spec(const cldf_device *device, const char *file,
                         const cldf_pool_problem *problem);

enum { CLDF_POOL_GROUP_SIZE = 128 };

/* Launches the program's kernel for the problem's direction. layout is its last argument. */
void cldf_pool_launch(cldf_call *call, const cldf_pool_problem *problem, const cldf_spec *spec,
                      int64_t groups, int group_size, cldf_arg layout);

#endif
