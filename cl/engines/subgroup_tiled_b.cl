/* For engines/subgroup.cl: a B that is not packed, on AMD's units. They want several k of one
 * column in a lane, so B is transposed through a tile like A's. */
#ifndef ENGINES_SUBGROUP_TILED_B_CL
#define ENGINES_SUBGROUP_TILED_B_CL

#define B_TILE_VECTORS LINE_START(TILE_N)
#define N_VECTORS (TILE_N / VEC)
#define B_ROUNDS ROUNDS(TILE_K, N_VECTORS)

STATIC_ASSERT(THREADS % N_VECTORS == 0, a_round_fills_whole_lines_of_b);

INLINE int sum_column(lane_place me, int j)
{
    const int i = j % MAD_SUMS;
    return me.first_column + j / MAD_SUMS * 16 +
           (ENGINE == CLDF_ENGINE_WMMA_GFX11 ? 2 * i + me.along : MAD_SUMS * me.along + i);
}

typedef struct b_reader {
    b_matrix from;
    uint4 loaded[B_ROUNDS];
} b_reader;

INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block)
{
    b->from = from;
}

INLINE void load_b(b_reader *b, int k_block)
{
    UNROLLED (int r = 0; r < B_ROUNDS; r++)
        b->loaded[r] = load_b_vector(&b->from, k_block * TILE_K + OWN_LINE(r, N_VECTORS),
                                     min(OWN_COLUMN(N_VECTORS), b->from.last_vector));
}

INLINE void store_b(const b_reader *b, lane_place me)
{
    UNROLLED (int r = 0; r < B_ROUNDS; r++)
        if (HAS_ITEM(r, TILE_K, N_VECTORS))
            store_transposed(me.engine_memory, OWN_LINE(r, N_VECTORS), OWN_COLUMN(N_VECTORS),
                             b->loaded[r]);
}

INLINE void b_operands(first_operand *columns, b_reader *b, lane_place me, int k_block, int step)
{
    UNROLLED (int j = 0; j < ROW_MADS; j++)
        columns[j] = load_operand(me.engine_memory, me, me.first_column, 16 * j, step);
}

#endif
