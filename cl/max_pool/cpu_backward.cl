/* The backward pass on a CPU, whose cost does not depend on the window. One work-item owns a block
 * of one image's channels. It clears a slab of them at a time, and adds each output's gradient to
 * the element that its index names, in a fixed order. The grid is blocks, images.
 *
 * CHANNELS_LAST: channels have stride 1 in every tensor, and the input's positions are evenly
 *   spaced. Otherwise an image of each tensor is dense. A slab spans fewer than 2^31 elements.
 * STAGED: sums need more bits than grad_input has, and are kept in scratch until they are done.
 *   With CHANNELS_LAST that is a ring, which holds the positions under one line of windows.
 * HAS_DEPTH: there are three spatial axes.  DILATED: some axis has gaps between its taps. */
#include "max_pool/cpu_lanes.cl"

#if STAGED
#define TOTAL SUM
#else
#define TOTAL STORED
#endif
typedef TOTAL total;

/* Divides *values in place, and returns the remainders. */
INLINE int16 peel_each(int16 *values, cldf_divisor by)
{
    const uint16 whole = as_uint16(*values);
    const ulong8 pairs = as_ulong8(whole);
    const ulong8 high = (pairs & UINT_MAX) * by.multiplier >> 32 |
                        ((pairs >> 32) * by.multiplier & (ulong)UINT_MAX << 32);
    *values = as_int16((as_uint16(high) + whole) >> by.shift);
    return as_int16(whole - as_uint16(*values) * (uint)by.value);
}

INLINE int16 has_tap(cldf_pool_axis axis, int16 window, int16 at)
{
    int16 distance =
        as_int16(as_uint16(at) + (uint)axis.pad - as_uint16(window) * (uint)axis.stride.value);
    const int16 within = as_uint16(distance) <= (uint)((axis.taps - 1) * axis.dilation.value);
    return DILATED ? within & (peel_each(&distance, axis.dilation) == 0) : within;
}

/* Channels that are summed together. */
typedef struct slab {
    global total *sums;
    int channels, positions;
    int channel_step, position_step; /* Of the sums. */
    int ring_mask;                   /* A position's bits that give its place among the sums. */
    int spread; /* The next slab's sums that are fetched ahead with each output. */
} slab;

/* Each lane's output. */
typedef struct outputs {
    int16 channel, z, y, x;
} outputs;

/* The sums that the indices name, or -1 where the output's window has no tap there. */
INLINE int16 targets_of(const slab *s, const cldf_pool_walk *walk, outputs o, PART(INDEX) indices)
{
    const int16 positions = index_as_position(indices, 0);
    int16 rest = positions, is_tap = as_uint16(positions) < (uint)s->positions;
    is_tap &= has_tap(walk->axis[2], o.x, peel_each(&rest, walk->size[2]));
    is_tap &= has_tap(walk->axis[1], o.y, HAS_DEPTH ? peel_each(&rest, walk->size[1]) : rest);
    if (HAS_DEPTH)
        is_tap &= has_tap(walk->axis[0], o.z, rest);
    const uint16 sum = as_uint16(positions & s->ring_mask) * (uint)s->position_step +
                       as_uint16(o.channel) * (uint)s->channel_step;
    return as_int16(sum) | ~is_tap;
}

/* Finding targets is vector work with long latencies, and adding is scalar loads and stores. A core
 * does both at once if each vector of terms waits in a queue until DELAY more have been found. */
#define DELAY 8
#define MOST_SPREAD 4 /* With fewer outputs, clearing the sums is nearly all the work. */

/* An output with no target adds 0 to the first sum. */
typedef struct queue {
    int16 targets[DELAY];
    PART(SUM) terms[DELAY];
    int counts[DELAY]; /* Of the lanes that have an output. */
} queue;

INLINE void add_term(const slab *s, const queue *from, uint place, int lane)
{
    global total *sum = s->sums + ((const uint *)&from->targets[place])[lane];
    *sum = (total)((SUM)*sum + ((const SUM *)&from->terms[place])[lane]);
}

/* Neighbouring outputs often share a winner, and then each add waits for the last. So a whole
 * vector is taken in steps of four lanes. */
