/* One work-item computes a tile of the output and its indices. It reduces each input row under
 * the tile once, and merges that into every window that includes the row.
 *
 * A tap in the padding moves to the window's nearest real tap. Seeing an element twice in a row
 * changes nothing, so loads need no conditions. The host guarantees that every window has a real
 * tap, and that a dilated axis has one window per tile. */
#include "max_pool/tile.cl"

DEFINE_READER(read_input, STORED, stored_lanes, STRIDE_W, INPUT_RUN)

#define INPUT_ROWS ((ROWS - 1) * STRIDE_H + KERNEL_H)

/* The first and last real coordinates that are a whole number of steps from start. */
INLINE bounds real_taps(int start, int dilation, int size)
{
    if (dilation == 1)
        return (bounds){0, size - 1};
    return (bounds){(start % dilation + dilation) % dilation,
                    start + (size - 1 - start) / dilation * dilation};
}

/* position is the index of the row's column 0. */
INLINE void reduce_row(global const STORED *input, cldf_pool_strides strides, index_t row,
                       int start, bounds columns, int position, maximum best[PARTS])
{
    UNROLLED (int tap = 0; tap < KERNEL_W; tap++) {
        const int shift = tap * DILATION_W - PAD_W;
        const stored_lanes stored = read_input(input, strides, row, start, shift, columns);
        UNROLLED (int p = 0; p < PARTS; p++) {
            const PART(int) x = start + shift + lane_columns(p) * STRIDE_W;
            const maximum here = {widen(stored.part[p]), part_within(x, columns)};
            best[p] = tap == 0 ? here : merge(best[p], here);
        }
    }
    UNROLLED (int p = 0; p < PARTS; p++)
        best[p].at += position;
}

INLINE void reduce_tile(global const STORED *input, const cldf_pool_tensors *tensors, const tile *t,
                        maximum best[ROWS][PARTS])
{
    const int front = t->depth * STRIDE_D - PAD_D;
    const int top = t->row * ROWS * STRIDE_H - PAD_H;
    const int start = t->column * STRIDE_W;
    const bounds slices = real_taps(front, DILATION_D, tensors->in[0]);
    const bounds rows = real_taps(top, DILATION_H, tensors->in[1]);
    const bounds columns = real_taps(start - PAD_W, DILATION_W, tensors->in[2]);

    ROLLED (int slice = 0; slice < KERNEL_D; slice++) {
        const int z = HAS_DEPTH ? within(front + slice * DILATION_D, slices) : 0;
        FOR_ROWS (int i = 0; i < INPUT_ROWS; i++) {
            const int y = within(top + i * DILATION_H, rows);
            maximum of_row[PARTS];
            reduce_row(input, tensors->input, row_offset(tensors->input, t, z, y), start, columns,
                       (z * tensors->in[1] + y) * tensors->in[2], of_row);
            UNROLLED (int r = 0; r < ROWS; r++)
                UNROLLED (int p = 0; p < PARTS; p++) {
                    const int tap = i - r * STRIDE_H;
                    if (tap == 0 && slice == 0)
                        best[r][p] = of_row[p];
                    else if (tap >= 0 && tap < KERNEL_H)
                        best[r][p] = merge(best[r][p], of_row[p]);
                }
        }
    }
}

kernel void max_pool_forward(CONST_BUFFER(input), BUFFER(output), BUFFER(indices),
                             cldf_pool_tensors tensors, cldf_pool_tiling tiling)
{
    tile t;
    if (!locate(&tiling, &t))
        return;
    maximum best[ROWS][PARTS];
    reduce_tile((global const STORED *)OPEN(input), &tensors, &t, best);

    /* Rows past the end land on the last row, which this order then overwrites. With no branch
     * here, the compiler is free to issue all of the tile's loads first. */
    UNROLLED (int r = ROWS - 1; r >= 0; r--) {
        const int y = min(t.row * ROWS + r, tensors.out[1] - 1);
        stored_lanes values;
        index_lanes indices;
        UNROLLED (int p = 0; p < PARTS; p++) {
            values.part[p] = narrow(best[r][p].value);
            indices.part[p] = CONVERT(INDEX, CONVERT(uint, best[r][p].at));
        }
        STORE_VECTOR(STORED, LANES,
                     (global STORED *)OPEN(output) +
                         element_offset(tensors.output, &t, y, t.column),
                     values.whole, t.shared_lanes);
        if (HAS_INDICES)
            STORE_VECTOR(INDEX, LANES,
                         (global INDEX *)OPEN(indices) +
                             element_offset(tensors.indices, &t, y, t.column),
                         indices.whole, t.shared_lanes);
    }
}
