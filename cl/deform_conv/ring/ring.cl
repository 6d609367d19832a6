/* The local memory of a product whose work-items have two roles. *Producers* sample the image into
 * a ring of stages, and *consumers* multiply each stage on the tensor cores.
 *
 * A stage holds one k-block. Each line of its A is one sample of one slab. The kernel's file
 * defines OVER_ROWS first: 0  K is the terms. The lines are 128 rows of one slab. 1  K is the rows.
 * The lines are 64 rows of one slab, and then the same rows of the next.
 *
 * TILE_N: 128 or 256.  STAGES: the length of the ring.  PRODUCERS: how many.
 * THREADS: those and the consumers; in the model, only those.
 * LOCAL_BYTES: what the host takes the kernel's local memory to be. */
#ifndef DEFORM_CONV_RING_RING_CL
#define DEFORM_CONV_RING_RING_CL

#include "common/warpgroup.cl"
#include "deform_conv/tiled/tile_order.cl"
#include "sampling/geometry.cl"

STATIC_ASSERT(SHORT_DATA &&VEC == 8 && RANK == 2 && !WIDE, a_footprint_is_two_vectors);

#define TILE_K (LINE_VECTORS * VEC)
#define CONSUMERS TILE_N
#define WARP_LINES (TILE_M / (PRODUCERS / 32)) /* Those that one warp produces. */
#define PLANNED (32 / WARP_LINES) /* The k-blocks whose samples a warp finds at once. */

/* Hides where a value came from. Registers are so scarce here that the compiler must be kept from
 * working some things out early and spilling them, and others again and again. */
INLINE int opaque(int value)
{
#if PTX
    __asm__ __volatile__("" : "+r"(value));
#endif
    return value;
}

typedef struct stage {
    uint4 a[TILE_M * LINE_VECTORS], b[TILE_N * LINE_VECTORS];
} stage;

/* The footprints of a k-block's lines. */
typedef struct plan {
    int4 at[TILE_M];
    float4 weights[TILE_M];
#if OVER_ROWS
    int positions[TILE_M]; /* In row-major order; -1 past the last row. */
#endif
} plan;

typedef struct ring {
    stage stages[STAGES];
    plan plans[2 * PLANNED];
    ulong filled[STAGES], emptied[STAGES]; /* Signals. */
} ring;

/* A kernel declares one array of this many vectors, and passes it to ring_in. */
#define RING_VECTORS ((sizeof(ring) + SWIZZLE_BYTES) / sizeof(uint4))
STATIC_ASSERT(RING_VECTORS * sizeof(uint4) == LOCAL_BYTES, the_host_knows_the_size);

INLINE local ring *ring_in(local uint4 *memory)
{
    return (local ring *)(memory + -(uint)(size_t)memory % SWIZZLE_BYTES / sizeof(uint4));
}

/* If K is the terms. A consumer's lines are 8 apart, and this makes their rows neighbours. */
INLINE int row_of_line(uint line)
{
    return line / 16 * 16 + line % 8 * 2 + line / 8 % 2;
}

/* The A of all weight groups. layout counts vectors. */
typedef struct samples {
    points all;
    global const uint4 *image;
    const cldf_image_strides *layout;
    const cldf_conv_tiles *tiles;
    int rows;
} samples;

#endif
