/* The engine for NVIDIA's tensor cores, on mma.sync. engines/engine.cl states the contract, and
 * common/warp.cl has the instructions and their software model.
 *
 * A vector is 16 bytes of DTYPE. One instruction takes a step of two vectors along K, for 16 rows
 * and 8 columns. B goes from global memory straight into fragments, which leaves local memory to
 * two tiles of A.
 *
 * MMA_FORMAT: a CLDF_MMA value.  PTX: 0 for the model. */
#ifndef ENGINES_MMA_CL
#define ENGINES_MMA_CL

#include "engines/dealt_column.cl"

STATIC_ASSERT(sizeof(stored_vec) == 16, a_vector_is_four_words);

/* A line of packed B is one step: [16 columns][lane], with a lane's two fragments in one vector. */
#define PACKED_TYPE DTYPE
#define PACKED_K (2 * VEC)

INLINE b_element packed_element(int vector, int i)
{
    const int lane = (uint)vector % 32, pair = (uint)vector / 32;
    const int per_word = VEC / 4, word = i / per_word;
    return (b_element){word % 2 * VEC + lane % 4 * per_word + i % per_word,
                       dealt_column(16 * pair + word / 2 * 8 + lane / 4)};
}

#ifdef TILE_M
#include "engines/split.cl"

typedef uint4 tile_vector;

/* NVIDIA's compiler ignores the host's register limit for a kernel that states its size. */
#if PTX
#define TILE_KERNEL
#else
#define TILE_KERNEL GROUP_OF(THREADS)
#endif
#define DOUBLE_BUFFERED 1
#define K_STEPS (K_VECTORS / 2)
#define STEP_LOOP WARP_LOOP
#define LONGEST_K 16384
#define COPY_SUMS 0

#define IS_SPLIT (MMA_FORMAT == CLDF_MMA_SPLIT)
#define A_FRAGMENTS (WARP_M / 16)
#define B_PAIRS (WARP_N / 16) /* Of fragments. */

/* A split operand takes two planes of each line. Padding keeps the lines that are read together in
 * different banks. */
#define A_PADDING (A_LAYOUT == M_MAJOR && !SHORT_DATA ? 2 : 1)
#define A_PITCH ((IS_SPLIT ? 2 : 1) * A_LINE_VECTORS + A_PADDING)
#define A_TILE_VECTORS (A_LINES * A_PITCH)
#define ENGINE_VECTORS (THREADS * EXCHANGE_WORDS / 4)

/* Steps of B that wait in up to 32 registers. Splitting an M-major product needs the room, and its
 * steps take twice as long anyway. */
#define B_STEPS_AHEAD (IS_SPLIT && A_LAYOUT == M_MAJOR ? 1 : MIN(K_STEPS, 8 / B_PAIRS))

STATIC_ASSERT(LANES_M == 8 && LANES_N == 4, the_grid_of_a_fragment);
STATIC_ASSERT(WARP_M % 16 == 0 && WARP_N % 32 == 0 && K_VECTORS % 2 == 0, whole_fragments);
STATIC_ASSERT(K_STEPS % B_STEPS_AHEAD == 0, a_step_has_the_same_registers_in_each_k_block);

INLINE int2 lane_in_grid(int lane)
{
    return (int2)(lane / 4, lane % 4);
}

/* ---- Number formats ---- */

INLINE uint4 rounded(uint4 words)
{
    return MMA_FORMAT == CLDF_MMA_TF32 ? rounded_to_tf32(words) : words;
}

INLINE void store_raw_a(local tile_vector *tile, int line, int at, stored_vec value)
{
    local tile_vector *to = tile + line * A_PITCH + at;
#if IS_SPLIT
    const split_words parts = split(as_uint4(value), true);
    to[0] = parts.high;
    to[A_LINE_VECTORS] = parts.pairs;
#else
    *to = rounded(as_uint4(value));
#endif
}

INLINE void store_a(local tile_vector *tile, int line, int at, vec value)
{
    store_raw_a(tile, line, at, pack(value));
}

/* ---- Fragments ----
 *
 * Each layout defines:
 *   own_b_vector   where in a line of B the lane's loads start
 *   load_b_words   issues load j of a step
 *   b_fragments    pair j of fragments, from a step's loads
 *   a_fragment     one plane's fragment for the 16 rows from `row` on */

