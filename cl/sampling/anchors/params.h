/* The parameters of each anchor. cl/sampling/anchor.cl says what an anchor is.
 * Arrays of three hold the slowest axis first, and lower ranks use their last entries. */
#ifndef CLDF_CL_SAMPLING_ANCHORS_PARAMS_H
#define CLDF_CL_SAMPLING_ANCHORS_PARAMS_H

#include "common/params.h"

#define CLDF_ANCHOR_CONV 0
#define CLDF_ANCHOR_DCN 1
#define CLDF_ANCHOR_ATTENTION 2

#define CLDF_MAX_LEVELS 16

typedef struct cldf_anchor_window {
    int32_t in[3], stride[3], dilation[3], pad[3];
    cldf_divisor kernel_size[3];
} cldf_anchor_window;

typedef struct cldf_conv_anchor {
    cldf_anchor_window window;
    int32_t padding;
} cldf_conv_anchor;

typedef struct cldf_dcn_anchor {
    int64_t scale_bits; /* The bits of a real. */
    cldf_anchor_window window;
    int32_t hole; /* The tap that is left out, or the number of taps. */
} cldf_dcn_anchor;

typedef struct cldf_attention_level {
    int32_t height, width, first_position, first_cell, first_tap;
} cldf_attention_level;

typedef struct cldf_attention_anchor {
    /* Those past the last are empty, and start at the number of taps. */
    cldf_attention_level levels[CLDF_MAX_LEVELS];
    cldf_divisor points; /* The length of the offsets' point axis. */
    /* The reals of a row's frame, and those of them before its levels. See frames.cl. */
    int32_t frame_size, frame_levels;
    int32_t padding;
} cldf_attention_anchor;

/* A kernel receives only its own anchor's parameters. */
#ifndef ANCHOR
typedef union cldf_anchor_params {
    cldf_conv_anchor conv;
    cldf_dcn_anchor dcn;
    cldf_attention_anchor attention;
} cldf_anchor_params;
#elif ANCHOR == CLDF_ANCHOR_CONV
typedef cldf_conv_anchor cldf_anchor_params;
#elif ANCHOR == CLDF_ANCHOR_DCN
typedef cldf_dcn_anchor cldf_anchor_params;
#elif ANCHOR == CLDF_ANCHOR_ATTENTION
typedef cldf_attention_anchor cldf_anchor_params;
#endif

#endif
