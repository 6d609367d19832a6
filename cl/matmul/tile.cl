/* One work-group's share of a matrix product A B: TILE_M by TILE_N sums, which advance a *k-block*
 * of TILE_K at a time. Each warp of LANES work-items owns WARP_M by WARP_N of them.
 *
 * The kernel *produces* A into a tile in local memory, a vector at a time. B is a matrix in global
 * memory, which the engine reads by itself. The kernel's file defines A_LAYOUT first:
 *   K_MAJOR  A line of A is one row's k-block. B is packed for the engine.
 *   M_MAJOR  A line of A is one k of all rows. B has a line of DTYPE for each k.
 *
 * K_VECTORS: TILE_K / VEC.  THREADS: the work-group size.  LANES_M, LANES_N: the engine's warp.
 * LOCAL_BYTES: what the host takes the kernel's local memory to be. */
#ifndef MATMUL_TILE_CL
#define MATMUL_TILE_CL

#include "common/vector.cl"

#define K_MAJOR 1
#define M_MAJOR 2

#define LANES (LANES_M * LANES_N)
#define TILE_K (K_VECTORS * VEC)
#if A_LAYOUT == K_MAJOR
#define A_LINES TILE_M
#define A_LINE_VECTORS K_VECTORS
#else
#define A_LINES TILE_K
#define A_LINE_VECTORS (TILE_M / VEC)
#endif

/* The work-items fill `lines` lines of `width` items in *rounds*, each keeping to one column. */
#define ROUNDS(lines, width) (((lines) * (width) + THREADS - 1) / THREADS)
#define OWN_LINE(round, width) ((round) * (THREADS / (width)) + (int)get_local_id(0) / (width))
#define OWN_COLUMN(width) ((int)get_local_id(0) % (width))
#define HAS_ITEM(round, lines, width)                                                              \
    ((lines) * (width) >= THREADS || OWN_LINE(round, width) < (lines))

/* A lane's sums. */
#define SUM_ROWS (WARP_M / LANES_M)
#define SUM_COLUMNS (WARP_N / LANES_N)
typedef struct sums {
    real at[SUM_ROWS][SUM_COLUMNS];
} sums;

typedef struct lane_place {
    int first_row, first_column; /* Of its warp, in the tile. */
    int down, along;             /* In the warp's grid of lanes. */
    local void *engine_memory;
} lane_place;

/* B, from the tile's first column on. Reads past the last line or vector repeat it. */
typedef struct b_matrix {
    global const char *start;
    int pitch, last_line, last_vector;
} b_matrix;

#include "engines/engine.cl"

#define A_TILES (DOUBLE_BUFFERED ? 2 : 1)
#define A_VECTORS (A_TILES * A_TILE_VECTORS)

STATIC_ASSERT((TILE_M / WARP_M) * (TILE_N / WARP_N) * LANES == THREADS, warps_cover_the_tile);
STATIC_ASSERT(WARP_M % LANES_M == 0 && WARP_N % LANES_N == 0, lanes_cover_the_warp_tile);
STATIC_ASSERT(THREADS % A_LINE_VECTORS == 0, a_round_fills_whole_lines);
#define ASSERT_LOCAL_BYTES(bytes) STATIC_ASSERT((bytes) == LOCAL_BYTES, the_host_knows_local_memory)

INLINE lane_place own_lane(local void *engine_memory)
{
    const int warp = get_local_id(0) / LANES;
    const int2 in_grid = lane_in_grid(get_local_id(0) % LANES);
    return (lane_place){warp / (TILE_N / WARP_N) * WARP_M, warp % (TILE_N / WARP_N) * WARP_N,
                        in_grid.x, in_grid.y, engine_memory};
}

#if A_LAYOUT == K_MAJOR
/* Lanes take turns at the warp tile's rows, and at its vectors of VEC columns. */
#define SUM_VECTORS (SUM_COLUMNS / VEC)
STATIC_ASSERT(SUM_COLUMNS % VEC == 0, a_lane_has_whole_vectors);

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + LANES_M * i + me.down;
}

INLINE int sum_vector(lane_place me, int v)
{
    return me.first_column / VEC + LANES_N * v + me.along;
}

INLINE vec vector_of_sums(const sums *own, int i, int v)
{
    vec value;
    UNROLLED (int e = 0; e < VEC; e++)
        ELEMENT(value, e) = own->at[i][v * VEC + e];
    return COPY_SUMS ? value + 0 : value;
}

/* The part of a group's packed B that starts at first_column. B is padded to whole tiles. */
INLINE b_matrix packed_b(global const char *packed, int k_blocks, int column_tiles, int group,
                         int first_column)
{
    const int lines = k_blocks * (TILE_K / PACKED_K);
    const int tile_vectors = TILE_N * PACKED_K / VEC, pitch = column_tiles * tile_vectors;
    const int first = group * lines * pitch + first_column / TILE_N * tile_vectors;
    return (b_matrix){packed + first * (size_t)(VEC * BYTES_OF(PACKED_TYPE)), pitch, lines - 1,
                      tile_vectors - 1};
}
#else
INLINE int row_of_line(int line)
{
    return line;
}
#endif

#endif