INLINE void add_terms(const slab *s, const queue *from, uint place)
{
    if (from->counts[place] == LANES)
        UNROLLED (int lane = 0; lane < LANES; lane++)
            add_term(s, from, place, lane % 4 * 4 + lane / 4);
    else
        ROLLED (int lane = 0; lane < from->counts[place]; lane++)
            add_term(s, from, place, lane);
}

INLINE void drain(const slab *s, queue *waiting, uint oldest)
{
    ROLLED (uint i = oldest; i != oldest + DELAY; i++) {
        add_terms(s, waiting, i % DELAY);
        waiting->counts[i % DELAY] = 0;
    }
}

/* Queues a run of outputs that lie together. With CHANNELS_LAST they are the channels at (z, y, x),
 * and otherwise the whole slab. */
INLINE void add_run(const slab *s, queue *waiting, uint *oldest, const cldf_pool_walk *walk,
                    const cldf_pool_sizes *out, global const STORED *gradients,
                    global const INDEX *indices, int run, int z, int y, int x)
{
    global const total *next_slab = s->sums + s->channels * s->positions;
    ROLLED (int i = 0; i < run; i += LANES) {
        const int some = min(LANES, run - i);
        outputs o = {i + LANE_NUMBERS, z, y, x};
        if (!CHANNELS_LAST) {
            o.x = peel_each(&o.channel, out->size[2]);
            o.y = peel_each(&o.channel, out->size[1]);
            o.z = HAS_DEPTH ? peel_each(&o.channel, out->size[0]) : 0;
        }
        PREFETCH_LANES(indices + i + AHEAD);
        PREFETCH_LANES(gradients + i + AHEAD);
        ROLLED (int k = 0; k < s->spread; k++)
            PREFETCH_LANES(next_slab + ((long)i * s->spread + k * LANES));
        LANES_OF(INDEX) index;
        LANES_OF(STORED) stored;
        LOAD_SOME(index, indices + i, some);
        LOAD_SOME(stored, gradients + i, some);
        const int16 targets = targets_of(s, walk, o, index.whole);
        const int16 has_target = ~targets >> 31;
        const PART(VALUE_MASK) bits =
            JOIN(as_, PART(VALUE_MASK))(CONVERT(SUM, widen(stored.whole)));
        const uint place = (*oldest)++ % DELAY;
        add_terms(s, waiting, place);
        waiting->targets[place] = targets & has_target;
        waiting->terms[place] = JOIN(as_, PART(SUM))(bits & CONVERT(VALUE_MASK, has_target));
        waiting->counts[place] = some;
    }
}

/* Only staged sums have to be moved. */
INLINE void round_run(global STORED *to, global const total *from, int count)
{
#if STAGED
    int first = 0;
    ROLLED (; first + LANES <= count; first += LANES) {
        PREFETCH_LANES(to + first + AHEAD);
        STORE_UNALIGNED(STORED, LANES, to + first, round_sum(vload16(0, from + first)));
    }
    if (first < count) {
        LANES_OF(SUM) sums;
        LOAD_SOME(sums, from + first, count - first);
        const LANES_OF(STORED) rounded = {round_sum(sums.whole)};
        STORE_SOME(STORED, rounded, to + first, count - first);
    }
#endif
}

/* No tap of the window lies at this position or after it. */
INLINE int window_end(const cldf_pool_tensors *t, const cldf_pool_walk *walk, int z, int y, int x)
{
    const long window[] = {z, y, x};
    int last = 0;
    UNROLLED (int a = 0; a < 3; a++) {
        const cldf_pool_axis axis = walk->axis[a];
        const long tap =
            window[a] * axis.stride.value - axis.pad + (axis.taps - 1L) * axis.dilation.value;
        last = last * t->in[a] + (int)clamp(tap, 0L, t->in[a] - 1L);
    }
    return last + 1;
}

/* Also fetches the sums that lie `ahead` elements further on. */
INLINE void clear_run(global total *sums, int count, int ahead)
{
    int first = 0;
    ROLLED (; first + LANES <= count; first += LANES) {
        PREFETCH_LANES(sums + first + ahead);
        STORE_UNALIGNED(TOTAL, LANES, sums + first, (PART(TOTAL))0);
    }
    for (; first < count; first++)
        sums[first] = 0;
}

