/* The consumers' half of a product: each warpgroup multiplies all of A by 128 columns of B. */
#ifndef DEFORM_CONV_RING_CONSUMER_CL
#define DEFORM_CONV_RING_CONSUMER_CL

#include "deform_conv/ring/ring.cl"

#define CONSUMER ((uint)get_local_id(0) % CONSUMERS)
#define FIRST_COLUMN (CONSUMER / 128 * 128)
#define ALONG (CONSUMER % 4)

/* A lane has two lines of each block of A. Of every 8 columns it has 2 ALONG and the next. */
#define SUM_ROWS 4
#define SUM_COLUMNS 32
typedef struct sums {
    float at[SUM_ROWS * SUM_COLUMNS];
} sums;
#define SUM(own, i, j) ((own)->at[(i) / 2 * PRODUCT_SUMS + (j) / 2 * 4 + (i) % 2 * 2 + (j) % 2])

INLINE int sum_row(int i)
{
    return i / 2 * 64 + i % 2 * 8 + CONSUMER % 128 / 32 * 16 + CONSUMER % 32 / 4;
}

INLINE void multiply_stage(sums *own, local const stage *from, uint warpgroup)
{
    const operand a = operand_at(from->a);
    const operand b = operand_at(from->b) + warpgroup % (TILE_N / 128) * 128 * LINE_VECTORS;
    const int sixteen_terms = OVER_ROWS ? 16 * LINE_VECTORS : 16 / VEC;
    begin_products();
    WARP_LOOP (int k = 0; k < TILE_K / 16; k++)
        WARP_LOOP (int block = 0; block < 2; block++)
            start_product(own->at + block * PRODUCT_SUMS,
                          a + block * BLOCK_VECTORS + k * sixteen_terms, b + k * sixteen_terms,
                          OVER_ROWS);
    finish_products(own->at, SUM_ROWS * SUM_COLUMNS);
}

#endif
