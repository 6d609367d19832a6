/* The data gradients' patch, and the cells of samples in it.
 *
 * Its pixels are numbered in squares of 2 by 2, so that a cell's corners have four different
 * numbers modulo 4, and so lie in different banks. A lane visits them in four *turns*. It starts at
 * the corner whose parities are its own, so that neighbouring lanes use different banks wherever
 * their samples fall. One more square follows the patch. It holds zeros and swallows adds, for
 * samples that are not *near*.
 *
 * PATCH_PIXELS: the most pixels of a patch; a multiple of 4. */
#ifndef DEFORM_CONV_HALO_CELLS_CL
#define DEFORM_CONV_HALO_CELLS_CL

#include "deform_conv/halo/row_pairs.cl"
#include "deform_conv/halo/survey.cl"

#define KEPT_PIXELS (PATCH_PIXELS + 4)
/* Counts the warp's runs of lanes that share a stack. */
#define OWN_SAMPLE (LANE / STACK_VECTORS)

typedef struct patch {
    int image, first[2];
    stack channels;
} patch;

/* A patch follows the mean of its tile's offsets, so that large ones stay in it if they are smooth.
 * One warp surveys 64 of them. */
typedef struct survey {
    point of_lane[2];
} survey;

INLINE survey start_survey(points all, const cldf_halo_tiles *tiles, pixel first, stack channels)
{
    const cldf_geometry *g = all.g;
    survey own;
    UNROLLED (int i = 0; i < 2; i++) {
        const int eighths[2] = {QUAD, 2 * QUAD_LANE + i};
        pixel p = first;
        UNROLLED (int a = 0; a < 2; a++)
            p.out[a] = min(p.out[a] + (2 * eighths[a] + 1) * tiles->size[a].value / 16,
                           g->out[AXIS(a)].value - 1);
        own.of_lane[i] = load_point(all, p, channels.offset_group + QUAD_LANE % SLABS,
                                    (2 * LANE + i) * g->taps.value / 64);
    }
    return own;
}

/* The patch's first pixel. */
INLINE int2 finish_survey(const cldf_geometry *g, const cldf_halo_tiles *tiles, pixel first,
                          const survey *own, local uint *model)
{
    float4 sum = counted_offset(own->of_lane[0]) + counted_offset(own->of_lane[1]);
    sum = sum_over_lanes(sum, 2, 1, 32, model);
    const cldf_anchor_window *w = &g->anchor.window;
    int origin[2];
    UNROLLED (int a = 0; a < 2; a++) {
        const int covered = (tiles->size[a].value - 1) * tiles->stride[a] +
                            (w->kernel_size[AXIS(a)].value - 1) * w->dilation[AXIS(a)] + 1;
        origin[a] = window_start(w, first, a) +
                    (int)rint(ELEMENT(sum, a) / 64 - 0.5f * (tiles->patch[a].value - covered));
    }
    return (int2)(origin[0], origin[1]);
}

INLINE int patch_pixels(const cldf_halo_tiles *tiles)
{
    return tiles->patch[0].value * tiles->patch[1].value;
}

/* The y and x in the image of a pixel of the patch. */
INLINE int2 place_of_pixel(const cldf_halo_tiles *tiles, const patch *p, int number)
{
    int line = number >> 1;
    const int x = peel(&line, tiles->patch[1]);
    return (int2)(p->first[0] + 2 * line + (number & 1), p->first[1] + x);
}

INLINE bool is_in_image(const cldf_halo_tiles *tiles, int2 place)
{
    return (uint)place.x < tiles->image[0] && (uint)place.y < tiles->image[1];
}

INLINE int from_origin(const cldf_image_strides *layout, int origin, int2 place)
{
    return origin + place.x * (uint)layout->axis[1] + place.y * (uint)layout->axis[2];
}

/* Where a vector of the stack lies at the image's first pixel. layout counts `parts` to a vector.
 */
INLINE int origin_of_vector(const cldf_image_strides *layout, const patch *p, int vector, int parts)
{
    return level_origin(layout, p->image, p->channels.offset_group + vector / SLAB_VECTORS, 0) +
           vector % SLAB_VECTORS * parts;
}

/* The images, and the part of them that local memory holds as [pixel][vector], with zeros outside
 * the image. layout counts vectors. */
typedef struct patched_image {
    local uint4 *patch;
    global const uint4 *whole;
    const cldf_image_strides *layout;
} patched_image;

