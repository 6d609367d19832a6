#include "prims/image.h"

#include "base/arith.h"
#include "base/dtype.h"

cldf_image cldf_image_of_view(const cldf_view *view, int channel_axis, int64_t groups)
{
    const int64_t width = view->shape[channel_axis] / groups;
    const int64_t channel_stride = view->shape[channel_axis] > 1 ? view->stride[channel_axis] : 1;
    cldf_image image = {.span = view->span,
                        .dtype = view->dtype,
                        .alignment = view->alignment,
                        .wide = cldf_view_is_wide(view),
                        .size = {1, 1, 1},
                        .groups = groups,
                        .width = width,
                        .stride = {.image = view->stride[0],
                                   .group = width * channel_stride,
                                   .channel = channel_stride}};
    int slot = 3;
    for (int axis = view->rank - 1; axis > 0; axis--)
        if (axis != channel_axis) {
            image.size[--slot] = (int32_t)view->shape[axis];
            image.stride.axis[slot] = view->stride[axis];
        }
    return image;
}

cldf_image cldf_image_from(const cldf_image *image, int64_t first)
{
    cldf_image rest = *image;
    rest.span =
        cldf_span_at(image->span, first * image->stride.image * cldf_dtype_size(image->dtype));
    return rest;
}

int64_t cldf_image_positions(const cldf_image *image)
{
    return (int64_t)image->size[0] * image->size[1] * image->size[2];
}

cldf_staging cldf_staging_unpadded(const cldf_image *image)
{
    return (cldf_staging){image->dtype, image->width, image->width, image->groups, false};
}

int64_t cldf_image_pitch(const cldf_image *image)
{
    for (int axis = 2; axis >= 0; axis--)
        if (image->size[axis] > 1)
            return image->stride.axis[axis];
    return image->stride.image;
}

static bool is_flat(const cldf_image *image, int64_t images)
{
    int64_t expected = cldf_image_pitch(image);
    if (expected < 0 || expected > INT32_MAX)
        return false;
    for (int axis = 2; axis >= 0; axis--) {
        if (image->size[axis] > 1 && image->stride.axis[axis] != expected)
            return false;
        expected *= image->size[axis];
    }
    return (images == 1 || image->stride.image == expected) &&
           (image->groups == 1 || image->stride.group == image->width);
}

bool cldf_image_fits(const cldf_image *image, int64_t images, const cldf_staging *staging, int vec,
                     bool flat)
{
    const cldf_image_strides *s = &image->stride;
    if (staging->dtype != image->dtype || staging->padded_segment != staging->segment ||
        staging->planar || s->channel != 1 ||
        image->alignment < vec * cldf_dtype_size(image->dtype))
        return false;
    if ((s->image | s->axis[0] | s->axis[1] | s->axis[2] | s->group) % vec != 0)
        return false;
    return !flat || is_flat(image, images);
}

bool cldf_image_has_whole_vectors(const cldf_image *image, int64_t images, int vec)
{
    const cldf_staging as_it_is = cldf_staging_unpadded(image);
    return image->width % vec == 0 && cldf_image_fits(image, images, &as_it_is, vec, false);
}

bool cldf_image_has_adjacent_positions(const cldf_image *image)
{
    int64_t expected = 1;
    for (int axis = 2; axis >= 0; expected *= image->size[axis--])
        if (image->size[axis] > 1 && image->stride.axis[axis] != expected)
            return false;
    return expected > 1;
}

bool cldf_image_has_planes(const cldf_image *image, int vec)
{
    const cldf_image_strides *s = &image->stride;
    return cldf_image_has_adjacent_positions(image) &&
           image->alignment >= vec * cldf_dtype_size(image->dtype) &&
           (s->image | s->channel | cldf_image_positions(image)) % vec == 0;
}

static int64_t staged_channels(const cldf_image *image, const cldf_staging *staging)
{
    return image->groups * image->width / staging->segment * staging->padded_segment;
}

int64_t cldf_staged_bytes(const cldf_image *image, const cldf_staging *staging)
{
    return cldf_mul_sat(cldf_image_positions(image),
                        staged_channels(image, staging) * cldf_dtype_size(staging->dtype));
}

cldf_image cldf_staged_at(cldf_span span, const cldf_image *image, const cldf_staging *staging,
                          int64_t images)
{
    const int64_t channels = staged_channels(image, staging), width = channels / staging->groups;
    const int64_t positions = cldf_image_positions(image);
    const int64_t pitch = staging->planar ? width : channels;
    const int32_t *size = image->size;
    return (cldf_image){.span = span,
                        .dtype = staging->dtype,
                        .alignment = 128,
                        .wide = cldf_mul_sat(images, positions * channels) > INT32_MAX,
                        .size = {size[0], size[1], size[2]},
                        .groups = staging->groups,
                        .width = width,
                        .stride = {.image = positions * channels,
                                   .axis = {pitch * size[2] * size[1], pitch * size[2], pitch},
                                   .group = staging->planar ? positions * width : width,
                                   .channel = 1}};
}

cldf_image cldf_staged_reserve(cldf_call *call, const cldf_image *image,
                               const cldf_staging *staging, int64_t images)
{
    /* Whole 16-byte words, which cldf_zero_scratch writes. */
    const int64_t words =
        cldf_ceil_div(cldf_mul_sat(images, cldf_staged_bytes(image, staging)), 16);
    return cldf_staged_at(cldf_call_scratch(call, cldf_mul_sat(words, 16)), image, staging, images);
}

cldf_image_strides cldf_image_vector_strides(const cldf_image *image, int vec)
{
    const cldf_image_strides *s = &image->stride;
    return (cldf_image_strides){s->image / vec,
                                {s->axis[0] / vec, s->axis[1] / vec, s->axis[2] / vec},
                                s->group / vec,
                                s->channel};
}

cldf_extent cldf_whole_images(const cldf_image *image, int64_t images)
{
    return (cldf_extent){images, 0, cldf_image_positions(image)};
}
