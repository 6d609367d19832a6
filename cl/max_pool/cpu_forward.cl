/* The forward pass on a CPU, for windows of any size. One work-item sweeps the
 * windows of one line of the output, for a block of channels. The grid is blocks, lines, images.
 * The last block takes all the channels that are left. Every window has a real tap.
 *
 * CHANNELS_LAST: channels have stride 1 in every tensor, and the lanes are channels. Otherwise
 *   columns have, the window has no gaps between its columns, and the lanes share one window.
 * SMALL_WINDOW: the cache holds the taps of several windows, so they can be fetched ahead. */
#include "max_pool/cpu_lanes.cl"
#include "max_pool/window.cl"

/* Vectors of channels whose comparisons overlap in time. */
#define TOGETHER 4

/* A window's real taps, and where its channel or first channel lies in each tensor. */
typedef struct window {
    range taps[3];
    bool streams;
    global const STORED *input;
    global STORED *output;
    global INDEX *index;
} window;

#define STORE_RESULTS(type, lanes, to, count, streams)                                             \
    do {                                                                                           \
        if ((streams) && (count) == LANES && CAN_STREAM(to)) {                                     \
            STREAM_LANES(type, lanes, to);                                                         \
        } else {                                                                                   \
            PREFETCH_LANES((to) + AHEAD);                                                          \
            STORE_SOME(type, lanes, to, count);                                                    \
        }                                                                                          \
    } while (0)

INLINE maximum load_taps(global const STORED *from, int count, int16 at)
{
    LANES_OF(STORED) stored;
    LOAD_SOME(stored, from, count);
    return (maximum){widen(stored.whole), at};
}

#define FOR_ROWS(w, walk, bottom)                                                                  \
    ROLLED (int z = (w).taps[0].first; z < (w).taps[0].end; z += (walk)->axis[0].dilation.value)   \
        ROLLED (int y = (w).taps[1].first; y < (bottom); y += (walk)->axis[1].dilation.value)

/* Of `vectors` vectors from channel `first` on, each of which has `count` lanes. */
INLINE void sweep_channels(const cldf_pool_tensors *t, const cldf_pool_walk *walk, window w,
                           int first, int vectors, int count)
{
    const cldf_pool_strides s = t->input;
    const int front = w.taps[0].first, top = w.taps[1].first, left = w.taps[2].first;
    global const STORED *corner = w.input + first + along_image(s, front, top, left);
    maximum best[TOGETHER];
    UNROLLED (int v = 0; v < vectors; v++)
        best[v] = load_taps(corner + v * LANES, count, (front * t->in[1] + top) * t->in[2] + left);
    FOR_ROWS (w, walk, w.taps[1].end) {
        global const STORED *row = w.input + first + along_image(s, z, y, 0);
        const int position = (z * t->in[1] + y) * t->in[2];
        ROLLED (int x = left; x < w.taps[2].end; x += walk->axis[2].dilation.value)
            UNROLLED (int v = 0; v < vectors; v++) {
                if (SMALL_WINDOW)
                    PREFETCH_LANES(row + x * s.column + v * LANES + AHEAD);
                best[v] =
                    merge(best[v], load_taps(row + x * s.column + v * LANES, count, position + x));
            }
    }
    UNROLLED (int v = 0; v < vectors; v++) {
        const LANES_OF(STORED) values = {narrow(best[v].value)};
        const LANES_OF(INDEX) indices = {CONVERT(INDEX, as_uint16(best[v].at))};
        STORE_RESULTS(STORED, values, w.output + first + v * LANES, count, w.streams);
        if (HAS_INDICES)
            STORE_RESULTS(INDEX, indices, w.index + first + v * LANES, count, w.streams);
    }
}

/* The last vector moves back until it fits. */
INLINE void pool_channels(const cldf_pool_tensors *t, const cldf_pool_walk *walk, window w,
                          int channels)
{
    if (channels < LANES) {
        sweep_channels(t, walk, w, 0, 1, channels);
        return;
    }
    int first = 0;
    ROLLED (; first + TOGETHER * LANES <= channels; first += TOGETHER * LANES)
        sweep_channels(t, walk, w, first, TOGETHER, LANES);
    ROLLED (; first < channels; first += LANES)
        sweep_channels(t, walk, w, min(first, channels - LANES), 1, LANES);
}

