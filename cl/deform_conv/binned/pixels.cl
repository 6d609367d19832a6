/* The sums of the input's gradient over a bin: a product of the samples' *shares* in each pixel
 * with their lines. A quad holds pixels QUAD and QUAD + 8, in row-major order, and each of its
 * lanes one vector of each half of the line. */
#ifndef DEFORM_CONV_BINNED_PIXELS_CL
#define DEFORM_CONV_BINNED_PIXELS_CL

#include "deform_conv/binned/images.cl"
#include "deform_conv/binned/runs.cl"

#define BIN_PIXELS (CLDF_BIN_HEIGHT * CLDF_BIN_WIDTH)
/* Keeps small shares among the normal numbers of f16. Masks from 64 on then overflow. */
#define SHARE_SCALE (DTYPE == F16 ? 0x1p10f : 1)

typedef struct pixel_sums {
    float4 of_vector[LINE_VECTORS];
} pixel_sums;

INLINE int2 place_in_bin(int number)
{
    return (int2)(number / CLDF_BIN_WIDTH, number % CLDF_BIN_WIDTH);
}

/* In the first eight pixels, and in the rest. */
INLINE void find_shares(const entry *e, uint4 shares[2])
{
    vec of_pixel[2] = {0};
    UNROLLED (int i = 0; i < BIN_PIXELS; i++)
        ELEMENT(of_pixel[i / VEC], i % VEC) = e->mask * SHARE_SCALE *
                                              share_along(e, 0, place_in_bin(i).x) *
                                              share_along(e, 1, place_in_bin(i).y);
    UNROLLED (int i = 0; i < 2; i++)
        shares[i] = pack(of_pixel[i]);
}

INLINE bool are_finite(const pixel_sums *sums)
{
    float4 zeros = 0;
    UNROLLED (int v = 0; v < LINE_VECTORS; v++)
        zeros += sums->of_vector[v] * 0;
    return zeros.x + zeros.y + zeros.z + zeros.w == 0;
}

/* Adds half a line of one sample in f32, and only to the pixels that it touches. */
INLINE void add_exactly(float4 sums[4], const entry *e, global const uint4 *line)
{
    UNROLLED (int r = 0; r < 2; r++) {
        const int2 place = place_in_bin(fresh(QUAD) + 8 * r);
        if (!touches_pixel(e, place))
            continue;
        const float share = e->mask * share_along(e, 0, place.x) * share_along(e, 1, place.y);
        UNROLLED (int v = 0; v < 4; v++) {
            const uint pair = ((global const uint *)(line + v))[QUAD_LANE];
            const float2 terms = share * unpack_pair(DTYPE, pair);
            sums[v] += r ? (float4)(0, 0, terms) : (float4)(terms, 0, 0);
        }
    }
}

INLINE uint4 vector_of_pixel(const pixel_sums *sums, int h, bool lower)
{
    return pack(vector_of_sums(sums->of_vector + 4 * h, lower));
}

INLINE bool pixel_exists(const bin_image *image, int number)
{
    return number < BIN_PIXELS && is_inside(image, place_in_bin(number));
}

INLINE void store_vectors(global ushort *gradient, const bin_image *image,
                          const cldf_column_layout *layout, const pixel_sums *sums)
{
    UNROLLED (int i = 0; i < 4; i++) {
        const int h = i / 2, number = fresh(QUAD) + i % 2 * 8;
        const channel_run run = channels_of(layout, 4 * h + QUAD_LANE);
        if (run.count > 0 && pixel_exists(image, number))
            *VECTORS(global uint4, gradient + element_at(image, place_in_bin(number), run.first)) =
                vector_of_pixel(sums, h, i % 2);
    }
}

/* Neighbours first trade a pixel for a vector, so that in NCHW a store takes few cache lines. */
INLINE void store_elements(global ushort *gradient, const bin_image *image,
                           const cldf_column_layout *layout, const pixel_sums *sums, bool wanted,
                           local uint *model)
{
    const bool lower = QUAD_LANE & 1;
    const int number = fresh(QUAD) + 8 * lower;
    UNROLLED (int h = 0; h < 2; h++) {
        const uint4 up = vector_of_pixel(sums, h, false), down = vector_of_pixel(sums, h, true);
        const uint4 got = as_uint4(four_from_other_lane(as_float4(lower ? up : down), 1, model));
        uint8 words = lower ? (uint8)(got, down) : (uint8)(up, got);
        const channel_run run = channels_of(layout, 4 * h + (QUAD_LANE & 2));
        const int count = wanted && pixel_exists(image, number) ? run.count : 0;
        int at = element_at(image, place_in_bin(number), run.first);
        UNROLLED (int i = 0; i < 2 * VEC; i++, at += (uint)image->layout->channel)
            store_element(gradient, at, ((uint *)&words)[i / 2] >> i % 2 * 16, i < count);
        rejoin();
    }
}

/* The whole work-group must call it. */
INLINE void store_pixels(global ushort *gradient, const bin_image *image,
                         const cldf_column_layout *layout, const pixel_sums *sums, bool wanted,
                         local uint *model)
{
    if (wanted && image->has_whole_vectors)
        store_vectors(gradient, image, layout, sums);
    const bool has_elements = wanted && !image->has_whole_vectors;
    if (has_elements || !PTX)
        store_elements(gradient, image, layout, sums, has_elements, model);
}

#endif
