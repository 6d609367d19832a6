/* What the lanes of a warp do together. As in common/warp.cl, PTX 0 selects a
 * model that holds barriers, so all work-items must make each call together.
 *
 * THREADS: the work-group size. */
#ifndef COMMON_LANES_CL
#define COMMON_LANES_CL

#include "common/signal.cl"
#include "common/warp.cl"

#define WARPS (THREADS / 32)
#define LOCAL_ID ((int)opaque(get_local_id(0))) /* Or the compiler compares it in 64 bits. */
#define MODEL_WORDS MAX((THREADS * EXCHANGE_WORDS), 4)

/* A warp's matrix instructions give each row to a *quad* of four lanes. */
#define WARP (LOCAL_ID >> 5)
#define LANE (LOCAL_ID & 31)
#define QUAD (LANE >> 2)
#define QUAD_LANE (LANE & 3)

/* Hides from the optimiser where a value came from. */
INLINE uint opaque(uint value)
{
#if PTX
    __asm__("" : "+r"(value));
#endif
    return value;
}

/* Also keeps it from working out ahead, outside a branch or loop, what follows from the value. */
INLINE uint fresh(uint value)
{
#if PTX
    __asm__ __volatile__("" : "+r"(value));
#endif
    return value;
}

/* sum + A B, 32 terms deep. A lane gives its vector of rows QUAD and QUAD + 8 of A, and of column
 * QUAD of B. It gets columns 2 QUAD_LANE and the next, of those rows. */
INLINE float4 multiply_vectors(uint4 upper, uint4 lower, uint4 column, float4 sum,
                               local uint *model)
{
    WARP_LOOP (int i = 0; i < 2; i++) {
        const uint2 up = i ? upper.zw : upper.xy, down = i ? lower.zw : lower.xy;
        sum =
            mma(DTYPE, (uint4)(up.x, down.x, up.y, down.y), i ? column.zw : column.xy, sum, model);
    }
    return sum;
}

/* The upper or the lower row of four such sums. */
INLINE vec vector_of_sums(const float4 s[4], bool lower)
{
    return lower ? (vec)(s[0].zw, s[1].zw, s[2].zw, s[3].zw)
                 : (vec)(s[0].xy, s[1].xy, s[2].xy, s[3].xy);
}

#if PTX
#define WARPS_GROUP /* The compiler ignores a register limit if the kernel states its size. */

/* For skipping work that no lane has. It may also be true when none does. */
INLINE bool any_lane(bool value)
{
    int any;
    __asm__ __volatile__("{.reg .pred p; setp.ne.b32 p, %1, 0; vote.sync.any.pred p, p, -1;"
                         "selp.b32 %0, 1, 0, p;}"
                         : "=r"(any)
                         : "r"((int)value));
    return any;
}

/* The values of the lane whose number is this one's exclusive-or `distance`. */
INLINE float4 four_from_other_lane(float4 values, int distance, local uint *model)
{
    UNROLLED (int i = 0; i < 4; i++)
        ELEMENT(values, i) = from_other_lane(ELEMENT(values, i), distance, model);
    return values;
}

/* Sums the first `count` values over the lanes whose numbers differ only in the bits from `low` up
 * to below `high`. All of those get the same result. The other values stay as they are. */
INLINE float4 sum_over_lanes(float4 values, int count, int low, int high, local uint *model)
{
    UNROLLED (int distance = low; distance < high; distance *= 2)
        UNROLLED (int i = 0; i < count; i++)
            ELEMENT(values, i) += from_other_lane(ELEMENT(values, i), distance, model);
    return values;
}

/* Ends the body of a WARP_LOOP whose last statement is conditional. */
INLINE void rejoin(void)
{
}

/* A load that the compiler may not put off until its result is used. */
INLINE uint4 load_now(global const uint4 *from)
{
    uint x, y, z, w;
    __asm__ __volatile__("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                         : "l"(from));
    return (uint4)(x, y, z, w);
}

INLINE void start_half_copy(local uint2 *to, global const uint2 *from)
{
    __asm__ __volatile__("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"((uint)(size_t)to),
                         "l"(from)
                         : "memory");
}

/* A barrier for local memory that only this warp uses. */
INLINE void meet_lanes(void)
{
    pin_loads();
}

/* Waits for this work-item's own copies. */
INLINE void finish_copies(void)
{
    __asm__ __volatile__("cp.async.wait_all;" ::: "memory");
}
#else
#define WARPS_GROUP GROUP_OF(THREADS)

INLINE bool any_lane(bool value)
{
    return true;
}

INLINE float4 four_from_other_lane(float4 values, int distance, local uint *model)
{
    local const uint *warp = exchange(model, as_uint4(values), 0);
    return as_float4(vload4(0, warp + (LANE ^ distance) * EXCHANGE_WORDS));
}

INLINE float4 sum_over_lanes(float4 values, int count, int low, int high, local uint *model)
{
    if (low == high)
        return values;
    local const uint *warp = exchange(model, as_uint4(values), 0);
    float4 sum = 0;
    ROLLED (int other = 0; other < high; other += low)
        sum += as_float4(vload4(0, warp + ((LANE & ~(high - low)) + other) * EXCHANGE_WORDS));
    return (int4)(0, 1, 2, 3) < count ? sum : values;
}

/* PoCL 3 would otherwise apply one work-item's condition to all. */
INLINE void rejoin(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE uint4 load_now(global const uint4 *from)
{
    return *from;
}

INLINE void start_half_copy(local uint2 *to, global const uint2 *from)
{
    *to = *from;
}

INLINE void meet_lanes(void)
{
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void finish_copies(void)
{
}
#endif

#endif
