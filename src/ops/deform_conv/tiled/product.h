/* What the tiled forward and backward passes share: channel padding, tiles and kernel macros. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_PRODUCT_H
#define CLDF_OPS_DEFORM_CONV_TILED_PRODUCT_H

#include "engines/tile.h"
#include "ops/deform_conv/weights.h"
#include "prims/operand.h"
#include "sampling/backward.h"

typedef enum cldf_conv_product {
    CLDF_PRODUCT_FORWARD, /* Rows by outputs, over terms. */
    CLDF_PRODUCT_WEIGHTS, /* Terms by outputs, over rows. */
    CLDF_PRODUCT_COLUMNS, /* Rows by terms, over outputs. */
    CLDF_PRODUCT_FUSED,   /* The same, scattered at once. Only on tensor cores. */
} cldf_conv_product;

/* One product's kernel, for any number of rows. */
typedef struct cldf_tiled_product {
    cldf_tile tile;
    cldf_channel_plan plan;
    cldf_conv_tiles tiles; /* Complete but for what depends on rows. */
} cldf_tiled_product;

cldf_channel_plan cldf_channel_plan_tiled(const cldf_conv_problem *p, int engine);
cldf_tiled_product cldf_tiled_product_of(const cldf_call *call, const cldf_conv_problem *p,
                                         int engine, cldf_conv_product product);
/* The weights as the product's stream: lines of outputs for the forward pass, else of terms. */
cldf_span cldf_tiled_pack(cldf_call *call, const cldf_conv_problem *p,
                          const cldf_tiled_product *product, bool forward);
cldf_spec cldf_tiled_spec(const cldf_call *call, const cldf_tiled_product *product,
                          const cldf_sampler *sampler, const char *file);
/* The tiles of a product whose rows are output positions, for this many of them. */
cldf_conv_tiles cldf_tiles_over_rows(const cldf_tiled_product *product, int64_t rows);
/* Cuts the stages into at most `splits` equal runs. */
void cldf_tiles_split(cldf_conv_tiles *tiles, int64_t splits);
int64_t cldf_tiles_count(const cldf_conv_tiles *tiles); /* Work-groups. */

/* The sampler and the input as the engine's kernels use them. image is the plain input. */
cldf_sampler cldf_tiled_sampler(const cldf_call *call, const cldf_conv_problem *p, int engine);
cldf_operand cldf_tiled_input(const cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_plan *plan, const cldf_image *image);

void cldf_tiled_forward(cldf_call *call, const cldf_conv_problem *p, int engine);
/* With `fused` the input's gradient is scattered, otherwise gathered. */
void cldf_tiled_backward(cldf_call *call, const cldf_conv_problem *p, int engine, bool fused);

#endif
