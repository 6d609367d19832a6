#include "ops/deform_conv/halo/data_gradients.h"

#include "base/arith.h"
#include "ops/deform_conv/halo/tiles.h"
#include "ops/deform_conv/tiled/passes.h"
#include "prims/fill.h"

#include <math.h>

enum {
    VEC = CLDF_HALO_VEC,
    MOST_OUTPUTS = 256, /* Their gradient takes 64 of a lane's registers. */
    PATCH = 844,        /* Pixels: a tile of 16 by 16 under a 3 by 3 window, and a halo of 5. */
    LARGE_PATCH = 1028,
    VECTOR_BYTES = VEC * (2 + sizeof(int)), /* The pixels, and their sums. */
    SLOPE_BYTES = 3 * sizeof(float),
};

/* A step of narrow slabs has more samples that may miss the patch, so a larger one pays. */
static void enlarge_patch(const cldf_device *device, cldf_halo_blocking *blocking)
{
    cldf_halo_blocking larger = *blocking;
    larger.group.patch_pixels = LARGE_PATCH;
    if (cldf_halo_is_narrow(blocking) && cldf_halo_fits(device, &larger))
        *blocking = larger;
}

bool cldf_halo_blocking_backward(const cldf_device *device, const cldf_conv_problem *p,
                                 cldf_halo_blocking *blocking)
{
    /* The patch keeps its size, and takes fewer channels at a time if memory is short. */
    cldf_halo_group group = {.threads = 512,
                             .resident = 1,
                             .stack_vectors = 4,
                             .patch_pixels = PATCH,
                             .vector_bytes = VECTOR_BYTES};
    if (p->group_outputs > MOST_OUTPUTS / 2)
        group.threads = 384; /* Which leaves each 168 registers. */
    for (; group.stack_vectors > 0 && p->group_outputs <= MOST_OUTPUTS; group.stack_vectors /= 2) {
        *blocking = cldf_halo_blocking_of(device, p, group);
        if (cldf_halo_fits(device, blocking)) {
            enlarge_patch(device, blocking);
            return cldf_halo_has_tiles(blocking);
        }
    }
    return false;
}

/* Per image. 0 if the kernel stores slopes itself. */
static int64_t slope_bytes(const cldf_halo_blocking *blocking)
{
    const cldf_conv_problem *p = blocking->p;
    const bool adds_up = cldf_conv_wants_coordinates(p) && !blocking->whole_groups;
    return adds_up ? p->sampler.rows * p->offset_groups * p->taps * SLOPE_BYTES : 0;
}

static int64_t images_per_launch(const cldf_call *call, const cldf_halo_blocking *blocking,
                                 int64_t images)
{
    const cldf_conv_problem *p = blocking->p;
    const int64_t sums = cldf_volume(p->window.in) * p->groups * blocking->channels.group_channels;
    const int64_t bytes =
        (p->grad_input.present ? sums * (int64_t)sizeof(float) : 0) + slope_bytes(blocking);
    return cldf_even_piece(images, bytes > 0 ? cldf_sampling_budget(call) / bytes : images);
}

/* The least size of a row, in quanta, that fixed point rounds no more coarsely than the data's type
 * allows. Rounding errs by 0.29 of a quantum on average. A typical term is the row's size over
 * 3 taps sqrt(outputs), as the size bounds the sum of all its terms. */
static float least_quanta(const cldf_conv_problem *p)
{
    const float allowed_error = p->dtype == CLDF_F16 ? 0x1p-10F : 0x1p-7F;
    return 0.29F * 3 * (float)p->taps * sqrtf((float)p->group_outputs) / allowed_error;
}

typedef struct pass {
    const cldf_halo_blocking *blocking;
    cldf_span packed, scales;
} pass;

/* A part of a batch. */
typedef struct part {
    const cldf_sampler *sampler;
    const cldf_image *input, *grad_output;
    const cldf_image *sums; /* Of the input's gradient, or NULL. */
    cldf_span slope_sums;
} part;