/* Every lane gets `combine` of all the lanes. */
#define ACROSS_LANES(combine, lanes)                                                               \
    do {                                                                                           \
        (lanes) = combine(lanes, (lanes).s89abcdef01234567);                                       \
        (lanes) = combine(lanes, (lanes).s45670123cdef89ab);                                       \
        (lanes) = combine(lanes, (lanes).s23016745ab89efcd);                                       \
        (lanes) = combine(lanes, (lanes).s1032547698badcfe);                                       \
    } while (0)

/* Among the lanes' winners, the last NaN or else the first maximum. */
INLINE int winner_of(maximum best)
{
    PART(VALUE) top = best.value;
    ACROSS_LANES(MAX, top);
    int16 first = CONVERT(int, best.value == top) ? best.at : INT_MAX;
    int16 last_nan = CONVERT(int, best.value != best.value) ? best.at : -1;
    ACROSS_LANES(MIN, first);
    ACROSS_LANES(MAX, last_nan);
    return last_nan.s0 >= 0 ? last_nan.s0 : first.s0;
}

/* The last vector of a row moves back until it fits. Each lane still sees its taps in order. */
INLINE void pool_window(const cldf_pool_tensors *t, const cldf_pool_walk *walk,
                        const cldf_pool_sizes *in, window w)
{
    const cldf_pool_strides s = t->input;
    const int front = w.taps[0].first, top = w.taps[1].first, left = w.taps[2].first;
    const int height = w.taps[1].end - top, width = w.taps[2].end - left;
    /* Whole rows follow one another, and make one run. */
    const bool joined = width == t->in[2] && s.row == width && walk->axis[1].dilation.value == 1;
    const int run = joined ? width * height : width, count = min(run, LANES);
    const int bottom = top + (joined ? 1 : height);
    const int16 lanes = MIN(LANE_NUMBERS, (int16)(count - 1));
    maximum best = {widen(w.input[along_image(s, front, top, left)]),
                    (front * t->in[1] + top) * t->in[2] + left};
    FOR_ROWS (w, walk, bottom) {
        global const STORED *row = w.input + along_image(s, z, y, left);
        const int16 at = (z * t->in[1] + y) * t->in[2] + left + lanes;
        ROLLED (int x = 0; x < run - count; x += LANES)
            best = merge(best, load_taps(row + x, LANES, at + x));
        best = merge(best, load_taps(row + run - count, count, at + (run - count)));
    }
    int z = winner_of(best);
    if (HAS_INDICES)
        *w.index = (INDEX)z;
    const int x = peel(&z, in->size[2]), y = peel(&z, in->size[1]);
    *w.output = w.input[along_image(s, z, y, x)];
}

/* `streams` asks for results of CHANNELS_LAST to bypass the caches. */
kernel GROUP_OF(1) void cpu_pool_forward(CONST_BUFFER(input), BUFFER(output), BUFFER(indices),
                                         cldf_pool_tensors t, cldf_pool_walk walk, int block,
                                         cldf_pool_sizes in, int streams)
{
    const long image = get_group_id(2), first = get_group_id(0) * block;
    const int channels =
        get_group_id(0) + 1 < get_num_groups(0) ? block : walk.channel_count - first;
    const int z = get_group_id(1) / t.out[1], y = get_group_id(1) % t.out[1];
    window w = {{real_taps(walk.axis[0], z, t.in[0]), real_taps(walk.axis[1], y, t.in[1])},
                streams};
    ROLLED (long c = first; c < first + (CHANNELS_LAST ? 1 : channels); c++)
        ROLLED (int x = 0; x < t.out[2]; x++) {
            w.taps[2] = real_taps(walk.axis[2], x, t.in[2]);
            w.input = (global const STORED *)OPEN(input) + start_of(t.input, image, c);
            w.output = (global STORED *)OPEN(output) + start_of(t.output, image, c) +
                       along_image(t.output, z, y, x);
            w.index = (global INDEX *)OPEN(indices) + start_of(t.indices, image, c) +
                      along_image(t.indices, z, y, x);
            if (CHANNELS_LAST)
                pool_channels(&t, &walk, w, channels);
            else
                pool_window(&t, &walk, &in, w);
        }
    if (CHANNELS_LAST && streams)
        finish_streaming();
}
