/* The main loop of a product with producers and consumers. A work-group takes tiles until none are
 * left, so its producers start on one while its consumers still store the last.
 *
 * The kernel's file defines a struct `product` whose member `a` is its samples, the functions that
 * are declared below, and:
 *   B_ARRIVALS        how often start_b arrives at its signal, all producers together
 *   K_BLOCKS_PER_RUN  how many k-blocks it may sum between begin_sums and save_sums */
#ifndef DEFORM_CONV_RING_ROLES_CL
#define DEFORM_CONV_RING_ROLES_CL

#include "deform_conv/ring/consumer.cl"
#include "deform_conv/ring/producer.cl"

/* All producers call it, once the step is planned. */
INLINE void start_b(const product *p, tile_place t, local ring *r, int step, local stage *to,
                    local ulong *signal);
INLINE void begin_sums(const product *p, tile_place t, sums *own);
INLINE void save_sums(const product *p, tile_place t, const sums *own, bool is_first_run);

/* Steps through a work-group's tiles, from a *number of -1 on. */
INLINE bool next_tile(const product *p, int *number, tile_place *t)
{
    *number = *number < 0 ? get_group_id(0) : *number + get_num_groups(0);
    *t = tile_numbered(p->a.tiles, *number, OVER_ROWS);
    return t->split < p->a.tiles->splits.value;
}

INLINE int steps_of(tile_place t)
{
    return t.end_k_block - t.first_k_block;
}

/* A role's place in the ring, and the parity of its laps. */
typedef struct cursor {
    int stage, lap;
} cursor;

INLINE void advance(cursor *at)
{
    const bool wraps = at->stage == STAGES - 1;
    *at = (cursor){wraps ? 0 : at->stage + 1, at->lap ^ wraps};
}

INLINE void fill_stage(producer *own, const product *p, tile_place t, local ring *r, int step,
                       int stage)
{
    start_b(p, t, r, step, &r->stages[stage], &r->filled[stage]);
    produce_a(own, &p->a, r, step, &r->stages[stage]);
}

#if PTX
/* The roles share the registers that the work-group starts with: 64 Ki, in equal multiples of 8. */
#define STARTING_REGISTERS (65536 / THREADS / 8 * 8)
#define CONSUMER_REGISTERS 160
#define PRODUCER_REGISTERS                                                                         \
    ((STARTING_REGISTERS * THREADS - CONSUMER_REGISTERS * CONSUMERS) / PRODUCERS)

/* The addresses of a tile's sums must not be worked out before the main loop. */
INLINE tile_place only_now(tile_place t)
{
    t.first_row = opaque(t.first_row);
    t.first_column = opaque(t.first_column);
    return t;
}

INLINE void produce(const product *p, local ring *r)
{
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(p, &number, &t);) {
        producer own;
        plan_tile(&own, &p->a, t, r);
        pin_loads();
        load_first_rounds(&own, &p->a, r);
        ROLLED (int step = 0; step < steps_of(t); step++) {
            plan_ahead(&own, &p->a, t, r, step);
            pin_loads();
            await_phase(&r->emptied[at.stage], at.lap ^ 1);
            fill_stage(&own, p, t, r, step, at.stage);
            arrive_as_warp(&r->filled[at.stage]);
            advance(&at);
        }
    }
}

INLINE void consume(const product *p, local ring *r)
{
    const uint warpgroup = own_warpgroup();
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(p, &number, &t);)
        for (int first = 0; first < steps_of(t); first += K_BLOCKS_PER_RUN) {
            sums own;
            begin_sums(p, only_now(t), &own);
            ROLLED (int left = min(steps_of(t) - first, K_BLOCKS_PER_RUN); left > 0; left--) {
                await_phase(&r->filled[at.stage], at.lap);
                fence_for_async();
                multiply_stage(&own, &r->stages[at.stage], warpgroup);
                arrive_as_warp(&r->emptied[at.stage]);
                advance(&at);
            }
            save_sums(p, only_now(t), &own, first == 0);
        }
}

INLINE void multiply(const product *p, local ring *r)
{
    target_warpgroups();
    if (get_local_id(0) < STAGES) {
        init_signal(&r->filled[get_local_id(0)], PRODUCERS / 32 + B_ARRIVALS);
        init_signal(&r->emptied[get_local_id(0)], CONSUMERS / 32);
        fence_for_async();
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) < PRODUCERS) {
        LOWER_REGISTERS(PRODUCER_REGISTERS);
        produce(p, r);
    } else {
        RAISE_REGISTERS(CONSUMER_REGISTERS);
        consume(p, r);
    }
}
#else
/* In the model the first producers are the consumers too, and the roles take turns. */
INLINE void multiply(const product *p, local ring *r)
{
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(p, &number, &t);) {
        producer sampler;
        sums own;
        plan_tile(&sampler, &p->a, t, r);
        barrier(CLK_LOCAL_MEM_FENCE);
        load_first_rounds(&sampler, &p->a, r);
        ROLLED (int step = 0; step < steps_of(t); step++) {
            plan_ahead(&sampler, &p->a, t, r, step);
            barrier(CLK_LOCAL_MEM_FENCE);
            fill_stage(&sampler, p, t, r, step, at.stage);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) < CONSUMERS) {
                if (step % K_BLOCKS_PER_RUN == 0)
                    begin_sums(p, t, &own);
                multiply_stage(&own, &r->stages[at.stage], own_warpgroup());
                if ((step + 1) % K_BLOCKS_PER_RUN == 0 || step + 1 == steps_of(t))
                    save_sums(p, t, &own, step < K_BLOCKS_PER_RUN);
            }
            advance(&at);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
#endif

#endif
