/* Consumers of 16-bit data on mma.sync. If K is the terms, each warp takes 32 columns, and reads
 * them as engines/mma.cl packs them. That leaves more of the shared memory to the cache. */
#ifndef DEFORM_CONV_RING_MMA_CONSUMER_CL
#define DEFORM_CONV_RING_MMA_CONSUMER_CL

#define WARP_COLUMNS (OVER_ROWS ? 64 : 32)
#define WARPS_ACROSS (TILE_N / WARP_COLUMNS)
#define WARP_ROWS (TILE_M * WARPS_ACROSS / (CONSUMERS / 32))
#define FIRST_ROW (CONSUMER_WARP / WARPS_ACROSS * WARP_ROWS)
#define FIRST_COLUMN (CONSUMER_WARP % WARPS_ACROSS * WARP_COLUMNS)
#define FRAGMENT_ROWS 16
#define SUM_ROWS (WARP_ROWS / 8)
#define SUM_COLUMNS (WARP_COLUMNS / 4)
#define USES_FRAGMENTS 1

#define SLAB_STEPS (LINE_VECTORS / 2)
#define K_STEPS (FOLDS * SLAB_STEPS)
#define B_PAIRS (WARP_COLUMNS / 16)                           /* Of fragments. */
#define B_STEPS_AHEAD (WARP_ROWS == A_LINES ? 2 : SLAB_STEPS) /* What the sums leave room for. */

typedef struct sums {
    float at[SUM_ROWS * SUM_COLUMNS];
#if !STAGES_B
    uint4 ahead[B_STEPS_AHEAD][B_PAIRS];
    global const uint4 *next; /* The lane's words of the step after those. */
    int pitch, k_blocks_left;
#endif
} sums;

typedef local uint *consumer;

INLINE consumer own_consumer(local ring *r)
{
    return model_of(r);
}

#if !STAGES_B
/* Steps past the tile's last repeat it. */
INLINE void load_b(sums *own, int step)
{
    UNROLLED (int j = 0; j < B_PAIRS; j++)
        own->ahead[step % B_STEPS_AHEAD][j] = load_uncached(own->next + 32 * j);
    if (step % K_STEPS == K_STEPS - 1)
        own->k_blocks_left--;
    own->next += own->k_blocks_left > 0 ? own->pitch : 0;
}

/* `packed` is the tile's first k-block, which has so many columns. */
INLINE void begin_b(sums *own, global const uint4 *packed, int first_column, int columns,
                    int k_blocks)
{
    own->next = packed + 2 * (first_column + FIRST_COLUMN) + LANE;
    own->pitch = 2 * columns;
    own->k_blocks_left = k_blocks;
    UNROLLED (int step = 0; step < B_STEPS_AHEAD; step++)
        load_b(own, step);
}
#endif

/* `lane` is opaque, or each step's address would keep a register from one stage to the next. */
INLINE uint4 a_fragment(local const stage *from, uint lane, int i, int step, local uint *model)
{
    if (!OVER_ROWS)
        return load_matrices(
            from->a + (swizzled(FIRST_ROW + lane % 16, lane / 16) ^ step % SLAB_STEPS * 2) +
                (16 * i + step / SLAB_STEPS * TILE_M) * LINE_VECTORS,
            false, model);
    const int line = FIRST_ROW / TILE_K * TILE_K + LANE / 16 * 8 + LANE % 8;
    return load_matrices(from->a + swizzled(line, FIRST_ROW % TILE_K / VEC + 2 * i + LANE / 8 % 2) +
                             16 * step * LINE_VECTORS,
                         true, model);
}

INLINE uint4 b_fragments(const sums *own, local const stage *from, int j, int step,
                         local uint *model)
{
#if B_IN_PLANES
    const int line = FIRST_COLUMN + LANE / 16 * 8 + LANE % 8;
    return load_matrices(from->b + swizzled(line, 2 * step + LANE / 8 % 2) + 16 * j * LINE_VECTORS,
                         false, model);
#elif STAGES_B
    return load_matrices(from->b + swizzled(FIRST_COLUMN + LANE % 16, 2 * j + LANE / 16) +
                             16 * step * LINE_VECTORS,
                         true, model);
#else
    return own->ahead[step % B_STEPS_AHEAD][j];
#endif
}

INLINE void multiply_stage(sums *own, local const stage *from, consumer model)
{
    const uint lane = opaque(LANE);
    WARP_LOOP (int step = 0; step < K_STEPS; step++) {
        uint4 columns[B_PAIRS];
        WARP_LOOP (int j = 0; j < B_PAIRS; j++)
            columns[j] = b_fragments(own, from, j, step, model);
        WARP_LOOP (int i = 0; i < SUM_ROWS / 2; i++) {
            const uint4 rows = a_fragment(from, lane, i, step, model);
            WARP_LOOP (int j = 0; j < 2 * B_PAIRS; j++) {
                float *at = &SUM(own, 2 * i, 2 * j);
                const float4 sum = mma(DTYPE, rows, j % 2 ? columns[j / 2].hi : columns[j / 2].lo,
                                       (float4)(at[0], at[1], at[2], at[3]), model);
                UNROLLED (int e = 0; e < 4; e++)
                    at[e] = ELEMENT(sum, e);
            }
        }
#if !STAGES_B
        load_b(own, step + B_STEPS_AHEAD);
        pin_loads();
#endif
    }
}

#endif
