/* The engine of matmul/tile.cl for NVIDIA's tensor cores. A slot is 16 bytes of DTYPE.
 *
 * One instruction takes a *step* of two slots' worth of terms, for 16 rows and 8 columns. Its
 * operands are *fragments*: words spread over the warp as the PTX manual lays down. The stream goes
 * from global memory straight into fragments, which leaves local memory to the produced tiles.
 * Its packed form is [step][16 columns][lane], as pack_fragments writes it. */
#ifndef ENGINES_MMA_CL
#define ENGINES_MMA_CL

typedef uint4 slot;

#if PTX
#include "common/warp.cl"
#else
#include "matmul/ptx_model.cl"
#endif

#define STEPS (DEPTH / 2)

#define ROW_BLOCKS (CLUSTER_M / 16)
#define COLUMN_PAIRS (CLUSTER_N / 16) /* Of blocks of 8 columns. */
/* Steps of the stream that wait in up to 32 registers. Splitting across lines needs the
 * room, and its steps take twice as long anyway. */
#define AHEAD (ENGINE == CLDF_ENGINE_SPLIT && ACROSS ? 1 : MIN(STEPS, 8 / COLUMN_PAIRS))

/* An f32 factor is high + low, where high is exact in TF32. high * high takes one TF32 instruction.
 * The cross terms are 2^11 times smaller, so bf16 is precise enough for them, and one bf16
 * instruction does both: a row's pair (low, whole) meets a column's pair (high, low). */
typedef struct split_words {
    uint4 high, pairs;
} split_words;

INLINE split_words split(uint4 words, bool is_rows)
{
    const uint4 high = (words + 0x1000u) & 0xffffe000u;
    const float4 low = as_float4(words) - as_float4(high);
    const float4 first = is_rows ? low : as_float4(high), second = is_rows ? as_float4(words) : low;
    return (split_words){
        high, (uint4)(pack_pair(BF16, first.x, second.x), pack_pair(BF16, first.y, second.y),
                      pack_pair(BF16, first.z, second.z), pack_pair(BF16, first.w, second.w))};
}

INLINE uint4 rounded(uint4 words)
{
    if (ENGINE != CLDF_ENGINE_TF32)
        return words;
    return (uint4)(round_to_tf32(words.x), round_to_tf32(words.y), round_to_tf32(words.z),
                   round_to_tf32(words.w));
}

INLINE void put_stored_slot(local slot *tile, int line, int at, stored_vec value)
{
    local slot *to = tile + line * PITCH + at;
#if ENGINE == CLDF_ENGINE_SPLIT
    const split_words parts = split(as_uint4(value), true);
    to[0] = parts.high;
    to[SLOTS] = parts.pairs;
#else
    *to = rounded(as_uint4(value));
#endif
}

INLINE void put_slot(local slot *tile, int line, int at, vec value)
{
    put_stored_slot(tile, line, at, pack(value));
}

INLINE seat find_seat(int lane)
{
    return (seat){.down = lane / 4, .along = lane % 4};
}

/* With ACROSS 1, rows and columns are dealt out so that neighbours load with one instruction. */
INLINE int across_row(seat s, int i)
{
    return s.first_row + (VEC == 8 ? 8 * i + s.down : i / 2 * 16 + 2 * s.down + i % 2);
}

INLINE int across_column(seat s, int j)
{
    return s.first_column + j / 8 * 32 + 8 * s.along + j % 2 * 4 + j % 8 / 2;
}

typedef struct stream_state {
    stream from;
    local uint *model;
    int own_vectors[COLUMN_PAIRS];
    uint4 ahead[AHEAD][COLUMN_PAIRS];
} stream_state;

/* Starts loading a step of the stream. With ACROSS 1 a work-item reads four adjacent columns of
 * every 32, on each of its terms' lines, and order_columns sorts them into fragments. */
INLINE void load_columns(uint4 words[COLUMN_PAIRS], const stream_state *state, int step)
{
    const stream *from = &state->from;
    UNROLLED (int j = 0; j < COLUMN_PAIRS; j++) {
#if !ACROSS
        const index_t line = min(step, from->last_line) * (index_t)from->pitch;
        words[j] = load_streamed((global const uint4 *)from->start + line + state->own_vectors[0] +
                                 32 * j);
#elif VEC == 8
        const int line = 16 * step + j % 2 * 8 + get_local_id(0) % 4 * 2;
        global const uint2 *column = (global const uint2 *)from->start + state->own_vectors[j / 2];
        words[j].lo = column[min(line, from->last_line) * (index_t)(2 * from->pitch)];
        words[j].hi = column[min(line + 1, from->last_line) * (index_t)(2 * from->pitch)];
#else
        const int line = 8 * step + j % 2 * 4 + get_local_id(0) % 4;
        global const uint4 *column = (global const uint4 *)from->start + state->own_vectors[j / 2];
        words[j] = load_streamed(column + min(line, from->last_line) * (index_t)from->pitch);
#endif
    }
}

