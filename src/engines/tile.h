/* The shape of a work-group's share of a matrix product, for cl/matmul/tile.cl. */
#ifndef CLDF_ENGINES_TILE_H
#define CLDF_ENGINES_TILE_H

#include "matmul/params.h"
#include "runtime/call.h"

typedef struct cldf_tile {
    int engine, vec;
    int m, n, depth;
    int threads, cluster_m, cluster_n;
    int resident; /* Work-groups that should share a compute unit. */
    bool prefetch;
} cldf_tile;

/* Where a kernel samples, which decides the local memory that its footprints take. */
typedef enum cldf_tile_sampling {
    CLDF_SAMPLES_FACTOR, /* As it produces the tile. */
    CLDF_SAMPLES_RESULT, /* Afterwards, in passes over the result's columns. */
    CLDF_SAMPLES_NOTHING,
} cldf_tile_sampling;

typedef struct cldf_tile_request {
    int engine;
    uint32_t dtype;
    bool across;
    /* The product's sizes, or INT32_MAX for one that follows from N, H or W. */
    int64_t m, n, terms;
    cldf_tile_sampling sampling;
    int footprint_bytes, unit_slots;
} cldf_tile_request;

/* The elements per slot. */
int cldf_engine_vec(int engine);

/* Shrinks a choice {m, n, threads, resident} until it suits the product and the device. */
cldf_tile cldf_tile_fit(const cldf_device *device, const cldf_tile_request *request,
                        cldf_choice choice);
/* The most channels that one sample can serve in this tile. */
int64_t cldf_tile_widest_unit(const cldf_tile_request *request, const cldf_tile *tile);
void cldf_tile_define(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec);

/* Into how many parts, up to `most`, to cut sums of `stages` stages so that `tiles` tiles keep the
 * device busy. */
int64_t cldf_tile_splits(const cldf_device *device, const cldf_tile *tile, int64_t tiles,
                         int64_t stages, int64_t most);

#endif
