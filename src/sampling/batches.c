#include "sampling/batches.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { BORROWED_ALIGNMENT = 16 }; /* The widest access of a GPU. */

cldf_batches cldf_batches_of(const cldf_call *call, const cldf_sampler *sampler)
{
    cldf_batches b = {.sampler = *sampler};
    b.sampler.wide |= call->device->always_wide;
    return b;
}

static bool fits(const cldf_image *image, int64_t images, const cldf_use *use)
{
    if (use->spacing == CLDF_DENSE_SPACING &&
        cldf_image_pitch(image) != image->groups * image->width)
        return false;
    return cldf_image_fits(image, images, &use->staging, use->vec,
                           use->spacing != CLDF_ANY_SPACING);
}

static struct cldf_batched *append(cldf_batches *b, const cldf_image *whole, cldf_use use)
{
    struct cldf_batched *tensor = &b->tensors[b->count++];
    *tensor = (struct cldf_batched){.whole = *whole, .current = *whole, .use = use};
    return tensor;
}

const cldf_image *cldf_batches_add(cldf_batches *b, const cldf_image *whole, cldf_use use)
{
    struct cldf_batched *tensor = append(b, whole, use);
    const int64_t bytes = cldf_staged_bytes(whole, &use.staging);
    tensor->is_staged = use.access != CLDF_UNUSED && !fits(whole, b->sampler.images, &use);
    if (tensor->is_staged)
        b->image_bytes = cldf_add_sat(b->image_bytes, bytes);
    /* Only a batch of one image is ever that large. An unused tensor's gradient may be staged. */
    b->sampler.wide |= bytes / cldf_dtype_size(use.staging.dtype) > INT32_MAX;
    b->sampler.wide |= !tensor->is_staged && whole->wide;
    return &tensor->current;
}

const cldf_image *cldf_batches_add_in_place(cldf_batches *b, const cldf_image *whole)
{
    b->sampler.wide |= whole->wide;
    return &append(b, whole, (cldf_use){0})->current;
}

void cldf_batches_stage_in(cldf_batches *b, const cldf_view *result)
{
    struct cldf_batched *tensor = &b->tensors[b->count - 1];
    const int64_t bytes = cldf_staged_bytes(&tensor->whole, &tensor->use.staging);
    const int64_t all = cldf_mul_sat(b->sampler.images, bytes);
    if (!tensor->is_staged || !result->present || result->alignment < BORROWED_ALIGNMENT ||
        result->lowest != 0 || result->highest != result->count - 1 ||
        all > cldf_min(result->count * cldf_dtype_size(result->dtype), INT32_MAX))
        return;
    tensor->borrowed = result->span;
    b->image_bytes -= bytes;
}

void cldf_batches_add_scratch(cldf_batches *b, int64_t bytes_per_image)
{
    b->image_bytes = cldf_add_sat(b->image_bytes, bytes_per_image);
    b->sampler.wide |= bytes_per_image > INT32_MAX;
}

void cldf_batches_begin(cldf_call *call, cldf_batches *b)
{
    cldf_batches_begin_with(call, b, cldf_sampler_batch_size(call, &b->sampler, b->image_bytes));
}

void cldf_batches_begin_with(cldf_call *call, cldf_batches *b, int64_t images)
{
    /* The scratch of several images stays within 32-bit offsets. */
    b->images = cldf_even_piece(b->sampler.images,
                                cldf_min(images, INT32_MAX / cldf_max(b->image_bytes, 1)));
    for (struct cldf_batched *t = b->tensors; t < b->tensors + b->count; t++)
        if (t->is_staged && !t->borrowed.owner)
            t->current = cldf_staged_reserve(call, &t->whole, &t->use.staging, b->images);
}

static void copy(cldf_call *call, const cldf_batches *b, cldf_access access)
{
    const size_t mark = cldf_launch_mark(call);
    for (const struct cldf_batched *t = b->tensors; t < b->tensors + b->count; t++) {
        if (!t->is_staged || t->use.access != access)
            continue;
        const cldf_image part = cldf_image_from(&t->whole, b->first);
        (access == CLDF_READ ? cldf_stage : cldf_unstage)(
            call, &part, &t->current, &t->use.staging, cldf_whole_images(&part, b->batch.images));
    }
    cldf_run_together_since(call, mark);
}

static cldf_image borrowed_place(const cldf_batches *b, const struct cldf_batched *t)
{
    const int64_t skipped = b->first * cldf_staged_bytes(&t->whole, &t->use.staging);
    cldf_image place =
        cldf_staged_at(cldf_span_at(t->borrowed, skipped), &t->whole, &t->use.staging, b->images);
    place.alignment = BORROWED_ALIGNMENT;
    return place;
}

bool cldf_batches_next(cldf_call *call, cldf_batches *b)
{
    if (b->batch.images > 0)
        copy(call, b, CLDF_WRITTEN);
    b->first += b->batch.images;
    if (b->first == b->sampler.images || call->status != CLDF_OK)
        return false;
    b->batch = cldf_sampler_batch(&b->sampler, b->first, b->images);
    for (struct cldf_batched *t = b->tensors; t < b->tensors + b->count; t++)
        if (!t->is_staged)
            t->current = cldf_image_from(&t->whole, b->first);
        else if (t->borrowed.owner)
            t->current = borrowed_place(b, t);
    copy(call, b, CLDF_READ);
    return true;
}
