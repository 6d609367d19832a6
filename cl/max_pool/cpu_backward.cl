/* The backward pass on a CPU, whose cost does not depend on the window. One work-item owns a block
 * of one image's channels. It clears a slab of them at a time, and adds each output's gradient to
 * the element that its index names, in a fixed order. The grid is blocks, images.
 *
 * CHANNELS_LAST: channels have stride 1 in every tensor, and the input's positions are evenly
 *   spaced. Otherwise an image of each tensor is dense. A slab spans fewer than 2^31 elements.
 * STAGED: sums need more bits than grad_input has, and are kept in scratch until they are done.
 * HAS_DEPTH: there are three spatial axes.  DILATED: some axis has gaps between its taps. */
#include "max_pool/cpu_lanes.cl"

#if STAGED
typedef SUM total;
#else
typedef STORED total;
#endif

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
    return ((positions & is_tap) * s->position_step + o.channel * s->channel_step) | ~is_tap;
}

/* Outputs go through two loops, this many at a time. The first is all vectors, and the second,
 * which adds, has nothing else to do. */
#define BATCH (16 * LANES)
#define STRANDS 4
#define MOST_SPREAD 4 /* With fewer outputs, clearing the sums is nearly all the work. */

/* An output with no target adds 0 to the first sum. */
typedef struct batch {
    int16 targets[BATCH / LANES];
    PART(SUM) terms[BATCH / LANES];
} batch;

INLINE void add_term(const slab *s, const batch *from, int i)
{
    global total *sum = s->sums + ((const uint *)from->targets)[i];
    *sum = (total)((SUM)*sum + ((const SUM *)from->terms)[i]);
}

/* Adds a run of outputs that lie together. With CHANNELS_LAST they are the channels at (z, y, x),
 * and otherwise the whole slab. */
INLINE void add_run(const slab *s, const cldf_pool_walk *walk, const cldf_pool_sizes *out,
                    global const STORED *gradients, global const INDEX *indices, int run, int z,
                    int y, int x)
{
    global const total *next_slab = s->sums + s->channels * s->positions;
    ROLLED (int first = 0; first < run; first += BATCH) {
        const int count = min(BATCH, run - first);
        batch found;
        ROLLED (int i = 0; i < count; i += LANES) {
            const int some = min(LANES, count - i);
            outputs o = {first + i + (LANE_NUMBERS & (LANE_NUMBERS < some)), z, y, x};
            if (!CHANNELS_LAST) {
                o.x = peel_each(&o.channel, out->size[2]);
                o.y = peel_each(&o.channel, out->size[1]);
                o.z = HAS_DEPTH ? peel_each(&o.channel, out->size[0]) : 0;
            }
            PREFETCH_LANES(indices + first + i + 2 * BATCH);
            PREFETCH_LANES(gradients + first + i + 2 * BATCH);
            ROLLED (int k = 0; k < s->spread; k++)
                PREFETCH_LANES(next_slab + ((long)(first + i) * s->spread + k * LANES));
            LANES_OF(INDEX) index;
            LANES_OF(STORED) stored;
            LOAD_SOME(index, indices + first + i, some);
            LOAD_SOME(stored, gradients + first + i, some);
            const int16 targets = targets_of(s, walk, o, index.whole);
            const int16 has_target = ~targets >> 31;
            found.targets[i / LANES] = targets & has_target;
            const PART(VALUE_MASK) bits =
                JOIN(as_, PART(VALUE_MASK))(CONVERT(SUM, widen(stored.whole)));
            found.terms[i / LANES] = JOIN(as_, PART(SUM))(bits & CONVERT(VALUE_MASK, has_target));
        }
        /* Neighbouring outputs often share a winner, and then each add waits for the last. So the
         * batch is taken as several strands in turn. */
        const int strand = CHANNELS_LAST ? 0 : count / STRANDS;
        ROLLED (int i = 0; i < strand; i++)
            UNROLLED (int k = 0; k < STRANDS; k++)
                add_term(s, &found, k * strand + i);
#pragma unroll 4
        for (int i = STRANDS * strand; i < count; i++)
            add_term(s, &found, i);
    }
}

