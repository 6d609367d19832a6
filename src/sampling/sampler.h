/* What the sampling operators have in common: rows of samples at fractional positions.
 * cl/sampling/params.h explains the terms. */
#ifndef CLDF_SAMPLING_SAMPLER_H
#define CLDF_SAMPLING_SAMPLER_H

#include "prims/image.h"
#include "sampling/anchors.h"
#include "sampling/limits.h"

/* 16 neighbouring rows fill a 32-byte sector even with 16-bit offsets. */
enum { CLDF_ROW_RUN_SHIFT = 4 };

/* Offsets, masks or a gradient of either. */
typedef struct cldf_points {
    bool present, wide;
    uint32_t dtype;
    cldf_span span;
    cldf_point_strides stride;
} cldf_points;

typedef struct cldf_sampler {
    cldf_anchor anchor;
    int rank;
    uint32_t dtype;
    bool wide;  /* Whether kernels need 64-bit element offsets. Callers add their own reasons. */
    bool ptx;   /* Whether kernels may use NVIDIA's instructions. */
    bool pairs; /* Whether each offset, and its gradient, is an aligned (x, y) pair. */
    bool open_border;  /* CLDF_ZERO_SLOPE_AT_MINUS_ONE */
    bool sigmoid_mask; /* CLDF_CONV_SIGMOID_MASK. No backward kernel knows of it. */
    int64_t images, rows, groups, taps; /* rows is per image. */
    int64_t cells;                      /* Per image and group. */
    bool lists_by_tap; /* Whether an inverted index keeps taps apart. `cells` then counts all. */
    cldf_points offset, mask, grad_offset, grad_mask;
    /* Set by fusion.c. They are the macros of the same names. */
    bool softmax, by_position;
    int references;
    cldf_points frames;
    cldf_geometry geometry;
} cldf_sampler;

static inline bool cldf_sampler_wants_slopes(const cldf_sampler *sampler)
{
    return sampler->grad_offset.present || sampler->grad_mask.present;
}

/* Points with no strides yet, that start `first` elements into the view. */
cldf_points cldf_points_of_view(const cldf_view *view, int64_t first);

/* Completes a sampler whose anchor with its parameters, dtype, images, groups and points are set.
 */
void cldf_sampler_finish(cldf_sampler *sampler);
/* Makes rows run through strips of this width. 0 gives row-major order. */
void cldf_sampler_set_strips(cldf_sampler *sampler, int64_t width);
/* The sampler of `count` images from `first` on. */
cldf_sampler cldf_sampler_batch(const cldf_sampler *sampler, int64_t first, int64_t count);
/* The sample numbers that `rows` rows use. */
int64_t cldf_sampler_numbers(const cldf_sampler *sampler, int64_t rows);

/* A spec with the macros of cl/sampling/geometry.cl. */
cldf_spec cldf_sampler_spec(const cldf_sampler *sampler, const char *file, int vec);
/* The argument for a cldf_geometry, which in a kernel ends with its own anchor's parameters. */
#define CLDF_GEOMETRY_ARG(sampler)                                                                 \
    ((cldf_arg){.size = offsetof(cldf_geometry, anchor) + (size_t)(sampler)->anchor.bytes,         \
                .value = &(sampler)->geometry})
/* The arguments for POINT_PARAMS. */
#define CLDF_POINT_ARGS(sampler)                                                                   \
    CLDF_SPAN((sampler)->offset.span), CLDF_SPAN((sampler)->mask.span),                            \
        CLDF_SPAN((sampler)->frames.span), CLDF_GEOMETRY_ARG(sampler)

/* The arguments for SLOPE_PARAMS. */
#define CLDF_SLOPE_ARGS(sampler)                                                                   \
    CLDF_SLOPE_TARGET((sampler)->grad_offset), CLDF_SLOPE_TARGET((sampler)->grad_mask)
#define CLDF_SLOPE_TARGET(points)                                                                  \
    CLDF_SPAN((points).span), CLDF_VALUE((points).stride), CLDF_INT((points).present)

/* The channels per vector for groups of this width. */
int cldf_sampling_vec(uint32_t dtype, int64_t width);

#endif
