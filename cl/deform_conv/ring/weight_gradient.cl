/* The weights' gradient on warpgroups: transposed sampled rows times the gradient of the output. */
#define OVER_ROWS 1
#include "deform_conv/ring/ring.cl"

typedef struct product {
    samples a;
    global const uint4 *grad_output;
    int pitch;
    global float *partials;
    bool add;
} product;

#define B_ARRIVALS PRODUCERS
/* Sums move to memory before their rounding errors add up. */
#define K_BLOCKS_PER_RUN (16384 / TILE_K)
#include "deform_conv/ring/roles.cl"

/* B is a block for every 64 outputs. Each row has two lines in A, whose producers copy alternate
 * blocks of it. */
INLINE void start_b(const product *p, tile_place t, local ring *r, int step, local stage *to,
                    local ulong *signal)
{
    const int vectors = p->a.tiles->output_vectors;
    const int first = t.first_column / VEC + FIRST_LINE / TILE_K * LINE_VECTORS + OWN_VECTOR;
    global const uint4 *gradients = p->grad_output + (t.group * vectors + first);
    UNROLLED (int round = 0; round < ROUNDS; round++) {
        const int position = OF_ROUND(plan_of(r, step)->positions, round);
        UNROLLED (int block = 0; block < TILE_N / 64; block += 2)
            copy_vector(to->b + block * BLOCK_VECTORS + place_of_round(round),
                        gradients + position * p->pitch + block * LINE_VECTORS,
                        position >= 0 && first + block * LINE_VECTORS < vectors);
    }
    arrive_after_vectors(signal);
}

INLINE void begin_sums(const product *p, tile_place t, sums *own)
{
    *own = (sums){{0}};
}

/* A load would make each add wait for memory, as the sums leave no registers to load ahead in. */
INLINE void add_without_waiting(global float *to, float value)
{
#if PTX
    __asm__ __volatile__("red.global.add.f32 [%0], %1;" ::"l"(to), "f"(value) : "memory");
#else
    *to += value;
#endif
}

/* No other work-item touches these places, so the order of the adds is fixed. */
INLINE void write_sums(global float *first, int pitch, const sums *own, bool add)
{
    WARP_LOOP (int j = 0; j < SUM_COLUMNS; j++) {
        global float *line = first + (j / 2 * 8 + j % 2) * pitch;
        UNROLLED (int i = 0; i < SUM_ROWS; i++)
            if (add)
                add_without_waiting(line + (sum_row(i) - sum_row(0)), SUM(own, i, j));
            else
                line[sum_row(i) - sum_row(0)] = SUM(own, i, j);
    }
}

/* Partial sums are [split][group][output][term], padded to whole tiles. */
INLINE void save_sums(const product *p, tile_place t, const sums *own, bool is_first_run)
{
    const cldf_conv_tiles *tiles = p->a.tiles;
    const int pitch = opaque(tiles->row_tiles.value * TILE_M);
    const int first_line =
        (t.split * tiles->groups.value + t.group) * tiles->column_tiles.value * TILE_N;
    global float *first =
        p->partials + ((first_line + t.first_column + FIRST_COLUMN + 2 * ALONG) * pitch +
                       t.first_row + sum_row(0));
    if (is_first_run && !p->add)
        write_sums(first, pitch, own, false);
    else
        write_sums(first, pitch, own, true);
}

/* As the kernel of tiled/weight_gradient.cl. */
kernel GROUP_OF(THREADS) void weight_gradient(POINT_PARAMS, CONST_BUFFER(image),
                                              cldf_image_strides layout, CONST_BUFFER(grad_output),
                                              int pitch, cldf_conv_tiles tiles, int rows,
                                              BUFFER(partials), int add)
{
    local uint4 memory[RING_VECTORS];
    const product p = {
        {OPEN_POINTS, VECTORS(global const uint4, OPEN(image)), &layout, &tiles, rows},
        VECTORS(global const uint4, OPEN(grad_output)),
        pitch,
        (global float *)OPEN(partials),
        add};
    multiply(&p, ring_in(memory));
}