#if STAGED
INLINE void round_run(global STORED *to, global const SUM *from, int count)
{
    ROLLED (int first = 0; first < count; first += LANES) {
        const int some = min(count - first, LANES);
        LANES_OF(SUM) sums;
        LOAD_SOME(sums, from + first, some);
        const LANES_OF(STORED) rounded = {round_sum(sums.whole)};
        STORE_SOME(rounded, to + first, some);
    }
}
#endif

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

/* With CHANNELS_LAST. Returns the number of positions that have been cleared so far. */
INLINE int clear_positions(const slab *s, int first, int end)
{
    ROLLED (long position = first; position < end; position++)
        for (long c = 0; c < s->channels; c++)
            s->sums[position * s->position_step + c] = 0;
    return max(first, end);
}

/* The tensors start at the slab's first channel. */
INLINE void sum_slab(const slab *s, const cldf_pool_tensors *t, const cldf_pool_walk *walk,
                     const cldf_pool_sizes *out, global STORED *result,
                     global const STORED *gradients, global const INDEX *indices)
{
    /* The slab's elements, as runs that lie together. */
    const bool has_gaps = CHANNELS_LAST && t->input.column != s->channels;
    const int runs = has_gaps ? s->positions : 1, run = s->channels * (s->positions / runs);
    if (CHANNELS_LAST) {
        int cleared = 0;
        ROLLED (int z = 0; z < t->out[0]; z++)
            ROLLED (int y = 0; y < t->out[1]; y++)
                ROLLED (int x = 0; x < t->out[2]; x++) {
                    cleared = clear_positions(s, cleared, window_end(t, walk, z, y, x));
                    add_run(s, walk, out, gradients + along_image(t->output, z, y, x),
                            indices + along_image(t->indices, z, y, x), s->channels, z, y, x);
                }
        clear_positions(s, cleared, s->positions);
    } else {
        for (long i = 0; i < run; i++)
            s->sums[i] = 0;
        add_run(s, walk, out, gradients, indices, s->channels * t->out[0] * t->out[1] * t->out[2],
                0, 0, 0);
    }
#if STAGED
    ROLLED (long line = 0; line < runs; line++)
        round_run(result + line * t->input.column, s->sums + line * s->position_step, run);
#endif
}

/* walk's sizes are the input's. A block is cut into slabs of `slab_channels`. */
kernel GROUP_OF(1) void cpu_pool_backward(BUFFER(grad_input), CONST_BUFFER(grad_output),
                                          CONST_BUFFER(indices), cldf_pool_tensors t,
                                          cldf_pool_walk walk, int block, cldf_pool_sizes out,
                                          int slab_channels, BUFFER(scratch))
{
    const long image = get_group_id(1), first = get_group_id(0) * block;
    const long end = min(first + block, walk.channel_count);
    const int positions = t.in[0] * t.in[1] * t.in[2];
    const int per_output = positions / (t.out[0] * t.out[1] * t.out[2]);
    ROLLED (long c = first; c < end; c += slab_channels) {
        global STORED *result = (global STORED *)OPEN(grad_input) + start_of(t.input, image, c);
        global total *staged =
            (global total *)OPEN(scratch) + (image * walk.channel_count + first) * positions;
        const int channels = min((long)slab_channels, end - c);
        const int pitch = STAGED ? channels : t.input.column;
        const slab s = {STAGED ? staged : (global total *)result,
                        channels,
                        positions,
                        CHANNELS_LAST ? 1 : positions,
                        CHANNELS_LAST ? pitch : 1,
                        CHANNELS_LAST || STAGED || per_output > MOST_SPREAD ? 0 : per_output};
        sum_slab(&s, &t, &walk, &out, result,
                 (global const STORED *)OPEN(grad_output) + start_of(t.output, image, c),
                 (global const INDEX *)OPEN(indices) + start_of(t.indices, image, c));
    }
}
