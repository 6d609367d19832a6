/* The pooling path for CPUs, whose backward pass follows the indices instead of the windows. What
 * that cannot do runs as on the next path, so that CLDEFORM_PATH=cpu suits every call on a CPU. */
#include "base/arith.h"
#include "base/dtype.h"
#include "ops/max_pool/kernel.h"
#include "ops/max_pool/paths.h"

enum {
    CHANNEL_AXIS = 1,
    LARGEST_BLOCK = 4096,
    CACHE_LINE_CHANNELS = 16,
    TILED_WINDOWS = 4,
    TILED_TAPS = 9
};
enum { MOST_IMAGES = 65535, STAGING_BYTES = 32 << 20 };

/* The step between the input's positions, or 0 if it varies. */
static int64_t pitch_of(const cldf_view *input)
{
    int64_t pitch = 0, positions = 1;
    for (int axis = input->rank - 1; axis > CHANNEL_AXIS; positions *= input->shape[axis--]) {
        if (positions == 1)
            pitch = input->shape[axis] > 1 ? input->stride[axis] : 1;
        else if (input->shape[axis] > 1 && input->stride[axis] != pitch * positions)
            return 0;
    }
    return pitch;
}

static bool is_channels_first(const cldf_pool_problem *problem)
{
    return pitch_of(&problem->input) == 1 &&
           cldf_pool_has_unit_strides(problem, problem->input.rank - 1);
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)problem;
    (void)flags;
    return device->family == CLDF_FAMILY_CPU ? NULL : "the device is not a CPU";
}

static bool can_follow_indices(const cldf_pool_problem *problem)
{
    const bool channels_last =
        pitch_of(&problem->input) != 0 && cldf_pool_has_unit_strides(problem, CHANNEL_AXIS);
    return problem->direction == CLDF_BACKWARD && cldf_volume(problem->window.in) <= INT32_MAX &&
           (channels_last || is_channels_first(problem));
}

static const cldf_path *next_path(const cldf_call *call, const cldf_pool_problem *problem)
{
    if (!cldf_pool_channels_last.decline(call->device, problem, call->flags))
        return &cldf_pool_channels_last;
    return cldf_pool_channels_first.decline(call->device, problem, call->flags)
               ? &cldf_pool_portable
               : &cldf_pool_channels_first;
}

/* The tiled paths look at every window over an element, which is cheaper while those are few and
 * small. */
static bool defer(const cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    return !can_follow_indices(problem) || (next_path(call, problem) != &cldf_pool_portable &&
                                            cldf_pool_reads_per_result(problem) <= TILED_WINDOWS &&
                                            cldf_volume(problem->window.kernel) <= TILED_TAPS);
}

static void follow_indices(cldf_call *call, const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    const bool channels_last = !is_channels_first(problem);
    const bool staged = problem->input.dtype == CLDF_F16 || problem->input.dtype == CLDF_BF16;
    cldf_spec spec = cldf_pool_spec(call->device, "max_pool/cpu_backward.cl", problem);
    cldf_define(&spec, "CHANNELS_LAST", channels_last);
    cldf_define(&spec, "STAGED", staged);
    cldf_define(&spec, "HAS_DEPTH", window->axes == 3);
    cldf_define(&spec, "DILATED", cldf_volume(window->dilation) > 1);

    const int64_t batch = problem->input.shape[0], channels = problem->input.shape[CHANNEL_AXIS];
    const int64_t image_bytes =
        staged ? cldf_mul_sat(problem->input.count / batch, sizeof(float)) : 0;
    const int64_t budget = cldf_min(STAGING_BYTES, cldf_call_scratch_left(call));
    const int64_t images =
        cldf_even_piece(batch, cldf_min(MOST_IMAGES, staged ? budget / image_bytes : batch));
    const cldf_span scratch = cldf_call_scratch(call, images * image_bytes);
    /* Channels that lie together are cut only as far as the cores need. */
    const int64_t blocks =
        cldf_ceil_div((channels_last ? 1LL : 4LL) * call->device->compute_units, images);
    const int64_t block = cldf_min(
        cldf_round_up(cldf_ceil_div(channels, blocks), channels_last ? CACHE_LINE_CHANNELS : 1),
        LARGEST_BLOCK);

    const cldf_pool_walk walk = cldf_pool_walk_of(problem);
    cldf_pool_tensors tensors = cldf_pool_tensors_of(problem);
    tensors.input.column = pitch_of(&problem->input);
    for (int64_t first = 0; first < batch; first += images) {
        const cldf_pool_problem part = cldf_pool_from_image(problem, first);
        CLDF_LAUNCH(
            call, &spec, "cpu_pool_backward",
            CLDF_GRID(1, cldf_ceil_div(channels, block), cldf_min(images, batch - first), 1),
            CLDF_SPAN(part.input.span), CLDF_SPAN(part.output.span), CLDF_SPAN(part.indices.span),
            CLDF_VALUE(tensors), CLDF_VALUE(walk), CLDF_INT(block), CLDF_SPAN(scratch));
    }
}

static void run(cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    if (can_follow_indices(problem))
        follow_indices(call, problem);
    else
        next_path(call, problem)->run[problem->direction](call, problem);
}

const cldf_path cldf_pool_cpu = {
    .name = "cpu", .decline = decline, .defer = defer, .run = {run, run}};
