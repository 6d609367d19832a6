/* Instructions that only compute capability 9.0 has, or a software model of them. A *warpgroup* is
 * four consecutive warps.
 *
 * Its product reads both operands from local memory, in *lines* of 8 vectors of 16-bit values. Each
 * run of 8 lines is aligned to its size, and swizzled() says where its vectors lie.
 *
 * PTX: 0 for the model. */
#ifndef COMMON_WARPGROUP_CL
#define COMMON_WARPGROUP_CL

#include "common/warp.cl"

#define LINE_VECTORS 8
#define SWIZZLE_BYTES 1024
#define BLOCK_VECTORS (64 * LINE_VECTORS) /* A square of values. */
#define PRODUCT_SUMS 64                   /* A lane's share of one product. */

INLINE int swizzled(int line, int vector)
{
    return line * LINE_VECTORS + (vector ^ (line & 7));
}

#if !PTX
#include "common/warpgroup_model.cl"
#else
#define LOCAL_ADDRESS(pointer) "r"((uint)(size_t)(pointer))

/* Opens a kernel that uses this file. NVIDIA's compiler has no option for this target, but it obeys
 * the directive, which must not end in a semicolon. That is undocumented. */
INLINE void target_warpgroups(void)
{
    __asm__ __volatile__(".target sm_90a");
}

/* A warpgroup gives up registers, or waits for those that others give up. The kernel must state its
 * work-group size, and each role must be one branch of a single `if`. */
#define LOWER_REGISTERS(count)                                                                     \
    __asm__ __volatile__("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(count))
#define RAISE_REGISTERS(count)                                                                     \
    __asm__ __volatile__("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(count))

/* ---- Signals: barriers in local memory. One passes to its next phase on the last arrival. ---- */

/* Makes earlier stores to local memory visible to products and bulk copies. */
INLINE void fence_for_async(void)
{
    __asm__ __volatile__("fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void init_signal(local ulong *signal, int arrivals)
{
    __asm__ __volatile__("mbarrier.init.shared::cta.b64 [%0], %1;" ::LOCAL_ADDRESS(signal),
                         "r"(arrivals)
                         : "memory");
}

/* One arrival for the whole warp. */
INLINE void arrive_as_warp(local ulong *signal)
{
    __asm__ __volatile__("{.reg .pred p; bar.warp.sync -1; setp.eq.u32 p, %1, 0;"
                         "@p mbarrier.arrive.shared::cta.b64 _, [%0];}" ::LOCAL_ADDRESS(signal),
                         "r"((uint)get_local_id(0) % 32)
                         : "memory");
}

/* Waits until the last phase to have ended is of this parity. A new signal counts as after phase 1.
 */
INLINE void await_phase(local ulong *signal, int parity)
{
    __asm__ __volatile__(
        "{.reg .pred p; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra AGAIN;}" ::LOCAL_ADDRESS(signal),
        "r"(parity)
        : "memory");
}

/* ---- Copies that run in the background ---- */

/* Arrives once, when the copy has ended. */
INLINE void copy_in_bulk(local uint4 *to, global const uint4 *from, int vectors,
                         local ulong *signal)
{
    __asm__ __volatile__("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                         "[%0], [%1], %2, [%3];" ::LOCAL_ADDRESS(to),
                         "l"(from), "r"(vectors * 16), LOCAL_ADDRESS(signal)
                         : "memory");
}

/* Writes zeros, and reads nothing, unless the vector exists. */
INLINE void copy_vector(local uint4 *to, global const uint4 *from, bool exists)
{
    __asm__ __volatile__("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::LOCAL_ADDRESS(to),
                         "l"(from), "r"(exists ? 16 : 0)
                         : "memory");
}

/* Arrives once, when this work-item's calls of copy_vector have ended. */
INLINE void arrive_after_vectors(local ulong *signal)
{
    __asm__ __volatile__(
        "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::LOCAL_ADDRESS(signal)
        : "memory");
}

/* ---- The product ---- */

/* The low word of a descriptor. Adding to it moves it on by that many vectors. */
typedef uint operand;

INLINE operand operand_at(local const uint4 *first_line)
{
    return (shared_address(first_line) & 0x3ffff) / sizeof(uint4) | BLOCK_VECTORS << 16;
}

INLINE ulong descriptor_of(operand from)
{
    const uint next_run = 8 * LINE_VECTORS, swizzle_of_128_bytes = 1u << 30;
    ulong descriptor;
    __asm__("mov.b64 %0, {%1, %2};"
            : "=l"(descriptor)
            : "r"(from), "r"(next_run | swizzle_of_128_bytes));
    return descriptor;
}

/* The shuffle shows the compiler that a warp agrees, so operands stay in its uniform registers. */
INLINE uint own_warpgroup(void)
{
    uint number;
    __asm__ __volatile__("shfl.sync.idx.b32 %0, %1, 0, 31, -1;"
                         : "=r"(number)
                         : "r"((uint)get_local_id(0) / 128));
    return number;
}

INLINE void begin_products(void)
{
    __asm__ __volatile__("wgmma.fence.sync.aligned;" ::: "memory");
}

#define SUM_REGISTERS                                                                              \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                       \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "             \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "             \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUM_OPERANDS SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
#if DTYPE == F16
#define OPERAND_TYPES "f16.f16"
#else
#define OPERAND_TYPES "bf16.bf16"
#endif

/* Starts sums += A B, for 64 rows, 128 columns and 16 terms. Each warp has 16 of the rows, and each
 * four sums lie as those of mma() do, 8 columns after the last four.
 *
 * A line holds terms of one row or column. If `transposed` it holds 64 rows or columns of one term,
 * and the next 64 lie a block later. */
INLINE void start_product(float sums[PRODUCT_SUMS], operand a, operand b, bool transposed)
{
#define PRODUCT(transposes)                                                                        \
    __asm__ __volatile__("wgmma.mma_async.sync.aligned.m64n128k16.f32." OPERAND_TYPES              \
                         " {" SUM_REGISTERS "}, %64, %65, 1, 1, 1, " transposes ";"                \
                         : SUM_OPERANDS                                                            \
                         : "l"(descriptor_of(a)), "l"(descriptor_of(b)))
    if (transposed)
        PRODUCT("1, 1");
    else
        PRODUCT("0, 0");
}

/* Waits for the products, and keeps the compiler from reading these sums any earlier. */
INLINE void finish_products(float *sums, int count)
{
    __asm__ __volatile__("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::
                             : "memory");
    UNROLLED (int i = 0; i < count; i++)
        __asm__ __volatile__("" : "+f"(sums[i]));
}
#endif

#endif
