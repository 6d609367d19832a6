/* Operators whose output is the sum of each row's samples, channel by channel or through small
 * weight groups: DCN, attention and depthwise convolution. */
#ifndef CLDF_SAMPLING_AGGREGATE_H
#define CLDF_SAMPLING_AGGREGATE_H

#include "prims/epilogue.h"
#include "sampling/backward.h"
#include "sampling/batches.h"

typedef struct cldf_aggregation {
    cldf_sampler sampler;
    cldf_image input;
    cldf_image output; /* Or its gradient. It has the input's channels. */
    bool has_grad_input;
    cldf_image grad_input;
    int mix;                /* Channels per weight group, or 0 for no weights. */
    cldf_span mixes;        /* As cl/sampling/mix.cl reads them. */
    cldf_epilogue epilogue; /* Optional, and only with weights. */
} cldf_aggregation;

/* The batch in hand, with its images as kernels read them. */
typedef struct cldf_aggregation_batches {
    cldf_batches batches;
    int vec;
    const cldf_image *input, *output;
} cldf_aggregation_batches;

/* Adds the input and the output to *b. The caller may add more, and begins the batches. */
void cldf_aggregation_open(const cldf_call *call, const cldf_aggregation *job, cldf_access input,
                           cldf_access output, cldf_aggregation_batches *b);
/* Opens and begins them for cldf_aggregate_backward. They have the input only if the gradients of
 * offsets or masks need it, or with keep_input. */
void cldf_aggregation_begin_backward(cldf_call *call, const cldf_aggregation *job, bool keep_input,
                                     cldf_aggregation_batches *b);

/* Of all images. */
void cldf_aggregate_forward(cldf_call *call, const cldf_aggregation *job);
/* Of the batch in hand. */
void cldf_aggregate_backward(cldf_call *call, const cldf_aggregation *job,
                             const cldf_aggregation_batches *b, cldf_spread spread);

#endif
