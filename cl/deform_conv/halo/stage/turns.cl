/* How the forward's loaders and its other warps take *turns* with two stages. On a GPU they tell
 * each other by signals, so that no warp waits for others of its own kind, and warps drift out of
 * step. In the model, and with one stage, signals do nothing and the kernel has barriers in their
 * place.
 *
 * STAGES: 1 or 2. */
#ifndef DEFORM_CONV_HALO_STAGE_TURNS_CL
#define DEFORM_CONV_HALO_STAGE_TURNS_CL

#include "common/lanes.cl"

#define SIGNALS (PTX && STAGES == 2)

/* In the order of a turn. Each gets arrivals only from warps that have waited for its watchers, so
 * none can get a whole turn ahead of them. */
typedef struct turn_signals {
    ulong filled;      /* The stage and the early taps' weights are there. */
    ulong early_read;  /* Those weights may be replaced. */
    ulong late_filled; /* The late taps' weights are there. */
    ulong emptied;     /* They and the stage may be replaced. */
} turn_signals;

/* All work-items must call it. */
INLINE void open_signals(local turn_signals *s)
{
#if SIGNALS
    if (LOCAL_ID == 0) {
        init_signal(&s->filled, LOADERS / 32);
        init_signal(&s->early_read, WARPS - LOADERS / 32);
        init_signal(&s->late_filled, LOADERS);
        init_signal(&s->emptied, WARPS - LOADERS / 32);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

/* Until the signal has had all its arrivals in that turn. Turn -1 is over from the start. */
INLINE void await_turn(local ulong *signal, int number)
{
#if SIGNALS
    await_phase(signal, number & 1);
#endif
}

INLINE void signal_as_warp(local ulong *signal)
{
#if SIGNALS
    arrive_as_warp(signal);
#endif
}

INLINE void signal_after_copies(local ulong *signal)
{
#if SIGNALS
    arrive_after_vectors(signal);
#endif
}

#endif
