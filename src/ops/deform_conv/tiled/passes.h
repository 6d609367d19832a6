/* The convolution as tiled products, on any engine. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_PASSES_H
#define CLDF_OPS_DEFORM_CONV_TILED_PASSES_H

#include "ops/deform_conv/tiled/product.h"

void cldf_tiled_forward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine,
                        cldf_product_chooser *choose);
/* `data` is the product behind the gradients of input, offset and mask: CLDF_PRODUCT_COLUMNS and a
 * gather, or CLDF_PRODUCT_FUSED. With the second, cldf_fastest_product_of chooses the weights'
 * gradient. */
void cldf_tiled_backward(cldf_call *call, const cldf_conv_problem *p, const cldf_engine *engine,
                         cldf_product_kind data);

/* Only the gradients of weight and bias, ahead of the others: it may stage the input in the memory
 * of its gradient. It gives its scratch back. */
void cldf_tiled_parameters_first(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_engine *engine);

/* What the gradients of input, offset and mask need of one batch. */
typedef struct cldf_data_batch {
    const cldf_sampler *sampler;
    cldf_staging staging; /* Of the input. */
    const cldf_image *input, *grad_output;
    const cldf_image *grad_input; /* The caller's, or NULL. */
    size_t staging_mark;          /* The launches since then only stage the batch. */
} cldf_data_batch;

/* Makes those gradients, and gives back any scratch that it takes. */
typedef void cldf_data_gradients(cldf_call *call, const void *user, const cldf_data_batch *batch);

/* A source of the gradients of weight and bias. Its owner's state starts with it. */
typedef struct cldf_parameter_pass {
    void (*add_batch)(cldf_call *call, struct cldf_parameter_pass *self,
                      const cldf_data_batch *batch, bool is_first);
    void (*finish)(cldf_call *call, struct cldf_parameter_pass *self);
    int64_t image_bytes; /* Scratch that batches leave room for, for each image. */
} cldf_parameter_pass;

/* The backward pass with another source of the former gradients, and unless `parameters` is NULL,
 * of the latter. `data` may write an image's gradient only once it has read that image. */
void cldf_tiled_backward_with(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_engine *engine, cldf_data_gradients *data,
                              const void *user, cldf_parameter_pass *parameters);

#endif
