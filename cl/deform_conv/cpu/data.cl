/* The gradients of input, offset and mask, for a chunk of rows that is small enough for its
 * `columns`, the gradients of its samples as [tap][row][padded channel], to stay in the caches. */
#include "deform_conv/cpu/block.cl"
#include "sampling/slopes.cl"

typedef struct block {
    int first_row, rows, tap;
    global real *columns; /* Of the first row, at this tap. */
    index_t pitch;
} block;

/* Repeats the last row up to a whole tile. */
INLINE void copy_gradients(matrix gradients, int rows, int count, real *to)
{
    ROLLED (int row = 0; row < round_up(rows, TILE_ROWS); row++) {
        global const vec *line =
            VECTORS(global const vec, submatrix(gradients, min(row, rows - 1), 0).at);
        ROLLED (long v = 0; v * VEC < count; v++)
            VECTORS(vec, to + row * BLOCK_DEPTH)[v] = line[v];
    }
}

/* gradients starts at the block and the group. weights has a line of depth for each padded output.
 */
INLINE void dense_columns(matrix gradients, const cldf_cpu_channels *channels, matrix weights,
                          int group, const block *b)
{
    ALIGNED real left[BLOCK_ROWS * BLOCK_DEPTH], sums[BLOCK_ROWS * SUM_PITCH];
    const int inputs = channels->per_group.value, outputs = channels->outputs;
    const matrix of_tap = submatrix(weights, group * channels->padded_outputs, b->tap * inputs);
    ROLLED (int first = 0; first < inputs; first += BLOCK_WIDTH) {
        const int width = min(BLOCK_WIDTH, inputs - first);
        clear_block(sums, SUM_PITCH, BLOCK_ROWS, round_up(width, TILE_WIDTH));
        ROLLED (int k = 0; k < outputs; k += BLOCK_DEPTH) {
            const int steps = min(BLOCK_DEPTH, outputs - k);
            copy_gradients(submatrix(gradients, 0, k), b->rows, steps, left);
            multiply_block((left_factor){left, BLOCK_DEPTH, 1}, submatrix(of_tap, k, first),
                           b->rows, width, steps, sums);
        }
        ROLLED (int row = 0; row < b->rows; row++) {
            global vec *line =
                VECTORS(global vec, b->columns + row * b->pitch + group * inputs + first);
            ROLLED (long v = 0; v < width / VEC; v++)
                line[v] = VECTORS(const vec, sums + row * SUM_PITCH)[v];
        }
    }
}

/* filter has the group's weights at the block's tap. */
INLINE void depthwise_columns(matrix gradients, int width, matrix filter, int group, const block *b)
{
    ROLLED (int row = 0; row < b->rows; row++) {
        global const vec *gradient = VECTORS(global const vec, submatrix(gradients, row, 0).at);
        global vec *line = VECTORS(global vec, b->columns + row * b->pitch + group * width);
        ROLLED (long v = 0; v < width / VEC; v++)
            line[v] = gradient[v] * VECTORS(global const vec, filter.at)[v];
    }
}

INLINE real sum_lanes(vec v)
{
    const real4 halves = v.lo + v.hi;
    return (halves.x + halves.z) + (halves.y + halves.w);
}

/* Relative to corner 0, as slopes() expects of reals. */
INLINE void add_products(global const vec *image, const footprint *f, global const vec *gradient,
                         int vectors, vec products[CORNERS])
{
    ROLLED (long v = 0; v < vectors; v++) {
        const corner_values corners = load_corners(image + v, f);
        UNROLLED (int k = 0; k < CORNERS; k++)
            products[k] += gradient[v] * (k > 0 ? corners.at[k] - corners.at[0] : corners.at[0]);
    }
}

INLINE real4 sample_slopes(const located *l, images input, int image, int group,
                           global const vec *gradient, int vectors)
{
    const footprint f = footprint_of(l, input.layout, image, group, 0);
    vec products[CORNERS] = {0};
    WITH_FOOTPRINT(f, add_products(input.at, &f, gradient, vectors, products));
    real dots[CORNERS];
    UNROLLED (int k = 0; k < CORNERS; k++)
        dots[k] = sum_lanes(products[k]);
    return slopes(&l->s, dots);
}

/* One work-item writes one tap's columns for BLOCK_ROWS rows, and then the gradients of those
 * samples' offsets and masks. The grid is taps, row blocks. */