INLINE void clear_last_square(patched_image image, const cldf_halo_tiles *tiles)
{
    if (LOCAL_ID < 4 * STACK_VECTORS)
        image.patch[patch_pixels(tiles) * STACK_VECTORS + LOCAL_ID] = 0;
}

/* The patch is whole after finish_copies and a barrier. */
INLINE void start_loading_patch(patched_image image, const cldf_halo_tiles *tiles, const patch *p)
{
    const int origin = origin_of_vector(image.layout, p, OWN_VECTOR, 1);
    ROLLED (int i = LOCAL_ID; i < patch_pixels(tiles) * STACK_VECTORS; i += THREADS) {
        const int2 place = place_of_pixel(tiles, p, (uint)i / STACK_VECTORS);
        const bool exists = is_in_image(tiles, place);
        copy_vector(image.patch + i,
                    image.whole + (exists ? from_origin(image.layout, origin, place) : 0), exists);
    }
}

/* A sample as a lane sees it. Turn k is at corner k, but for the axes that are *mirrored*. */
typedef struct cell {
    bool is_near, mirrored[2];
    int pixels[CORNERS]; /* By turn. */
    float fraction[2];   /* The weight of each axis's second turn. */
    float mask;
} cell;

/* What place_axis does, in half the instructions. It is exact below 2^22, and takes any other
 * offset at least that far. */
INLINE uint split_offset(float offset, float *fraction)
{
    const float shift = 0x1.8p23f;
    float shifted;
#if PTX
    __asm__("add.rm.f32 %0, %1, %2;" : "=f"(shifted) : "f"(offset), "f"(shift));
#else
    shifted = FLOOR(offset) + shift;
#endif
    *fraction = offset - (shifted - shift);
    return as_uint(shifted) - as_uint(shift);
}

/* start is where the sample would lie in the patch if it had no offset. origin is the patch's. */
INLINE cell cell_in_patch(const cldf_halo_tiles *tiles, local const int2 *origin, int2 start,
                          point given, bool may_be_near)
{
    cell c = {may_be_near, .mask = MASKED ? decode(MASK_TYPE, given.mask) : 1};
    uint at[2], steps[2][2];
    UNROLLED (int a = 0; a < 2; a++) {
        at[a] = (a ? start.y : start.x) +
                split_offset(decode(OFFSET_TYPE, given.offset[a]), &c.fraction[a]);
        if (OPEN_BORDER)
            at[a] -= at[a] + (a ? origin->y : origin->x) == -1 && c.fraction[a] == 0;
        c.is_near &= at[a] < tiles->patch[a].value - 1;
    }
    UNROLLED (int a = 0; a < 2; a++) {
        const uint parity = opaque(OWN_SAMPLE >> a & 1);
        at[a] = c.is_near ? at[a] : a ? 0 : tiles->patch[0].value;
        const uint mirrored = opaque((at[a] ^ parity) & 1);
        c.mirrored[a] = mirrored;
        c.fraction[a] = mirrored ? 1 - c.fraction[a] : c.fraction[a];
        steps[a][0] = at[a] + mirrored;
        steps[a][1] = at[a] + 1 - mirrored;
    }
    /* A line's share of the number is its y times the width, less the width - 1 if it is odd. */
    UNROLLED (int turn = 0; turn < 2; turn++) {
        const int width = tiles->patch[1].value, odd = (OWN_SAMPLE & 1) ^ turn;
        steps[0][turn] = opaque(steps[0][turn] * width + opaque(odd * (1 - width)));
    }
    UNROLLED (int turn = 0; turn < CORNERS; turn++)
        c.pixels[turn] = opaque(steps[0][FAR(turn, 0)] + 2 * steps[1][FAR(turn, 1)]);
    return c;
}

/* Of a tap, from its window's first pixel. */
INLINE int2 place_of_tap(const cldf_geometry *g, int tap)
{
    const cldf_anchor_window *w = &g->anchor.window;
    const int x = peel(&tap, w->kernel_size[2]);
    return (int2)(tap * w->dilation[1], x * w->dilation[2]);
}

INLINE float4 bilinear_weights(const float fraction[2], float scale)
{
    float4 weights;
    UNROLLED (int k = 0; k < CORNERS; k++)
        ELEMENT(weights, k) = corner_weight(fraction, k, scale, NO_AXIS);
    return weights;
}

#endif
