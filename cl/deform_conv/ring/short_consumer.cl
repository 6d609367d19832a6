/* Consumers of 16-bit data on wgmma: each warpgroup multiplies all of A by up to 128 columns of B.
 */
#ifndef DEFORM_CONV_RING_SHORT_CONSUMER_CL
#define DEFORM_CONV_RING_SHORT_CONSUMER_CL

#define PRODUCT_COLUMNS MIN(TILE_N, 128)
#include "common/warpgroup.cl"

STATIC_ASSERT(CONSUMERS / 128 * PRODUCT_COLUMNS == TILE_N && PRODUCERS % CONSUMERS == 0,
              warpgroups_cover_the_tile);

#define FIRST_ROW (CONSUMER_WARP % 4 * 16)
#define FIRST_COLUMN (CONSUMER / 128 * PRODUCT_COLUMNS)
#define FRAGMENT_ROWS 64
#define SUM_ROWS (TILE_M / 32)
#define SUM_COLUMNS (PRODUCT_COLUMNS / 4)
#define USES_FRAGMENTS 0

typedef struct sums {
    float at[SUM_ROWS * SUM_COLUMNS];
} sums;

typedef uint consumer; /* The first of its vectors of B. */

INLINE consumer own_consumer(local ring *r)
{
    return own_warpgroup() % (CONSUMERS / 128) * PRODUCT_COLUMNS * LINE_VECTORS;
}

INLINE void multiply_stage(sums *own, local const stage *from, consumer me)
{
    const operand a = operand_at(from->a), b = operand_at(from->b) + me;
    const int a_step = OVER_ROWS ? 16 * LINE_VECTORS : 16 / VEC;
    const int b_step = B_HAS_ROWS ? 16 * LINE_VECTORS : 16 / VEC;
    fence_for_async();
    begin_products();
    WARP_LOOP (int k = 0; k < TILE_K / 16; k++)
        WARP_LOOP (int block = 0; block < 2; block++)
            start_product(
                own->at + block / FOLDS * PRODUCT_SUMS, a + block * BLOCK_VECTORS + k * a_step,
                b + block % FOLDS * TILE_N * LINE_VECTORS + k * b_step, OVER_ROWS, B_HAS_ROWS);
    finish_products(own->at, SUM_ROWS * SUM_COLUMNS);
}

#endif
