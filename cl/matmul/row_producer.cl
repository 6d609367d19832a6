/* A producer for matmul/pipeline.cl that copies rows of a matrix of DTYPE. A is K_MAJOR. */
#ifndef MATMUL_ROW_PRODUCER_CL
#define MATMUL_ROW_PRODUCER_CL

#include "matmul/tile.cl"

typedef struct a_source {
    global const stored_vec *matrix;
    const index_t *origins; /* Of the work-item's row in each round. */
    int vectors;            /* Per row. Zeros follow. */
} a_source;

typedef int producer;
typedef stored_vec a_load;

INLINE void prime_producer(a_source a, producer *p, int k_block)
{
}

INLINE void begin_k_block(a_source a, producer *p, int k_block)
{
}

INLINE void look_ahead(a_source a, producer *p, int k_block)
{
}

INLINE a_load start_load(a_source a, producer *p, int k_block, int r)
{
    const int vector = k_block * K_VECTORS + OWN_COLUMN(K_VECTORS);
    return load_or_zero(a.matrix, a.origins[r] + vector, vector < a.vectors);
}

INLINE void finish_load(local tile_vector *tile, int line, int at, const a_load *load)
{
    store_raw_a(tile, line, at, *load);
}

#endif
