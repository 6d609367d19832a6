#include "synthetic.h"

#include "backend/opencl/error.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "layer_job.h"
#include "parallel.h"
#include "verify/layout.h"
#include "verify/rng.h"
#include "verify/scalar.h"

#include <math.h>
#include <stdlib.h>

enum { CHUNK = 1 << 16 };

/* One component of one sample's displacement. Lengths are in input pixels. */
typedef struct sample_site {
    int64_t channel; /* Tells the fields of a smooth pattern apart. */
    double along;    /* The sum of the output's coordinates. */
    double base;     /* Where the sample lies with no displacement. */
    int64_t extent;
} sample_site;

static double displacement(offset_pattern pattern, sample_site site, rng *random)
{
    switch (pattern) {
    case OFFSETS_NORMAL:
        return 2 * rng_normal(random);
    case OFFSETS_WIDE:
        return 16 * rng_normal(random);
    case OFFSETS_SMOOTH:
        return 3 * sin(site.along / 16 + (double)site.channel);
    case OFFSETS_ONE_PIXEL:
        return floor((double)site.extent / 2) - 0.25 - site.base;
    default:
        return 0;
    }
}

static double conv_offset(const variant *item, const int64_t *index, rng *random)
{
    const layer *row = item->row;
    const int axis = (int)(index[1] % row->axes);
    int64_t tap = index[1] / row->axes;
    for (int faster = row->axes - 1; faster > axis; faster--)
        tap /= row->kernel[faster];
    const int64_t base = index[2 + axis] * row->stride[axis] - row->padding[axis] +
                         tap % row->kernel[axis] * row->dilation[axis];
    const sample_site site = {index[1], (double)(index[2] + index[3] + index[4]), (double)base,
                              row->size[axis]};
    return displacement(item->offsets, site, random);
}

static double dcn_offset(const variant *item, const int64_t *index, rng *random)
{
    const layer *row = item->row;
    const int64_t points = layer_taps(row);
    const int64_t in_group = index[3] % (points * (row->version == 4 ? 3 : 2));
    if (in_group >= 2 * points)
        return rng_uniform(random);
    const int axis = in_group % 2 == 0 ? 1 : 0;
    const int64_t point = in_group / 2 + (row->remove_center && in_group / 2 >= points / 2);
    const int64_t tap = axis == 1 ? point / row->kernel[0] : point % row->kernel[0];
    const int64_t centre = (int64_t)row->dilation[axis] * (row->kernel[axis] - 1) / 2;
    const double base =
        (double)(index[1 + axis] * row->stride[axis] - row->padding[axis] + centre) +
        row->offset_scale * (double)(tap * row->dilation[axis] - centre);
    const sample_site site = {index[3], (double)(index[1] + index[2]), base, row->size[axis]};
    return displacement(item->offsets, site, random) / row->offset_scale;
}

/* Where a query looks, from 0 to 1. An encoder has a query at each pixel of each level. */
static double reference_point(const variant *item, int64_t query, int axis)
{
    const layer *row = item->row;
    if (row->queries != item->problem.tensors[SLOT_INPUT].shape[1])
        return rng_uniform(&(rng){(uint64_t)(2 * query + axis)});
    const int64_t(*level)[2] = row->levels;
    for (; query >= (*level)[0] * (*level)[1]; level++)
        query -= (*level)[0] * (*level)[1];
    const int64_t pixel = axis == 0 ? query / (*level)[1] : query % (*level)[1];
    return ((double)pixel + 0.5) / (double)(*level)[axis];
}

static double attention_location(const variant *item, const int64_t *index, rng *random)
{
    const int axis = index[5] == 0 ? 1 : 0;
    const int64_t extent = item->row->levels[index[3]][axis];
    const double base = reference_point(item, index[1], axis) * (double)extent - 0.5;
    const sample_site site = {index[2] * item->row->points + index[4], base, base, extent};
    return (base + displacement(item->offsets, site, random) + 0.5) / (double)extent;
}

