/* All data gradients of f32 in one kernel, as tiled/fused_scatter.cl makes them, but with the
 * product and the atomic adds running side by side. There are three roles, of which the host
 * counts the first and the last as PRODUCERS:
 *
 *   copiers ── ring ──► consumers ── a tile of the columns' gradient ──► scatterers
 *
 * The lines of A are the output's gradient. */
#define OVER_ROWS 0
#include "deform_conv/ring/consumer.cl"
#include "deform_conv/ring/scatterer.cl"

STATIC_ASSERT(PRODUCERS == 2 * SCATTERERS && !SHORT_DATA, half_of_the_producers_scatter);

#define COPIERS SCATTERERS
#define COPIER SCATTERER
#define COPY_ROUNDS (TILE_M * LINE_VECTORS / COPIERS)

/* Each warp of scatterers takes the rows of two of consumers, and has signals of its own. */
typedef struct shared_memory {
    ring r;
    float4 tile[TILE_M * ROW_VECTORS];
    sample_entry entries[TILE_M];
    ulong written[SCATTERERS / 32], read[SCATTERERS / 32];
} shared_memory;

typedef struct operands {
    global const uint4 *grad_output, *packed;
    int pitch;
} operands;

/* ---- Copiers ---- */

INLINE int line_of_copy(int round)
{
    return COPIER / LINE_VECTORS + round * (COPIERS / LINE_VECTORS);
}

/* Rows past the last repeat it. */
INLINE void find_lines(int origins[COPY_ROUNDS], const scatter *s, operands from, tile_place t)
{
    UNROLLED (int round = 0; round < COPY_ROUNDS; round++) {
        const pixel p = pixel_of_row(s->all.g, min(t.first_row + line_of_copy(round), s->rows - 1));
        origins[round] =
            opaque(flat_index(s->all.g, p) * from.pitch + t.group * s->tiles->output_vectors);
    }
}

INLINE void copy_stage(const int origins[COPY_ROUNDS], const scatter *s, operands from,
                       tile_place t, int step, local stage *to, local ulong *signal)
{
    const cldf_conv_tiles *tiles = s->tiles;
    const int column =
        (t.group * tiles->k_blocks + step) * tiles->column_tiles.value * TILE_N + t.first_column;
    if (COPIER == 0)
        copy_in_bulk(to->b, from.packed + column * (PLANES * LINE_VECTORS),
                     TILE_N * PLANES * LINE_VECTORS, signal);
    const int vector = step * LINE_VECTORS + MEMBER;
    UNROLLED (int round = 0; round < COPY_ROUNDS; round++)
        copy_vector(to->a + swizzled(line_of_copy(0), MEMBER) + round * COPIERS,
                    from.grad_output + (origins[round] + vector), vector < tiles->output_vectors);
    arrive_after_vectors(signal);
}

/* ---- Consumers ---- */

/* The order of the packed columns makes each VEC of a lane's sums adjacent terms. */
INLINE void write_tile(local float4 *tile, const sums *own)
{
    UNROLLED (int i = 0; i < SUM_ROWS; i++)
        UNROLLED (int v = 0; v < SUM_COLUMNS / VEC; v++)
            tile[gradient_place(sum_row(0), v % 2 * 4 + ALONG) + 8 * i * ROW_VECTORS + v / 2 * 8] =
                (float4)(SUM(own, i, 4 * v), SUM(own, i, 4 * v + 1), SUM(own, i, 4 * v + 2),
                         SUM(own, i, 4 * v + 3));
}

/* ---- Scatterers ---- */

INLINE void meet_warp(void)
{
    if (PTX)
        pin_loads();
    else
        barrier(CLK_LOCAL_MEM_FENCE);
}

/* `loaded` holds the offsets of the tile's first slab, and then those of the next tile's. */
INLINE void scatter_tile(const scatter *s, local shared_memory *m, tile_place t, int number,
                         int parity, point *loaded)
{
    const int slabs = min(TILE_SLABS, s->tiles->slabs - first_slab(t));
    ROLLED (int slab = 0; slab < slabs; slab++) {
        const located l = plan_sample(s, t, first_slab(t) + slab, *loaded, m->entries);
        meet_warp();
        slab_corners corners[ROUNDS_AHEAD];
        UNROLLED (int round = 0; round < ROUNDS_AHEAD; round++)
            corners[round] = load_round(s, m->entries, round);
        const bool is_last = slab == slabs - 1;
        const tile_place next =
            tile_numbered(s->tiles, number + (is_last ? get_num_groups(0) : 0), false);
        *loaded = request_sample(s, next, first_slab(next) + (is_last ? 0 : slab + 1));
#if PTX
        await_phase(&m->written[SCATTERER / 32], parity);
#endif
        WARP_LOOP (int round = 0; round < SCATTER_ROUNDS; round++)
            scatter_round(s, m->entries, m->tile, slab * SLAB_VECTORS, round,
                          &corners[round % ROUNDS_AHEAD], model_of(&m->r));
#if PTX
        if (is_last)
            arrive_as_warp(&m->read[SCATTERER / 32]);
#endif
        meet_warp();
        t.first_row = opaque(t.first_row);
        finish_sample(s, t, first_slab(t) + slab, &l, m->entries);
        meet_warp();
    }
}

