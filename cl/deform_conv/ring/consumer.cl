/* The consumers' half of a product. A warp's sums are *fragments* of 16 rows, in which a lane has
 * the rows DOWN and DOWN + 8. Of every 8 columns it has 2 ALONG and the next.
 *
 * Each kind of consumer is a file that defines the functions below, and:
 *   FIRST_ROW, FIRST_COLUMN  where in the tile a warp's sums start
 *   FRAGMENT_ROWS            the distance from one of its fragments to the next
 *   SUM_ROWS, SUM_COLUMNS    how many a lane has
 *   sums                     a struct that starts with them, as `at`
 *   consumer                 what a work-item works out only once
 *   USES_FRAGMENTS           1 if operands pass through registers, and so the model has barriers */
#ifndef DEFORM_CONV_RING_CONSUMER_CL
#define DEFORM_CONV_RING_CONSUMER_CL

#include "deform_conv/ring/ring.cl"

#define CONSUMER ((uint)(get_local_id(0) - (THREADS - CONSUMERS) * PTX) % CONSUMERS)
#define CONSUMER_WARP (CONSUMER / 32)
#define LANE ((uint)get_local_id(0) % 32)
#define DOWN (LANE / 4)
#define ALONG (LANE % 4)
#define SUM(own, i, j) ((own)->at[(i) / 2 * 2 * SUM_COLUMNS + (j) / 2 * 4 + (i) % 2 * 2 + (j) % 2])

#if !WARPGROUPS
#include "deform_conv/ring/mma_consumer.cl"
#elif SHORT_DATA
#include "deform_conv/ring/short_consumer.cl"
#else
#include "deform_conv/ring/float_consumer.cl"
#endif

INLINE consumer own_consumer(local ring *r);
/* Adds the product of a stage that has been filled, which is free again when this returns. */
INLINE void multiply_stage(sums *own, local const stage *from, consumer me);

INLINE int sum_row(int i)
{
    return FIRST_ROW + i / 2 * FRAGMENT_ROWS + i % 2 * 8 + DOWN;
}

#if PTX
/* All work-items call it, before they take their roles. A stage is filled after so many arrivals.
 */
INLINE void open_ring(local ring *r, int arrivals)
{
    if (get_local_id(0) < STAGES) {
        init_signal(&r->filled[get_local_id(0)], arrivals);
        init_signal(&r->emptied[get_local_id(0)], CONSUMERS / 32);
#if WARPGROUPS
        fence_for_async();
#endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void consume_stage(sums *own, local ring *r, cursor *at, consumer me)
{
    await_phase(&r->filled[at->stage], at->lap);
    multiply_stage(own, &r->stages[at->stage], me);
    arrive_as_warp(&r->emptied[at->stage]);
    advance(at);
}
#endif

#endif
