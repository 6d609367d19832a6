/* Where the sums of a bin's pieces meet, and those of an image's parts. A slot is zeros before its
 * first use, and whoever takes its sums leaves it so. */
#ifndef DEFORM_CONV_BINNED_SLOTS_CL
#define DEFORM_CONV_BINNED_SLOTS_CL

#include "common/atomic.cl"
#include "deform_conv/binned/pixels.cl"

#define LANE_SUMS (4 * LINE_VECTORS)

typedef struct slot {
    float sums[LANE_SUMS][THREADS];
    int arrivals, unused[CLDF_SLOT_TAIL_BYTES / 4 - 1];
} slot;

INLINE void fence_for_device(void)
{
#if PTX
    __asm__ __volatile__("fence.acq_rel.gpu;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

INLINE void move_to_slot(global slot *to, pixel_sums *sums)
{
    UNROLLED (int i = 0; i < LANE_SUMS; i++)
        atomic_add_real(&to->sums[i][LOCAL_ID], ((float *)sums)[i]);
    *sums = (pixel_sums){0};
}

INLINE void take_from_slot(global slot *from, pixel_sums *sums)
{
    UNROLLED (int i = 0; i < LANE_SUMS; i++)
        ((float *)sums)[i] += as_float(atomic_xchg((global int *)&from->sums[i][LOCAL_ID], 0));
}

/* Whether the other pieces have all moved their sums. The whole work-group must call it. */
INLINE bool arrives_last(global slot *at, int pieces, local int *before)
{
    if (PTX && pieces == 1)
        return true;
    fence_for_device();
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (LOCAL_ID == 0) {
        *before = pieces == 1 ? 0 : atomic_inc(&at->arrivals);
        if (pieces > 1 && *before == pieces - 1)
            atomic_xchg(&at->arrivals, 0);
        fence_for_device();
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *before == pieces - 1;
}

#endif
