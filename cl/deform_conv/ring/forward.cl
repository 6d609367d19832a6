/* The forward pass with producers and consumers: sampled rows times packed weights. */
#define OVER_ROWS 0
#include "deform_conv/ring/ring.cl"
#include "deform_conv/tiled/output.cl"

typedef struct product {
    samples a;
    global const uint4 *packed;
    global char *partials;
    epilogue end;
    const cldf_image_strides *output_layout;
    bool whole_vectors;
} product;

#define B_ARRIVALS (STAGES_B * FOLDS)
#define K_BLOCKS_PER_RUN INT_MAX
#include "deform_conv/ring/roles.cl"

INLINE int packed_columns(const product *p)
{
    return p->a.tiles->column_tiles.value * TILE_N;
}

/* The first column of one of a tile's k-blocks, were all slabs side by side. */
INLINE int packed_column(const product *p, tile_place t, int k_block)
{
    return (t.group * p->a.tiles->k_blocks + k_block) * FOLDS * packed_columns(p);
}

INLINE void start_b(const product *p, tile_place t, int k_block, const lane_places *me,
                    local const plan *planned, local stage *to, local ulong *signal)
{
#if STAGES_B
    const int column = packed_column(p, t, k_block) + t.first_column;
    if (PRODUCER == 0)
        UNROLLED (int fold = 0; fold < FOLDS; fold++)
            copy_in_bulk(to->b + fold * TILE_N * LINE_VECTORS,
                         p->packed + (column + fold * packed_columns(p)) * (PLANES * LINE_VECTORS),
                         TILE_N * PLANES * LINE_VECTORS, signal);
#endif
}

/* The order of the packed columns makes each VEC of a lane's sums adjacent outputs. */
#define SUM_VECTORS (SUM_COLUMNS / VEC)

INLINE int sum_vector(tile_place t, int v)
{
    return (t.first_column + FIRST_COLUMN) / VEC + 4 * v + ALONG;
}

INLINE int row_of_sums(tile_place t, int i)
{
    return t.first_row + row_of_line(sum_row(0)) + i / 2 * FRAGMENT_ROWS + i % 2;
}

INLINE vec vector_of_sums(const sums *own, int i, int v)
{
    vec value;
    UNROLLED (int e = 0; e < VEC; e++)
        ELEMENT(value, e) = SUM(own, i, v * VEC + e);
    return value;
}

INLINE void set_sums(sums *own, int i, int v, vec value)
{
    UNROLLED (int e = 0; e < VEC; e++)
        SUM(own, i, v * VEC + e) = ELEMENT(value, e);
}

#if RESIDUAL
INLINE void add_residuals(const product *p, tile_place t, sums *own)
{
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++) {
        const int row = min(row_of_sums(t, i), p->a.rows - 1);
        const int origin =
            output_origin(&p->end.residual_layout, pixel_of_row(p->a.all.g, row), t.group);
        WARP_LOOP (int v = 0; v < SUM_VECTORS; v++)
            set_sums(own, i, v,
                     vector_of_sums(own, i, v) +
                         load_residuals(p->end, origin, p->a.tiles->outputs, sum_vector(t, v)));
    }
}
#endif

/* Whole sums start from the bias and the residual, which load while the first stage fills. */
INLINE void begin_sums(const product *p, tile_place t, sums *own)
{
    *own = (sums){{0}};
#if !STAGES_B
    begin_b(own, p->packed + packed_column(p, t, t.first_k_block) * LINE_VECTORS, t.first_column,
            packed_columns(p), steps_of(t));
#endif
    if (p->end.has_bias && p->a.tiles->splits.value == 1)
        WARP_LOOP (int v = 0; v < SUM_VECTORS; v++) {
            vec biases = load_biases(p->end, p->a.tiles->outputs, t.group, sum_vector(t, v));
            UNROLLED (int e = 0; e < VEC; e++)
                UNROLLED (int i = 0; i < SUM_ROWS; i++)
                    SUM(own, i, v * VEC + e) = ELEMENT(biases, e);
        }
#if RESIDUAL
    if (p->a.tiles->splits.value == 1)
        add_residuals(p, t, own);
#endif
}

