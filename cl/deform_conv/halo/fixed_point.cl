/* Sums of the input's gradient over a patch, as 32-bit integers in local memory: an integer atomic
 * add there costs what a store does. They are [plane][pixel][vector][channel]: a plane has a
 * RUN of each vector's channels, so that four pixels of it fill the banks.
 *
 * A slab's *quantum* is the sum of its rows' sizes (halo/bounds.cl) over RANGE. A sum counts that
 * times its channel's size, so it cannot overflow even with every sample on one pixel. */
#ifndef DEFORM_CONV_HALO_FIXED_POINT_CL
#define DEFORM_CONV_HALO_FIXED_POINT_CL

#include "deform_conv/halo/bounds.cl"
#include "deform_conv/halo/spill.cl"

#define STACK_CHANNELS (STACK_VECTORS * VEC)
#define RUN (VEC / STACK_VECTORS)
/* Planes start in different banks, as a flush reads a pixel of all of them at once. */
#define PLANE_WORDS (KEPT_PIXELS * VEC + 32 / STACK_VECTORS)
#define SUM_WORDS (STACK_VECTORS * PLANE_WORDS)

/* 2% short of 2^31, for the rounding of the bound and of each term. */
#define RANGE 2.1e9f

/* What a row adds to the sum of sizes. */
INLINE float counted(float size)
{
    return isfinite(size) ? size : 0;
}

/* What multiplies a row's terms, or -1 if the row must be added as floats. That is a row whose size
 * is not finite, or is so far below the others that it would be rounded more coarsely than the data
 * are. least_quanta is the size, in quanta, at which that starts. */
INLINE float scale_of_row(float size, float all_sizes, float least_quanta)
{
    const float scale = RANGE * reciprocal(all_sizes);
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
 * Lanes with the same parities and the same vector take each run in different orders, so the warp
 * uses all 32 banks in every add. */
INLINE void add_to_sums(local int *sums, const cell *c, float scale, vec quanta)
{
    const int order = OWN_SAMPLE / 4;
    const float4 weights = bilinear_weights(c->fraction, scale);
    quanta = order & 1 ? quanta.s10325476 : quanta;
    quanta = RUN > 2 && order & 2 ? quanta.s23016745 : quanta;
    quanta = RUN > 4 && order & 4 ? quanta.s45670123 : quanta;
    UNROLLED (int turn = 0; turn < CORNERS; turn++) {
        const int first =
            opaque(c->pixels[turn] * VEC * 4 + opaque(4 * (OWN_VECTOR * RUN + order)));
        UNROLLED (int i = 0; i < VEC; i++)
            atomic_add((local int *)((local char *)sums + (first ^ i % RUN * 4)) +
                           i / RUN * PLANE_WORDS,
                       nearest_integer(ELEMENT(weights, turn) * ELEMENT(quanta, i)));
    }
}

/* Takes the sums of a piece, from its first word on, and leaves zeros. Returns whether any was not
 * 0. */
INLINE bool take_piece(local int *first, const float *units, float values[ADD_WIDTH])
{
    int4 sums = 0;
    if (ADD_WIDTH == 1) {
        sums.x = *first;
        *first = 0;
    } else if (RUN == 2) {
        local int2 *low = (local int2 *)first, *high = (local int2 *)(first + PLANE_WORDS);
        sums = (int4)(*low, *high);
        *low = *high = 0;
    } else {
        sums = *(local int4 *)first;
        *(local int4 *)first = 0;
    }
    UNROLLED (int i = 0; i < ADD_WIDTH; i++)
        values[i] = ((private int *)&sums)[i] * units[i];
    return (sums.x | sums.y | sums.z | sums.w) != 0;
}

/* Moves the sums to global memory, and leaves zeros. units are what 1 stands for in each channel.
 */
INLINE void flush_sums(local int *sums, local const float *units, const cldf_halo_tiles *tiles,
                       const patch *p, input_sums to)
{
    /* Single floats go a square at a time, which spreads the cost of finding them. */
    enum { PIECES = STACK_CHANNELS / ADD_WIDTH, PIXELS = ADD_WIDTH == 1 ? 4 : 1 };
    const uint id = LOCAL_ID, channel = id % PIECES * ADD_WIDTH;
    const uint vector = channel / VEC, within = channel % VEC;
    local int *own = sums + within / RUN * PLANE_WORDS + vector * RUN + within % RUN;
    const int origin = origin_of_vector(to.layout, p, vector, VECTOR_PIECES) + within / ADD_WIDTH;
    float own_units[ADD_WIDTH];
    UNROLLED (int i = 0; i < ADD_WIDTH; i++)
        own_units[i] = units[channel + i];
    ROLLED (int first = id / PIECES * PIXELS; first < patch_pixels(tiles);
            first += THREADS / PIECES * PIXELS) {
        const int2 corner = place_of_pixel(tiles, p, first);
        UNROLLED (int k = 0; k < PIXELS; k++) {
            const int2 place = corner + (int2)(k % 2, k / 2);
            float values[ADD_WIDTH];
            const bool any = take_piece(own + (first + k) * VEC, own_units, values);
            add_piece(to.all, from_origin(to.layout, origin, place), values, 1,
                      any && is_in_image(tiles, place));
        }
    }
}

#endif