/* With CHANNELS_LAST. */
INLINE global total *sums_at(const slab *s, long position)
{
    return s->sums + (position & s->ring_mask) * s->position_step;
}

/* With CHANNELS_LAST. Clears the positions' sums, once those that had their places are stored.
 * Returns the number of positions that have been opened so far. */
INLINE int open_positions(const slab *s, global STORED *result, long pitch, int first, int end)
{
    const int ahead = STAGED ? 0 : max(AHEAD / s->position_step, 1) * s->position_step;
    ROLLED (long position = first; position < end; position++) {
        if (position > s->ring_mask)
            round_run(result + (position - s->ring_mask - 1) * pitch, sums_at(s, position),
                      s->channels);
        clear_run(sums_at(s, position), s->channels, ahead);
    }
    return max(first, end);
}

/* The tensors start at the slab's first channel. */
INLINE void sum_slab(const slab *s, const cldf_pool_tensors *t, const cldf_pool_walk *walk,
                     const cldf_pool_sizes *out, global STORED *result,
                     global const STORED *gradients, global const INDEX *indices)
{
    queue waiting;
    uint oldest = 0;
    UNROLLED (int place = 0; place < DELAY; place++)
        waiting.counts[place] = 0;
    if (!CHANNELS_LAST) {
        clear_run(s->sums, s->channels * s->positions, AHEAD);
        add_run(s, &waiting, &oldest, walk, out, gradients, indices,
                s->channels * t->out[0] * t->out[1] * t->out[2], 0, 0, 0);
        drain(s, &waiting, oldest);
        round_run(result, s->sums, s->channels * s->positions);
        return;
    }
    const long pitch = t->input.column;
    int opened = 0;
    ROLLED (int z = 0; z < t->out[0]; z++)
        ROLLED (int y = 0; y < t->out[1]; y++) {
            ROLLED (int x = 0; x < t->out[2]; x++) {
                opened = open_positions(s, result, pitch, opened, window_end(t, walk, z, y, x));
                add_run(s, &waiting, &oldest, walk, out,
                        gradients + along_image(t->output, z, y, x),
                        indices + along_image(t->indices, z, y, x), s->channels, z, y, x);
            }
            drain(s, &waiting, oldest);
        }
    open_positions(s, result, pitch, opened, s->positions);
    if (STAGED)
        ROLLED (long position = max(s->positions - 1 - s->ring_mask, 0); position < s->positions;
                position++)
            round_run(result + position * pitch, sums_at(s, position), s->channels);
}

/* walk's sizes are the input's. A block is cut into slabs of `slab_channels`. Scratch has `held`
 * positions of one slab for each work-item. */
kernel GROUP_OF(1) void cpu_pool_backward(BUFFER(grad_input), CONST_BUFFER(grad_output),
                                          CONST_BUFFER(indices), cldf_pool_tensors t,
                                          cldf_pool_walk walk, int block, cldf_pool_sizes out,
                                          int slab_channels, BUFFER(scratch), int held)
{
    const long image = get_group_id(1), first = get_group_id(0) * block;
    const long end = min(first + block, walk.channel_count);
    const int positions = t.in[0] * t.in[1] * t.in[2];
    const int per_output = positions / (t.out[0] * t.out[1] * t.out[2]);
    ROLLED (long c = first; c < end; c += slab_channels) {
        global STORED *result = (global STORED *)OPEN(grad_input) + start_of(t.input, image, c);
        global total *staged = (global total *)OPEN(scratch) +
                               (image * get_num_groups(0) + get_group_id(0)) * slab_channels * held;
        const int channels = min((long)slab_channels, end - c);
        const int pitch = STAGED ? channels : t.input.column;
        const slab s = {STAGED ? staged : (global total *)result,
                        channels,
                        positions,
                        CHANNELS_LAST ? 1 : positions,
                        CHANNELS_LAST ? pitch : 1,
                        CHANNELS_LAST && STAGED && held < positions ? held - 1 : INT_MAX,
                        CHANNELS_LAST || STAGED || per_output > MOST_SPREAD ? 0 : per_output};
        sum_slab(&s, &t, &walk, &out, result,
                 (global const STORED *)OPEN(grad_output) + start_of(t.output, image, c),
                 (global const INDEX *)OPEN(indices) + start_of(t.indices, image, c));
    }
}
