/* Batches of images on the device, and copies to and from the layout that kernels like. */
#ifndef CLDF_PRIMS_IMAGE_H
#define CLDF_PRIMS_IMAGE_H

#include "prims/params.h"
#include "runtime/call.h"

typedef struct cldf_image {
    cldf_span span;
    uint32_t dtype;
    int alignment;             /* Bytes that divide the address of span. */
    bool wide;                 /* Whether element offsets need 64 bits. */
    int32_t size[3];           /* Spatial; fewer than 2^31 positions. */
    int64_t groups, width;     /* width is the number of channels per group. */
    cldf_image_strides stride; /* Elements. */
} cldf_image;

/* How to stage images. Every `segment` channels are followed by zeros up to `padded_segment`, and
 * the result is cut into `groups`. */
typedef struct cldf_staging {
    uint32_t dtype; /* The image's own, or its real type. */
    int64_t segment, padded_segment, groups;
    bool planar; /* Each group is an image of its own; otherwise channels come last. */
} cldf_staging;

/* A view of shape (N, C, spatial...) or, with channel_axis last, (N, spatial..., C). */
cldf_image cldf_image_of_view(const cldf_view *view, int channel_axis, int64_t groups);
/* The batch from image `first` on. */
cldf_image cldf_image_from(const cldf_image *image, int64_t first);
int64_t cldf_image_positions(const cldf_image *image);

/* The staging that changes nothing but the layout. */
cldf_staging cldf_staging_unpadded(const cldf_image *image);
/* Whether kernels can use the image as it is, in place of a staged copy, with vectors of `vec`
 * channels. With `flat`, they also need all positions of the batch evenly spaced. */
bool cldf_image_fits(const cldf_image *image, int64_t images, const cldf_staging *staging, int vec,
                     bool flat);
/* Whether kernels can access all its channels in place, `vec` at a time. */
bool cldf_image_has_whole_vectors(const cldf_image *image, int64_t images, int vec);
/* Whether the positions of each channel are adjacent and in row-major order, as in NCHW. */
bool cldf_image_has_adjacent_positions(const cldf_image *image);
/* Whether they are also whole, aligned vectors. */
bool cldf_image_has_planes(const cldf_image *image, int vec);
int64_t cldf_staged_bytes(const cldf_image *image, const cldf_staging *staging); /* Per image. */
/* Scratch for staged copies of `images` images. */
cldf_image cldf_staged_reserve(cldf_call *call, const cldf_image *image,
                               const cldf_staging *staging, int64_t images);
/* The same in memory that the caller has taken. It assumes the alignment of scratch. */
cldf_image cldf_staged_at(cldf_span span, const cldf_image *image, const cldf_staging *staging,
                          int64_t images);
/* The strides in units of vec elements. */
cldf_image_strides cldf_image_vector_strides(const cldf_image *image, int vec);
/* The elements from one position to the next in a staged image, or one that fits as flat. */
int64_t cldf_image_pitch(const cldf_image *image);

/* What to copy: whole images, or with one image, a run of its positions. */
typedef struct cldf_extent {
    int64_t images, first_position, positions;
} cldf_extent;
cldf_extent cldf_whole_images(const cldf_image *image, int64_t images);

void cldf_stage(cldf_call *call, const cldf_image *given, const cldf_image *staged,
                const cldf_staging *staging, cldf_extent extent);
void cldf_unstage(cldf_call *call, const cldf_image *given, const cldf_image *staged,
                  const cldf_staging *staging, cldf_extent extent);

#endif