kernel GROUP_OF(1) void cpu_columns(POINT_PARAMS, MATRIX_PARAMS(gradients),
                                    cldf_cpu_channels channels, MATRIX_PARAMS(weights),
                                    BUFFER(columns), CONST_BUFFER(input), cldf_image_strides layout,
                                    SLOPE_PARAMS, cldf_rows rows)
{
    const int skipped = get_group_id(1) * BLOCK_ROWS, tap = get_group_id(0);
    const index_t pitch = channels.groups * channels.per_group.value;
    const block b = {rows.first + skipped, min(BLOCK_ROWS, rows.count - skipped), tap,
                     (global real *)OPEN(columns) + (tap * rows.count + skipped) * pitch, pitch};
    ROLLED (int group = 0; group < channels.groups; group++) {
        const matrix gradients =
            submatrix(OPEN_MATRIX(gradients), b.first_row, group * channels.padded_outputs);
        if (DEPTHWISE)
            depthwise_columns(gradients, channels.padded_outputs,
                              submatrix(OPEN_MATRIX(weights), tap, group * channels.padded_outputs),
                              group, &b);
        else
            dense_columns(gradients, &channels, OPEN_MATRIX(weights), group, &b);
    }
    if (!wants_offsets && !wants_masks)
        return;

    pixel pixels[BLOCK_ROWS];
    list_pixels(&geometry, b.first_row, b.rows, pixels);
    const images input = {VECTORS(global const vec, OPEN(input)), &layout};
    const int vectors = channels.per_offset_group.value / VEC;
    ROLLED (int group = 0; group < geometry.groups.value; group++)
        ROLLED (int row = 0; row < b.rows; row++) {
            const pixel p = pixels[row];
            const located l = locate(OPEN_POINTS, p, group, tap);
            global const vec *line = VECTORS(global const vec, b.columns + row * pitch);
            store_slopes(OPEN_SLOPES, &geometry, &l, p, group, tap,
                         sample_slopes(&l, input, p.image, group, line + group * vectors, vectors));
        }
}

INLINE void spread_line(global const vec *gradient, const footprint *f, int vectors,
                        global vec *sums)
{
    ROLLED (long v = 0; v < vectors; v++) {
        const vec value = gradient[v];
        UNROLLED (int k = 0; k < CORNERS; k++)
            if (f->at[k] != NOWHERE)
                sums[f->at[k] + v] += f->weight[k] * value;
    }
}

/* One work-item owns a plane of the input's gradient: `vectors` vectors of one offset group, in
 * one image. It adds the chunk's samples in order, and clears the plane if the image starts in
 * this chunk. The grid is planes, images. layout counts vectors. */
kernel GROUP_OF(1) void cpu_scatter(POINT_PARAMS, cldf_cpu_channels channels, CONST_BUFFER(columns),
                                    BUFFER(planes), cldf_image_strides layout, int vectors,
                                    cldf_rows rows)
{
    const int plane = get_group_id(0),
              image = quotient(rows.first, geometry.rows) + get_group_id(1);
    const int group = quotient(plane * vectors * VEC, channels.per_offset_group);
    const int image_start = image * geometry.rows.value;
    const int end = min(image_start + geometry.rows.value, rows.first + rows.count);
    const int line_vectors = channels.groups * channels.per_group.value / VEC;
    global vec *sums = VECTORS(global vec, OPEN(planes)) + level_origin(&layout, image, plane, 0);
    if (image_start >= rows.first)
        ROLLED (long v = 0; v < layout.group; v++)
            sums[v] = 0;

    ROLLED (int first = max(image_start, rows.first); first < end; first += BLOCK_ROWS) {
        const int count = min(BLOCK_ROWS, end - first);
        pixel pixels[BLOCK_ROWS];
        list_pixels(&geometry, first, count, pixels);
        ROLLED (int tap = 0; tap < geometry.taps.value; tap++)
            ROLLED (int row = 0; row < count; row++) {
                const located l = locate(OPEN_POINTS, pixels[row], group, tap);
                const footprint f = footprint_of(&l, &layout, 0, 0, 0);
                const index_t line = tap * rows.count + first - rows.first + row;
                global const vec *gradient = VECTORS(global const vec, OPEN(columns)) +
                                             line * line_vectors + plane * vectors;
                WITH_FOOTPRINT(f, spread_line(gradient, &f, vectors, sums));
            }
    }
}
