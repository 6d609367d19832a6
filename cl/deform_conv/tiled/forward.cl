/* The forward pass as one product per weight group: sampled rows times packed weights. */
#define ACROSS 0
#include "deform_conv/tiled/sample_producer.cl"

/* The output may have any strides, in elements. With `whole_vectors` each run is one store. */
#define OUTPUT_PARAMS                                                                              \
    BUFFER(output), cldf_image_strides output_layout, int whole_vectors, CONST_BUFFER(bias),       \
        long bias_stride, int has_bias

INLINE vec load_bias(global const char *bias, index_t stride, int outputs, int group, int vector)
{
    vec value;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(value, i) =
            load_real(DTYPE, bias, (group * outputs + min(vector * VEC + i, outputs - 1)) * stride);
    return value;
}

INLINE index_t output_origin(const cldf_image_strides *layout, pixel p, int group)
{
    index_t at = p.image * (index_t)layout->image + group * (index_t)layout->group;
    UNROLLED (int a = 0; a < RANK; a++)
        at += p.out[a] * (index_t)layout->axis[AXIS(a)];
    return at;
}

INLINE void store_run(global char *output, index_t origin, index_t stride, bool whole_vectors,
                      int outputs, int vector, vec value)
{
    if (whole_vectors) {
        if (vector * VEC < outputs)
            store_vec(DTYPE, output, origin / VEC + vector, value);
        return;
    }
    UNROLLED (int i = 0; i < VEC; i++)
        if (vector * VEC + i < outputs)
            store_real(DTYPE, output, origin + (vector * VEC + i) * stride, ELEMENT(value, i));
}

/* Partial sums are [split][row][group][vector]. */
INLINE index_t partial_at(const cldf_conv_tiles *tiles, int rows, int split, int row, int group)
{
    return ((split * (index_t)rows + row) * tiles->groups.value + group) * tiles->output_vectors;
}

/* One work-group computes TILE_M rows by TILE_N outputs, over its split of the terms. With more
 * than one split it leaves partial sums for finish_forward. */
kernel TILE_GROUP void forward(POINT_PARAMS, CONST_BUFFER(image), cldf_image_strides layout,
                               CONST_BUFFER(packed), cldf_conv_tiles tiles, int rows,
                               BUFFER(partials), OUTPUT_PARAMS)
{
    local slot memory[MEMORY_SLOTS];
    local footprint table[TABLE_SIZE];
    const tile_place t = own_tile(&tiles);
    const seat s = own_seat();
    const factor samples = {
        OPEN_POINTS, (global const stored_vec *)OPEN(image), &layout, &tiles, t, rows, table};
    const sums own = multiply(samples, packed_stream(OPEN(packed), &tiles, t), s, memory,
                              t.first_stage, t.end_stage);

    const int first_vector = t.first_column / VEC;
    if (tiles.splits.value > 1) {
        UNROLLED (int i = 0; i < OWN_ROWS; i++)
            UNROLLED (int run = 0; run < OWN_RUNS; run++) {
                const int row = t.first_row + own_row(s, i),
                          vector = first_vector + own_vector(s, run);
                if (row < rows && vector < tiles.output_vectors)
                    store_vec(REAL_TYPE, OPEN(partials),
                              partial_at(&tiles, rows, t.split, row, t.group) + vector,
                              own_run(&own, i, run));
            }
        return;
    }
    vec biases[OWN_RUNS] = {0};
    if (has_bias)
        UNROLLED (int run = 0; run < OWN_RUNS; run++)
            biases[run] = load_bias(OPEN(bias), bias_stride, tiles.outputs, t.group,
                                    first_vector + own_vector(s, run));
    UNROLLED (int i = 0; i < OWN_ROWS; i++) {
        const int row = t.first_row + own_row(s, i);
        const index_t origin = output_origin(&output_layout, pixel_of_row(&geometry, row), t.group);
        UNROLLED (int run = 0; run < OWN_RUNS; run++)
            if (row < rows)
                store_run(OPEN(output), origin, output_layout.channel, whole_vectors, tiles.outputs,
                          first_vector + own_vector(s, run), own_run(&own, i, run) + biases[run]);
    }
}

/* One work-item adds up one vector of one row. Runs of 8 rows are the fastest axis, which fills
 * whole sectors in either layout. */
kernel void finish_forward(cldf_geometry geometry, cldf_conv_tiles tiles, int rows,
                           cldf_divisor vectors, CONST_BUFFER(partials), OUTPUT_PARAMS)
{
    int run = get_global_id(0) / 8;
    const int vector = peel(&run, vectors), group = peel(&run, tiles.groups);
    const int row = run * 8 + get_global_id(0) % 8;
    if (row >= rows)
        return;
    vec sum = has_bias ? load_bias(OPEN(bias), bias_stride, tiles.outputs, group, vector) : 0;
#pragma unroll 4
    for (int split = 0; split < tiles.splits.value; split++)
        sum += load_vec(REAL_TYPE, OPEN(partials),
                        partial_at(&tiles, rows, split, row, group) + vector);
    store_run(OPEN(output), output_origin(&output_layout, pixel_of_row(&geometry, row), group),
              output_layout.channel, whole_vectors, tiles.outputs, vector, sum);
}
