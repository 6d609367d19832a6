/* The main loop of a product with producers and consumers. If K is the terms, a work-group takes
 * tiles until none are left, so its producers start on one while its consumers still store the
 * last.
 *
 * The kernel's file defines a struct `product` whose member `a` is its samples, the functions that
 * are declared below, and:
 *   B_ARRIVALS        how often start_b arrives at its signal, all producers together
 *   K_BLOCKS_PER_RUN  how many k-blocks it may sum between begin_sums and save_sums
 *
 * CONSUMER_REGISTERS: how many each consumer gets, or 0 for as many as a producer. */
#ifndef DEFORM_CONV_RING_ROLES_CL
#define DEFORM_CONV_RING_ROLES_CL

#include "deform_conv/ring/consumer.cl"
#include "deform_conv/ring/producer.cl"

/* All producers call it, once the step is planned. */
INLINE void start_b(const product *p, tile_place t, int k_block, const lane_places *me,
                    local const plan *planned, local stage *to, local ulong *signal);
INLINE void begin_sums(const product *p, tile_place t, sums *own);
INLINE void save_sums(const product *p, tile_place t, const sums *own, bool is_first_run);

INLINE void fill_stage(producer *own, const product *p, tile_place t, int k_block, local ring *r,
                       int step, int stage)
{
    start_b(p, t, k_block, &own->me, plan_of(r, step), &r->stages[stage], &r->filled[stage]);
    produce_a(own, r, step, &r->stages[stage]);
}

#if PTX
/* The roles share the registers that the work-group starts with: 64 Ki, in equal multiples of 8. */
#define STARTING_REGISTERS (65536 / THREADS / 8 * 8)
#define PRODUCER_REGISTERS                                                                         \
    ((STARTING_REGISTERS * THREADS - CONSUMER_REGISTERS * CONSUMERS) / PRODUCERS / 8 * 8)

/* The addresses of a tile's sums must not be worked out before the main loop. */
INLINE tile_place only_now(tile_place t)
{
    t.first_row = opaque(t.first_row);
    t.first_column = opaque(t.first_column);
    return t;
}

INLINE void produce(const product *p, local ring *r)
{
    producer own;
    plan_first_steps(&own, &p->a, r);
    pin_loads();
    load_first_rounds(&own, r);
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1, step = 0; next_tile(p->a.tiles, &number, &t);)
        ROLLED (int k_block = t.first_k_block; k_block < t.end_k_block; k_block++, step++) {
            plan_ahead(&own, &p->a, r, step);
            pin_loads();
            await_phase(&r->emptied[at.stage], at.lap ^ 1);
            fill_stage(&own, p, t, k_block, r, step, at.stage);
            arrive_as_warp(&r->filled[at.stage]);
            request_ahead(&own, &p->a, step);
            advance(&at);
        }
}

INLINE void consume(const product *p, local ring *r)
{
    const consumer me = own_consumer(r);
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(p->a.tiles, &number, &t);)
        for (int first = 0; first < steps_of(t); first += K_BLOCKS_PER_RUN) {
            sums own;
            begin_sums(p, only_now(t), &own);
            ROLLED (int left = min(steps_of(t) - first, K_BLOCKS_PER_RUN); left > 0; left--)
                consume_stage(&own, r, &at, me);
            save_sums(p, only_now(t), &own, first == 0);
        }
}

INLINE void multiply(const product *p, local ring *r)
{
#if WARPGROUPS
    target_warpgroups();
#endif
    open_ring(r, PRODUCERS / 32 + B_ARRIVALS);
    if (get_local_id(0) < PRODUCERS) {
#if CONSUMER_REGISTERS
        LOWER_REGISTERS(PRODUCER_REGISTERS);
#endif
        produce(p, r);
    } else {
#if CONSUMER_REGISTERS
        RAISE_REGISTERS(CONSUMER_REGISTERS);
#endif
        consume(p, r);
    }
}
#else
/* In the model the first work-items have both roles, which take turns. Where the model of the
 * product holds barriers, the other work-items repeat the consumers' work. */
INLINE void multiply(const product *p, local ring *r)
{
    const bool produces = get_local_id(0) < PRODUCERS, consumes = get_local_id(0) < CONSUMERS;
    producer sampler;
    if (produces)
        plan_first_steps(&sampler, &p->a, r);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (produces)
        load_first_rounds(&sampler, r);
    cursor at = {0, 0};
    tile_place t;
    sums own;
    for (int number = -1, step = 0; next_tile(p->a.tiles, &number, &t);)
        ROLLED (int done = 0; done < steps_of(t); done++, step++) {
            if (produces)
                plan_ahead(&sampler, &p->a, r, step);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (produces) {
                fill_stage(&sampler, p, t, t.first_k_block + done, r, step, at.stage);
                request_ahead(&sampler, &p->a, step);
            }
            if (done % K_BLOCKS_PER_RUN == 0)
                begin_sums(p, t, &own);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (USES_FRAGMENTS || consumes)
                multiply_stage(&own, &r->stages[at.stage], own_consumer(r));
            barrier(CLK_LOCAL_MEM_FENCE);
            if (consumes && ((done + 1) % K_BLOCKS_PER_RUN == 0 || done + 1 == steps_of(t)))
                save_sums(p, t, &own, done < K_BLOCKS_PER_RUN);
            advance(&at);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
}
#endif

#endif
