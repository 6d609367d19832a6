/* Exclusive prefix sums of counts. Each work-group takes `span` counts, a multiple of STEP.
 * `counts` and `starts` have room for a multiple of ITEMS, and the counts there are zero.
 *
 * GROUP: the work-group size. */
#include "common/base.cl"

#define ITEMS 8
#define STEP (GROUP * ITEMS)

/* The sum of value over the earlier work-items. *total gets the sum over all. */
INLINE uint group_prefix(uint value, local uint *shared, uint *total)
{
    const int id = get_local_id(0);
    uint sum = value;
    for (int distance = 1; distance < GROUP; distance *= 2) {
        shared[id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        sum += id >= distance ? shared[id - distance] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    shared[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = shared[GROUP - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum - value;
}

INLINE uint group_sum(global const uint *values, uint first, uint end, local uint *shared)
{
    uint sum = 0, total;
#pragma unroll 8
    for (uint at = first + get_local_id(0); at < end; at += GROUP)
        sum += values[at];
    group_prefix(sum, shared, &total);
    return total;
}

/* One work-group adds up its span. */
kernel GROUP_OF(GROUP) void sum_spans(CONST_BUFFER(counts), BUFFER(totals), uint count, uint span)
{
    local uint shared[GROUP];
    const uint first = get_group_id(0) * span;
    const uint total =
        group_sum((global const uint *)OPEN(counts), first, min(first + span, count), shared);
    if (get_local_id(0) == 0)
        ((global uint *)OPEN(totals))[get_group_id(0)] = total;
}

/* One work-group scans its span. Each earlier span is `per_span` numbers in `earlier`: its total,
 * or for a short array the counts themselves, which saves a launch. */
kernel GROUP_OF(GROUP) void scan_spans(CONST_BUFFER(counts), CONST_BUFFER(earlier), BUFFER(starts),
                                       uint count, uint span, uint per_span)
{
    local uint shared[GROUP];
    uint carry =
        group_sum((global const uint *)OPEN(earlier), 0, get_group_id(0) * per_span, shared);
    for (uint step = 0; step < span; step += STEP) {
        const uint at = get_group_id(0) * span + step + get_local_id(0) * ITEMS;
        const uint8 own = at < count ? VECTORS(global const uint8, OPEN(counts))[at / ITEMS] : 0;
        uint8 sums = own;
        sums.odd += sums.even;
        sums.s2367 += sums.s1155;
        sums.hi += sums.s3;
        uint total;
        const uint before = carry + group_prefix(sums.s7, shared, &total);
        if (at < count)
            VECTORS(global uint8, OPEN(starts))[at / ITEMS] = before + sums - own;
        carry += total;
    }
}
