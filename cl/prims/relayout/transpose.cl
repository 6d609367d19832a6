/* Stages images whose positions are adjacent, as in NCHW, with vector accesses on both sides. One
 * work-item transposes RUN positions of CHANNELS channels in its registers.
 *
 * RUN: it divides every offset and count of the given positions. The types have 2 or 4 bytes. */
#include "prims/relayout/places.cl"

#define CHANNELS (16 / BYTES_OF(STAGED_TYPE))
#define LANES 32

/* The bits of `count` adjacent elements, in one access. */
INLINE void load_run(int type, int count, global const char *base, index_t at, uint *bits)
{
    const int bytes = count * BYTES_OF(type);
    global const char *from = base + at * (long)BYTES_OF(type);
    uint4 run = 0;
    if (bytes == 16)
        run = *VECTORS(global const uint4, from);
    else if (bytes == 8)
        run.lo = *VECTORS(global const uint2, from);
    else
        run.x = bytes == 4 ? *VECTORS(global const uint, from) : *(global const ushort *)from;
    const uint words[] = {run.x, run.y, run.z, run.w};
    UNROLLED (int i = 0; i < count; i++)
        bits[i] = BYTES_OF(type) == 4 ? words[i] : words[i / 2] >> i % 2 * 16 & 0xffffu;
}

INLINE void store_run(int type, int count, global char *base, index_t at, const uint *bits)
{
    const int bytes = count * BYTES_OF(type);
    global char *to = base + at * (long)BYTES_OF(type);
    uint words[4] = {0};
    UNROLLED (int i = 0; i < count; i++)
        words[i * BYTES_OF(type) / 4] |= bits[i] << i * BYTES_OF(type) % 4 * 8;
    if (bytes == 16)
        *VECTORS(global uint4, to) = (uint4)(words[0], words[1], words[2], words[3]);
    else if (bytes == 8)
        *VECTORS(global uint2, to) = (uint2)(words[0], words[1]);
    else if (bytes == 4)
        *VECTORS(global uint, to) = words[0];
    else
        *(global ushort *)to = (ushort)words[0];
}

INLINE uint converted(uint bits)
{
    if (FROM_TYPE == TO_TYPE)
        return bits;
    return STAGE ? as_uint(decode(DTYPE, bits)) : pack_pair(DTYPE, as_float(bits), 0);
}

/* Of each LANES work-items, 2^shift lie side by side along the channels and the rest along the
 * positions, so that together they fill whole sectors on both sides. */
kernel void relayout(CONST_BUFFER(from), BUFFER(to), cldf_relayout_params p,
                     cldf_divisor channel_tiles, int shift)
{
    const int lane = get_local_id(0) % LANES;
    int tile = get_group_id(0) * (get_local_size(0) / LANES) + get_local_id(0) / LANES;
    const int channel =
        ((peel(&tile, channel_tiles) << shift) + (lane & ((1 << shift) - 1))) * CHANNELS;
    const int position = (tile * (LANES >> shift) + (lane >> shift)) * RUN;
    const place staged = staged_place(&p, position, channel);
    if (!staged.exists)
        return;
    const index_t pitch = p.staged.axis[2];
    uint by_channel[CHANNELS][RUN] = {{0}}, by_position[RUN][CHANNELS];
#if STAGE
    UNROLLED (int c = 0; c < CHANNELS; c++) {
        const place given = given_place(&p, position, channel + c);
        if (given.exists)
            load_run(FROM_TYPE, RUN, OPEN(from), given.at, by_channel[c]);
    }
    UNROLLED (int i = 0; i < RUN; i++) {
        UNROLLED (int c = 0; c < CHANNELS; c++)
            by_position[i][c] = converted(by_channel[c][i]);
        store_run(TO_TYPE, CHANNELS, OPEN(to), staged.at + i * pitch, by_position[i]);
    }
#else
    UNROLLED (int i = 0; i < RUN; i++)
        load_run(FROM_TYPE, CHANNELS, OPEN(from), staged.at + i * pitch, by_position[i]);
    UNROLLED (int c = 0; c < CHANNELS; c++) {
        const place given = given_place(&p, position, channel + c);
        UNROLLED (int i = 0; i < RUN; i++)
            by_channel[c][i] = converted(by_position[i][c]);
        if (given.exists)
            store_run(TO_TYPE, RUN, OPEN(to), given.at, by_channel[c]);
    }
#endif
}