static void launch(cldf_call *call, const pass *b, const part *run)
{
    const cldf_halo_blocking *blocking = b->blocking;
    const cldf_device *device = call->device;
    const cldf_sampler *sampler = run->sampler;
    const int64_t copies = sampler->images * cldf_halo_stack_count(blocking),
                  rows = sampler->images * sampler->rows;
    const cldf_halo_tiles tiles = cldf_halo_tiles_for(device, blocking, copies);
    const int64_t items = copies * cldf_halo_tile_count(&tiles);
    const int add_width = cldf_has_vector_atomics(device) ? 4 : 1;
    cldf_spec spec =
        cldf_halo_spec(device, blocking, sampler, "deform_conv/halo/data_gradients.cl");
    cldf_define(&spec, "WHOLE_GROUPS", blocking->whole_groups);
    cldf_define(&spec, "ADD_WIDTH", add_width);
    cldf_define(&spec, "VECTOR_ATOMICS", sampler->ptx && add_width == 4);

    const float least = least_quanta(blocking->p);
    const cldf_image sums = run->sums ? *run->sums : (cldf_image){0};
    const cldf_image_strides input_layout = cldf_image_vector_strides(run->input, VEC);
    const cldf_image_strides sum_layout = cldf_image_vector_strides(&sums, add_width);
    const int64_t groups = cldf_min(items, device->compute_units);
    CLDF_LAUNCH(call, &spec, "halo_data_gradients",
                CLDF_GRID(blocking->group.threads, groups, 1, 1), CLDF_POINT_ARGS(sampler),
                CLDF_VALUE(tiles), CLDF_VALUE(blocking->stacks), CLDF_INT(items), CLDF_INT(rows),
                CLDF_SPAN(run->grad_output->span),
                CLDF_INT(cldf_image_pitch(run->grad_output) / VEC), CLDF_SPAN(b->packed),
                CLDF_SPAN(b->scales), CLDF_VALUE(least), CLDF_SPAN(run->input->span),
                CLDF_VALUE(input_layout), CLDF_SPAN(sums.span), CLDF_VALUE(sum_layout),
                CLDF_INT(run->sums != NULL), CLDF_SLOPE_ARGS(sampler), CLDF_SPAN(run->slope_sums));
    if (slope_bytes(blocking) > 0)
        CLDF_LAUNCH(
            call, &spec, "halo_finish_slopes",
            cldf_grid_over(cldf_sampler_numbers(sampler, rows), cldf_call_group_size(call, 256)),
            CLDF_GEOMETRY_ARG(sampler), CLDF_INT(rows), CLDF_SPAN(run->slope_sums),
            CLDF_SLOPE_ARGS(sampler));
}

static void data_gradients(cldf_call *call, const void *user, const cldf_data_batch *batch)
{
    const pass *b = user;
    const int64_t mark = cldf_scratch_mark(call), slopes = slope_bytes(b->blocking);
    cldf_batches parts = cldf_batches_of(call, batch->sampler);
    part run = {.sampler = &parts.batch};
    run.input = cldf_batches_add_in_place(&parts, batch->input);
    run.grad_output = cldf_batches_add_in_place(&parts, batch->grad_output);
    cldf_use use = {CLDF_WRITTEN, batch->staging, VEC, CLDF_DENSE_SPACING};
    use.staging.dtype = CLDF_F32;
    if (batch->grad_input)
        run.sums = cldf_batches_add(&parts, batch->grad_input, use);
    cldf_batches_begin_with(call, &parts,
                            images_per_launch(call, b->blocking, batch->sampler->images));
    run.slope_sums = cldf_call_scratch(call, cldf_round_up(parts.images * slopes, 16));

    /* The sums lie just before the slopes, so one launch zeroes both. */
    const cldf_span zeroed = run.sums ? run.sums->span : run.slope_sums;
    while (cldf_batches_next(call, &parts)) {
        cldf_zero_scratch(call, zeroed,
                          run.slope_sums.offset - zeroed.offset + parts.batch.images * slopes);
        launch(call, b, &run);
    }
    cldf_scratch_release_to(call, mark);
}

void cldf_halo_backward(cldf_call *call, const cldf_halo_blocking *blocking)
{
    pass b = {.blocking = blocking};
    if (cldf_conv_wants_data(blocking->p))
        b.packed = cldf_halo_pack_backward(call, blocking, &b.scales);
    cldf_tiled_backward_with(call, blocking->p,
                             cldf_mma_engine(call->device, blocking->p->dtype, call->flags),
                             data_gradients, &b);
}
