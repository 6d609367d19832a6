/* Gradients that are plain sums over output positions: the bias's, and small weight groups'. */
#ifndef CLDF_OPS_DEFORM_CONV_POSITION_SUMS_H
#define CLDF_OPS_DEFORM_CONV_POSITION_SUMS_H

#include "ops/deform_conv/weights.h"

typedef struct cldf_position_sums {
    cldf_partials partials;
    int vec, mix;
    int64_t vectors, items; /* Of a position, and of all taps together. */
    bool started;
} cldf_position_sums;

/* Reserves scratch for batches of up to `rows` rows, with `lines` channels per weight group.
 * mix is 0 for the bias. */
cldf_position_sums cldf_position_sums_begin(cldf_call *call, const cldf_conv_problem *p, int vec,
                                            int mix, int64_t lines, int64_t rows);
/* grad_output is flat. */
void cldf_add_to_bias_sums(cldf_call *call, cldf_position_sums *sums, const cldf_image *grad_output,
                           int64_t rows);
/* For the bias, from a gradient that cldf_image_has_planes. */
cldf_position_sums cldf_plane_sums_begin(cldf_call *call, const cldf_conv_problem *p, int vec,
                                         int64_t rows);
void cldf_add_planes_to_bias_sums(cldf_call *call, cldf_position_sums *sums,
                                  const cldf_image *grad_output, int64_t rows);
void cldf_add_to_mix_sums(cldf_call *call, cldf_position_sums *sums, const cldf_sampler *batch,
                          const cldf_image *input, const cldf_image *grad_output);

#endif
