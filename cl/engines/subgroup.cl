/* The engines for AMD's and Intel's matrix units, on f16 and bf16. engines/engine.cl states the
 * contract, and engines/subgroup_mad.cl has the instructions.
 *
 * Each instruction gives a lane sums from one line of its second operand. So B goes first and A
 * second, and a lane has one row of A and MAD_SUMS columns. A step is 16 k. B goes from global
 * memory straight into operands, and A's tile holds whole rows in either layout. */
#ifndef ENGINES_SUBGROUP_CL
#define ENGINES_SUBGROUP_CL

#define IS_DPAS (ENGINE == CLDF_ENGINE_DPAS_8 || ENGINE == CLDF_ENGINE_DPAS_16)

/* What a lane holds of one instruction: FIRST_WORDS of B, SECOND_WORDS of A, and MAD_SUMS.
 *
 * A *block* is one step of the BLOCK_COLUMNS columns that give each lane VEC sums. B_HOLDERS lanes
 * hold different parts of it, and held_element is element e of a lane's part. */
#if ENGINE == CLDF_ENGINE_WMMA_GFX11
#define FIRST_WORDS 8
#define SECOND_WORDS 8
#define MAD_SUMS 8
#define BLOCK_COLUMNS 16
#define B_HOLDERS 16 /* The other half of the wave holds a copy. */
#define held_element(lane, e) ((b_element){e, (lane) % 2 * 8 + (lane) / 2})
#elif ENGINE == CLDF_ENGINE_WMMA_GFX12
#define FIRST_WORDS 4
#define SECOND_WORDS 4
#define MAD_SUMS 8
#define BLOCK_COLUMNS 16
#define B_HOLDERS 32
/* The instruction numbers these terms otherwise, but alike in both operands. */
#define held_element(lane, e) ((b_element){(lane) / 16 * 8 + (e), (lane) % 16})
#elif ENGINE == CLDF_ENGINE_MFMA
#define FIRST_WORDS 2
#define SECOND_WORDS 2
#define MAD_SUMS 4
#define BLOCK_COLUMNS 32 /* For two instructions. */
#define B_HOLDERS 64
#define held_element(lane, e)                                                                      \
    ((b_element){(lane) / 16 * 4 + (e) % 4, (lane) % 16 / 4 * 8 + (e) / 4 * 4 + (lane) % 4})
#elif ENGINE == CLDF_ENGINE_DPAS_8
#define FIRST_WORDS 8
#define SECOND_WORDS 8
#define MAD_SUMS 8
#define BLOCK_COLUMNS 8
#define B_HOLDERS 8
#define held_element(lane, e) ((b_element){2 * (lane) + (e) % 2, (e) / 2})
#elif ENGINE == CLDF_ENGINE_DPAS_16
#define FIRST_WORDS 4
#define SECOND_WORDS 8
#define MAD_SUMS 8
#define BLOCK_COLUMNS 8
#define B_HOLDERS 16
#define held_element(lane, e) ((b_element){lane, e})
#endif

STATIC_ASSERT(SHORT_DATA &&VEC == 8, a_vector_is_four_pairs);

/* A line of packed B is one step: [block][vector of a holder][holder]. */
#define PACKED_TYPE DTYPE
#define PACKED_K 16
#define BLOCK_VECTORS (BLOCK_COLUMNS * PACKED_K / VEC)

INLINE b_element packed_element(int vector, int i)
{
    const int block = (uint)vector / BLOCK_VECTORS, within = (uint)vector % BLOCK_VECTORS;
    const b_element held = held_element(within % B_HOLDERS, within / B_HOLDERS * VEC + i);
    return (b_element){held.k, block * BLOCK_COLUMNS + held.n};
}

#ifdef TILE_M
#include "engines/subgroup_mad.cl"

typedef uint4 tile_vector;

#define TILE_KERNEL GROUP_OF(THREADS) WARP_SIZE_ATTRIBUTE
/* A compute unit has as little as 64 KiB of local memory. With one tile, more work-groups share it
 * and hide each other's loads. */
