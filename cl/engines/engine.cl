/* What an engine provides, and the list of engines. docs/kernels.md has the drawings.
 *
 * An engine computes a warp's share of sums += A B. The declarations below follow its definitions,
 * so the compiler checks them. Without TILE_M, only its packing is compiled, which is all that
 * wgmma provides here.
 *
 * ENGINE: a CLDF_ENGINE value. */
#ifndef ENGINES_ENGINE_CL
#define ENGINES_ENGINE_CL

#include "common/vector.cl"
#include "engines/params.h"

typedef struct b_element {
    int k, n;
} b_element;

#if ENGINE == CLDF_ENGINE_PLAIN
#include "engines/plain.cl"
#elif ENGINE == CLDF_ENGINE_MMA
#include "engines/mma.cl"
#elif ENGINE == CLDF_ENGINE_WGMMA || ENGINE == CLDF_ENGINE_WGMMA_SPLIT ||                          \
    ENGINE == CLDF_ENGINE_WGMMA_TF32
#include "engines/wgmma.cl"
#else
#include "engines/subgroup.cl"
#endif

/* ---- Packing ----
 *
 * Packed B is K / PACKED_K lines of PACKED_TYPE. A line holds PACKED_K rows of B in any order that
 * keeps each tile's columns together. This is element i of a line's vector; k counts within it. */
INLINE b_element packed_element(int vector, int i);

/* What to store in place of those elements. An engine that changes them defines it. */
#if !PACKS_OWN_FORMAT
INLINE vec packed_value(int vector, vec value)
{
    return value;
}
#endif

#ifdef TILE_M
/* ---- Where a lane's sums lie ----
 *
 * A warp's lanes form a grid of LANES_M by LANES_N. This gives a lane's (down, along) in it. */
INLINE int2 lane_in_grid(int lane);

#if A_LAYOUT == K_MAJOR
/* Sums must lie as matmul/tile.cl says, in runs of VEC columns. An engine gets them there by the
 * order of its packed columns, and by choosing the row of A that each produced line holds. */
INLINE int row_of_line(int line);
#else
/* The engine says where in the tile sum [i][j] lies. Its rows come in aligned runs of ROW_RUN. */
INLINE int sum_row(lane_place me, int i);
INLINE int sum_column(lane_place me, int j);
#endif

/* ---- Local memory ----
 *
 * A tile of A takes A_TILE_VECTORS of the type tile_vector, in any layout. The engine has
 * ENGINE_VECTORS more for itself, at me.engine_memory. Both functions store vector `at` of a line:
 * as reals, or as memory holds DTYPE. */
INLINE void store_a(local tile_vector *tile, int line, int at, vec value);
INLINE void store_raw_a(local tile_vector *tile, int line, int at, stored_vec value);

/* ---- Multiplying ----
 *
 * A k-block takes K_STEPS steps, in a loop that is spelled STEP_LOOP. All work-items take each
 * step together, so a software model may use barriers. A b_reader is the engine's own state. */
INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block);
INLINE void multiply_step(sums *own, lane_place me, local const tile_vector *tile, b_reader *b,
                          int k_block, int step);

/* DOUBLE_BUFFERED names the main loop of matmul/pipeline.cl. The one with a single tile lets B pass
 * through local memory: it calls these two, and then a barrier, before a k-block's steps. */
#if !DOUBLE_BUFFERED
INLINE void load_b(b_reader *b, int k_block);
INLINE void store_b(const b_reader *b, lane_place me);
#endif

/* The engine also defines:
 *   TILE_KERNEL  the attributes of a kernel, such as its work-group or sub-group size
 *   LONGEST_K    how many products it may sum before rounding errors show
 *   COPY_SUMS    1 if sums should be copied to other registers before a vector store */
#endif

#endif
