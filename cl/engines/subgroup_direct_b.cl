/* For engines/subgroup.cl: B from global memory straight into operands, a step ahead of their use.
 * That suits packed B, and on Intel's units any other too. */
#ifndef ENGINES_SUBGROUP_DIRECT_B_CL
#define ENGINES_SUBGROUP_DIRECT_B_CL

#define B_TILE_VECTORS 0
#define B_VECTORS (ROW_MADS * FIRST_WORDS / 4) /* Of a lane, in a step. */

typedef struct b_reader {
    b_matrix from;
    uint4 ahead[B_VECTORS];
} b_reader;

#if A_LAYOUT == K_MAJOR
INLINE void load_b_step(b_reader *b, lane_place me, int step)
{
    const int first = me.first_column * (PACKED_K / VEC) + get_local_id(0) % B_HOLDERS;
    UNROLLED (int v = 0; v < B_VECTORS; v++)
        b->ahead[v] = load_b_vector(&b->from, step, first + v * B_HOLDERS);
}

INLINE uint b_word(const uint *loaded, int w)
{
    return loaded[w];
}

#else
/* A lane holds one or two k of an instruction's columns, which are a vector of each line. */
#define B_LINES (16 / LANES)

INLINE int sum_column(lane_place me, int j)
{
    return me.first_column + j;
}

INLINE void load_b_step(b_reader *b, lane_place me, int step)
{
    UNROLLED (int v = 0; v < B_VECTORS; v++)
        b->ahead[v] = load_b_vector(&b->from, 16 * step + B_LINES * me.down + v % B_LINES,
                                    min(me.first_column / VEC + v / B_LINES, b->from.last_vector));
}

/* Two k of one column share a word. */
INLINE uint b_word(const uint *loaded, int w)
{
    if (B_LINES == 1)
        return loaded[w];
    const uint early = loaded[w / 2], late = loaded[4 + w / 2];
    return w % 2 ? early >> 16 | (late & 0xffff0000u) : (early & 0xffffu) | late << 16;
}
#endif

INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block)
{
    b->from = from;
    load_b_step(b, me, k_block * K_STEPS);
}

INLINE void load_b(b_reader *b, int k_block)
{
}

INLINE void store_b(const b_reader *b, lane_place me)
{
}

INLINE void b_operands(first_operand *columns, b_reader *b, lane_place me, int k_block, int step)
{
    UNROLLED (int j = 0; j < ROW_MADS; j++)
        UNROLLED (int w = 0; w < FIRST_WORDS; w++)
            ((uint *)&columns[j])[w] = b_word((const uint *)b->ahead + j * FIRST_WORDS, w);
    load_b_step(b, me, k_block * K_STEPS + step + 1);
}

#endif
