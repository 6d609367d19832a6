/* What the tiled forward and backward passes share: channel padding, tiles and kernel macros. */
#ifndef CLDF_OPS_DEFORM_CONV_TILED_PRODUCT_H
#define CLDF_OPS_DEFORM_CONV_TILED_PRODUCT_H

#include "deform_conv/tiled/params.h"
#include "engines/tile.h"
#include "ops/deform_conv/weights.h"
#include "sampling/batches.h"

typedef enum cldf_product_kind {
    CLDF_PRODUCT_FORWARD, /* Rows by outputs, over terms. */
    CLDF_PRODUCT_WEIGHTS, /* Terms by outputs, over rows. */
    CLDF_PRODUCT_COLUMNS, /* Rows by terms, over outputs. */
    CLDF_PRODUCT_FUSED,   /* The same, scattered at once. */
} cldf_product_kind;

/* One product's kernel, for any number of rows. */
typedef struct cldf_product {
    cldf_product_kind kind;
    cldf_tile tile;
    cldf_channel_layout channels;
    cldf_conv_tiles tiles; /* Complete but for what depends on rows. */
    bool reads_planes;     /* See cldf_find_product_on_planes. */
} cldf_product;

/* Why kernels for mma.sync on 16-bit images cannot take the problem, or NULL. */
const char *cldf_short_mma_decline(const cldf_device *device, const cldf_conv_problem *p,
                                   uint32_t flags);
cldf_channel_layout cldf_channels_tiled(const cldf_conv_problem *p, const cldf_engine *engine);
/* How the engine's kernels read the input. */
cldf_use cldf_tiled_input_use(const cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_layout *channels);
/* Also names the engine in the call's report. */
cldf_batches cldf_tiled_batches(cldf_call *call, const cldf_conv_problem *p,
                                const cldf_engine *engine);

/* Add the tensors to `batches` first: the width of offsets decides that of a footprint. The
 * product may come with a ring engine in the place of `engine`. */
typedef cldf_product cldf_product_chooser(cldf_call *call, const cldf_conv_problem *p,
                                          const cldf_batches *batches, const cldf_engine *engine,
                                          cldf_product_kind kind);
cldf_product_chooser cldf_product_of;
/* It also puts wgmma in the place of mma where that is faster, as both do for CLDF_PRODUCT_FUSED.
 * A driver may refuse those kernels, so a later path must do without them, and the self-test must
 * pose a wide layer to a path that uses it. */
cldf_product_chooser cldf_fastest_product_of;
/* Returns whether there is a fast product of the kind CLDF_PRODUCT_WEIGHTS that reads a 16-bit
 * output's gradient which cldf_image_has_planes. It may use wgmma. */
bool cldf_find_product_on_planes(cldf_call *call, const cldf_conv_problem *p,
                                 const cldf_batches *batches, const cldf_engine *engine,
                                 cldf_product *product);
/* Orders the rows in wider strips where memory gains more by that than the cache loses. */
void cldf_product_set_strips(const cldf_conv_problem *p, const cldf_product *product,
                             cldf_sampler *sampler);
/* The weights as the product's B. */
cldf_span cldf_product_pack(cldf_call *call, const cldf_conv_problem *p,
                            const cldf_product *product);
cldf_spec cldf_product_spec(const cldf_call *call, const cldf_product *product,
                            const cldf_sampler *sampler);
/* The product's tiles for this many rows, which are its M or its K. */
cldf_conv_tiles cldf_product_tiles(const cldf_product *product, int64_t rows);

/* Cuts the k-blocks into at most `splits` equal runs. */
void cldf_tiles_split(cldf_conv_tiles *tiles, int64_t splits);
int64_t cldf_tiles_count(const cldf_conv_tiles *tiles); /* Work-groups. */
/* Steps through the launches of a product whose M is rows, from a zeroed *grid on. */
bool cldf_tiles_next_launch(const cldf_call *call, const cldf_product *product,
                            cldf_conv_tiles *tiles, cldf_grid *grid);

#endif