/* Each way to save the sums hides its first vector. The compiler would otherwise work out the
 * addresses of them all ahead of the choice, and spill them. */
INLINE void save_partial_sums(const product *p, tile_place t, const sums *own)
{
    const int first = opaque(sum_vector(t, 0));
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++) {
        const int row = row_of_sums(t, i);
        const int origin = partial_at(p->a.tiles, p->a.rows, t.split, row, t.group);
        WARP_LOOP (int v = 0; v < SUM_VECTORS; v++)
            if (row < p->a.rows && first + 4 * v < p->a.tiles->output_vectors)
                store_partial(p->partials, p->a.tiles, origin, first + 4 * v,
                              vector_of_sums(own, i, v));
    }
}

INLINE int origin_of_row(const product *p, tile_place t, int row)
{
    return output_origin(p->output_layout, pixel_of_row(p->a.all.g, row), t.group);
}

INLINE void save_row(const product *p, tile_place t, const sums *own, int i, int origin,
                     bool whole_vectors)
{
    const int first = opaque(sum_vector(t, 0));
    if (row_of_sums(t, i) < p->a.rows)
        WARP_LOOP (int v = 0; v < SUM_VECTORS; v++)
            store_channels(p->end, origin, p->output_layout->channel, whole_vectors,
                           p->a.tiles->outputs, first + 4 * v, vector_of_sums(own, i, v));
}

/* Rows i and i + 1 of a lane, where each channel has them side by side. */
INLINE void save_neighbours(const product *p, tile_place t, const sums *own, int i, int origin)
{
    const int first = opaque(sum_vector(t, 0)) * VEC, stride = p->output_layout->channel;
    const int start = opaque(origin + first * stride), left = opaque(p->a.tiles->outputs - first);
    WARP_LOOP (int j = 0; j < SUM_COLUMNS; j++) {
        const int channel = j / VEC * 4 * VEC + j % VEC;
        if (channel < left)
            store_output_pair(p->end, start + channel * stride, SUM(own, i, j), SUM(own, i + 1, j));
    }
}

INLINE void save_two_rows(const product *p, tile_place t, const sums *own, int i)
{
    const int row = opaque(row_of_sums(t, i));
    const int origins[] = {origin_of_row(p, t, row), origin_of_row(p, t, row + 1)};
    if (row + 1 < p->a.rows && origins[1] == origins[0] + 1 && p->output_layout->channel % 2 == 0 &&
        starts_output_pair(p->end, origins[0]))
        save_neighbours(p, t, own, i, origins[0]);
    else
        WARP_LOOP (int r = 0; r < 2; r++)
            save_row(p, t, own, i + r, origins[r], false);
}

INLINE void save_sums(const product *p, tile_place t, const sums *own, bool is_first_run)
{
    if (p->a.tiles->splits.value > 1) {
        save_partial_sums(p, t, own);
        return;
    }
#if ACTIVATION
    sums activated = *own;
    WARP_LOOP (int i = 0; i < SUM_ROWS; i++)
        WARP_LOOP (int v = 0; v < SUM_VECTORS; v++)
            set_sums(&activated, i, v, activate(p->end, vector_of_sums(own, i, v)));
    own = &activated;
#endif
    if (p->whole_vectors)
        WARP_LOOP (int i = 0; i < SUM_ROWS; i++)
            save_row(p, t, own, i, origin_of_row(p, t, opaque(row_of_sums(t, i))), true);
    else
        WARP_LOOP (int i = 0; i < SUM_ROWS; i += 2)
            save_two_rows(p, t, own, i);
}

/* As the kernel of tiled/forward.cl, but for any number of work-groups. */
kernel GROUP_OF(THREADS) void forward(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                                      CONST_BUFFER(packed), cldf_conv_tiles tiles, int rows,
                                      BUFFER(partials), OUTPUT_PARAMS)
{
    DECLARE_MEMORY(memory, sampled_ring);
    const product p = {
        {OPEN_POINTS, VECTORS(global const stored_vec, OPEN(image)), &layout, &tiles, rows},
        VECTORS(global const uint4, OPEN(packed)),
        OPEN(partials),
        OPEN_EPILOGUE,
        &output_layout,
        whole_vectors};
    multiply(&p, ring_in(memory));
}
