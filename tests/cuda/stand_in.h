/* A stand-in for NVIDIA's two driver libraries, for machines with no such GPU.
 *
 * Its "PTX" is the OpenCL source, which it runs on the CPU's OpenCL device. It enforces the
 * driver's rules on contexts, streams and memory, and counts what is alive. It shows that the back
 * end's host logic is right; it says nothing of real PTX or of a real GPU. */
#ifndef TESTS_CUDA_STAND_IN_H
#define TESTS_CUDA_STAND_IN_H

#include <stdatomic.h>
#include <stdint.h>

enum { STAND_IN_DEVICES = 2, STAND_IN_MAJOR = 7, STAND_IN_MINOR = 5 };

/* The first line of every program. The second holds the build options. */
#define STAND_IN_PROLOGUE "mov.b32 %r1, %envreg3; mov.b32 %r2, %envreg7;\n"
/* It goes ahead of that while the compiler imitates a GPU whose kernels can start early. */
#define STAND_IN_EARLY_PROLOGUE "\n.target sm_90\n.entry k(\n)\n{\n\tret;\n}\n.func f()\n"

typedef struct stand_in_state {
    atomic_int alive; /* Handles of every kind, allocations and references to contexts. */
    atomic_int launches, allocations, waits;
    atomic_int compiler_contexts, compiler_contexts_made;
    void *_Atomic last_stream;
    /* Makes the call of this number fail, counting down from now. Below 0: none. */
    atomic_int failing_call;
    atomic_int graph_launches, node_updates;
    atomic_int compiles_for_early_starts, early_launches, joined_launches;
    atomic_int is_capturing; /* What it says of every stream. */
} stand_in_state;

extern stand_in_state stand_in;
stand_in_state *stand_in_address(void); /* For those who look it up by name. */

#endif
