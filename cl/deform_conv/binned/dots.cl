/* The products of a bin's own samples with the corners of their cells.
 *
 * One product takes 16 samples by all 4 by 6 corners. A cell has one corner of each pair of
 * parities, and so has a quad one lane: each lane then finds just one of its sums to keep. */
#ifndef DEFORM_CONV_BINNED_DOTS_CL
#define DEFORM_CONV_BINNED_DOTS_CL

#include "deform_conv/binned/bins.cl"
#include "deform_conv/binned/images.cl"
#include "sampling/slopes.cl"

#define CORNER_TILES 3 /* Each is two columns of corners. */
STATIC_ASSERT(CLDF_BIN_HEIGHT == 3 && CLDF_BIN_WIDTH + 1 == 2 * CORNER_TILES, corners_fill_tiles);

/* Fragments of B, for each half of the warp's line of channels. */
typedef struct held_corners {
    uint4 of_tile[CORNER_TILES][2];
} held_corners;

/* The lane's column of B, counted from the first cell's near corner. */
INLINE int2 own_corner(int tile)
{
    const uint column = fresh(QUAD);
    return (int2)(column % 2 * 2 + column / 4, 2 * tile + column / 2 % 2);
}

INLINE void corners_from_vectors(held_corners *held, global const ushort *input,
                                 const bin_image *image, const cldf_column_layout *layout,
                                 bool wanted)
{
    UNROLLED (int h = 0; h < 2; h++) {
        const channel_run run = channels_of(layout, 4 * h + QUAD_LANE);
        UNROLLED (int tile = 0; tile < CORNER_TILES; tile++) {
            const int2 place = own_corner(tile) - 1;
            held->of_tile[tile][h] = load_or_zero(
                VECTORS(global const uint4, input), element_at(image, place, run.first) >> 3,
                wanted && run.count > 0 && is_inside(image, place));
        }
    }
}

/* A lane loads one corner's line, so that in NCHW a load takes few cache lines. `lines` is the
 * warp's own room for 32 of them. */
INLINE void corners_from_elements(held_corners *held, global const ushort *input,
                                  const bin_image *image, const cldf_column_layout *layout,
                                  bool wanted, local uint4 *lines)
{
    const int lane = fresh(LANE);
    const int2 place = (int2)(lane / 8, lane % 8) - 1;
    const bool loads = wanted && place.y < CLDF_BIN_WIDTH && is_inside(image, place);
    uint values[LINE_VECTORS][VEC];
    UNROLLED (int h = 0; h < 2; h++) {
        const channel_run run = channels_of(layout, 4 * h);
        const int count = loads ? run.count : 0;
        int at = element_at(image, place, run.first);
        UNROLLED (int i = 0; i < 4 * VEC; i++, at += (uint)image->layout->channel)
            values[4 * h + i / VEC][i % VEC] = load_element_or_zero(input, at, i < count);
    }
    UNROLLED (int v = 0; v < LINE_VECTORS; v++)
        lines[swizzled(lane, v)] =
            (uint4)(values[v][0], values[v][2], values[v][4], values[v][6]) +
            ((uint4)(values[v][1], values[v][3], values[v][5], values[v][7]) << 16);
    meet_lanes();
    UNROLLED (int tile = 0; tile < CORNER_TILES; tile++)
        UNROLLED (int h = 0; h < 2; h++)
            held->of_tile[tile][h] =
                lines[swizzled(8 * own_corner(tile).x + own_corner(tile).y, 4 * h + QUAD_LANE)];
}

INLINE void hold_corners(held_corners *held, global const ushort *input, const bin_image *image,
                         const cldf_column_layout *layout, bool wanted, local uint4 *lines)
{
    /* The model's barriers must not be inside a branch. */
    if (!PTX || !image->has_whole_vectors)
        corners_from_elements(held, input, image, layout, wanted && !image->has_whole_vectors,
                              lines);
    if (image->has_whole_vectors)
        corners_from_vectors(held, input, image, layout, wanted);
}

/* `pair` says which two vectors of the samples' lines the fragment has. */
INLINE void add_to_dots(float4 sums[CORNER_TILES], uint4 samples, const held_corners *held,
                        int pair, local uint *model)
{
    WARP_LOOP (int tile = 0; tile < CORNER_TILES; tile++) {
        const uint4 corners = held->of_tile[tile][pair / 2];
        sums[tile] = mma(DTYPE, samples, pair % 2 ? corners.zw : corners.xy, sums[tile], model);
    }
}

/* Of the quad's upper or lower sample, with the corner that has the lane's parities. */
INLINE float own_dot(const float4 sums[CORNER_TILES], bool lower, int2 cell)
{
    const int y = cell.x + 1 - QUAD_LANE / 2, x = cell.y + 1 - QUAD_LANE % 2;
    const float4 tile = x < 2 ? sums[0] : x < 4 ? sums[1] : sums[2];
    const float2 lines = lower ? tile.zw : tile.xy;
    return y < 2 ? lines.x : lines.y;
}

/* dots are by parities. */
INLINE float4 slopes_of_entry(const entry *e, float4 dots)
{
    const int2 cell = cell_of_key(e->key);
    dots = cell.x & 1 ? dots.zwxy : dots;
    dots = cell.y & 1 ? dots.yxwz : dots;
    const sample s = {.fraction = {e->fraction[0], e->fraction[1]}, .mask = e->mask};
    return slopes(&s, &ELEMENT(dots, 0));
}

#endif
