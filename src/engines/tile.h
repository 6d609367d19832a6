/* Shapes a work-group's share of a matrix product, for cl/matmul/tile.cl. */
#ifndef CLDF_ENGINES_TILE_H
#define CLDF_ENGINES_TILE_H

#include "engines/engine.h"

typedef struct cldf_tile_request {
    const cldf_engine *engine;
    uint32_t dtype;
    cldf_a_layout layout;
    /* The product's sizes, or INT32_MAX for one that follows from N, H or W. */
    int64_t m, n, k;
    int least_m;       /* 0, or what the kernel needs beyond the engine. */
    bool may_prefetch; /* Whether the producer's loads take few enough registers. */
    /* The kernel's local memory beside the engine's own, of which A's tiles take a_bytes. */
    int64_t (*local_bytes)(const void *user, const cldf_tile *tile, int64_t a_bytes);
    const void *user;
} cldf_tile_request;

/* Shrinks a choice {m, n, threads, resident} until it suits the product and the device, or fails
 * the call. */
cldf_tile cldf_tile_fit(cldf_call *call, const cldf_tile_request *request, cldf_choice choice);
/* Adds the macros of cl/matmul and of the engine. */
void cldf_tile_define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec);

/* How many k-blocks of tiles one launch may multiply, all work-groups together. A GPU that drives a
 * display is reset if a launch takes a second or two. */
int64_t cldf_tile_launch_limit(const cldf_device *device, const cldf_tile *tile);

/* Into how many parts, up to `most`, to cut sums of k_blocks k-blocks so that `tiles` tiles keep
 * the device busy. */
int64_t cldf_tile_splits(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                         int64_t k_blocks, int64_t most);
/* The length of such parts, of which the last may be much shorter. Work-groups must start in the
 * order of their parts. */
int64_t cldf_tile_split_length(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                               int64_t k_blocks, int64_t most);

#endif
