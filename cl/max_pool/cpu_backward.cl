/* The backward pass on a CPU, whose cost does not depend on the window. One work-item owns a block
 * of one image's channels. It clears them, and adds each output's gradient to the element that its
 * index names, in row-major order. The grid is blocks, images.
 *
 * CHANNELS_LAST: channels have stride 1 in every tensor, and otherwise columns. The input's
 *   positions are evenly spaced.
 * STAGED: sums need more bits than grad_input has, and are kept in scratch until they are done.
 * HAS_DEPTH: there are three spatial axes.  DILATED: some axis has gaps between its taps. */
#define LANES 8
#define SIMD 1
#include "max_pool/elements.cl"

#if STAGED
typedef SUM total;
#else
typedef STORED total;
#endif

/* Divides *values in place, and returns the remainders. */
INLINE int8 peel_each(int8 *values, cldf_divisor by)
{
    const uint8 whole = as_uint8(*values);
    const ulong4 pairs = as_ulong4(whole);
    const ulong4 high = (pairs & UINT_MAX) * by.multiplier >> 32 |
                        ((pairs >> 32) * by.multiplier & (ulong)UINT_MAX << 32);
    *values = as_int8((as_uint8(high) + whole) >> by.shift);
    return as_int8(whole - as_uint8(*values) * (uint)by.value);
}

INLINE int8 has_tap(cldf_pool_axis axis, int8 window, int8 at)
{
    int8 distance =
        as_int8(as_uint8(at) + (uint)axis.pad - as_uint8(window) * (uint)axis.stride.value);
    const int8 within = as_uint8(distance) <= (uint)((axis.taps - 1) * axis.dilation.value);
    return DILATED ? within & (peel_each(&distance, axis.dilation) == 0) : within;
}

/* The positions that the indices name, or -1 where the window at (z, y, x) has no tap there. */
INLINE int8 checked_positions(const cldf_pool_walk *walk, int count, PART(INDEX) indices, int z,
                              int y, int8 x)
{
    const int8 positions = index_as_position(indices, 0);
    int8 rest = positions, is_tap = as_uint8(positions) < (uint)count;
    is_tap &= has_tap(walk->axis[2], x, peel_each(&rest, walk->size[2]));
    is_tap &= has_tap(walk->axis[1], y, HAS_DEPTH ? peel_each(&rest, walk->size[1]) : rest);
    if (HAS_DEPTH)
        is_tap &= has_tap(walk->axis[0], z, rest);
    return positions | ~is_tap;
}

#define LANES_OF(type)                                                                             \
    union {                                                                                        \
        PART(type) whole;                                                                          \
        type lane[LANES];                                                                          \
    }

/* Loads `count` elements, at most LANES, into a LANES_OF. */
#define LOAD_SOME(lanes, from, count)                                                              \
    do {                                                                                           \
        if ((count) == LANES)                                                                      \
            (lanes).whole = vload8(0, from);                                                       \
        else                                                                                       \
            UNROLLED (int l = 0; l < LANES; l++)                                                   \
                (lanes).lane[l] = (from)[MIN(l, (count)-1)];                                       \
    } while (0)

/* One channel's elements, or with CHANNELS_LAST those of the whole block. */
typedef struct planes {
    global total *sums;
    long pitch; /* Of the sums' positions. */
    int channels, positions;
    global const STORED *gradients;
    global const INDEX *indices;
} planes;

/* Adds `count` outputs of a run, from its element `first` on. The run starts at (z, y, x), and
 * follows the axis that has stride 1. */
INLINE void add_lanes(const planes *p, const cldf_pool_tensors *t, const cldf_pool_walk *walk,
                      int z, int y, int x, long first, int count)
{
    LANES_OF(INDEX) indices;
    LANES_OF(STORED) stored;
    LOAD_SOME(indices,
              p->indices + z * t->indices.depth + y * t->indices.row + x * t->indices.column +
                  first,
              count);
    LOAD_SOME(stored,
              p->gradients + z * t->output.depth + y * t->output.row + x * t->output.column + first,
              count);
    const int8 columns = CHANNELS_LAST ? (int8)x : (int)first + (int8)(0, 1, 2, 3, 4, 5, 6, 7);
    const LANES_OF(int) at = {checked_positions(walk, p->positions, indices.whole, z, y, columns)};
    const LANES_OF(SUM) gradients = {CONVERT(SUM, widen(stored.whole))};
    UNROLLED (int l = 0; l < LANES; l++)
        if (l < count && at.lane[l] >= 0) {
            global total *sum =
                p->sums + (CHANNELS_LAST ? at.lane[l] * p->pitch + first + l : at.lane[l]);
            *sum = (total)((SUM)*sum + gradients.lane[l]);
        }
}

INLINE void add_planes(const planes *p, const cldf_pool_tensors *t, const cldf_pool_walk *walk)
{
    ROLLED (long line = 0; line < (CHANNELS_LAST ? p->positions : 1); line++)
        for (long i = 0; i < (CHANNELS_LAST ? p->channels : p->positions); i++)
            p->sums[line * p->pitch + i] = 0;
    const int run = CHANNELS_LAST ? p->channels : t->out[2], whole = run - run % LANES;
    ROLLED (int z = 0; z < t->out[0]; z++)
        ROLLED (int y = 0; y < t->out[1]; y++)
            ROLLED (int x = 0; x < (CHANNELS_LAST ? t->out[2] : 1); x++) {
                ROLLED (long first = 0; first < whole; first += LANES)
                    add_lanes(p, t, walk, z, y, x, first, LANES);
                if (whole < run)
                    add_lanes(p, t, walk, z, y, x, whole, run - whole);
            }
}

#if STAGED
INLINE void round_run(global STORED *to, global const SUM *from, int count)
{
    ROLLED (long first = 0; first < count; first += LANES) {
        const int some = min(count - first, (long)LANES);
        LANES_OF(SUM) sums;
        LOAD_SOME(sums, from + first, some);
        const LANES_OF(STORED) rounded = {round_sum(sums.whole)};
        if (some == LANES)
            vstore8(rounded.whole, 0, to + first);
        else
            ROLLED (int l = 0; l < some; l++)
                to[first + l] = rounded.lane[l];
    }
}
#endif

/* walk's sizes are the input's. */
kernel GROUP_OF(1) void cpu_pool_backward(BUFFER(grad_input), CONST_BUFFER(grad_output),
                                          CONST_BUFFER(indices), cldf_pool_tensors t,
                                          cldf_pool_walk walk, int block, BUFFER(scratch))
{
    const long image = get_group_id(1), first = get_group_id(0) * block;
    const int channels = min((long)block, walk.channel_count - first);
    const int positions = t.in[0] * t.in[1] * t.in[2], together = CHANNELS_LAST ? channels : 1;
    ROLLED (long c = first; c < first + channels; c += together) {
        global STORED *result =
            (global STORED *)OPEN(grad_input) + image * t.input.batch + c * t.input.channel;
        const planes p = {
            STAGED
                ? (global total *)OPEN(scratch) + (image * walk.channel_count + first) * positions
                : (global total *)result,
            STAGED ? together : t.input.column,
            together,
            positions,
            (global const STORED *)OPEN(grad_output) + image * t.output.batch +
                c * t.output.channel,
            (global const INDEX *)OPEN(indices) + image * t.indices.batch + c * t.indices.channel};
        add_planes(&p, &t, &walk);
#if STAGED
        ROLLED (long line = 0; line < (CHANNELS_LAST ? positions : 1); line++)
            round_run(result + line * t.input.column, p.sums + line * p.pitch,
                      CHANNELS_LAST ? together : positions);
#endif
    }
}
