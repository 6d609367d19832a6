/* Weights as the convolution's CPU kernels read them, and partial sums back into gradients. */
#ifndef CLDF_OPS_DEFORM_CONV_CPU_WEIGHTS_H
#define CLDF_OPS_DEFORM_CONV_CPU_WEIGHTS_H

#include "ops/deform_conv/cpu/layer.h"

/* A row-major matrix of reals. */
typedef struct cldf_cpu_matrix {
    cldf_span span;
    int64_t pitch;
} cldf_cpu_matrix;
/* The arguments for MATRIX_PARAMS. */
#define CLDF_MATRIX_ARGS(matrix) CLDF_SPAN((matrix).span), CLDF_LONG((matrix).pitch)

/* A line of all padded outputs for each term or, for the dense backward pass, the transpose. */
cldf_cpu_matrix cldf_cpu_pack(cldf_call *call, const cldf_cpu_layer *layer, bool backward);

/* Scratch for sums of `terms` terms per output, over batches of up to `rows` rows. It has a split
 * for each share of the rows, and a share keeps `items` work-items busy. */
cldf_partials cldf_cpu_reserve_sums(cldf_call *call, const cldf_cpu_layer *layer, int64_t terms,
                                    int64_t rows, int64_t items);
/* Writes those of grad_weight and grad_bias that are present. */
void cldf_cpu_finish_sums(cldf_call *call, const cldf_cpu_layer *layer, const cldf_partials *weight,
                          const cldf_partials *bias);

#endif
