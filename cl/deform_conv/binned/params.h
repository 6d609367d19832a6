/* Arguments of the kernels of the path "binned".
 *
 * A *bin* is a rectangle of pixels, and *owns* the cells whose far corners those are. Its pixels
 * are also the near corners of some cells of three other bins. So each bin sorts its samples into
 * four *lists*, by whether their cell is in its first line and its first column, and every bin
 * finds all its samples in four runs of entries.
 *
 * A *part* is a run of rows with bins of its own: an image, or some of the rows of one. A *chunk*
 * is the parts of one launch. A *crowded* bin is cut into *pieces*, whose sums meet in a *slot*. */
#ifndef CLDF_CL_DEFORM_CONV_BINNED_PARAMS_H
#define CLDF_CL_DEFORM_CONV_BINNED_PARAMS_H

#include "prims/params.h"

/* A bin fills one side of a matrix instruction, and the corners of its cells fill three. */
#define CLDF_BIN_HEIGHT 3
#define CLDF_BIN_WIDTH 5
#define CLDF_CROWDED_ENTRIES 512
#define CLDF_PIECE_ENTRIES 256
#define CLDF_SLOT_TAIL_BYTES 128 /* After its sums. */
#define CLDF_BIN_KEY_BITS 27     /* An entry's key has its cell above these. */

#define CLDF_COLUMN_THREADS 256

/* How the product reads the output's gradient. */
#define CLDF_GRADIENT_ELEMENTS 0
#define CLDF_GRADIENT_PAIRS 1   /* Two rows at once, as NCHW has them. */
#define CLDF_GRADIENT_VECTORS 2 /* Channels-last. */

/* Finds its rows. Strides count elements, and groups are weight groups. */
typedef struct cldf_gradient_rows {
    cldf_image_strides stride;
    cldf_divisor size[2];
    int32_t first, count;
} cldf_gradient_rows;

typedef struct cldf_bins {
    cldf_divisor count[2]; /* Along y and x. */
    cldf_divisor part_rows, chunk_bins;
    int32_t slots, extra_pieces; /* The room for each chunk. */
    int32_t cuts_images;         /* Every bin then has a slot. */
} cldf_bins;

/* The columns' gradient is [row][weight group][tap][channel], and the weights are
 * [weight group][output][tap][channel]. Channels are padded, and count in vectors. */
typedef struct cldf_column_layout {
    cldf_divisor channel_vectors; /* Per weight group. */
    cldf_divisor segment_vectors;
    int32_t term_vectors, row_vectors; /* Of a row, in one weight group and in all. */
    int32_t outputs;                   /* Per weight group. */
    int32_t width, segment;            /* An offset group's vectors, and a segment's channels. */
} cldf_column_layout;

#endif
