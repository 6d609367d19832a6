/* Instructions that only compute capability 9.0 has, or a software model of them. A *warpgroup* is
 * four consecutive warps.
 *
 * Its product reads operands from local memory, in the *lines* of common/lines.cl.
 *
 * The includer may define PRODUCT_COLUMNS, 64 or 128; and RUN_VECTORS, the distance from one run of
 * an operand's lines to the next.  PTX: 0 for the model. */
#ifndef COMMON_WARPGROUP_CL
#define COMMON_WARPGROUP_CL

#ifndef WARPGROUPS
#define WARPGROUPS 1
#endif
#ifndef PRODUCT_COLUMNS
#define PRODUCT_COLUMNS 128
#endif
#ifndef RUN_VECTORS
#define RUN_VECTORS (8 * LINE_VECTORS)
#endif

#include "common/lines.cl"
#include "common/signal.cl"
#include "common/warp.cl"

#define PRODUCT_SUMS (PRODUCT_COLUMNS / 2) /* A lane's share of one product. */

#if !PTX
#include "common/warpgroup_model.cl"
#else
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

/* Makes earlier stores to local memory visible to products and bulk copies. */
INLINE void fence_for_async(void)
{
    __asm__ __volatile__("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Runs in the background, and arrives once, when the copy has ended. */
INLINE void copy_in_bulk(local uint4 *to, global const uint4 *from, int vectors,
                         local ulong *signal)
{
    __asm__ __volatile__("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                         "[%0], [%1], %2, [%3];" ::LOCAL_ADDRESS(to),
                         "l"(from), "r"(vectors * 16), LOCAL_ADDRESS(signal)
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
    const uint swizzle_of_128_bytes = 1u << 30;
    ulong descriptor;
    __asm__("mov.b64 %0, {%1, %2};"
            : "=l"(descriptor)
            : "r"(from), "r"(RUN_VECTORS | swizzle_of_128_bytes));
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

/* The sums are an instruction's first operands. Then come B, and A in one register or four. */
#define FIRST_REGISTERS                                                                            \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                       \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FOUR(use, i) use(sums[i]), use(sums[i + 1]), use(sums[i + 2]), use(sums[i + 3])
#define SIXTEEN(use, i) FOUR(use, i), FOUR(use, i + 4), FOUR(use, i + 8), FOUR(use, i + 12)
#if PRODUCT_COLUMNS == 64
#define INSTRUCTION(kind) "wgmma.mma_async.sync.aligned.m64n64" kind " {" FIRST_REGISTERS "}, "
#define SUM_OPERANDS(use) SIXTEEN(use, 0), SIXTEEN(use, 16)
#define A_IN_MEMORY "%33, %32, "
#define A_IN_REGISTERS "{%33, %34, %35, %36}, %32, "
#else
#define INSTRUCTION(kind)                                                                          \
    "wgmma.mma_async.sync.aligned.m64n128" kind " {" FIRST_REGISTERS ", "                          \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "             \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "
#define SUM_OPERANDS(use) SIXTEEN(use, 0), SIXTEEN(use, 16), SIXTEEN(use, 32), SIXTEEN(use, 48)
#define A_IN_MEMORY "%65, %64, "
#define A_IN_REGISTERS "{%65, %66, %67, %68}, %64, "
#endif
#if DTYPE == F16
#define OPERAND_TYPES "f16.f16"
#else
#define OPERAND_TYPES "bf16.bf16"
#endif
#define SHORT_INSTRUCTION INSTRUCTION("k16.f32." OPERAND_TYPES)

/* Starts sums += A B in 16-bit DTYPE, for 64 rows, PRODUCT_COLUMNS columns and 16 terms. Each warp
 * has 16 of the rows, and each four sums lie as those of mma() do, 8 columns after the last four.
 *
 * A line holds terms of one row or column. In a *turned* operand it holds 64 rows or columns of one
 * term, and the next 64 lie a block later. B is turned only if A is. */
INLINE void start_product(float sums[PRODUCT_SUMS], operand a, operand b, bool turns_a,
                          bool turns_b)
{
#define PRODUCT(transposes)                                                                        \
    __asm__ __volatile__(SHORT_INSTRUCTION A_IN_MEMORY "1, 1, 1, " transposes ";"                  \
                         : SUM_OPERANDS("+f")                                                      \
                         : "l"(descriptor_of(b)), "l"(descriptor_of(a)))
    if (turns_b)
        PRODUCT("1, 1");
    else if (turns_a)
        PRODUCT("1, 0");
    else
        PRODUCT("0, 0");
}

/* The same for an f32 DTYPE, with each warp's A in a fragment as mma() takes it. The type is BF16,
 * or F32 for TF32. Unless it `adds`, it overwrites the sums. */
INLINE void start_fragment_product(int type, float sums[PRODUCT_SUMS], uint4 a, operand b,
                                   bool adds, local uint *unused)
{
#define FRAGMENT_PRODUCT(instruction, rest, use)                                                   \
    __asm__ __volatile__(instruction A_IN_REGISTERS rest                                           \
                         : SUM_OPERANDS(use)                                                       \
                         : "l"(descriptor_of(b)), "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w))
    if (type == F32 && adds)
        FRAGMENT_PRODUCT(INSTRUCTION("k8.f32.tf32.tf32"), "1, 1, 1;", "+f");
    else if (type == F32)
        FRAGMENT_PRODUCT(INSTRUCTION("k8.f32.tf32.tf32"), "0, 1, 1;", "=f");
    else if (adds)
        FRAGMENT_PRODUCT(SHORT_INSTRUCTION, "1, 1, 1, 0;", "+f");
    else
        FRAGMENT_PRODUCT(SHORT_INSTRUCTION, "0, 1, 1, 0;", "=f");
}

/* The same in 16-bit DTYPE, with B transposed as for start_product. */
INLINE void start_transposed_product(float sums[PRODUCT_SUMS], uint4 a, operand b, bool adds,
                                     local uint *unused)
{
    if (adds)
        FRAGMENT_PRODUCT(SHORT_INSTRUCTION, "1, 1, 1, 1;", "+f");
    else
        FRAGMENT_PRODUCT(SHORT_INSTRUCTION, "0, 1, 1, 1;", "=f");
}

/* Keeps the compiler from working a fragment out after begin_products. */
INLINE uint4 settled(uint4 fragment)
{
    uint x = fragment.x, y = fragment.y, z = fragment.z, w = fragment.w;
    __asm__ __volatile__("" : "+r"(x), "+r"(y), "+r"(z), "+r"(w));
    return (uint4)(x, y, z, w);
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
