/* The weights' gradient with producers and consumers: transposed sampled rows times the gradient
 * of the output.
 *
 * B_IN_PLANES: 1 if that gradient has a plane for each channel, of whole vectors of 16-bit data.
 * Rows are then in row-major order. */
#define OVER_ROWS 1
#include "deform_conv/ring/ring.cl"

typedef struct product {
    samples a;
    global const uint4 *grad_output;
    int pitch, image_pitch; /* Vectors. With planes, the first is that of the channels. */
    global float *partials;
    bool add;
} product;

#define B_ARRIVALS PRODUCERS
/* Sums move to memory before their rounding errors add up. */
#define K_BLOCKS_PER_RUN (16384 / TILE_K)
#include "deform_conv/ring/roles.cl"

#if B_IN_PLANES
/* B has a line for each output. */
INLINE void start_b(const product *p, tile_place t, int k_block, const lane_places *me,
                    local const plan *planned, local stage *to, local ulong *signal)
{
    const int row = k_block * TILE_K + OWN_VECTOR * VEC, first = t.first_column + me->line;
    int image = row;
    const uint position = peel(&image, p->a.all.g->rows);
    const int start = (t.group * p->a.tiles->outputs + first) * p->pitch;
    global const uint4 *gradients =
        p->grad_output + opaque(start + image * p->image_pitch + position / VEC);
    const int outputs = row < p->a.rows ? p->a.tiles->outputs - first : 0;
    UNROLLED (int round = 0; round < ROUNDS; round++)
        UNROLLED (int line = 0; line < TILE_N; line += A_LINES)
            if (TILE_N >= A_LINES || FIRST_LINE < TILE_N)
                copy_vector(place_of_round(to->b, me, round) + line * LINE_VECTORS,
                            gradients + (line + 4 * round) * p->pitch, line + 4 * round < outputs);
    arrive_after_vectors(signal);
}
#else
/* B is a block for every TILE_K outputs. Each row has a line in A for each of the tile's slabs, and
 * the producers of those lines take turns at its blocks. */
INLINE void start_b(const product *p, tile_place t, int k_block, const lane_places *me,
                    local const plan *planned, local stage *to, local ulong *signal)
{
    const int vectors = p->a.tiles->output_vectors;
    const int first = t.first_column / VEC + FIRST_LINE / TILE_K * LINE_VECTORS + OWN_VECTOR;
    const int start = t.group * vectors + first;
    int positions[ROUNDS];
    UNROLLED (int round = 0; round < ROUNDS; round++)
        positions[round] = OF_ROUND(planned->positions, me, round);
    UNROLLED (int round = 0; round < ROUNDS; round++) {
        const int position = positions[round];
        global const uint4 *gradients = p->grad_output + opaque(start + position * p->pitch);
        local uint4 *place = TRANSPOSES_A ? to->b + for_fragments(line_of_round(round), OWN_VECTOR)
                                          : place_of_round(to->b, me, round);
        UNROLLED (int block = 0; block < TILE_N / TILE_K; block += TILE_M / TILE_K)
            if (TILE_N >= TILE_M || FIRST_LINE < TILE_N)
                copy_vector(place + block * BLOCK_VECTORS, gradients + block * LINE_VECTORS,
                            position >= 0 && first + block * LINE_VECTORS < vectors);
    }
    arrive_after_vectors(signal);
}
#endif

INLINE void begin_sums(const product *p, tile_place t, sums *own)
{
    *own = (sums){{0}};
}

#if TRANSPOSES_A
/* The sums' rows are outputs, and a lane has two neighbours. Their columns are A's transposed
 * lines, which give it 8 adjacent terms of each slab. */
INLINE void write_sums(global float *tile, int pitch, int terms, const sums *own, bool add)
{
    global float *first = tile + (FIRST_ROW + 2 * DOWN) * pitch + 8 * ALONG;
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++)
        WARP_LOOP (int run = 0; run < SUM_COLUMNS / 4; run++) {
            const int j = run / 2 * 8 + run % 2;
            global float4 *to =
                VECTORS(global float4, first + i * pitch) + run / 2 * LINE_VECTORS + run % 2;
            const float4 value = (float4)(SUM(own, i, j), SUM(own, i, j + 2), SUM(own, i, j + 4),
                                          SUM(own, i, j + 6));
            *to = add ? *to + value : value;
        }
}
#else
/* A load would make each add wait for memory, as the sums leave no registers to load ahead in. */
INLINE void add_without_waiting(global float *to, float value)
{
#if PTX
    __asm__ __volatile__("red.global.add.f32 [%0], %1;" ::"l"(to), "f"(value) : "memory");
#else
    *to += value;
#endif
}

#define SLAB_SUM_ROWS MIN(SUM_ROWS, 2 * TILE_K / FRAGMENT_ROWS)

/* No other work-item touches these places, so the order of the adds is fixed. */
INLINE void write_sums(global float *tile, int pitch, int terms, const sums *own, bool add)
{
    global float *first = tile + (FIRST_COLUMN + 2 * ALONG) * pitch + sum_row(0);
    UNROLLED (int slab = 0; slab < SUM_ROWS; slab += SLAB_SUM_ROWS)
        if (sum_row(slab) < terms)
            WARP_LOOP (int j = 0; j < SUM_COLUMNS; j++) {
                global float *line = first + (j / 2 * 8 + j % 2) * pitch;
                UNROLLED (int i = slab; i < slab + SLAB_SUM_ROWS; i++)
                    if (add)
                        add_without_waiting(line + (sum_row(i) - sum_row(0)), SUM(own, i, j));
                    else
                        line[sum_row(i) - sum_row(0)] = SUM(own, i, j);
            }
}
#endif

/* Partial sums are [split][group][output][term], padded to whole tiles. The terms of 16-bit
 * data end with the last slab. */
INLINE void save_sums(const product *p, tile_place t, const sums *own, bool is_first_run)
{
    const cldf_conv_tiles *tiles = p->a.tiles;
    const int pitch = opaque(SHORT_DATA ? tiles->slabs * TILE_K : tiles->row_tiles.value * TILE_M);
    const int first_line =
        (t.split * tiles->groups.value + t.group) * tiles->column_tiles.value * TILE_N;
    global float *tile = p->partials + ((first_line + t.first_column) * pitch + t.first_row);
    if (is_first_run && !p->add)
        write_sums(tile, pitch, pitch - t.first_row, own, false);
    else
        write_sums(tile, pitch, pitch - t.first_row, own, true);
}

/* As the kernel of tiled/weight_gradient.cl. */
kernel GROUP_OF(THREADS) void weight_gradient(POINT_PARAMS, CONST_BUFFER(image),
                                              cldf_image_strides layout, CONST_BUFFER(grad_output),
                                              int pitch, int image_pitch, cldf_conv_tiles tiles,
                                              int rows, BUFFER(partials), int add)
{
    DECLARE_MEMORY(memory, sampled_ring);
    const product p = {
        {OPEN_POINTS, VECTORS(global const stored_vec, OPEN(image)), &layout, &tiles, rows},
        VECTORS(global const uint4, OPEN(grad_output)),
        pitch,
        image_pitch,
        (global float *)OPEN(partials),
        add};
    multiply(&p, ring_in(memory));
}
