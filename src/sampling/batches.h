/* Cuts a call's images into batches, and gives kernels each tensor in the form that they need: in
 * place if its layout allows, and otherwise through a staged copy. It also decides whether they
 * need 64-bit offsets.
 *
 *     cldf_batches b = cldf_batches_of(call, sampler);
 *     const cldf_image *input = cldf_batches_add(&b, &whole_input, use);
 *     cldf_batches_begin(call, &b);
 *     while (cldf_batches_next(call, &b))
 *         launch(call, &b.batch, input); */
#ifndef CLDF_SAMPLING_BATCHES_H
#define CLDF_SAMPLING_BATCHES_H

#include "sampling/budget.h"

typedef enum cldf_access {
    CLDF_UNUSED, /* Passed to kernels that do not touch it in this call. It is never copied. */
    CLDF_READ,
    CLDF_WRITTEN,
} cldf_access;

/* What kernels assume of the strides. */
typedef enum cldf_spacing {
    CLDF_ANY_SPACING,
    CLDF_EVEN_SPACING,  /* All positions of a batch are cldf_image_pitch apart. */
    CLDF_DENSE_SPACING, /* And there are no gaps, as in a staged copy. */
} cldf_spacing;

typedef struct cldf_use {
    cldf_access access;
    cldf_staging staging;
    int vec; /* Channels that kernels access at once, and so need aligned. */
    cldf_spacing spacing;
} cldf_use;

enum { CLDF_MAX_BATCHED = 6 };

typedef struct cldf_batches {
    /* Of all images. Its `wide` holds for every batch, and is final once the tensors are added. */
    cldf_sampler sampler;
    int64_t image_bytes; /* The scratch that each image of a batch needs. */
    int64_t images;      /* Of the first batch, which is the largest. */
    /* The batch in hand. */
    int64_t first;
    cldf_sampler batch;

    /* The rest belongs to batches.c. */
    int count;
    struct cldf_batched {
        cldf_image whole, current;
        cldf_use use;
        bool is_staged;
        cldf_span borrowed; /* In place of scratch, if it has an owner. */
    } tensors[CLDF_MAX_BATCHED];
} cldf_batches;

cldf_batches cldf_batches_of(const cldf_call *call, const cldf_sampler *sampler);

/* Both return where kernels find the tensor's part of the batch in hand. That lies inside *b. */
const cldf_image *cldf_batches_add(cldf_batches *b, const cldf_image *whole, cldf_use use);
/* For kernels that take any strides. */
const cldf_image *cldf_batches_add_in_place(cldf_batches *b, const cldf_image *whole);
/* If the last tensor to be added is staged, stages it in the memory of a result that is yet to be
 * written, provided that has no gaps and is as large as all its images. Each image has
 * its own place there, in their order. */
void cldf_batches_stage_in(cldf_batches *b, const cldf_view *result);
/* Leaves room for scratch that the caller will take for each image of a batch. */
void cldf_batches_add_scratch(cldf_batches *b, int64_t bytes_per_image);

/* Reserves the staged copies, for batches that suit the scratch budget. */
void cldf_batches_begin(cldf_call *call, cldf_batches *b);
/* The same for batches of at most `images`, or of one. */
void cldf_batches_begin_with(cldf_call *call, cldf_batches *b, int64_t images);
/* Copies out what the last batch wrote, and copies the next one in. Call it until it says no. */
bool cldf_batches_next(cldf_call *call, cldf_batches *b);

static inline bool cldf_batches_at_last(const cldf_batches *b)
{
    return b->first + b->batch.images == b->sampler.images;
}

#endif
