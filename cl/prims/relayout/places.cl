/* What the copies of images into or out of their staged form share. The caller's images are the
 * *given* ones. The grid's second axis is the image.
 *
 * DTYPE: the given type.  STAGED_TYPE: the same, or its real type.  STAGE: 1 to copy in. */
#ifndef PRIMS_RELAYOUT_PLACES_CL
#define PRIMS_RELAYOUT_PLACES_CL

#define VEC 1
#include "common/vector.cl"
#include "prims/params.h"

#define FROM_TYPE (STAGE ? DTYPE : STAGED_TYPE)
#define TO_TYPE (STAGE ? STAGED_TYPE : DTYPE)

/* An element offset, or none: a place past the edge, or padding on the given side. */
typedef struct place {
    index_t at;
    bool exists;
} place;

INLINE place given_place(const cldf_relayout_params *p, int position, int staged_channel)
{
    int segment = staged_channel;
    const int in_segment = peel(&segment, p->padded_segment);
    const bool exists = position < p->positions && in_segment < p->segment &&
                        staged_channel < p->staged_channels.value;
    int group = segment * p->segment + in_segment;
    const int channel = peel(&group, p->given_width);
    int z = p->first_position + position;
    const int x = peel(&z, p->size[2]), y = peel(&z, p->size[1]);
    const cldf_image_strides *s = &p->given;
    return (place){(index_t)get_group_id(1) * (index_t)s->image + z * (index_t)s->axis[0] +
                       y * (index_t)s->axis[1] + x * (index_t)s->axis[2] +
                       group * (index_t)s->group + channel * (index_t)s->channel,
                   exists};
}

INLINE place staged_place(const cldf_relayout_params *p, int position, int staged_channel)
{
    int group = staged_channel;
    const int channel = peel(&group, p->staged_width);
    const cldf_image_strides *s = &p->staged;
    return (place){(index_t)get_group_id(1) * (index_t)s->image + position * (index_t)s->axis[2] +
                       group * (index_t)s->group + channel,
                   position < p->positions && staged_channel < p->staged_channels.value};
}

INLINE place place_on(bool given, const cldf_relayout_params *p, int position, int channel)
{
    return given ? given_place(p, position, channel) : staged_place(p, position, channel);
}

#endif
