/* The caller's input and its gradient, which the gather reads and writes with any strides. */
#ifndef DEFORM_CONV_BINNED_IMAGES_CL
#define DEFORM_CONV_BINNED_IMAGES_CL

#include "common/lanes.cl"
#include "common/lines.cl"
#include "deform_conv/binned/params.h"

#define IMAGE_PARAMS(buffer, name)                                                                 \
    buffer(name), cldf_image_strides name##_layout, int name##_has_vectors

/* One offset group of one image, from a bin's first pixel. All counts elements. */
typedef struct bin_image {
    const cldf_image_strides *layout;
    bool has_whole_vectors;
    int origin;
    int2 first_pixel, size;
} bin_image;

INLINE bool is_inside(const bin_image *image, int2 place)
{
    const uint2 at = as_uint2(image->first_pixel + place);
    return at.x < image->size.x && at.y < image->size.y;
}

/* Where the place is not inside, this is of no use. */
INLINE int element_at(const bin_image *image, int2 place, int channel)
{
    const uint2 at = as_uint2(image->first_pixel + place);
    return image->origin + at.x * (uint)image->layout->axis[1] +
           at.y * (uint)image->layout->axis[2] + channel * (uint)image->layout->channel;
}

/* The channels of a vector of the warp's line. Those past the count are padding. */
typedef struct channel_run {
    int first, count;
} channel_run;

INLINE channel_run channels_of(const cldf_column_layout *layout, int vector)
{
    int segment = fresh(WARP * LINE_VECTORS + vector);
    const bool exists = segment < layout->width;
    const int in_segment = peel(&segment, layout->segment_vectors) * VEC;
    return (channel_run){segment * layout->segment + in_segment,
                         exists ? layout->segment - in_segment : 0};
}

INLINE uint load_element_or_zero(global const ushort *base, int at, bool exists)
{
    uint value = 0;
#if PTX
    __asm__ __volatile__("{.reg .pred p; .reg .b64 a; setp.ne.b32 p, %3, 0;"
                         "mad.wide.s32 a, %2, 2, %1; @p ld.global.u16 %0, [a];}"
                         : "+r"(value)
                         : "l"(base), "r"(at), "r"((int)exists));
#else
    if (exists)
        value = base[at];
#endif
    return value;
}

INLINE void store_element(global ushort *base, int at, uint value, bool exists)
{
#if PTX
    __asm__ __volatile__("{.reg .pred p; .reg .b64 a; setp.ne.b32 p, %3, 0;"
                         "mad.wide.s32 a, %1, 2, %0; @p st.global.u16 [a], %2;}" ::"l"(base),
                         "r"(at), "r"(value), "r"((int)exists));
#else
    if (exists)
        base[at] = value;
#endif
}

#endif
