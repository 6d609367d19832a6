/* Consumers of f32 on wgmma: each warpgroup multiplies 64 rows, which it reads into fragments, by
 * all the columns. If TRANSPOSES_A, the rows are B's outputs and the columns are A's terms. */
#ifndef DEFORM_CONV_RING_FLOAT_CONSUMER_CL
#define DEFORM_CONV_RING_FLOAT_CONSUMER_CL

#define ALL_COLUMNS (TRANSPOSES_A ? TILE_M : TILE_N)
/* With few registers, the columns take turns at those of a k-block's sums. */
#define PRODUCT_COLUMNS (CONSUMER_REGISTERS < 176 ? 64 : ALL_COLUMNS)
#include "common/warpgroup.cl"

STATIC_ASSERT(CONSUMERS / 2 * ALL_COLUMNS == TILE_M * TILE_N, warpgroups_cover_the_tile);

#define FIRST_ROW (CONSUMER_WARP * 16)
#define FIRST_COLUMN 0
#define FRAGMENT_ROWS 0
#define SUM_ROWS 2
#define SUM_COLUMNS (ALL_COLUMNS / 4)
#define USES_FRAGMENTS 1
#define K_STEPS (LINE_VECTORS / 2)

typedef struct sums {
    float at[SUM_ROWS * SUM_COLUMNS];
} sums;

typedef local uint *consumer;

INLINE consumer own_consumer(local ring *r)
{
    return model_of(r);
}

INLINE uint4 load_fragment(local const stage *from, int step, local uint *model)
{
#if TRANSPOSES_A
    /* ldmatrix cannot transpose words, so a lane takes two adjacent outputs, which one load reads.
     */
    const uint line = FIRST_ROW / TILE_K * TILE_K + ALONG, pair = FIRST_ROW % TILE_K / 2 + DOWN;
    local const uint2 *at = (local const uint2 *)(from->b + for_fragments(line, pair / 2)) +
                            pair % 2 + step * 16 * LINE_VECTORS;
    return (uint4)(at[0], at[8 * LINE_VECTORS]);
#else
    return load_matrices(from->a + swizzled(FIRST_ROW + LANE % 16, 2 * step + LANE / 16), false,
                         model);
#endif
}

/* Tensor cores truncate as they accumulate, which a long sum shows. So they sum each k-block from
 * zero, its small terms first, and an ordinary addition takes it from there. */
INLINE void multiply_stage(sums *own, local const stage *from, consumer model)
{
    const operand first = operand_at(TRANSPOSES_A ? from->a : from->b);
    split_words rows[K_STEPS];
    WARP_LOOP (int step = 0; step < K_STEPS; step++)
        rows[step] = planes_of(load_fragment(from, step, model), !TRANSPOSES_A);
    UNROLLED (int step = 0; step < K_STEPS; step++) {
        rows[step].high = settled(rows[step].high);
        if (PLANES == 2)
            rows[step].pairs = settled(rows[step].pairs);
    }
    float parts[PRODUCT_SUMS];
    if (TRANSPOSES_A) /* Otherwise the columns came by a bulk copy. */
        fence_for_async();
    WARP_LOOP (int part = 0; part < ALL_COLUMNS / PRODUCT_COLUMNS; part++) {
        const operand columns = first + part * PRODUCT_COLUMNS / 8 * RUN_VECTORS;
        begin_products();
        if (PLANES == 2)
            WARP_LOOP (int step = 0; step < K_STEPS; step++)
                start_fragment_product(BF16, parts, rows[step].pairs,
                                       columns + RUN_VECTORS / 2 + 2 * step, step > 0, model);
        WARP_LOOP (int step = 0; step < K_STEPS; step++)
            start_fragment_product(F32, parts, rows[step].high, columns + 2 * step,
                                   PLANES == 2 || step > 0, model);
        finish_products(parts, PRODUCT_SUMS);
        UNROLLED (int i = 0; i < PRODUCT_SUMS; i++)
            own->at[part * PRODUCT_SUMS + i] += parts[i];
    }
}

#endif
