/* The main loops of a product: for each k-block, produce a tile of A, and have the engine multiply.
 *
 * Include a *producer* first. It defines three types and the functions that are declared below.
 * a_source says what to produce, and `producer` is the state of that work. They are apart because
 * NVIDIA's compiler copies kernel parameters to memory if a struct that points to them also holds
 * arrays. An a_load is one vector on its way.
 *
 * FEW_LOADS: 1 if registers allow only the fewest loads to be on their way at once.
 * PREFETCH: 1 if, with a single tile, they allow those of a whole k-block. */
#ifndef MATMUL_PIPELINE_CL
#define MATMUL_PIPELINE_CL

/* Before the barrier that precedes the first k-block's production. */
INLINE void prime_producer(a_source a, producer *p, int k_block);
/* Before a k-block's first load. */
INLINE void begin_k_block(a_source a, producer *p, int k_block);
/* Issues the loads for the work-item's vector of a round. */
INLINE a_load start_load(a_source a, producer *p, int k_block, int r);
/* Waits for them, and stores the vector. */
INLINE void finish_load(local tile_vector *tile, int line, int at, const a_load *load);
/* Before the barrier that precedes the next k-block's production. */
INLINE void look_ahead(a_source a, producer *p, int k_block);

/* A k-block's rounds are produced in phases. */
#define A_ROUNDS ROUNDS(A_LINES, A_LINE_VECTORS)
#if DOUBLE_BUFFERED
#define PHASES K_STEPS
#define LOADS_LEAD (A_ROUNDS <= PHASES && !FEW_LOADS) /* Whether they start a step early. */
#else
#define PHASES (PREFETCH ? 1 : FEW_LOADS ? A_ROUNDS : (A_ROUNDS + 1) / 2)
#endif
#define PHASE_ROUNDS ((A_ROUNDS + PHASES - 1) / PHASES)

INLINE void start_loads(a_load loads[A_ROUNDS], a_source a, producer *p, int k_block, int phase)
{
    UNROLLED (int r = phase * PHASE_ROUNDS; r < (phase + 1) * PHASE_ROUNDS; r++)
        if (r < A_ROUNDS && HAS_ITEM(r, A_LINES, A_LINE_VECTORS))
            loads[r] = start_load(a, p, k_block, r);
}

INLINE void finish_loads(local tile_vector *tile, const a_load loads[A_ROUNDS], int phase)
{
    UNROLLED (int r = phase * PHASE_ROUNDS; r < (phase + 1) * PHASE_ROUNDS; r++)
        if (r < A_ROUNDS && HAS_ITEM(r, A_LINES, A_LINE_VECTORS))
            finish_load(tile, OWN_LINE(r, A_LINE_VECTORS), OWN_COLUMN(A_LINE_VECTORS), &loads[r]);
}

#if DOUBLE_BUFFERED
/* Multiplies a k-block, produces the one after it, or both. Matrix units run beside the others, so
 * the production goes between their steps. */
INLINE void advance(sums *own, lane_place me, a_source a, producer *p, b_reader *b,
                    local tile_vector *tiles, int k_block, bool multiplies, bool produces)
{
    local const tile_vector *current = tiles + (k_block & 1) * A_TILE_VECTORS;
    local tile_vector *next = tiles + (~k_block & 1) * A_TILE_VECTORS;
    a_load loads[A_ROUNDS];
    if (produces)
        begin_k_block(a, p, k_block + 1);
    if (produces && LOADS_LEAD)
        start_loads(loads, a, p, k_block + 1, 0);
    STEP_LOOP (int step = 0; step < K_STEPS; step++) {
        if (produces)
            start_loads(loads, a, p, k_block + 1, step + LOADS_LEAD);
        if (multiplies)
            multiply_step(own, me, current, b, k_block, step);
        if (produces && step == MAX(K_STEPS - 2, 0))
            look_ahead(a, p, k_block + 1);
        if (produces)
            finish_loads(next, loads, step);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* The loop's body has no branches on the k-block, so the compiler can interleave it freely. */
INLINE void main_loop(sums *own, lane_place me, a_source a, producer *p, b_reader *b,
                      local tile_vector *tiles, int first, int end)
{
    advance(own, me, a, p, b, tiles, first - 1, false, true);
    for (int k_block = first; k_block < end - 1; k_block++)
        advance(own, me, a, p, b, tiles, k_block, true, true);
    advance(own, me, a, p, b, tiles, end - 1, true, false);
}
#else
INLINE void prefetch_k_block(a_load loads[A_ROUNDS], a_source a, producer *p, b_reader *b,
                             int k_block)
{
    begin_k_block(a, p, k_block);
    load_b(b, k_block);
    start_loads(loads, a, p, k_block, 0);
}

/* With PREFETCH a k-block's loads wait in registers during the multiplication before it. Without,
 * the other work-groups of the compute unit hide them. */
INLINE void main_loop(sums *own, lane_place me, a_source a, producer *p, b_reader *b,
                      local tile_vector *tile, int first, int end)
{
    a_load loads[A_ROUNDS];
    if (PREFETCH) {
        prefetch_k_block(loads, a, p, b, first);
        barrier(CLK_LOCAL_MEM_FENCE); /* look_ahead overwrites what those loads read. */
    }
    for (int k_block = first; k_block < end; k_block++) {
        if (!PREFETCH) {
            begin_k_block(a, p, k_block);
            load_b(b, k_block);
        }
        store_b(b, me);
        UNROLLED (int phase = 0; phase < PHASES; phase++) {
            if (!PREFETCH)
                start_loads(loads, a, p, k_block, phase);
            finish_loads(tile, loads, phase);
        }
        if (PREFETCH)
            look_ahead(a, p, k_block);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (PREFETCH && k_block + 1 < end)
            prefetch_k_block(loads, a, p, b, k_block + 1);
        STEP_LOOP (int step = 0; step < K_STEPS; step++)
            multiply_step(own, me, tile, b, k_block, step);
        if (!PREFETCH)
            look_ahead(a, p, k_block);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif

/* The sums over k-blocks first .. end - 1, of which there is at least one. `tiles` has A_VECTORS,
 * and is free again afterwards. */
INLINE sums multiply(a_source a, b_matrix from, lane_place me, local tile_vector *tiles, int first,
                     int end)
{
    sums own = {{{0}}};
    producer p;
    b_reader b;
    begin_b(&b, from, me, first);
    prime_producer(a, &p, first);
    barrier(CLK_LOCAL_MEM_FENCE);
    main_loop(&own, me, a, &p, &b, tiles, first, end);
    return own;
}

#endif
