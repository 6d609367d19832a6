/* An entry of the inverted index: all that the input's gradient needs to know of a sample. */
#ifndef SAMPLING_ENTRY_CL
#define SAMPLING_ENTRY_CL

#include "sampling/sample.cl"

#define ENTRY_VECTORS (RANK == 3 ? 2 : 1)
#define MIXED_BLOCK (-1) /* The owner of a block whose entries lie in several cells. */

typedef struct entry {
    int key;
    real mask, fraction[RANK];
} entry;

/* Entries travel as integers: a key's bits could be a subnormal float, which a device may flush. */
#if DTYPE == F64
typedef ulong4 entry_vector;
#else
typedef uint4 entry_vector;
#endif
#define AS_REAL JOIN(as_, REAL_NAME)

INLINE void store_entry(global char *entries, uint number, int key, const sample *s)
{
    global entry_vector *to =
        VECTORS(global entry_vector, entries) + (size_t)number * ENTRY_VECTORS;
    to[0] = (entry_vector)((real_bits)key, AS_BITS(s->mask), AS_BITS(s->fraction[0]),
                           AS_BITS(s->fraction[RANK > 1]));
    if (RANK == 3)
        to[1] = AS_BITS(s->fraction[RANK - 1]);
}

INLINE entry load_entry(global const char *entries, uint number)
{
    global const entry_vector *from =
        VECTORS(global const entry_vector, entries) + (size_t)number * ENTRY_VECTORS;
    const entry_vector first = from[0];
    entry e = {(int)first.x, AS_REAL(first.y)};
    UNROLLED (int a = 0; a < RANK; a++)
        e.fraction[a] = AS_REAL(a == 0 ? first.z : a == 1 ? first.w : from[1].x);
    return e;
}

#endif