#define DOUBLE_BUFFERED 0
#define K_STEPS (TILE_K / 16)
#define STEP_LOOP WARP_LOOP
#define LONGEST_K 4096
#define COPY_SUMS 0
#define ENGINE_VECTORS (THREADS * EXCHANGE_WORDS / 4)

#define ROW_MADS (SUM_COLUMNS / MAD_SUMS) /* Instructions for each of a lane's rows, in a step. */
#define B_WORDS (ROW_MADS * FIRST_WORDS)
#define A_TERMS (2 * SECOND_WORDS)

STATIC_ASSERT(LANES_N *VEC == BLOCK_COLUMNS && LANES % B_HOLDERS == 0, the_grid_of_a_warp);
STATIC_ASSERT(WARP_N % (IS_DPAS ? 8 : 32) == 0 && TILE_K % 16 == 0, whole_instructions);

INLINE int2 lane_in_grid(int lane)
{
    return (int2)(lane % LANES_M, lane / LANES_M);
}

/* The first of the A_TERMS k of a step that a lane holds of its row. */
INLINE int first_term(lane_place me)
{
    return me.along * A_TERMS % 16;
}

/* ---- A's tile ----
 *
 * Padding keeps neighbouring rows in different banks. An M-major A is transposed as it is stored,
 * by work-items that are VEC rows apart, so more padding parts those. */
#define ROW_START(row) ((row) * (K_VECTORS + 1) + (A_LAYOUT == M_MAJOR ? (uint)(row) / VEC : 0))
#define A_TILE_VECTORS ROW_START(TILE_M)

INLINE void store_raw_a(local tile_vector *tile, int line, int at, stored_vec value)
{
#if A_LAYOUT == K_MAJOR
    tile[ROW_START(line) + at] = value;
#else
    const uint words[4] = {value.x, value.y, value.z, value.w};
    UNROLLED (int e = 0; e < VEC; e++)
        ((local ushort *)(tile + ROW_START(at * VEC) + ROW_START(e)))[line] =
            words[e / 2] >> e % 2 * 16;
#endif
}

INLINE void store_a(local tile_vector *tile, int line, int at, vec value)
{
    store_raw_a(tile, line, at, pack(value));
}

INLINE second_operand a_operand(local const tile_vector *tile, lane_place me, int i, int step)
{
    local const tile_vector *terms =
        tile + ROW_START(me.first_row + me.down) + ROW_START(LANES_M * i) + 2 * step;
#if A_TERMS == 16
    return (uint8)(terms[0], terms[1]);
#else
    return VECTORS(local const second_operand, terms)[me.along];
#endif
}

/* ---- B's operands ----
 *
 * Each layout defines:
 *   load_b_step   issues a lane's loads for a step
 *   b_word        word w of instruction j's operand, from those loads */

typedef struct b_reader {
    b_matrix from;
    uint ahead[B_WORDS];
} b_reader;

INLINE index_t b_line(const b_matrix *from, int line)
{
    return min(line, from->last_line) * (index_t)from->pitch;
}

INLINE void load_b_vector(uint *words, const b_matrix *from, index_t at)
{
    const uint4 loaded = VECTORS(global const uint4, from->start)[at];
    words[0] = loaded.x;
    words[1] = loaded.y;
    words[2] = loaded.z;
    words[3] = loaded.w;
}

/* The low halves of two words, or with `high` the others. */
INLINE uint join_halves(uint first, uint second, bool high)
{
    return high ? first >> 16 | (second & 0xffff0000u) : (first & 0xffffu) | second << 16;
}

#if A_LAYOUT == K_MAJOR
INLINE int row_of_line(int line)
{
    return line;
}

INLINE void load_b_step(b_reader *b, lane_place me, int step)
{
    const int holder = get_local_id(0) % B_HOLDERS;
    const index_t first = b_line(&b->from, step) + me.first_column * (PACKED_K / VEC) + holder;
    UNROLLED (int v = 0; v < B_WORDS / 4; v++)
        load_b_vector(b->ahead + 4 * v, &b->from, first + v * B_HOLDERS);
}