static bool depends_on_position(const variant *item, int slot)
{
    return slot == SLOT_OFFSET &&
           (item->row->op != CLDF_OP_DEFORM_CONV || item->offsets == OFFSETS_SMOOTH ||
            item->offsets == OFFSETS_ONE_PIXEL);
}

static double offset_value(const variant *item, int64_t element, rng *random)
{
    const cldf_tensor *tensor = &item->problem.tensors[SLOT_OFFSET];
    int64_t index[CLDF_MAX_RANK] = {0};
    for (uint32_t axis = 1; axis < tensor->rank; axis++)
        index[axis] = element / tensor->strides[axis] % tensor->shape[axis];
    if (item->row->op == CLDF_OP_DEFORM_CONV)
        return conv_offset(item, index, random);
    if (item->row->op == CLDF_OP_DCN)
        return dcn_offset(item, index, random);
    return attention_location(item, index, random);
}

static double value(const variant *item, int slot, int64_t element, rng *random)
{
    const layer *row = item->row;
    switch (slot) {
    case SLOT_OFFSET:
        return offset_value(item, element, random);
    case SLOT_MASK:
        return rng_uniform(random);
    case SLOT_WEIGHT:
        return rng_normal(random) / sqrt((double)layer_taps(row) * row->c / row->groups);
    default:
        return rng_normal(random);
    }
}

int64_t synthetic_period(const variant *item, int slot)
{
    /* One prime each keeps the operands from repeating together. */
    static const int64_t primes[SLOT_OUTPUT] = {32749, 32719, 32717, 32713, 32707, 32693};
    const cldf_tensor *tensor = &item->problem.tensors[slot];
    const int64_t count = layout_count(tensor);
    return depends_on_position(item, slot) ? count / tensor->shape[0]
                                           : cldf_min(count, primes[slot]);
}

typedef struct block {
    const variant *item;
    int slot;
    int64_t count;
    char *bytes;
} block;

static void fill_chunk(void *user, size_t chunk)
{
    const block *target = user;
    const uint32_t dtype = target->item->dtype;
    const int size = cldf_dtype_size(dtype);
    const bool is_float = cldf_dtype_is_float(dtype);
    rng random = {chunk * SLOT_COUNT + (size_t)target->slot};
    const int64_t first = (int64_t)chunk * CHUNK, end = cldf_min(first + CHUNK, target->count);
    for (int64_t element = first; element < end; element++) {
        char *place = target->bytes + element * size;
        if (is_float)
            scalar_store(dtype, place, value(target->item, target->slot, element, &random));
        else
            scalar_store_integer(dtype, place, rng_between(&random, 0, 127));
    }
}

static cldf_status fill_operand(const variant *item, int slot, cl_command_queue queue)
{
    block period = {item, slot, synthetic_period(item, slot), NULL};
    const int64_t total = job_bytes(&item->problem, slot);
    int64_t filled = period.count * cldf_dtype_size(item->dtype);
    period.bytes = malloc((size_t)filled);
    if (period.bytes == NULL)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for %s", slot_names[slot]);
    parallel_for((size_t)cldf_ceil_div(period.count, CHUNK), fill_chunk, &period);

    cl_mem buffer = item->problem.tensors[slot].memory.buffer;
    cl_int code = clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, (size_t)filled, period.bytes, 0,
                                       NULL, NULL);
    free(period.bytes);
    for (; code == CL_SUCCESS && filled < total; filled *= 2)
        code = clEnqueueCopyBuffer(queue, buffer, buffer, 0, (size_t)filled,
                                   (size_t)cldf_min(filled, total - filled), 0, NULL, NULL);
    return cldf_opencl_check(code, "filling a buffer");
}

cldf_status synthetic_load(variant *item, const cldf_context *ctx, cl_command_queue queue)
{
    CLDF_TRY(job_allocate(&item->problem, ctx));
    for (int slot = 0; slot < SLOT_OUTPUT; slot++) {
        if (job_bytes(&item->problem, slot) > 0)
            CLDF_TRY(fill_operand(item, slot, queue));
    }
    return CLDF_OK;
}
