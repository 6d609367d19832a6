/* A tile's patch of the image in local memory, as [slab][pixel][vector], and the corners of samples
 * in it. Pixels outside the image hold zeros. Samples outside the patch read global memory.
 *
 * PATCH_PIXELS: the most pixels of a patch; a multiple of 4. */
#ifndef DEFORM_CONV_HALO_PATCH_CL
#define DEFORM_CONV_HALO_PATCH_CL

#include "deform_conv/halo/tile.cl"

#define PATCH_VECTORS (PATCH_PIXELS * STACK_VECTORS)
#define SURVEY_SLOTS (WARPS * 4)

typedef struct patch {
    int image, first[2];
    stack channels;
} patch;

/* A patch lies where its tile's samples do, so that large offsets stay in it if they are smooth. To
 * find that place, each work-item *surveys* one sample. This returns its y and x from the tile's
 * corner. */
INLINE float2 survey_sample(points all, const cldf_halo_tiles *tiles, pixel first, stack channels)
{
    const int row = LOCAL_ID * tiles->size[0].value * tiles->size[1].value / THREADS;
    const int tap = (2 * LANE + 1) * all.g->taps.value / 64;
    const located l = locate(all, row_of_tile(all.g, tiles, first, row).p,
                             channels.offset_group + QUAD_LANE % SLABS, tap);
    const float y = (float)l.s.cell[0] - first.out[0] * tiles->stride[0];
    const float x = (float)l.s.cell[1] - first.out[1] * tiles->stride[1];
    /* An infinite offset must not take the patch away from all the others. */
    return fabs(y) + fabs(x) < 0x1p12f ? (float2)(y, x) : 0;
}

/* Adds up xy over the work-group, and z over the same lane of every quad. It has a barrier. Every
 * warp adds the same numbers in the same order, so all of them agree. */
INLINE float4 share_survey(float4 own, local float4 *surveys, local uint *model)
{
    own = sum_over_lanes(own, 3, 4, 32, model);
    if (QUAD == 0)
        surveys[WARP * 4 + QUAD_LANE] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 total = 0;
    for (int slot = LANE; slot < SURVEY_SLOTS; slot += 32)
        total += surveys[slot];
    return sum_over_lanes(sum_over_lanes(total, 3, 4, 32, model), 2, 1, 4, model);
}

/* survey is the work-group's sum of survey_sample. */
INLINE patch patch_of(const cldf_halo_tiles *tiles, pixel first, float2 survey, stack channels)
{
    float2 mean = survey * (1.0f / THREADS);
    patch p = {.image = first.image, .channels = channels};
    UNROLLED (int a = 0; a < 2; a++)
        p.first[a] = first.out[a] * tiles->stride[a] +
                     (int)rint(ELEMENT(mean, a) + 1 - 0.5f * tiles->patch[a].value);
    return p;
}

INLINE int patch_pixels(const cldf_halo_tiles *tiles)
{
    return tiles->patch[0].value * tiles->patch[1].value;
}

/* Where a pixel of a slab's offset group starts in the images, in layout's units, or NOWHERE. */
INLINE int pixel_in_image(const cldf_halo_tiles *tiles, const patch *p,
                          const cldf_image_strides *layout, int slab, int number)
{
    const uint x = p->first[1] + peel(&number, tiles->patch[1]), y = p->first[0] + number;
    const uint at = level_origin(layout, p->image, p->channels.offset_group + slab, 0) +
                    y * (uint)layout->axis[1] + x * (uint)layout->axis[2];
    return y < tiles->image[0] && x < tiles->image[1] ? at : NOWHERE;
}

/* The images, and the part of them that local memory holds. layout counts vectors. */
typedef struct patched_image {
    local uint4 *patch;
    global const uint4 *whole;
    const cldf_image_strides *layout;
} patched_image;

/* The patch is whole after finish_copies and a barrier. */
INLINE void start_loading_patch(patched_image image, const cldf_halo_tiles *tiles, const patch *p)
{
    const int vector = LOCAL_ID & (SLAB_VECTORS - 1);
    const int slab = (LOCAL_ID & (STACK_VECTORS - 1)) / SLAB_VECTORS;
    ROLLED (int pixel = LOCAL_ID / STACK_VECTORS; pixel < patch_pixels(tiles);
            pixel += THREADS / STACK_VECTORS) {
        const int at = pixel_in_image(tiles, p, image.layout, slab, pixel);
        start_copy(image.patch + (slab * PATCH_PIXELS + pixel) * SLAB_VECTORS + vector,
                   image.whole + (at != NOWHERE ? at + p->channels.group_vector + vector : 0),
                   at != NOWHERE);
    }
}

/* Where a sample lies in local memory.
 *
 * With the patch's width, a cell's four corners have four different pixel numbers modulo 4, and so
 * lie in different banks. Each lane starts at another corner, chosen so that neighbouring lanes use
 * different banks wherever their samples fall: at *turn* i, it takes corner (i + start) % 4. */
typedef struct cell {
    bool in_patch;
    int pixel, start;
} cell;

INLINE cell cell_in_patch(const cldf_halo_tiles *tiles, const patch *p, const sample *s, int slab)
{
    const uint y = (uint)s->cell[0] - p->first[0], x = (uint)s->cell[1] - p->first[1];
    cell c = {y < tiles->patch[0].value - 1 && x < tiles->patch[1].value - 1,
              slab * PATCH_PIXELS + y * tiles->patch[1].value + x};
    /* Two pixels of the widest slabs fill all the banks. */
    c.start = c.in_patch ? (LANE / SLAB_VECTORS - c.pixel) & (SLAB_VECTORS == 4 ? 1 : 3) : 0;
    return c;
}

/* From one value for each corner to one for each turn, and back. */
INLINE float4 by_turn(float4 by_corner, cell c)
{
    const float4 once = c.start & 1 ? by_corner.yzwx : by_corner;
    return c.start & 2 ? once.zwxy : once;
}

INLINE float4 by_corner(float4 by_turn, cell c)
{
    const float4 once = c.start & 1 ? by_turn.wxyz : by_turn;
    return c.start & 2 ? once.zwxy : once;
}

INLINE int4 pixels_by_turn(const cldf_halo_tiles *tiles, cell c)
{
    const int width = tiles->patch[1].value;
    return as_int4(by_turn(as_float4((uint)c.pixel + (uint4)(0, 1, width, width + 1)), c));
}

INLINE float4 corner_weights(const sample *s, float scale)
{
    float4 weights;
    UNROLLED (int k = 0; k < CORNERS; k++)
        ELEMENT(weights, k) = corner_weight(s->fraction, k, scale, NO_AXIS);
    return weights;
}

/* A lane's vector of each corner, by turn. pixels are those of pixels_by_turn. */
INLINE corner_values load_turns(patched_image image, const patch *p, const located *l, cell c,
                                int4 pixels, share own)
{
    if (!c.in_patch) {
        const footprint f =
            footprint_of(l, image.layout, p->image, p->channels.offset_group + own.slab,
                         p->channels.group_vector + own.vector);
        return load_corners(image.whole, &f);
    }
    const int4 at = pixels * SLAB_VECTORS + own.vector;
    return (corner_values){
        {image.patch[at.x], image.patch[at.y], image.patch[at.z], image.patch[at.w]}};
}

#endif