INLINE uint4 order_columns(const uint4 words[COLUMN_PAIRS], int j)
{
    if (!ACROSS)
        return words[j];
    const uint4 early = words[j - j % 2], late = words[j - j % 2 + 1];
#if VEC == 8
    const uint2 first = j % 2 ? early.yw : early.xz, second = j % 2 ? late.yw : late.xz;
    return (uint4)(low_halves(first), low_halves(second), high_halves(first), high_halves(second));
#else
    return j % 2 ? (uint4)(early.z, late.z, early.w, late.w)
                 : (uint4)(early.x, late.x, early.y, late.y);
#endif
}

INLINE void begin_stream(stream_state *state, stream from, seat s, local slot *memory, int stage)
{
    state->from = from;
    state->model = (local uint *)memory;
    UNROLLED (int j = 0; j < COLUMN_PAIRS; j++)
        state->own_vectors[j] = ACROSS ? min(s.first_column / 4 + 8 * j + s.down,
                                             (from.last_vector + 1) * (VEC / 4) - 1)
                                       : s.first_column * 2 + (int)get_local_id(0) % 32;
    UNROLLED (int step = 0; step < AHEAD; step++)
        load_columns(state->ahead[step], state, stage * STEPS + step);
}

/* The stream moves on inside multiply_step. */
INLINE void load_stream(stream_state *state, int stage)
{
}

INLINE void store_stream(const stream_state *state)
{
}

/* One plane's fragment for a block of 16 rows. */
INLINE uint4 load_rows(local const slot *plane, seat s, int block, int step, local uint *model)
{
    const int lane = get_local_id(0) % 32, row = s.first_row + 16 * block;
#if !ACROSS
    return load_matrices(plane + (row + lane % 16) * PITCH + 2 * step + lane / 16, false, model);
#elif VEC == 8
    const int term = 16 * step + lane / 16 * 8 + lane % 8;
    return load_matrices(plane + term * PITCH + row / 8 + lane / 8 % 2, true, model);
#else
    local const uint2 *at =
        (local const uint2 *)(plane + (8 * step + s.along) * PITCH) + row / 2 + s.down;
    return (uint4)(at[0], at[8 * PITCH]);
#endif
}

/* The four sums that one instruction gives a work-item. */
INLINE float4 get_block(const sums *own, int i, int j)
{
    return (float4)(own->at[2 * i][2 * j], own->at[2 * i][2 * j + 1], own->at[2 * i + 1][2 * j],
                    own->at[2 * i + 1][2 * j + 1]);
}

INLINE void set_block(sums *own, int i, int j, float4 block)
{
    own->at[2 * i][2 * j] = block.x;
    own->at[2 * i][2 * j + 1] = block.y;
    own->at[2 * i + 1][2 * j] = block.z;
    own->at[2 * i + 1][2 * j + 1] = block.w;
}

INLINE uint2 half_of(uint4 pair, int which)
{
    return which ? pair.hi : pair.lo;
}

INLINE void multiply_step(sums *own, seat s, local const slot *tile, stream_state *state, int stage,
                          int step)
{
    uint4 *ahead = state->ahead[step % AHEAD];
    local uint *model = state->model;
#if ENGINE == CLDF_ENGINE_SPLIT
    split_words columns[COLUMN_PAIRS];
    UNROLLED (int j = 0; j < COLUMN_PAIRS; j++)
        columns[j] = split(order_columns(ahead, j), false);
    load_columns(ahead, state, stage * STEPS + step + AHEAD);
    pin_loads();
    /* Tensor cores truncate as they accumulate, which a long sum shows. So they sum each step from
     * zero, and an ordinary addition takes it from there. */
    WARP_LOOP(int i = 0; i < ROW_BLOCKS; i++)
    {
        const uint4 pairs = load_rows(tile + SLOTS, s, i, step, model);
        const uint4 high = load_rows(tile, s, i, step, model);
        float4 blocks[2 * COLUMN_PAIRS];
        WARP_LOOP(int j = 0; j < 2 * COLUMN_PAIRS; j++)
        blocks[j] = mma(BF16, pairs, half_of(columns[j / 2].pairs, j % 2), 0, model);
        WARP_LOOP(int j = 0; j < 2 * COLUMN_PAIRS; j++)
        blocks[j] = mma(F32, high, half_of(columns[j / 2].high, j % 2), blocks[j], model);
        UNROLLED (int j = 0; j < 2 * COLUMN_PAIRS; j++)
            set_block(own, i, j, get_block(own, i, j) + blocks[j]);
    }
#else
    uint4 columns[COLUMN_PAIRS];
    UNROLLED (int j = 0; j < COLUMN_PAIRS; j++)
        columns[j] = rounded(order_columns(ahead, j));
    pin_loads();
    WARP_LOOP(int i = 0; i < ROW_BLOCKS; i++)
    {
        const uint4 rows = load_rows(tile, s, i, step, model);
        WARP_LOOP(int j = 0; j < 2 * COLUMN_PAIRS; j++)
        set_block(own, i, j,
                  mma(DTYPE, rows, half_of(columns[j / 2], j % 2), get_block(own, i, j), model));
    }
    load_columns(ahead, state, stage * STEPS + step + AHEAD);
#endif
}

#endif
