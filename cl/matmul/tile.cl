/* One work-group's share of a matrix product: TILE_M by TILE_N sums, advanced a *stage* of
 * DEPTH * VEC terms at a time.
 *
 * The factor along M is *produced* by the kernel, a *slot* of VEC elements at a time, into a tile
 * in local memory. With ACROSS 0 a line of that tile holds a stage's terms for one row. With
 * ACROSS 1 it holds one term for all rows. The factor along N is a *stream*: a matrix in global
 * memory that the engine reads by itself.
 *
 * Each *cluster* of 32 work-items owns CLUSTER_M by CLUSTER_N sums. Tensor cores need a cluster
 * to be a warp; for the plain engine it is only an arrangement that suits local memory.
 *
 * ENGINE: a CLDF_ENGINE value.  THREADS: the work-group size.
 * PREFETCH: 1 if the plain engine has the registers to load a stage ahead. */
#ifndef MATMUL_TILE_CL
#define MATMUL_TILE_CL

#include "common/vector.cl"
#include "matmul/params.h"

#define STAGE_TERMS (DEPTH * VEC)
#define OWN_ROWS (CLUSTER_M / 8)
#define OWN_COLUMNS (CLUSTER_N / 4)
#define OWN_RUNS (OWN_COLUMNS / VEC)

/* NVIDIA's compiler ignores the host's register limit for a kernel that states its size. */
#if PTX
#define TILE_GROUP
#else
#define TILE_GROUP GROUP_OF(THREADS)
#endif

/* A split factor takes two planes of each line. Padding keeps the lines that are read together in
 * different banks. */
#define LINES (ACROSS ? STAGE_TERMS : TILE_M)
#define SLOTS (ACROSS ? TILE_M / VEC : DEPTH)
#define PLANES (ENGINE == CLDF_ENGINE_SPLIT ? 2 : 1)
#define PADDING (ENGINE == CLDF_ENGINE_PLAIN ? 0 : !ACROSS || ENGINE == CLDF_ENGINE_SHORT ? 1 : 2)
#define PITCH (PLANES * SLOTS + PADDING)
#define TILE_SLOTS (LINES * PITCH)
#define OVERLAPPED PTX /* Whether one tile is produced while another is multiplied. */
#define TILES (OVERLAPPED ? 2 : 1)

/* Work-items take turns at a tile's slots, or at anything laid out like them. */
#define SHARE_OF(lines, slots) (((lines) * (slots) + THREADS - 1) / THREADS)
#define LINE_OF(turn, slots) ((turn) * (THREADS / (slots)) + (int)get_local_id(0) / (slots))
#define SLOT_OF(slots) ((int)get_local_id(0) % (slots))
#define WITHIN(turn, lines, slots) ((lines) * (slots) >= THREADS || LINE_OF(turn, slots) < (lines))

/* The row that a produced line holds. The plain engine reads four lines with one load, and dealing
 * out each 32 rows makes those a work-item's own. */
INLINE int row_of_line(int line)
{
    if (ACROSS || ENGINE != CLDF_ENGINE_PLAIN)
        return line;
    return (line & ~31) | (line & 3) << 3 | (line >> 2 & 7);
}

typedef struct sums {
    real at[OWN_ROWS][OWN_COLUMNS];
} sums;

/* A work-item's place: its cluster's first row and column, and its own among 8 by 4. */
typedef struct seat {
    int first_row, first_column;
    int down, along;
} seat;

/* The stream, from the tile's first column on. It has one line per term, of DTYPE with ACROSS 1.
 * With ACROSS 0 it is packed for the engine. Reads past the last line or vector repeat it. */
typedef struct stream {
    global const char *start;
    int pitch, last_line, last_vector;
} stream;

/* Both engines define: slot, put_slot, find_seat, across_row, across_column, STEPS,
 * stream_state, begin_stream, load_stream, store_stream and multiply_step. ENGINE_SLOTS is the
 * local memory that they need after the produced tiles. */
#if ENGINE == CLDF_ENGINE_PLAIN
#include "engines/plain.cl"
#else
#include "engines/mma.cl"
#endif
#define MEMORY_SLOTS (TILES * TILE_SLOTS + ENGINE_SLOTS)

INLINE seat own_seat(void)
{
    const int cluster = get_local_id(0) / 32;
    seat s = find_seat(get_local_id(0) % 32);
    s.first_row = cluster / (TILE_N / CLUSTER_N) * CLUSTER_M;
    s.first_column = cluster % (TILE_N / CLUSTER_N) * CLUSTER_N;
    return s;
}

/* With ACROSS 0, a work-item's sums are runs of VEC adjacent columns. */
INLINE int own_row(seat s, int i)
{
    return s.first_row + 8 * i + s.down;
}

INLINE int own_vector(seat s, int run)
{
    return s.first_column / VEC + 4 * run + s.along;
}

INLINE vec own_run(const sums *own, int i, int run)
{
    vec value;
    UNROLLED (int e = 0; e < VEC; e++)
        ELEMENT(value, e) = own->at[i][run * VEC + e];
    /* Adding zero frees the sums from the aligned registers of a vector store, where they would
     * share banks with their factors. */
    return ENGINE == CLDF_ENGINE_PLAIN ? value + 0 : value;
}

#endif
