/* The order of B's columns on NVIDIA's tensor cores. */
#ifndef ENGINES_DEALT_COLUMN_CL
#define ENGINES_DEALT_COLUMN_CL

/* Instruction j gives a lane the sums of its columns 2 along + {0, 1}. Dealing B's columns out in
 * this order makes those of VEC / 2 instructions adjacent. */
INLINE int dealt_column(int place)
{
    const int within = place % (4 * VEC);
    return place - within + within % 8 / 2 * VEC + within / 8 * 2 + within % 2;
}

#endif
