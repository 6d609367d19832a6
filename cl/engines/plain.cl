/* The engine for every device: register tiles of reals in plain OpenCL, at any sub-group size. Its
 * warp is only an arrangement that suits local memory. engines/engine.cl states the contract.
 *
 * In a product VEC is 4, and a step is four k. B passes through a tile of local memory. */
#ifndef ENGINES_PLAIN_CL
#define ENGINES_PLAIN_CL

/* Packed B is an ordinary matrix of reals. */
#define PACKED_TYPE REAL_TYPE
#define PACKED_K 1

INLINE b_element packed_element(int vector, int i)
{
    return (b_element){0, vector * VEC + i};
}

#ifdef TILE_M
typedef vec tile_vector;

#define TILE_KERNEL GROUP_OF(THREADS)
#define DOUBLE_BUFFERED 0 /* Multiply-adds leave no issue slots in which to produce a tile. */
#define K_STEPS K_VECTORS
#ifdef __AMDGCN__ /* Its compiler loads all unrolled steps at once, and runs out of registers. */
#define STEP_LOOP _Pragma("unroll 2") for
#else
#define STEP_LOOP _Pragma("unroll 4") for
#endif
#define LONGEST_K 4096
#define COPY_SUMS                                                                                  \
    1 /* In a store's aligned registers they would share banks with their factors.                 \
       */

/* Both tiles are always [k][row or column], because compilers then find registers for the
 * multiply-adds that do not share a bank. */
#define M_VECTORS (TILE_M / VEC)
#define N_VECTORS (TILE_N / VEC)
#define A_TILE_VECTORS (TILE_K * M_VECTORS)
#define ENGINE_VECTORS (TILE_K * N_VECTORS)
#define B_ROUNDS ROUNDS(TILE_K, N_VECTORS)

STATIC_ASSERT(VEC == 4 && LANES_M == 8 && LANES_N == 4, the_shape_of_a_step);
STATIC_ASSERT(WARP_M % 32 == 0 && WARP_N % 16 == 0, lanes_read_whole_vectors);
STATIC_ASSERT(THREADS % N_VECTORS == 0, a_round_fills_whole_lines_of_b);

/* Neighbours differ in row, and next neighbours in column. Local memory then serves both tiles'
 * reads with broadcasts. */
INLINE int2 lane_in_grid(int lane)
{
    return (int2)((lane & 1) | (lane >> 2 & 6), lane >> 1 & 3);
}

#if A_LAYOUT == K_MAJOR
#define B_TYPE PACKED_TYPE
/* Each step has the vectors of 32 rows in another order, which spreads stores over the banks. */
#define SWIZZLE(vector, step) ((vector) ^ (step))
STATIC_ASSERT(K_STEPS <= 8, the_swizzle_stays_within_32_rows);

/* One load reads four lines, and dealing out each 32 rows makes those a lane's own. */
INLINE int row_of_line(int line)
{
    return (line & ~31) | (line & 3) << 3 | (line >> 2 & 7);
}

INLINE void store_a(local tile_vector *tile, int line, int at, vec value)
{
    local tile_vector *rows =
        tile + at * VEC * M_VECTORS + line / 32 * 8 + SWIZZLE(line / 4 % 8, at);
    UNROLLED (int k = 0; k < VEC; k++)
        ((local real *)(rows + k * M_VECTORS))[line % 4] = ELEMENT(value, k);
}
#else
#define B_TYPE DTYPE
#define SWIZZLE(vector, step) (vector)
#define ROW_RUN 4

INLINE int sum_row(lane_place me, int i)
{
    return me.first_row + i / 4 * 32 + me.down * 4 + i % 4;
}

INLINE int sum_column(lane_place me, int j)
{
    return me.first_column + j / 4 * 16 + me.along * 4 + j % 4;
}

INLINE void store_a(local tile_vector *tile, int line, int at, vec value)
{
    tile[line * M_VECTORS + at] = value;
}
#endif

INLINE void store_raw_a(local tile_vector *tile, int line, int at, stored_vec value)
{
    store_a(tile, line, at, unpack(value));
}

typedef struct b_reader {
    b_matrix from;
    vec loaded[B_ROUNDS];
} b_reader;

INLINE void begin_b(b_reader *b, b_matrix from, lane_place me, int k_block)
{
    b->from = from;
}

INLINE void load_b(b_reader *b, int k_block)
{
    const b_matrix *from = &b->from;
    const int vector = min(OWN_COLUMN(N_VECTORS), from->last_vector);
    UNROLLED (int r = 0; r < B_ROUNDS; r++) {
        const int line = min(k_block * TILE_K + OWN_LINE(r, N_VECTORS), from->last_line);
        b->loaded[r] = load_vec(B_TYPE, from->start, line * (index_t)from->pitch + vector);
    }
}

INLINE void store_b(const b_reader *b, lane_place me)
{
    local tile_vector *b_tile = me.engine_memory;
    UNROLLED (int r = 0; r < B_ROUNDS; r++)
        if (HAS_ITEM(r, TILE_K, N_VECTORS))
            b_tile[r * THREADS + get_local_id(0)] = b->loaded[r];
}

INLINE void multiply_step(sums *own, lane_place me, local const tile_vector *tile, b_reader *b,
                          int k_block, int step)
{
    local const tile_vector *b_tile = me.engine_memory;
    local const tile_vector *own_a =
        tile + step * VEC * M_VECTORS + me.first_row / VEC + SWIZZLE(me.down, step);
    local const tile_vector *own_b =
        b_tile + step * VEC * N_VECTORS + (me.first_column + me.along * 4) / VEC;
    UNROLLED (int k = 0; k < VEC; k++) {
        vec rows[SUM_ROWS / 4], columns[SUM_COLUMNS / 4];
        UNROLLED (int i = 0; i < SUM_ROWS / 4; i++)
            rows[i] = own_a[k * M_VECTORS + LANES_M * i];
        UNROLLED (int j = 0; j < SUM_COLUMNS / 4; j++)
            columns[j] = own_b[k * N_VECTORS + LANES_N * j];
        /* Back and forth, so that each multiply-add shares a factor with the one before. */
        UNROLLED (int i = 0; i < SUM_ROWS; i++)
            UNROLLED (int n = 0; n < SUM_COLUMNS; n++) {
                const int j = i % 2 ? SUM_COLUMNS - 1 - n : n;
                own->at[i][j] += ELEMENT(rows[i / 4], i % 4) * ELEMENT(columns[j / 4], j % 4);
            }
    }
}
#endif

#endif
