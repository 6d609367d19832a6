/* What the kernels of the "grouped" path share. cl/deform_conv/grouped/params.h has the terms. */
#ifndef CLDF_OPS_DEFORM_CONV_GROUPED_BUNDLES_H
#define CLDF_OPS_DEFORM_CONV_GROUPED_BUNDLES_H

#include "deform_conv/grouped/params.h"
#include "ops/deform_conv/weights.h"
#include "sampling/batches.h"

enum { CLDF_GROUPED_VEC = 8 };

/* What a kernel's work-groups are like. */
typedef struct cldf_grouped_form {
    int warps, resident;
} cldf_grouped_form;

/* As many of these warps as the device allows. */
cldf_grouped_form cldf_grouped_form_of(const cldf_call *call, int warps, int resident);
/* For the kernels that give each warp one block. */
cldf_grouped_form cldf_grouped_block_form(const cldf_call *call);
/* Adds the macros of cl/deform_conv/grouped to those of a sampler. */
cldf_spec cldf_grouped_spec(const cldf_conv_problem *p, const cldf_sampler *sampler,
                            cldf_grouped_form form, cldf_spec spec);
cldf_bundles cldf_bundles_of(const cldf_conv_problem *p, const cldf_sampler *batch);
/* One warp for each block. */
cldf_grid cldf_grouped_grid(const cldf_bundles *bundles, cldf_grouped_form form);

/* Also adds the input, and says where kernels find it. */
const cldf_image *cldf_grouped_batches(cldf_call *call, const cldf_conv_problem *p,
                                       bool reads_input, cldf_batches *b);
/* The backward pass needs each weight group's matrices transposed. */
cldf_span cldf_grouped_pack(cldf_call *call, const cldf_conv_problem *p, bool transpose);

#endif