typedef struct b_reader {
    b_matrix from;
    int own_vectors[B_PAIRS];
    uint4 ahead[B_STEPS_AHEAD][B_PAIRS];
} b_reader;

/* If no other warp of the work-group reads the same words, they bypass the first cache level,
 * which sampling needs for itself. */
INLINE uint4 load_b_vector(global const uint4 *from)
{
    return TILE_M > WARP_M ? *from : load_uncached(from);
}

#if A_LAYOUT == K_MAJOR
INLINE int row_of_line(int line)
{
    return line;
}

INLINE int own_b_vector(const b_matrix *from, lane_place me, int j)
{
    return me.first_column * 2 + (int)get_local_id(0) % 32;
}

INLINE uint4 load_b_words(const b_reader *b, int step, int j)
{
    const index_t line = min(step, b->from.last_line) * (index_t)b->from.pitch;
    return load_b_vector(VECTORS(global const uint4, b->from.start) + line + b->own_vectors[0] +
                         32 * j);
}

INLINE uint4 b_fragments(const uint4 words[B_PAIRS], int j)
{
    return words[j];
}

INLINE uint4 a_fragment(local const tile_vector *plane, lane_place me, int row, int step)
{
    const int lane = get_local_id(0) % 32;
    return load_matrices(plane + (row + lane % 16) * A_PITCH + 2 * step + lane / 16, false,
                         me.engine_memory);
}

#else
/* B is not packed. A lane reads four adjacent columns of every 32, on each of its lines, and takes
 * them as its column in four fragments. */
INLINE int sum_column(lane_place me, int j)
{
    return me.first_column + j / 8 * 32 + 8 * me.along + j % 2 * 4 + j % 8 / 2;
}

INLINE int own_b_vector(const b_matrix *from, lane_place me, int j)
{
    return min(me.first_column / 4 + 8 * j + me.down, (from->last_vector + 1) * (VEC / 4) - 1);
}

#if SHORT_DATA
#define ROW_RUN 1

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + 8 * i + me.down;
}

INLINE uint4 load_b_words(const b_reader *b, int step, int j)
{
    const int line = 16 * step + j % 2 * 8 + get_local_id(0) % 4 * 2, last = b->from.last_line;
    global const uint2 *column = VECTORS(global const uint2, b->from.start) + b->own_vectors[j / 2];
    const index_t pitch = 2 * b->from.pitch;
    uint4 words;
    words.lo = column[min(line, last) * pitch];
    words.hi = column[min(line + 1, last) * pitch];
    return words;
}

INLINE uint4 b_fragments(const uint4 words[B_PAIRS], int j)
{
    const uint4 early = words[j - j % 2], late = words[j - j % 2 + 1];
    const uint2 first = j % 2 ? early.yw : early.xz, second = j % 2 ? late.yw : late.xz;
    return (uint4)(low_halves(first), low_halves(second), high_halves(first), high_halves(second));
}

INLINE uint4 a_fragment(local const tile_vector *plane, lane_place me, int row, int step)
{
    const int lane = get_local_id(0) % 32, k = 16 * step + lane / 16 * 8 + lane % 8;
    return load_matrices(plane + k * A_PITCH + row / 8 + lane / 8 % 2, true, me.engine_memory);
}

#else
/* ldmatrix cannot transpose words, so a lane takes two adjacent rows, which one load reads. */
#define ROW_RUN 2

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + i / 2 * 16 + 2 * me.down + i % 2;
}

INLINE uint4 load_b_words(const b_reader *b, int step, int j)
{
    const int line = 8 * step + j % 2 * 4 + get_local_id(0) % 4;
    global const uint4 *column = VECTORS(global const uint4, b->from.start) + b->own_vectors[j / 2];
    return load_b_vector(column + min(line, b->from.last_line) * (index_t)b->from.pitch);
}

INLINE uint4 b_fragments(const uint4 words[B_PAIRS], int j)
{
    const uint4 early = words[j - j % 2], late = words[j - j % 2 + 1];
    return j % 2 ? (uint4)(early.z, late.z, early.w, late.w)
                 : (uint4)(early.x, late.x, early.y, late.y);
}