INLINE point request_first_sample(const scatter *s)
{
    const tile_place t = tile_numbered(s->tiles, get_group_id(0), false);
    return request_sample(s, t, first_slab(t));
}

#if PTX
#define COPIER_REGISTERS 32
#define SCATTERER_REGISTERS (512 - COPIER_REGISTERS - 2 * CONSUMER_REGISTERS)

INLINE void copy_all(const scatter *s, operands from, local ring *r)
{
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(s->tiles, &number, &t);) {
        int origins[COPY_ROUNDS];
        find_lines(origins, s, from, t);
        ROLLED (int step = 0; step < s->tiles->k_blocks; step++) {
            await_phase(&r->emptied[at.stage], at.lap ^ 1);
            copy_stage(origins, s, from, t, step, &r->stages[at.stage], &r->filled[at.stage]);
            advance(&at);
        }
    }
}

INLINE void multiply_all(const scatter *s, local shared_memory *m)
{
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1, parity = 0; next_tile(s->tiles, &number, &t); parity ^= 1) {
        sums own = {{0}};
        ROLLED (int left = s->tiles->k_blocks; left > 0; left--)
            consume_stage(&own, &m->r, &at, own_consumer(&m->r));
        await_phase(&m->read[CONSUMER_WARP / 2], parity ^ 1);
        write_tile(m->tile, &own);
        arrive_as_warp(&m->written[CONSUMER_WARP / 2]);
    }
}

INLINE void scatter_all(const scatter *s, local shared_memory *m)
{
    point loaded = request_first_sample(s);
    tile_place t;
    for (int number = -1, parity = 0; next_tile(s->tiles, &number, &t); parity ^= 1)
        scatter_tile(s, m, t, number, parity, &loaded);
}

INLINE void run_roles(const scatter *s, operands from, local shared_memory *m)
{
    target_warpgroups();
    if (get_local_id(0) < SCATTERERS / 32) {
        init_signal(&m->written[get_local_id(0)], 2);
        init_signal(&m->read[get_local_id(0)], 1);
    }
    open_ring(&m->r, COPIERS + 1);
    if (get_local_id(0) < SCATTERERS) {
        RAISE_REGISTERS(SCATTERER_REGISTERS);
        scatter_all(s, m);
    } else if (get_local_id(0) < PRODUCERS) {
        LOWER_REGISTERS(COPIER_REGISTERS);
        copy_all(s, from, &m->r);
    } else {
        RAISE_REGISTERS(CONSUMER_REGISTERS);
        multiply_all(s, m);
    }
}
#else
/* In the model the first work-items have all the roles, which take turns. */
INLINE void run_roles(const scatter *s, operands from, local shared_memory *m)
{
    point loaded = request_first_sample(s);
    cursor at = {0, 0};
    tile_place t;
    for (int number = -1; next_tile(s->tiles, &number, &t);) {
        int origins[COPY_ROUNDS];
        find_lines(origins, s, from, t);
        sums own = {{0}};
        ROLLED (int step = 0; step < s->tiles->k_blocks; step++) {
            if (get_local_id(0) < COPIERS)
                copy_stage(origins, s, from, t, step, &m->r.stages[at.stage], 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            multiply_stage(&own, &m->r.stages[at.stage], own_consumer(&m->r));
            advance(&at);
        }
        write_tile(m->tile, &own);
        scatter_tile(s, m, t, number, 0, &loaded);
    }
}
#endif

/* As the kernel of tiled/fused_scatter.cl, but for any number of work-groups. */
kernel GROUP_OF(THREADS) void fused_scatter(POINT_PARAMS, CONST_BUFFER(grad_output), int pitch,
                                            CONST_BUFFER(packed), cldf_conv_tiles tiles,
                                            cldf_rows rows, CONST_BUFFER(image),
                                            cldf_image_strides layout, BUFFER(input_sums),
                                            int wants_input, SLOPE_PARAMS, BUFFER(slope_sums))
{
    DECLARE_MEMORY(memory, shared_memory);
    const scatter s = {OPEN_POINTS, &tiles,
                       rows.count,  VECTORS(global const float4, OPEN(image)),
                       &layout,     VECTORS(global float4, OPEN(input_sums)),
                       wants_input, wants_offsets || wants_masks,
                       OPEN_SLOPES, OPEN(slope_sums)};
    const operands from = {VECTORS(global const uint4, OPEN(grad_output)),
                           VECTORS(global const uint4, OPEN(packed)), pitch};
    run_roles(&s, from, (local shared_memory *)ring_in(memory));
}
