/* One work-item computes a tile of grad_input, in which each lane is a cell of CELL columns. It
 * reads the index and gradient of each window that touches the tile once, and adds the gradient
 * to the element that the index names, if the window has a tap there. Windows go in row-major
 * order, so the sums do not depend on the tile.
 *
 * Where a tile's extent is a multiple of the stride, every tile meets its windows in the same way,
 * and the compiler drops the pairs of window and element that cannot match. */
#if COLLECT
#include "max_pool/collect.cl"
#else
#include "max_pool/tile.cl"
#endif

DEFINE_READER(read_gradients, STORED, stored_lanes, 1, LANES)
DEFINE_READER(read_indices, INDEX, index_lanes, 1, LANES)

/* How a tile meets the windows of one axis. All but `window` and `phase` are constants. */
typedef struct meeting {
    int window;      /* The last one that starts at or before the tile. */
    int phase;       /* From that window's start to the tile's. */
    int first, last; /* The windows to visit, counted from that one. */
    int stride, dilation, reach;
} meeting;

INLINE meeting meet(int number, int extent, int taps, int stride, int dilation, int pad)
{
    const int reach = (taps - 1) * dilation + 1;
    const bool regular = extent % stride == 0;
    const int padded = number * extent + pad;
    const int least_phase = regular ? pad % stride : 0;
    const int most_phase = regular ? pad % stride : stride - 1;
    return (meeting){
        .window = regular ? number * (extent / stride) + pad / stride : (uint)padded / stride,
        .phase = regular ? pad % stride : (uint)padded % stride,
        .first = -(MAX(reach - 1 - least_phase, 0) / stride),
        .last = (most_phase + extent - 1) / stride,
        .stride = stride,
        .dilation = dilation,
        .reach = reach,
    };
}

INLINE bool has_tap(meeting m, int window, int element)
{
    const int distance = m.phase + element - window * m.stride;
    return distance >= 0 && distance < m.reach && distance % m.dilation == 0;
}

typedef PART(SUM) tile_sums[ROWS][CELL][PARTS];

/* Adds the windows (z, down.window + i, any column). */
INLINE void add_window_row(global const STORED *gradients, global const INDEX *indices,
                           const cldf_pool_tensors *tensors, const tile *t, int z, meeting down,
                           int i, tile_sums sums)
{
    const meeting across = meet(t->column, CELL, KERNEL_W, STRIDE_W, DILATION_W, PAD_W);
    const bounds columns = {0, tensors->out[2] - 1};
    const int y = within(down.window + i, (bounds){0, tensors->out[1] - 1});
    const uint width = tensors->in[2];
    const uint corner = (t->depth * tensors->in[1] + t->row * ROWS) * width + t->column * CELL;
    /* An aligned run starts at the window with the same number as the tile's first cell. */
    const int lead = PAD_W / STRIDE_W;
    const int start = across.window - lead;
    const index_t gradient_row = row_offset(tensors->output, t, z, y);
    const index_t index_row = row_offset(tensors->indices, t, z, y);

    UNROLLED (int j = across.first; j <= across.last; j++) {
        const int shift = lead + j;
        const stored_lanes stored =
            read_gradients(gradients, tensors->output, gradient_row, start, shift, columns);
        const index_lanes named =
            read_indices(indices, tensors->indices, index_row, start, shift, columns);
        UNROLLED (int p = 0; p < PARTS; p++) {
            /* Clamping moves exactly the windows that do not exist. */
            const PART(int) x = across.window + j + lane_columns(p);
            const PART(int) missing = (x ^ part_within(x, columns)) | (y ^ (down.window + i));
            const PART(uint) at = CONVERT(uint, index_as_position(named.part[p], missing));
            const PART(uint) cell = corner + CONVERT(uint, lane_columns(p)) * CELL;
            const PART(SUM) gradient = CONVERT(SUM, widen(stored.part[p]));
            UNROLLED (int r = 0; r < ROWS; r++)
                UNROLLED (int c = 0; c < CELL; c++) {
                    const PART(SUM) sum = sums[r][c][p];
                    const bool reachable = has_tap(down, i, r) && has_tap(across, j, c);
                    const PART(int) match = (PART(int))reachable && at == cell + (r * width + c);
                    sums[r][c][p] = CONVERT(VALUE_MASK, match) ? sum + gradient : sum;
                }
        }
    }
}