INLINE uint4 a_fragment(local const tile_vector *plane, lane_place me, int row, int step)
{
    local const uint2 *at =
        VECTORS(local const uint2, plane + (8 * step + me.along) * A_PITCH) + row / 2 + me.down;
    return (uint4)(at[0], at[8 * A_PITCH]);
}
#endif
#endif

/* ---- Multiplying ---- */

INLINE void load_b_step(uint4 words[B_PAIRS], const b_reader *b, int step)
{
    UNROLLED (int j = 0; j < B_PAIRS; j++)
        words[j] = load_b_words(b, step, j);
}

INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block)
{
    b->from = from;
    UNROLLED (int j = 0; j < B_PAIRS; j++)
        b->own_vectors[j] = own_b_vector(&from, me, j);
    UNROLLED (int step = 0; step < B_STEPS_AHEAD; step++)
        load_b_step(b->ahead[step], b, k_block * K_STEPS + step);
}

/* The four sums that instruction (i, j) gives a lane. */
INLINE float4 get_sums(const sums *own, int i, int j)
{
    return (float4)(own->at[2 * i][2 * j], own->at[2 * i][2 * j + 1], own->at[2 * i + 1][2 * j],
                    own->at[2 * i + 1][2 * j + 1]);
}

INLINE void set_sums(sums *own, int i, int j, float4 fragment)
{
    own->at[2 * i][2 * j] = fragment.x;
    own->at[2 * i][2 * j + 1] = fragment.y;
    own->at[2 * i + 1][2 * j] = fragment.z;
    own->at[2 * i + 1][2 * j + 1] = fragment.w;
}

INLINE uint2 half_of(uint4 pair, int which)
{
    return which ? pair.hi : pair.lo;
}

INLINE void multiply_step(sums *own, lane_place me, local const tile_vector *tile, b_reader *b,
                          int k_block, int step)
{
    uint4 *ahead = b->ahead[step % B_STEPS_AHEAD];
    const int next = k_block * K_STEPS + step + B_STEPS_AHEAD;
#if IS_SPLIT
    split_words columns[B_PAIRS];
    UNROLLED (int j = 0; j < B_PAIRS; j++)
        columns[j] = split(b_fragments(ahead, j), false);
    load_b_step(ahead, b, next);
    pin_loads();
    /* Tensor cores truncate as they accumulate, which a long sum shows. So they sum each step from
     * zero, and an ordinary addition takes it from there. */
    WARP_LOOP (int i = 0; i < A_FRAGMENTS; i++) {
        const uint4 pairs = a_fragment(tile + A_LINE_VECTORS, me, me.first_row + 16 * i, step);
        const uint4 high = a_fragment(tile, me, me.first_row + 16 * i, step);
        float4 parts[2 * B_PAIRS];
        WARP_LOOP (int j = 0; j < 2 * B_PAIRS; j++)
            parts[j] = mma(BF16, pairs, half_of(columns[j / 2].pairs, j % 2), 0, me.engine_memory);
        WARP_LOOP (int j = 0; j < 2 * B_PAIRS; j++)
            parts[j] =
                mma(F32, high, half_of(columns[j / 2].high, j % 2), parts[j], me.engine_memory);
        UNROLLED (int j = 0; j < 2 * B_PAIRS; j++)
            set_sums(own, i, j, get_sums(own, i, j) + parts[j]);
    }
#else
    uint4 columns[B_PAIRS];
    UNROLLED (int j = 0; j < B_PAIRS; j++)
        columns[j] = rounded(b_fragments(ahead, j));
    pin_loads();
    WARP_LOOP (int i = 0; i < A_FRAGMENTS; i++) {
        const uint4 rows = a_fragment(tile, me, me.first_row + 16 * i, step);
        WARP_LOOP (int j = 0; j < 2 * B_PAIRS; j++)
            set_sums(own, i, j,
                     mma(DTYPE, rows, half_of(columns[j / 2], j % 2), get_sums(own, i, j),
                         me.engine_memory));
    }
    load_b_step(ahead, b, next);
#endif
}
#endif

#endif
