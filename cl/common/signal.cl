/* Signals and background copies of NVIDIA's compute capability 8.0, or a software model of the
 * copies. A *signal* is a barrier in local memory that passes to its next phase on the last
 * arrival. Signals have no model, as a work-item of a CPU cannot wait for another: the kernel puts
 * barriers in their place.
 *
 * PTX: 0 for the model.  WARPGROUPS: 1 for compute capability 9.0, which can wait for one without
 * polling. */
#ifndef COMMON_SIGNAL_CL
#define COMMON_SIGNAL_CL

#include "common/base.cl"

#if PTX
#define LOCAL_ADDRESS(pointer) "r"((uint)(size_t)(pointer))

INLINE void init_signal(local ulong *signal, int arrivals)
{
    __asm__ __volatile__("mbarrier.init.shared.b64 [%0], %1;" ::LOCAL_ADDRESS(signal), "r"(arrivals)
                         : "memory");
}

/* One arrival for the whole warp. */
INLINE void arrive_as_warp(local ulong *signal)
{
    __asm__ __volatile__("{.reg .pred p; bar.warp.sync -1; setp.eq.u32 p, %1, 0;"
                         "@p mbarrier.arrive.shared.b64 _, [%0];}" ::LOCAL_ADDRESS(signal),
                         "r"((uint)get_local_id(0) % 32)
                         : "memory");
}

/* Waits until the last phase to have ended is of this parity. A new signal counts as after phase 1.
 */
INLINE void await_phase(local ulong *signal, int parity)
{
#if WARPGROUPS
#define WAIT "mbarrier.try_wait.parity.shared.b64 p, [%0], %1;"
#else
#define WAIT "mbarrier.test_wait.parity.shared.b64 p, [%0], %1; @!p nanosleep.u32 32;"
#endif
    __asm__ __volatile__("{.reg .pred p; AGAIN: " WAIT "@!p bra AGAIN;}" ::LOCAL_ADDRESS(signal),
                         "r"(parity)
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
    __asm__ __volatile__("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::LOCAL_ADDRESS(signal)
                         : "memory");
}

/* Ends a group of this work-item's calls of copy_vector, which may be empty. */
INLINE void close_copies(void)
{
    __asm__ __volatile__("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but the last so many groups. */
#define AWAIT_COPIES(left) __asm__ __volatile__("cp.async.wait_group %0;" ::"n"(left) : "memory")
#else
#define AWAIT_COPIES(left)

INLINE void close_copies(void)
{
}

INLINE void copy_vector(local uint4 *to, global const uint4 *from, bool exists)
{
    *to = exists ? *from : 0;
}

INLINE void arrive_after_vectors(local ulong *signal)
{
}
#endif

#endif
