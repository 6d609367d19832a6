/* Finds an element of the caller's weights. */
#ifndef DEFORM_CONV_WEIGHT_PLACE_CL
#define DEFORM_CONV_WEIGHT_PLACE_CL

#include "common/real.cl"
#include "deform_conv/params.h"

/* A weight's element offset, unless it is padding. */
typedef struct place {
    index_t at;
    bool exists;
    int channels; /* That its segment has from this one on. */
} place;

INLINE place find_weight(const cldf_weight_layout *w, int group, int output, int padded_channel,
                         int tap)
{
    const bool in_range =
        output < w->outputs && padded_channel < w->padded_channels.value && tap < w->taps.value;
    const int in_segment = peel(&padded_channel, w->padded_segment);
    const int x = peel(&tap, w->kernel_size[2]), y = peel(&tap, w->kernel_size[1]);
    return (place){(group * w->outputs + output) * (index_t)w->output_stride +
                       (padded_channel * w->segment + in_segment) * (index_t)w->channel_stride +
                       tap * (index_t)w->tap_stride[0] + y * (index_t)w->tap_stride[1] +
                       x * (index_t)w->tap_stride[2],
                   in_range && in_segment < w->segment, w->segment - in_segment};
}

INLINE place find_term(const cldf_weight_layout *w, int group, int output, int term)
{
    const int in_slab = peel(&term, w->slab), tap = peel(&term, w->taps);
    return find_weight(w, group, output, term * w->slab.value + in_slab, tap);
}

/* The term so many after another of the same slab. It saves finding each from the start. */
INLINE place later_term(const cldf_weight_layout *w, place first, int distance)
{
    return (place){first.at + distance * (index_t)w->channel_stride,
                   first.exists && distance < first.channels, first.channels - distance};
}

INLINE real load_weight(global const char *weights, place found)
{
    return found.exists ? load_real(DTYPE, weights, found.at) : 0;
}

#endif
