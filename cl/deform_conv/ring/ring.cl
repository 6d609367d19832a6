/* The local memory of a product whose work-items have two roles. *Producers* sample the image into
 * a ring of stages, and *consumers* multiply each stage on the tensor cores.
 *
 * A stage holds one k-block. Each line of its A is one sample of one slab. The kernel's file
 * defines OVER_ROWS first:
 *   0  K is the terms. The lines are 128 rows of one slab, or in a *folded* tile 64 rows of two.
 *   1  K is the rows. The lines are TILE_K rows of one slab, and then the same rows of the next.
 *
 * TILE_M: 128, or 64 if it is folded.  TILE_N: 64, 128 or 256.
 * STAGES: the length of the ring.  PRODUCERS, CONSUMERS: how many.
 * THREADS: their sum; in the model, the larger.  MMA_FORMAT: a CLDF_MMA value.
 * WARPGROUPS: 1 if consumers multiply with wgmma, and 0 for mma.sync.
 * LOCAL_BYTES: what the host takes the kernel's local memory to be. */
#ifndef DEFORM_CONV_RING_RING_CL
#define DEFORM_CONV_RING_RING_CL

#include "common/lines.cl"
#include "common/signal.cl"
#include "deform_conv/tiled/tile_order.cl"
#include "engines/params.h"
#include "engines/split.cl"
#include "sampling/geometry.cl"

STATIC_ASSERT(sizeof(stored_vec) == 16 && RANK == 2 && !WIDE, a_footprint_is_two_vectors);

#define TILE_K LINE_VALUES
#define A_LINES 128
#define FOLDS (A_LINES / TILE_M)

/* wgmma takes f32 in two ways: one operand in fragments, which consumers split as they read them,
 * and the other from local memory, where it must lie split and with K along its lines. That is B if
 * K is the terms. If K is the rows it is A, which producers split and transpose. */
#define PLANES (MMA_FORMAT == CLDF_MMA_SPLIT ? 2 : 1)
#define TRANSPOSES_A (OVER_ROWS && !SHORT_DATA)
#define RUN_VECTORS (PLANES * 8 * LINE_VECTORS)
/* Whether a line of B holds one row's outputs. Otherwise it runs along K. */
#if B_IN_PLANES
#define B_HAS_ROWS 0
#else
#define B_HAS_ROWS OVER_ROWS
#endif
/* mma.sync takes packed weights from global memory straight into fragments. */
#define STAGES_B (WARPGROUPS || OVER_ROWS)

/* The planes of an operand's words. */
INLINE split_words planes_of(uint4 words, bool is_a)
{
    return PLANES == 2 ? split(words, is_a) : (split_words){rounded_to_tf32(words)};
}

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
    uint4 a[A_LINES * LINE_VECTORS * (OVER_ROWS ? PLANES : 1)];
#if STAGES_B
    uint4 b[FOLDS * TILE_N * LINE_VECTORS * (OVER_ROWS ? 1 : PLANES)];
#endif
} stage;

typedef struct ring {
    stage stages[STAGES];
    ulong filled[STAGES], emptied[STAGES]; /* Signals. */
#if !PTX
    uint exchange[THREADS * EXCHANGE_WORDS];
#endif
} ring;

INLINE local uint *model_of(local ring *r)
{
#if PTX
    return 0;
#else
    return r->exchange;
#endif
}

/* A kernel declares one array for a struct that starts with the ring, and passes it to ring_in. */
#define DECLARE_MEMORY(name, type)                                                                 \
    local uint4 name[(sizeof(type) + SWIZZLE_BYTES) / sizeof(uint4)];                              \
    STATIC_ASSERT(sizeof name == LOCAL_BYTES, the_host_knows_the_size)

INLINE local ring *ring_in(local uint4 *memory)
{
    return (local ring *)first_run_in(memory);
}

/* Where a vector of B lies if TRANSPOSES_A: consumers read two vectors of four lines at once. */
INLINE int for_fragments(uint line, uint vector)
{
    return line * LINE_VECTORS + (vector ^ line % 4 * 2);
}

/* The A of all weight groups. layout counts vectors. */
typedef struct samples {
    points all;
    global const stored_vec *image;
    const cldf_image_strides *layout;
    const cldf_conv_tiles *tiles;
    int rows;
} samples;

/* Steps through a work-group's tiles, from a *number of -1 on. If K is the rows, it has one. */
INLINE bool next_tile(const cldf_conv_tiles *tiles, int *number, tile_place *t)
{
    *number = *number < 0 ? get_group_id(0) : *number + get_num_groups(0);
    *t = tile_numbered(tiles, *number, OVER_ROWS);
    return *number < (OVER_ROWS ? get_num_groups(0) : tiles->launched);
}

INLINE int steps_of(tile_place t)
{
    return t.end_k_block - t.first_k_block;
}

/* A role's place in the ring, and the parity of its laps. */
typedef struct cursor {
    int stage, lap;
} cursor;

INLINE void advance(cursor *at)
{
    const bool wraps = at->stage == STAGES - 1;
    *at = (cursor){wraps ? 0 : at->stage + 1, at->lap ^ wraps};
}

#endif
