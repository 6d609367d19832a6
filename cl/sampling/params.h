/* Arguments of the kernels that sample images at fractional positions.
 *
 * A *row* is one output position of one image. It has `taps` *samples* in each of `groups` groups
 * of channels. A sample lies in a *cell*, whose corners are pixels. */
#ifndef CLDF_CL_SAMPLING_PARAMS_H
#define CLDF_CL_SAMPLING_PARAMS_H

#include "prims/params.h"
#include "sampling/anchors/params.h"

/* Where the gradient of a sample's value comes from. */
#define CLDF_SOURCE_COLUMNS 0 /* A matrix [row][block of channels][tap][channel]. */
#define CLDF_SOURCE_OUTPUT 1  /* The output's gradient, shared by the taps of a row. */
#define CLDF_SOURCE_MIXED 2   /* The output's gradient, through the tap's small weight matrices. */

/* Entries of the inverted index that are summed ahead when one cell holds them all. */
#define CLDF_INDEX_BLOCK 64

/* The layout of offsets or masks, in elements. The anchor splits a tap into level and point.
 * `axis` steps from a sample's slowest coordinate to the next. */
typedef struct cldf_point_strides {
    int64_t image, out[3], group, level, point, axis;
} cldf_point_strides;

/* Arrays of three hold the slowest axis first, and lower ranks use their last entries. */
typedef struct cldf_geometry {
    cldf_point_strides offset, mask;
    cldf_divisor out[3];
    cldf_divisor rows, groups, taps; /* rows is per image. */
    /* Rows run through an image in vertical strips, so that a run of them is a compact patch. */
    cldf_divisor strip_rows, strip_width, last_strip_width;
    int32_t full_strips;
    int32_t row_shift; /* Samples are numbered with 2^row_shift rows as the fastest axis. */
    int32_t cells;     /* Per image and group. */
    cldf_anchor_params anchor;
} cldf_geometry;

/* Rows first .. first + count - 1, counted from the first image of the buffers. */
typedef struct cldf_rows {
    int32_t first, count;
} cldf_rows;

#endif
