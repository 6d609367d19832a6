#include "ops/deform_conv/halo/data_gradients.h"

#include "base/arith.h"
#include "ops/deform_conv/halo/gradient_tiles.h"
#include "ops/deform_conv/halo/weight_gradient.h"
#include "ops/deform_conv/tiled/passes.h"
#include "prims/fill.h"

#include <math.h>

enum {
    VEC = CLDF_HALO_VEC,
    MOST_LOOSE_POINTS = 64, /* Of a row, in a stack. */
    FEWEST_ROWS = 180,      /* Of a stack, for each compute unit. */
};

static bool is_narrow(const cldf_halo_blocking *blocking)
{
    return blocking->channels.slab <= INT64_C(2) * VEC;
}

/* Whether the kernel keeps up with the other paths even when most samples are far. Where "tensor"
 * is the rival, its gather is slow only for several narrow groups. */
static bool keeps_up_when_far(const cldf_device *device, const cldf_halo_blocking *blocking)
{
    return is_narrow(blocking) ? blocking->p->offset_groups > 1 : cldf_has_vector_atomics(device);
}

/* Channels-last points that are not staged must stay in the cache from step to step. */
static bool keeps_its_points(const cldf_halo_blocking *blocking)
{
    const cldf_conv_problem *p = blocking->p;
    return blocking->points != CLDF_HALO_POINTS_ANY || p->sampler.geometry.row_shift > 0 ||
           blocking->slabs * p->taps <= MOST_LOOSE_POINTS;
}

/* Adding every corner in global memory takes a compute unit 1.6 cycles for each channel of a
 * sample, and longer in narrow groups. The margin covers what the estimate leaves out. */
bool cldf_halo_backward_wins(const cldf_device *device, const cldf_conv_problem *p)
{
    cldf_halo_blocking blocking;
    if (!p->grad_input.present || !cldf_halo_blocking_of(device, p, &blocking) ||
        !keeps_up_when_far(device, &blocking) || !keeps_its_points(&blocking) ||
        p->images * p->sampler.rows * cldf_halo_stack_count(&blocking) <
            (int64_t)FEWEST_ROWS * device->compute_units)
        return false;
    const int64_t channels = blocking.slabs * blocking.channels.slab;
    const double rival = (is_narrow(&blocking) ? 2.4 : 1.6) * (double)(p->taps * channels);
    return cldf_halo_cycles_per_row(&blocking) < 0.6 * rival;
}

/* Of the sums, for one image. */
static int64_t sum_bytes(const cldf_halo_blocking *blocking)
{
    const cldf_conv_problem *p = blocking->p;
    const int64_t sums = cldf_volume(p->window.in) * p->groups * blocking->channels.group_channels;
    return p->grad_input.present ? sums * (int64_t)sizeof(float) : 0;
}

static int64_t images_per_launch(const cldf_call *call, const cldf_halo_blocking *blocking,
                                 int64_t images)
{
    const int64_t bytes = sum_bytes(blocking);
    /* A launch's last round of items is seldom full, so few launches are worth more scratch, as
     * long as the staged copies leave room for it. */
    const int64_t budget = cldf_sampling_budget(call);
    const int64_t room = cldf_clamp(3 * budget - cldf_scratch_mark(call), budget, budget * 3 / 2);
    return cldf_even_piece(images, bytes > 0 ? room / bytes : images);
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
    cldf_halo_packed packed;
    bool *is_packed;
} pass;

/* A part of a batch. */
typedef struct part {
    const cldf_sampler *sampler;
    const cldf_image *input, *grad_output;
    const cldf_image *sums; /* Of the input's gradient, or NULL. */
} part;

static void launch(cldf_call *call, const pass *b, const part *run)
{
    const cldf_halo_blocking *blocking = b->blocking;
    const cldf_device *device = call->device;
    const cldf_sampler *sampler = run->sampler;
    const cldf_halo_tiles tiles = cldf_halo_gradient_tiles(device, blocking, sampler->images);
    const int64_t stacks = cldf_halo_stack_count(blocking);
    const int64_t all_tiles = sampler->images * tiles.count[0].value * tiles.count[1].value;
    const int64_t groups = cldf_min(all_tiles * stacks, device->compute_units);
    const int64_t others = all_tiles % groups * stacks;
    const cldf_halo_runs runs = {(int32_t)(all_tiles / groups * stacks), (int32_t)(others / groups),
                                 (int32_t)(others % groups)};
    const int add_width = cldf_has_vector_atomics(device) ? 4 : 1;
    cldf_spec spec = cldf_halo_spec(device, blocking, sampler);
    cldf_define(&spec, "ADD_WIDTH", add_width);
    cldf_define(&spec, "VECTOR_ATOMICS", sampler->ptx && add_width == 4);

    const float least = least_quanta(blocking->p);
    const cldf_image sums = run->sums ? *run->sums : (cldf_image){0};
    const cldf_image_strides input_layout = cldf_image_vector_strides(run->input, VEC);
    const cldf_image_strides sum_layout = cldf_image_vector_strides(&sums, add_width);
    CLDF_LAUNCH(call, &spec, "halo_data_gradients", CLDF_GRID(blocking->threads, groups, 1, 1),
                CLDF_POINT_ARGS(sampler), CLDF_VALUE(tiles), CLDF_VALUE(blocking->stacks),
                CLDF_VALUE(runs), CLDF_SPAN(run->grad_output->span),
                CLDF_INT(cldf_image_pitch(run->grad_output) / VEC), CLDF_SPAN(b->packed.weights),
                CLDF_SPAN(b->packed.scales), CLDF_VALUE(least), CLDF_SPAN(run->input->span),
                CLDF_VALUE(input_layout), CLDF_SPAN(sums.span), CLDF_VALUE(sum_layout),
                CLDF_INT(run->sums != NULL), CLDF_SLOPE_ARGS(sampler));
}

static void data_gradients(cldf_call *call, const void *user, const cldf_data_batch *batch)
{
    const pass *b = user;
    const int64_t mark = cldf_scratch_mark(call);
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
    const cldf_span zeroed = run.sums ? run.sums->span : (cldf_span){0};
    while (cldf_batches_next(call, &parts)) {
        const int64_t bytes = parts.batch.images * sum_bytes(b->blocking);
        if (*b->is_packed)
            cldf_zero_scratch(call, zeroed, bytes);
        else
            cldf_halo_pack_and_zero(call, b->blocking, &b->packed, zeroed, bytes);
        if (parts.first == 0)
            cldf_run_together_since(call, batch->staging_mark);
        *b->is_packed = true;
        launch(call, b, &run);
    }
    cldf_scratch_release_to(call, mark);
}

void cldf_halo_backward(cldf_call *call, const cldf_conv_problem *p)
{
    cldf_halo_blocking blocking;
    bool is_packed = false;
    pass b = {.blocking = &blocking, .is_packed = &is_packed};
    cldf_halo_weights weights;
    cldf_parameter_pass *parameters = cldf_halo_weights_for(call->device, p, &weights);
    if (cldf_conv_wants_data(p) && cldf_halo_blocking_of(call->device, p, &blocking)) {
        b.packed = cldf_halo_reserve_packed(call, &blocking);
        if (parameters) /* More would ask for 64-bit offsets, and still mean one image. */
            parameters->image_bytes = cldf_min(sum_bytes(&blocking), INT32_MAX);
    }
    cldf_tiled_backward_with(call, p, cldf_mma_engine(call->device, p->dtype, call->flags),
                             data_gradients, &b, parameters);
}
