/* An engine multiplies the tiles of a matrix product. This is the host's half of the contract, and
 * cl/engines/engine.cl is the kernels'. */
#ifndef CLDF_ENGINES_ENGINE_H
#define CLDF_ENGINES_ENGINE_H

#include "engines/params.h"
#include "runtime/call.h"

typedef struct cldf_engine cldf_engine;

/* What a line of A's tile in local memory holds: one row's k-block, or one k of all rows. */
typedef enum cldf_a_layout { CLDF_K_MAJOR, CLDF_M_MAJOR } cldf_a_layout;

/* A work-group's share of a product. Sizes count elements, and are powers of two. */
typedef struct cldf_tile {
    const cldf_engine *engine;
    uint32_t dtype;
    cldf_a_layout layout;
    int m, n, k;
    int threads, warp_m, warp_n;
    int resident; /* Work-groups that should share a compute unit. */
    bool prefetch;
    int kernel;          /* For an engine with a ring: a cldf_ring_kernel. */
    int64_t local_bytes; /* Of the whole kernel. */
} cldf_tile;

struct cldf_engine {
    const char *name; /* For cldf_report. It never changes. */
    int number;       /* ENGINE in kernels. */
    int variant;      /* For the engine's own use. */
    int vec;          /* Elements per vector. */
    int lanes_m, lanes_n;
    int least_warp_m, least_warp_n, least_k, most_k;
    bool double_buffered;
    bool is_ptx;           /* Outside the software model, its kernels are built with PTX=1. */
    bool packs_reals;      /* Otherwise packed B has the data's type. */
    bool packs_two_planes; /* Whether packed B has two values for each weight. */
    bool has_ring;         /* See engines/ring.h. */
    int packed_k;
    /* For f16 and bf16, if the engine has never run on its hardware. See cldf_engine_switch. */
    const cldf_knob *switches;

    /* A_TILE_VECTORS and ENGINE_VECTORS, in bytes. Kernels assert the total. */
    int64_t (*a_tile_bytes)(const cldf_tile *tile);
    int64_t (*own_bytes)(const cldf_device *device, const cldf_tile *tile);
    /* Optional. Adds the engine's own macros and compiler options. */
    void (*define)(const cldf_device *device, const cldf_tile *tile, cldf_spec *spec);
};

/* For any device and type. */
extern const cldf_engine cldf_plain_engine;

/* The best engine on matrix units for this type and a launch's flags, or NULL. Each engine's file
 * has a function of this form, and engine.c lists them. */
typedef const cldf_engine *cldf_engine_finder(const cldf_device *device, uint32_t dtype,
                                              uint32_t flags);
cldf_engine_finder cldf_matrix_engine, cldf_mma_engine, cldf_subgroup_engine;

/* The knob that turns on the device's engine for this type with the choice 1, or NULL if there is
 * no engine or it is always on. While it is off, only a call that names its path gets it. */
const cldf_knob *cldf_engine_switch(const cldf_device *device, uint32_t dtype);

/* Whether the device, or the model that tests put in its place, takes the PTX that came with this
 * compute capability and major version of NVIDIA's driver. */
bool cldf_takes_ptx(const cldf_device *device, int capability, int driver);
/* Whether kernels may have VECTOR_ATOMICS, which are of PTX 8.1. */
bool cldf_has_vector_atomics(const cldf_device *device);
/* The register limit under which `resident` work-groups of this size share one of NVIDIA's compute
 * units. */
int cldf_register_share(int threads, int resident);
/* The local memory that cl/common/warp_model.cl takes in a work-group, or 0 on the hardware. */
int64_t cldf_warp_model_bytes(const cldf_device *device, int threads);

#endif
