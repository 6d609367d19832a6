/* What the tiled forward and backward share: which tile a work-item has, and its vectors.
 *
 * A tile is ROWS rows by LANES lanes of the result. With CHANNELS_LAST the lanes are neighbouring
 * channels, and otherwise neighbouring columns; that axis has stride 1 in every tensor.
 *
 * SIMD: vectors may lie at any address, and the last one of an axis moves back until it fits.
 *   Without it, the host has checked that they are aligned and divide the axis.
 * INPUT_RUN: how many columns of the input, or of its gradient, move as one vector.
 * KERNEL_, STRIDE_, DILATION_, PAD_ with D, H, W: the window.
 * COLLECT: the size, at least 16, of a work-group that stores as collect.cl says; or 0.
 * HAS_DEPTH: there are three spatial axes.
 * UNROLL_ROWS: the window is small enough to unroll the loop over rows. */
#include "max_pool/elements.cl"

#if COLLECT
#define RESULT_SPACE local
#else
#define RESULT_SPACE global
#endif

#if UNROLL_ROWS
#define FOR_ROWS UNROLLED
#else
#define FOR_ROWS ROLLED
#endif

#define LANES_OF(type)                                                                             \
    union {                                                                                        \
        VECTOR(type, LANES) whole;                                                                 \
        PART(type) part[PARTS];                                                                    \
        type lane[LANES];                                                                          \
    }
typedef LANES_OF(STORED) stored_lanes;
typedef LANES_OF(INDEX) index_lanes;

/* Each kind of device defines LOAD_VECTOR; STORE_VECTOR, which leaves out the first `skip` elements
 * (0 on a GPU); and READ_COLUMNS, the body of a reader whose lanes are columns. */
#if SIMD
#include "max_pool/cpu_vectors.cl"
#else
#include "max_pool/gpu_vectors.cl"
#endif

#if CHANNELS_LAST
#define READ_LANES(type, step, run_width)                                                          \
    result.whole =                                                                                 \
        LOAD_VECTOR(type, LANES, tensor + along_row(strides, row, within(first, columns)));
#else
#define READ_LANES READ_COLUMNS
#endif

/* Defines a function that reads a row's lanes. Lane l has column start + shift + l * step, moved
 * into `columns`; with CHANNELS_LAST all share one column. shift is a constant once loops are
 * unrolled. */
#define DEFINE_READER(name, type, lanes_type, step, run_width)                                     \
    INLINE lanes_type name(global const type *tensor, cldf_pool_strides strides, index_t row,      \
                           int start, int shift, bounds columns)                                   \
    {                                                                                              \
        lanes_type result;                                                                         \
        const int first = start + shift;                                                           \
        READ_LANES(type, step, run_width)                                                          \
        return result;                                                                             \
    }

/* Inclusive. */
typedef struct bounds {
    int low, high;
} bounds;

INLINE int within(int value, bounds b)
{
    return min(max(value, b.low), b.high);
}

INLINE PART(int) part_within(PART(int) value, bounds b)
{
    return min(max(value, (PART(int))b.low), (PART(int))b.high);
}

/* row counts tiles. column counts output columns, or in the backward, cells. */
typedef struct tile {
    int batch, channel, depth, row, column;
    int shared_lanes; /* Those that the tile before it stores. */
} tile;

INLINE bool locate(const cldf_pool_tiling *tiling, tile *t)
{
    const int id = get_local_id(0);
    int item = COLLECT ? get_group_id(0) * tiling->group_items + id : get_global_id(0);
    if (item >= tiling->items || (COLLECT && id >= tiling->group_items))
        return false;
    const int inner = CHANNELS_LAST ? peel(&item, tiling->inner) : 0;
    t->column = peel(&item, tiling->columns);
    if (CHANNELS_LAST)
        t->channel = peel(&item, tiling->channels) * tiling->inner.value + inner;
    t->row = peel(&item, tiling->rows);
    t->depth = HAS_DEPTH ? peel(&item, tiling->depth) : 0;
    if (!CHANNELS_LAST)
        t->channel = peel(&item, tiling->channels);
    t->batch = item;

    int *lane_start = CHANNELS_LAST ? &t->channel : &t->column;
    t->shared_lanes = SIMD ? max(*lane_start * LANES - tiling->last_lane_start, 0) : 0;
    *lane_start = *lane_start * LANES - t->shared_lanes;
    return true;
}

INLINE index_t row_offset(cldf_pool_strides s, const tile *t, int z, int y)
{
    const index_t channel = CHANNELS_LAST ? t->channel : t->channel * (index_t)s.channel;
    return t->batch * (index_t)s.batch + channel + z * (index_t)s.depth + y * (index_t)s.row;
}

/* The unsigned sum keeps compilers from splitting it into two 64-bit additions. */
INLINE index_t along_row(cldf_pool_strides s, index_t row, int x)
{
    return (index_t)((uindex_t)row + (uindex_t)(CHANNELS_LAST ? x * (index_t)s.column : x));
}

INLINE index_t element_offset(cldf_pool_strides s, const tile *t, int y, int x)
{
    return along_row(s, row_offset(s, t, t->depth, y), x);
}

/* How many columns each lane of a part lies to the right of the tile's first lane. */
INLINE PART(int) lane_columns(int part)
{
    LANES_OF(int) columns;
    UNROLLED (int l = 0; l < LANES; l++)
        columns.lane[l] = CHANNELS_LAST ? 0 : l;
    return columns.part[part];
}
