/* An *anchor* is an operator's rule for where its samples lie. It is one file in anchors/, which
 * defines the functions below from its own parameters. No other kernel asks which one it has.
 *
 * ANCHOR: a CLDF_ANCHOR value.  LEVELS: at least the number of levels. */
#ifndef SAMPLING_ANCHOR_CL
#define SAMPLING_ANCHOR_CL

#include "sampling/params.h"
#include "sampling/sample.cl"

/* An output position. */
typedef struct pixel {
    int image;
    int out[RANK];
} pixel;

/* One of the grids of pixels that make up an image. Its taps run up to the next level's first. */
typedef struct level {
    int size[3];
    int first_position, first_cell, first_tap;
} level;

typedef struct located {
    sample s;
    real scale[RANK];               /* The derivative of the position by the offset. */
    int first_position, first_cell; /* Of the level. */
} located;

/* For a number below LEVELS. A level that does not exist has no pixels and no taps. */
INLINE level level_numbered(const cldf_anchor_params *anchor, int number);

/* The step along axis a of a level that is `width` pixels wide. */
INLINE index_t axis_stride(const cldf_image_strides *layout, int width, int a);

/* Where a tap's offset or mask lies among those of its row and group. */
INLINE index_t tap_at(const cldf_anchor_params *anchor, const cldf_point_strides *layout, int tap);

#if ANCHOR == CLDF_ANCHOR_CONV
#include "sampling/anchors/conv.cl"
#elif ANCHOR == CLDF_ANCHOR_DCN
#include "sampling/anchors/dcn.cl"
#elif ANCHOR == CLDF_ANCHOR_ATTENTION
#include "sampling/anchors/attention.cl"
#endif

/* The anchor also defines the type `site`: what follows from the tap alone, which a kernel may
 * keep for many rows. */
INLINE site site_of(const cldf_anchor_params *anchor, int tap);

/* And the type `frame`: whatever else a sample needs from memory, which a kernel of its own has
 * written ahead. */
INLINE frame load_frame(const cldf_anchor_params *anchor, global const char *frames, int row,
                        int group, site at);

/* Sets all of *l but the mask, which it may change. */
INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, site at,
                         const real offset[RANK], const frame *f);

#endif
