/* A sliding window after validation. */
#ifndef CLDF_PRIMS_WINDOW_H
#define CLDF_PRIMS_WINDOW_H

#include "cldeform.h"

#include <stdbool.h>

/* Input sizes with their padding, and the reach of a kernel, stay below this on every axis. It
 * leaves kernels room to add two coordinates in 32 bits. */
enum { CLDF_MAX_EXTENT = 1 << 30 };

/* Always three axes, slowest first. With fewer, the leading ones have size 1. */
typedef struct cldf_sliding {
    int axes;
    int32_t in[3], out[3], kernel[3], stride[3], dilation[3], pad_begin[3];
} cldf_sliding;

typedef struct cldf_window_rules {
    bool stride_defaults_to_kernel;
    bool ceil; /* Keep a last, partial window unless it would start in the end padding. */
} cldf_window_rules;

/* in and kernel have `axes` entries. */
cldf_status cldf_sliding_parse(const cldf_window *window, int axes, const int64_t *in,
                               const int64_t *kernel, cldf_window_rules rules,
                               cldf_sliding *sliding);

/* The product of three sizes, or INT64_MAX if it overflows. */
int64_t cldf_volume(const int32_t size[3]);

#endif