INLINE uint b_word(const b_reader *b, int j, int w)
{
    return b->ahead[j * FIRST_WORDS + w];
}

#else
#define ROW_RUN 1

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + LANES_M * i + me.down;
}

#if IS_DPAS
/* A lane holds one or two k of all of an instruction's columns, which are a vector of each line. */
#define B_LINES (16 / LANES)

INLINE int sum_column(lane_place me, int j)
{
    return me.first_column + j;
}

INLINE void load_b_step(b_reader *b, lane_place me, int step)
{
    UNROLLED (int j = 0; j < ROW_MADS; j++)
        UNROLLED (int k = 0; k < B_LINES; k++)
            load_b_vector(b->ahead + j * FIRST_WORDS + 4 * k, &b->from,
                          b_line(&b->from, 16 * step + B_LINES * me.down + k) +
                              min(me.first_column / VEC + j, b->from.last_vector));
}

INLINE uint b_word(const b_reader *b, int j, int w)
{
    const uint *words = b->ahead + j * FIRST_WORDS;
    return B_LINES == 1 ? words[w] : join_halves(words[w / 2], words[4 + w / 2], w % 2);
}

#else
/* A lane holds the same k of one column as of A's row. On each of those lines it reads two adjacent
 * columns of every 32, and takes them as its column in two instructions. */
INLINE int sum_column(lane_place me, int j)
{
    const int mad = j / MAD_SUMS, i = j % MAD_SUMS;
    const int holder =
        ENGINE == CLDF_ENGINE_WMMA_GFX11 ? 2 * i + me.along : MAD_SUMS * me.along + i;
    return me.first_column + mad / 2 * 32 + 2 * holder + mad % 2;
}

INLINE void load_b_step(b_reader *b, lane_place me, int step)
{
    global const uint4 *vectors = VECTORS(global const uint4, b->from.start);
    UNROLLED (int k = 0; k < A_TERMS; k++) {
        global const uint *line =
            (global const uint *)(vectors + b_line(&b->from, 16 * step + first_term(me) + k));
        UNROLLED (int pair = 0; pair < ROW_MADS / 2; pair++)
            b->ahead[pair * A_TERMS + k] =
                line[min(me.first_column / 2 + 16 * pair + me.down, 4 * b->from.last_vector + 3)];
    }
}

INLINE uint b_word(const b_reader *b, int j, int w)
{
    const uint *words = b->ahead + j / 2 * A_TERMS + 2 * w;
    return join_halves(words[0], words[1], j % 2);
}
#endif
#endif

/* ---- Multiplying ---- */

INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block)
{
    b->from = from;
    load_b_step(b, me, k_block * K_STEPS);
}

/* Each step loads B for the next, so none of it passes through local memory. */
INLINE void load_b(b_reader *b, int k_block)
{
}

INLINE void store_b(const b_reader *b, lane_place me)
{
}

INLINE void multiply_step(sums *own, lane_place me, local const tile_vector *tile, b_reader *b,
                          int k_block, int step)
{
    first_operand columns[ROW_MADS];
    UNROLLED (int j = 0; j < ROW_MADS; j++)
        UNROLLED (int w = 0; w < FIRST_WORDS; w++)
            ((private uint *)&columns[j])[w] = b_word(b, j, w);
    load_b_step(b, me, k_block * K_STEPS + step + 1);
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++) {
        const second_operand row = a_operand(tile, me, i, step);
        WARP_LOOP (int j = 0; j < ROW_MADS; j++) {
            mad_sums part;
            UNROLLED (int e = 0; e < MAD_SUMS; e++)
                ELEMENT(part, e) = own->at[i][j * MAD_SUMS + e];
            part = matrix_mad(columns[j], row, part, me.engine_memory);
            UNROLLED (int e = 0; e < MAD_SUMS; e++)
                own->at[i][j * MAD_SUMS + e] = ELEMENT(part, e);
        }
    }
}
#endif

#endif
