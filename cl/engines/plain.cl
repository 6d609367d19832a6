/* The engine of matmul/tile.cl for every device: register tiles of reals. VEC is 4, and a step is
 * four terms. The stream passes through a tile of local memory, and its packed form is a plain
 * matrix of reals. */
#ifndef ENGINES_PLAIN_CL
#define ENGINES_PLAIN_CL

typedef vec slot;

#define STEPS DEPTH
#define STEP_LOOP _Pragma("unroll 4") for
#define ROW_SLOTS (TILE_M / VEC)
#define STREAM_SLOTS (TILE_N / VEC)

#define STREAM_SHARE SHARE_OF(STAGE_TERMS, STREAM_SLOTS)
#define ENGINE_SLOTS (STAGE_TERMS * STREAM_SLOTS)

/* The tile in local memory is always [term][line], because compilers then find registers for the
 * multiply-adds that do not share a bank. With ACROSS 0 each step has its slots in another order,
 * which spreads the stores over the banks. */
INLINE void put_slot(local slot *tile, int line, int at, vec value)
{
#if ACROSS
    tile[line * ROW_SLOTS + at] = value;
#else
    local slot *rows = tile + at * VEC * ROW_SLOTS + line / 32 * 8 + (line / 4 % 8 ^ at);
    UNROLLED (int term = 0; term < VEC; term++)
        ((local real *)(rows + term * ROW_SLOTS))[line % 4] = ELEMENT(value, term);
#endif
}

/* Neighbours differ in row, and next neighbours in column. Local memory then serves both tiles'
 * reads with broadcasts. */
INLINE seat find_seat(int lane)
{
    return (seat){.down = (lane & 1) | (lane >> 2 & 6), .along = lane >> 1 & 3};
}

INLINE int across_row(seat s, int i)
{
    return s.first_row + i / 4 * 32 + s.down * 4 + i % 4;
}

INLINE int across_column(seat s, int j)
{
    return s.first_column + j / 4 * 16 + s.along * 4 + j % 4;
}

typedef struct stream_state {
    stream from;
    local slot *tile;
    vec loaded[STREAM_SHARE];
} stream_state;

INLINE void begin_stream(stream_state *state, stream from, seat s, local slot *memory, int stage)
{
    state->from = from;
    state->tile = memory;
}

INLINE void load_stream(stream_state *state, int stage)
{
    const stream *from = &state->from;
    const int vector = min(SLOT_OF(STREAM_SLOTS), from->last_vector);
    UNROLLED (int turn = 0; turn < STREAM_SHARE; turn++) {
        const int line = min(stage * STAGE_TERMS + LINE_OF(turn, STREAM_SLOTS), from->last_line);
        state->loaded[turn] =
            load_vec(ACROSS ? DTYPE : REAL_TYPE, from->start, line * (index_t)from->pitch + vector);
    }
}

INLINE void store_stream(const stream_state *state)
{
    UNROLLED (int turn = 0; turn < STREAM_SHARE; turn++)
        if (WITHIN(turn, STAGE_TERMS, STREAM_SLOTS))
            state->tile[turn * THREADS + get_local_id(0)] = state->loaded[turn];
}

INLINE void multiply_step(sums *own, seat s, local const slot *tile, stream_state *state, int stage,
                          int step)
{
    local const slot *own_rows =
        tile + step * VEC * ROW_SLOTS + s.first_row / VEC + (ACROSS ? s.down : s.down ^ step);
    local const slot *own_columns =
        state->tile + step * VEC * STREAM_SLOTS + across_column(s, 0) / VEC;
    UNROLLED (int term = 0; term < VEC; term++) {
        slot rows[OWN_ROWS / 4], columns[OWN_RUNS];
        UNROLLED (int i = 0; i < OWN_ROWS / 4; i++)
            rows[i] = own_rows[term * ROW_SLOTS + 8 * i];
        UNROLLED (int run = 0; run < OWN_RUNS; run++)
            columns[run] = own_columns[term * STREAM_SLOTS + 4 * run];
        /* Back and forth, so that each multiply-add shares a factor with the one before. */
        UNROLLED (int i = 0; i < OWN_ROWS; i++)
            UNROLLED (int turn = 0; turn < OWN_COLUMNS; turn++) {
                const int j = i % 2 ? OWN_COLUMNS - 1 - turn : turn;
                own->at[i][j] += ELEMENT(rows[i / 4], i % 4) * ELEMENT(columns[j / 4], j % 4);
            }
    }
}

#endif
