/* Max pooling for any strides, sizes and window. One work-item computes one element of the
 * result: a window's maximum, or the gradient of an input element. */
#define LANES 1
#define SIMD 0
#include "max_pool/elements.cl"
#include "max_pool/window.cl"

typedef struct element {
    index_t batch, channel;
    int at[3];
} element;

INLINE index_t split_off(index_t *flat, long size, cldf_divisor divisor)
{
#if WIDE
    const long rest = *flat % size;
    *flat /= size;
    return rest;
#else
    return peel(flat, divisor);
#endif
}

INLINE bool locate(const cldf_pool_walk *walk, element *e)
{
    const long item = walk->first + (long)get_global_id(0);
    index_t flat = (index_t)item;
    if (item >= walk->end)
        return false;
    if (walk->channels_fastest)
        e->channel = split_off(&flat, walk->channel_count, walk->channels);
    UNROLLED (int a = 2; a >= 0; a--)
        e->at[a] = (int)split_off(&flat, walk->size[a].value, walk->size[a]);
    if (!walk->channels_fastest)
        e->channel = split_off(&flat, walk->channel_count, walk->channels);
    e->batch = flat;
    return true;
}

INLINE index_t offset_of(cldf_pool_strides s, const element *e, int z, int y, int x)
{
    return e->batch * (index_t)s.batch + e->channel * (index_t)s.channel + z * (index_t)s.depth +
           y * (index_t)s.row + x * (index_t)s.column;
}

INLINE index_t position_of(const cldf_pool_tensors *t, int z, int y, int x)
{
    return ((index_t)z * t->in[1] + y) * t->in[2] + x;
}

INLINE VALUE lowest_value(void)
{
#if DTYPE <= F64
    return -INFINITY;
#else
    return DTYPE >= U8 ? 0 : (VALUE)(ULONG_MAX << (8 * sizeof(STORED) - 1));
#endif
}

kernel void max_pool_forward(CONST_BUFFER(input), BUFFER(output), BUFFER(indices),
                             cldf_pool_tensors t, cldf_pool_walk walk)
{
    element e;
    if (!locate(&walk, &e))
        return;
    range taps[3];
    UNROLLED (int a = 0; a < 3; a++)
        taps[a] = real_taps(walk.axis[a], e.at[a], t.in[a]);

    global const STORED *input = (global const STORED *)OPEN(input);
    VALUE best = lowest_value();
    index_t best_at = -1;
    for (int z = taps[0].first; z < taps[0].end; z += walk.axis[0].dilation.value)
        for (int y = taps[1].first; y < taps[1].end; y += walk.axis[1].dilation.value)
            for (int x = taps[2].first; x < taps[2].end; x += walk.axis[2].dilation.value) {
                const VALUE value = widen(input[offset_of(t.input, &e, z, y, x)]);
                const bool take = best_at < 0 || takes_over(value, best);
                best = take ? value : best;
                best_at = take ? position_of(&t, z, y, x) : best_at;
            }

    ((global STORED *)OPEN(output))[offset_of(t.output, &e, e.at[0], e.at[1], e.at[2])] =
        narrow(best);
    if (HAS_INDICES)
        ((global INDEX *)OPEN(indices))[offset_of(t.indices, &e, e.at[0], e.at[1], e.at[2])] =
            (INDEX)best_at;
}

/* The windows whose extent includes this input coordinate. */
INLINE range windows_around(cldf_pool_axis axis, int at, int window_count)
{
    const int padded = at + axis.pad;
    return (range){quotient(max(padded - reach_of(axis) + axis.stride.value, 0), axis.stride),
                   min(quotient(padded, axis.stride) + 1, window_count)};
}

/* Whether one of those windows has a tap there, and not a gap between dilated taps. */
INLINE bool has_tap(cldf_pool_axis axis, int window, int at)
{
    int distance = at + axis.pad - window * axis.stride.value;
    return peel(&distance, axis.dilation) == 0;
}

kernel void max_pool_backward(BUFFER(grad_input), CONST_BUFFER(grad_output), CONST_BUFFER(indices),
                              cldf_pool_tensors t, cldf_pool_walk walk)
{
    element e;
    if (!locate(&walk, &e))
        return;
    range windows[3];
    UNROLLED (int a = 0; a < 3; a++)
        windows[a] = windows_around(walk.axis[a], e.at[a], t.out[a]);

    global const STORED *grad_output = (global const STORED *)OPEN(grad_output);
    global const INDEX *indices = (global const INDEX *)OPEN(indices);
    const long position = position_of(&t, e.at[0], e.at[1], e.at[2]);
    SUM sum = 0;
    for (int z = windows[0].first; z < windows[0].end; z++)
        for (int y = windows[1].first; y < windows[1].end; y++)
            for (int x = windows[2].first; x < windows[2].end; x++)
                if ((long)indices[offset_of(t.indices, &e, z, y, x)] == position &&
                    has_tap(walk.axis[0], z, e.at[0]) && has_tap(walk.axis[1], y, e.at[1]) &&
                    has_tap(walk.axis[2], x, e.at[2]))
                    sum += (SUM)widen(grad_output[offset_of(t.output, &e, z, y, x)]);

    ((global STORED *)OPEN(grad_input))[offset_of(t.input, &e, e.at[0], e.at[1], e.at[2])] =
        round_sum(sum);
}