/*  Columns past the end land on the last, and are then overwritten. */
INLINE void store_row(RESULT_SPACE STORED *tensor, const cldf_pool_tensors *tensors, const tile *t,
                      index_t row, const stored_lanes cells[CELL])
{
    const int x = t->column * CELL, last = tensors->in[2] - 1;
#if CHANNELS_LAST
    UNROLLED (int c = CELL - 1; c >= 0; c--)
        STORE_VECTOR(STORED, LANES, tensor + along_row(tensors->input, row, min(x + c, last)),
                     cells[c].whole, t->shared_lanes);
#else
    if (INPUT_RUN == 1 || (SIMD && x + LANES * CELL - 1 > last)) {
        UNROLLED (int c = LANES * CELL - 1; c >= 0; c--)
            if (c >= t->shared_lanes * CELL)
                tensor[along_row(tensors->input, row, min(x + c, last))] =
                    cells[c % CELL].lane[c / CELL];
        return;
    }
    UNROLLED (int from = 0; from < LANES * CELL; from += INPUT_RUN) {
        union {
            VECTOR(STORED, INPUT_RUN) whole;
            STORED column[INPUT_RUN];
        } run;
        UNROLLED (int c = 0; c < INPUT_RUN; c++)
            run.column[c] = cells[(from + c) % CELL].lane[(from + c) / CELL];
        STORE_VECTOR(STORED, INPUT_RUN, tensor + along_row(tensors->input, row, x + from),
                     run.whole, t->shared_lanes * CELL - from);
    }
#endif
}

INLINE void sum_tile(global const STORED *gradients, global const INDEX *indices,
                     const cldf_pool_tensors *tensors, const tile *t, tile_sums sums)
{
    const meeting deep = meet(t->depth, 1, KERNEL_D, STRIDE_D, DILATION_D, PAD_D);
    const meeting down = meet(t->row, ROWS, KERNEL_H, STRIDE_H, DILATION_H, PAD_H);
    ROLLED (int k = deep.first; k <= deep.last; k++) {
        const int z = deep.window + k;
        if (HAS_DEPTH && (z < 0 || z >= tensors->out[0] || !has_tap(deep, k, 0)))
            continue;
        FOR_ROWS (int i = down.first; i <= down.last; i++)
            add_window_row(gradients, indices, tensors, t, z, down, i, sums);
    }
}

/* grad_input points to element `first`. Rows past the end land on the last row, which this order
 * then overwrites. */
INLINE void store_tile(RESULT_SPACE STORED *grad_input, index_t first,
                       const cldf_pool_tensors *tensors, const tile *t, tile_sums sums)
{
    UNROLLED (int r = ROWS - 1; r >= 0; r--) {
        const int y = min(t->row * ROWS + r, tensors->in[1] - 1);
        stored_lanes cells[CELL];
        UNROLLED (int c = 0; c < CELL; c++)
            UNROLLED (int p = 0; p < PARTS; p++)
                cells[c].part[p] = round_sum(sums[r][c][p]);
        store_row(grad_input, tensors, t, row_offset(tensors->input, t, t->depth, y) - first,
                  cells);
    }
}

kernel void max_pool_backward(BUFFER(grad_input), CONST_BUFFER(grad_output), CONST_BUFFER(indices),
                              cldf_pool_tensors tensors, cldf_pool_tiling tiling)
{
#if COLLECT
    local uint4 collected[COLLECTED_VECTORS];
    const result_run run = find_run(&tiling, tensors.in);
    global char *run_start = OPEN(grad_input) + run.first * sizeof(STORED);
    local STORED *results = (local STORED *)collected + lead_of(run_start) / sizeof(STORED);
    const index_t first = run.first;
#else
    global STORED *results = (global STORED *)OPEN(grad_input);
    const index_t first = 0;
#endif
    tile t;
    if (locate(&tiling, &t)) {
        tile_sums sums = {{{0}}};
        sum_tile((global const STORED *)OPEN(grad_output), (global const INDEX *)OPEN(indices),
                 &tensors, &t, sums);
        store_tile(results, first, &tensors, &t, sums);
    }
#if COLLECT
    barrier(CLK_LOCAL_MEM_FENCE);
    write_run(run_start, run.count * sizeof(STORED), collected);
#endif
}
