/* Sums of the input's gradient over a patch, as 32-bit integers in local memory: an integer atomic
 * add there costs what a store does. They are [slab][pixel][channel].
 *
 * A slab's *quantum* is the sum of its rows' sizes (halo/bounds.cl) over RANGE. A sum counts that
 * times its channel's size, so it cannot overflow even with every sample on one pixel. */
#ifndef DEFORM_CONV_HALO_FIXED_POINT_CL
#define DEFORM_CONV_HALO_FIXED_POINT_CL

#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/spill.cl"

#define SLAB_CHANNELS (SLAB_VECTORS * VEC)
#define PIXEL_BYTES (SLAB_CHANNELS * 4)
#define SUM_WORDS (PATCH_VECTORS * VEC)

/* 2% short of 2^31, for the rounding of the bound and of each term. */
#define RANGE 2.1e9f

/* What a row adds to the sum of sizes. */
INLINE float counted(float size)
{
    return isfinite(size) ? size : 0;
}

/* Channels whose size cannot be trusted have a scale of NaN. */
INLINE bool all_are_numbers(vec scales)
{
    const float4 pairs = scales.lo + scales.hi;
    return !isnan(pairs.x + pairs.y + (pairs.z + pairs.w));
}

/* What multiplies a row's terms, or -1 if the row must be added as floats. That is a row whose size
 * is not finite, or is so far below the others that it would be rounded more coarsely than the data
 * are. least_quanta is the size, in quanta, at which that starts. */
INLINE float scale_of_row(float size, float all_sizes, float least_quanta)
{
    const float scale = RANGE / all_sizes;
    if (size == 0)
        return 0;
    return isfinite(size) && size * scale >= least_quanta ? scale : -1;
}

INLINE int nearest_integer(float value)
{
#if PTX
    int nearest;
    __asm__("cvt.rni.s32.f32 %0, %1;" : "=r"(nearest) : "f"(value));
    return nearest;
#else
    return convert_int_sat_rte(value);
#endif
}

INLINE void zero_sums(local int *sums)
{
    for (int i = LOCAL_ID; i < SUM_WORDS / 4; i += THREADS)
        ((local int4 *)sums)[i] = 0;
}

/* Adds a lane's vector, in quanta, to the corners of its cell.
 *
 * The lanes of a quad are on four different vectors' banks, through their vectors or their turns.
 * Each quad takes its channels in another order, so the warp uses all 32 banks in every add. */
INLINE void add_to_sums(local int *sums, const cldf_halo_tiles *tiles, cell c, int4 pixels,
                        int vector, float4 weights, vec quanta)
{
    if (SLAB_VECTORS == 4)
        c.start = 0;
    weights = by_turn(weights, c);
    quanta = QUAD & 1 ? quanta.s10325476 : quanta;
    quanta = QUAD & 2 ? quanta.s23016745 : quanta;
    quanta = QUAD & 4 ? quanta.s45670123 : quanta;
    const int within = (vector * VEC + QUAD) * 4, first = c.pixel * PIXEL_BYTES + within;
    UNROLLED (int turn = 0; turn < CORNERS; turn++)
        UNROLLED (int i = 0; i < VEC; i++) {
            /* Both are one address. With no turns, all lanes step alike from corner to corner. */
            const int pixel = ((private const int *)&pixels)[turn];
            const int step = FAR(turn, 0) * tiles->patch[1].value + FAR(turn, 1);
            const int byte = SLAB_VECTORS == 4 ? (first ^ i * 4) + step * PIXEL_BYTES
                                               : (pixel * PIXEL_BYTES + within) ^ i * 4;
            atomic_add((local int *)((local char *)sums + byte),
                       nearest_integer(ELEMENT(weights, turn) * ELEMENT(quanta, i)));
        }
}

#if ADD_WIDTH == 4
typedef int4 sum_piece;
#else
typedef int sum_piece;
#endif

/* Moves the sums to global memory, and leaves zeros. units are what 1 stands for in each channel.
 */
INLINE void flush_sums(local int *sums, local const float *units, const cldf_halo_tiles *tiles,
                       const patch *p, input_sums to)
{
    enum { PIXEL_PIECES = SLAB_CHANNELS / ADD_WIDTH, SLAB_THREADS = THREADS / SLABS };
    const uint id = LOCAL_ID, slab = id / SLAB_THREADS, piece = id % PIXEL_PIECES;
    local sum_piece *pieces = (local sum_piece *)sums + slab * PATCH_PIXELS * PIXEL_PIECES + piece;
    global float *own = to.all + p->channels.group_vector * VEC + piece * ADD_WIDTH;
    float own_units[ADD_WIDTH];
    UNROLLED (int i = 0; i < ADD_WIDTH; i++)
        own_units[i] = units[slab * SLAB_CHANNELS + piece * ADD_WIDTH + i];
    ROLLED (int pixel = id % SLAB_THREADS / PIXEL_PIECES; pixel < patch_pixels(tiles);
            pixel += SLAB_THREADS / PIXEL_PIECES) {
        sum_piece sum = pieces[pixel * PIXEL_PIECES];
        const int at = pixel_in_image(tiles, p, to.layout, slab, pixel);
        pieces[pixel * PIXEL_PIECES] = 0;
        float values[ADD_WIDTH];
        int bits = 0;
        UNROLLED (int i = 0; i < ADD_WIDTH; i++) {
            bits |= ((private int *)&sum)[i];
            values[i] = ((private int *)&sum)[i] * own_units[i];
        }
        add_piece(own, bits ? at : NOWHERE, values, 1);
    }
}

#endif
