/* The engines for AMD's and Intel's matrix units, on f16 and bf16. engines/engine.cl states the
 * contract, and engines/subgroup_mad.cl has the instructions.
 *
 * Each instruction gives a lane sums from one line of its second operand. So B goes first and A
 * second, and a lane has one row of A and MAD_SUMS columns. A step is 16 k. */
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
/* Unrolled, the steps load all their operands at once, which only MFMA has the registers for. In a
 * rolled loop, its compiler copies the sums out of their own registers after each step. */
#if ENGINE == CLDF_ENGINE_MFMA
#define STEP_LOOP WARP_LOOP
#else
#define STEP_LOOP ROLLED
#endif
#define LONGEST_K 4096
#define COPY_SUMS 0

#define ROW_MADS (SUM_COLUMNS / MAD_SUMS) /* Instructions for each of a lane's rows, in a step. */

STATIC_ASSERT(BLOCK_COLUMNS / VEC == LANES_N && LANES % B_HOLDERS == 0, the_grid_of_a_warp);
STATIC_ASSERT(WARP_N % BLOCK_COLUMNS == 0 && TILE_K % 16 == 0, whole_instructions);

INLINE int2 lane_in_grid(int lane)
{
    return (int2)(lane % LANES_M, lane / LANES_M);
}

/* ---- Tiles in local memory ----
 *
 * A line is a whole k-block of one row, whatever the layout. Padding keeps neighbouring lines in
 * different banks. An M-major matrix is transposed as it is stored, by work-items that are VEC
 * lines apart, so more padding parts those. */
#define LINE_START(line) ((line) * (K_VECTORS + 1) + (A_LAYOUT == M_MAJOR ? (uint)(line) / VEC : 0))
#define A_TILE_VECTORS LINE_START(TILE_M)

INLINE void store_transposed(local tile_vector *tile, int k, int at, stored_vec value)
{
    const uint words[4] = {value.x, value.y, value.z, value.w};
    local tile_vector *first = tile + LINE_START(at * VEC);
    UNROLLED (int e = 0; e < VEC; e++)
        ((local ushort *)(first + LINE_START(e)))[k] = words[e / 2] >> e % 2 * 16;
}

/* The lane's share of a step of LANES_M lines, which start at first + more. `more` is a constant.
 */
INLINE second_operand load_operand(local const tile_vector *tile, lane_place me, int first,
                                   int more, int step)
{
    local const tile_vector *terms =
        tile + LINE_START(first + me.down) + LINE_START(more) + 2 * step;
#if SECOND_WORDS == 8
    return (uint8)(terms[0], terms[1]);
#else
    return VECTORS(local const second_operand, terms)[me.along];
#endif
}

INLINE void store_raw_a(local tile_vector *tile, int line, int at, stored_vec value)
{
    if (A_LAYOUT == K_MAJOR)
        tile[LINE_START(line) + at] = value;
    else
        store_transposed(tile, line, at, value);
}

INLINE void store_a(local tile_vector *tile, int line, int at, vec value)
{
    store_raw_a(tile, line, at, pack(value));
}

#if A_LAYOUT == K_MAJOR
INLINE int row_of_line(int line)
{
    return line;
}
#else
#define ROW_RUN 1

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + LANES_M * i + me.down;
}
#endif

/* ---- B ----
 *
 * Each way to read it defines B_TILE_VECTORS, and b_operands, which gives a step's operands. */
INLINE uint4 load_b_vector(const b_matrix *from, int line, int vector)
{
    const index_t start = min(line, from->last_line) * (index_t)from->pitch;
    return (VECTORS(global const uint4, from->start) + start)[vector];
}

#if A_LAYOUT == M_MAJOR && !IS_DPAS
#include "engines/subgroup_tiled_b.cl"
#else
#include "engines/subgroup_direct_b.cl"
#endif

#define ENGINE_VECTORS (B_TILE_VECTORS + THREADS * EXCHANGE_WORDS / 4)

/* ---- Multiplying ---- */

INLINE void multiply_step(sums *own, lane_place me, local const tile_vector *tile, b_reader *b,
                          int k_block, int step)
{
    local uint *model = (local uint *)me.engine_memory + 4 * B_TILE_VECTORS;
    first_operand columns[ROW_MADS];
    b_operands(columns, b, me, k_block, step);
    mad_sums parts[SUM_ROWS][ROW_MADS];
    UNROLLED (int i = 0; i < SUM_ROWS; i++)
        UNROLLED (int j = 0; j < SUM_COLUMNS; j++)
            ELEMENT(parts[i][j / MAD_SUMS], j % MAD_SUMS) = own->at[i][j];
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++) {
        const second_operand row = load_operand(tile, me, me.first_row, LANES_M * i, step);
        WARP_LOOP (int j = 0; j < ROW_MADS; j++)
            parts[i][j] = matrix_mad(columns[j], row, parts[i][j], model);
    }
    UNROLLED (int i = 0; i < SUM_ROWS; i++)
        UNROLLED (int j = 0; j < SUM_COLUMNS; j++)
            own->at[i][j] = ELEMENT(parts[i][j / MAD_SUMS], j % MAD_SUMS);
}
#endif

#endif
