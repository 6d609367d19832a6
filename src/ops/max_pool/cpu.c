/* The pooling path for CPUs. Its forward sweeps each window in loops, and its backward follows the
 * indices instead of the windows. What these cannot do runs as on the next path, so that
 * CLDEFORM_PATH=cpu suits every call on a CPU. */
#include "base/arith.h"
#include "base/dtype.h"
#include "ops/max_pool/kernel.h"
#include "ops/max_pool/paths.h"

enum { CHANNEL_AXIS = 1, LANES = 16, LARGEST_BLOCK = 4096, SLAB_ELEMENTS = 4096 };
/* Up to these, the tiled backward can be faster with channels last. */
enum { TILED_WINDOWS = 4, TILED_TAPS = 9 };
enum { SMALL_WINDOW_TAPS = 27 };
enum { STAGING_BYTES = 32 << 20 };
enum { CACHE_BYTES = 32 << 20 }; /* A usual last level. */
/* Of a slab, with room for the kernels' last vector. */
static const int64_t most_elements = INT32_MAX - SLAB_ELEMENTS;

/* The step between a view's positions, or 0 if it varies. */
static int64_t pitch_of(const cldf_view *view)
{
    int64_t pitch = 0, positions = 1;
    for (int axis = view->rank - 1; axis > CHANNEL_AXIS; positions *= view->shape[axis--]) {
        if (positions == 1)
            pitch = view->shape[axis] > 1 ? view->stride[axis] : 1;
        else if (view->shape[axis] > 1 && view->stride[axis] != pitch * positions)
            return 0;
    }
    return pitch;
}

static bool has_dense_images(const cldf_view *view)
{
    cldf_view image = *view;
    image.shape[0] = 1;
    return cldf_view_is_dense(&image);
}

/* Whether the kernel's lanes can be neighbouring columns. */
static bool is_channels_first(const cldf_pool_problem *problem)
{
    if (problem->direction == CLDF_FORWARD)
        return cldf_pool_has_unit_strides(problem, problem->input.rank - 1) &&
               problem->window.dilation[2] == 1;
    return has_dense_images(&problem->input) && has_dense_images(&problem->output) &&
           has_dense_images(&problem->indices);
}

static bool has_own_kernel(const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    const int64_t positions = cldf_max(cldf_volume(window->in), cldf_volume(window->out));
    if (positions > most_elements ||
        (problem->direction == CLDF_FORWARD && cldf_pool_may_have_empty_window(window)))
        return false;
    if (is_channels_first(problem))
        return true;
    if (!cldf_pool_has_unit_strides(problem, CHANNEL_AXIS))
        return false;
    const int64_t pitch = pitch_of(&problem->input);
    return problem->direction == CLDF_FORWARD ||
           (pitch > 0 && cldf_mul_sat(cldf_max(pitch, problem->input.shape[CHANNEL_AXIS]),
                                      positions) <= most_elements);
}

static const char *decline(const cldf_device *device, const void *problem, uint32_t flags)
{
    (void)problem;
    (void)flags;
    return device->family == CLDF_FAMILY_CPU ? NULL : "the device is not a CPU";
}

static const cldf_path *next_path(const cldf_call *call, const cldf_pool_problem *problem)
{
    if (!cldf_pool_channels_last.decline(call->device, problem, call->flags))
        return &cldf_pool_channels_last;
    return cldf_pool_channels_first.decline(call->device, problem, call->flags)
               ? &cldf_pool_portable
               : &cldf_pool_channels_first;
}

/* With channels first, the tiled forward fills its lanes with neighbouring windows, if there are
 * any. The sweep needs a window's own rows to fill them. */
static bool sweep_is_faster(const cldf_pool_problem *problem, bool can_tile)
{
    const cldf_sliding *window = &problem->window;
    if (!is_channels_first(problem))
        return problem->input.shape[CHANNEL_AXIS] >= LANES;
    const bool whole_rows = window->out[2] == 1 && window->kernel[2] >= window->in[2];
    const int64_t run = (int64_t)window->kernel[2] * (whole_rows ? window->kernel[1] : 1);
    return run >= LANES && (whole_rows || !can_tile);
}

static bool has_short_floats(const cldf_pool_problem *problem)
{
    return problem->input.dtype == CLDF_F16 || problem->input.dtype == CLDF_BF16;
}

static bool is_staged(const cldf_pool_problem *problem)
{
    return has_short_floats(problem) && cldf_pool_reads_per_result(problem) > 1;
}

/* The tiled backward looks at every window over an element, and writes each element once. That
 * gains only where following has too few channels for its lanes. */
static bool following_is_faster(const cldf_pool_problem *problem, bool can_tile)
{
    return !can_tile || is_channels_first(problem) || problem->input.shape[CHANNEL_AXIS] >= LANES ||
           cldf_pool_reads_per_result(problem) > TILED_WINDOWS ||
           cldf_volume(problem->window.kernel) > TILED_TAPS;
}

static bool defer(const cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    if (!has_own_kernel(problem))
        return true;
    const bool can_tile = next_path(call, problem) != &cldf_pool_portable;
    return problem->direction == CLDF_FORWARD ? !sweep_is_faster(problem, can_tile)
                                              : !following_is_faster(problem, can_tile);
}

/* The channels of a work-item, if each block makes `items` of them. Channels that lie together are
 * cut only as far as the cores need. */
static int64_t block_of(const cldf_call *call, const cldf_pool_problem *problem, int64_t items)
{
    const bool first = is_channels_first(problem);
    const int64_t blocks = cldf_ceil_div((first ? 4LL : 1LL) * call->device->compute_units, items);
    const int64_t even = cldf_ceil_div(problem->input.shape[CHANNEL_AXIS], blocks);
    return cldf_min(cldf_round_up(even, first ? 1 : LANES), LARGEST_BLOCK);
}

static cldf_pool_sizes sizes_of(const int32_t *size)
{
    return (cldf_pool_sizes){
        {cldf_divisor_of(size[0]), cldf_divisor_of(size[1]), cldf_divisor_of(size[2])}};
}

static bool outgrows_caches(const cldf_pool_problem *problem)
{
    const cldf_view *const views[] = {&problem->input, &problem->output, &problem->indices};
    int64_t bytes = 0;
    for (size_t i = 0; i < CLDF_COUNT(views); i++)
        if (views[i]->present)
            bytes = cldf_add_sat(bytes,
                                 cldf_mul_sat(views[i]->count, cldf_dtype_size(views[i]->dtype)));
    return bytes > CACHE_BYTES;
}

static void sweep_windows(cldf_call *call, const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    cldf_spec spec = cldf_pool_spec(call->device, "max_pool/cpu_forward.cl", problem);
    cldf_define(&spec, "CHANNELS_LAST", !is_channels_first(problem));
    cldf_define(&spec, "SMALL_WINDOW", cldf_volume(window->kernel) <= SMALL_WINDOW_TAPS);
    const int64_t batch = problem->input.shape[0],
                  images = cldf_even_piece(batch, CLDF_MAX_GRID_SIDE);
    const int64_t lines = (int64_t)window->out[0] * window->out[1];
    const int64_t block = block_of(call, problem, images * lines);
    const cldf_pool_walk walk = cldf_pool_walk_of(problem);
    const cldf_pool_tensors tensors = cldf_pool_tensors_of(problem);
    const cldf_pool_sizes in = sizes_of(window->in);
    for (int64_t first = 0; first < batch; first += images) {
        const cldf_pool_problem part = cldf_pool_from_image(problem, first);
        CLDF_LAUNCH(call, &spec, "cpu_pool_forward",
                    CLDF_GRID(1, cldf_max(walk.channel_count / block, 1), lines,
                              cldf_min(images, batch - first)),
                    CLDF_SPAN(part.input.span), CLDF_SPAN(part.output.span),
                    CLDF_SPAN(part.indices.span), CLDF_VALUE(tensors), CLDF_VALUE(walk),
                    CLDF_INT(block), CLDF_VALUE(in), CLDF_INT(outgrows_caches(problem)));
    }
}

/* The positions whose sums are staged at once: all, or a power of two. */
static int64_t held_positions(const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    const int64_t all = cldf_volume(window->in);
    if (is_channels_first(problem))
        return all;
    const int axis = window->in[0] > 1 || window->out[0] > 1 ? 0 : 1;
    const int64_t reach = cldf_min(cldf_pool_reach(window, axis), window->in[axis]);
    return cldf_min(cldf_pow2_ceil(all / window->in[axis] * reach), all);
}

static void follow_indices(cldf_call *call, const cldf_pool_problem *problem)
{
    const cldf_sliding *window = &problem->window;
    const bool channels_last = !is_channels_first(problem);
    const bool staged = is_staged(problem);
    /* Where no windows overlap, an element gets at most one gradient, whose bits are its sum. */
    cldf_pool_problem as_added = *problem;
    if (has_short_floats(problem) && !staged)
        as_added.input.dtype = CLDF_U16;
    cldf_spec spec = cldf_pool_spec(call->device, "max_pool/cpu_backward.cl", &as_added);
    cldf_define(&spec, "CHANNELS_LAST", channels_last);
    cldf_define(&spec, "STAGED", staged);
    cldf_define(&spec, "HAS_DEPTH", window->axes == 3);
    cldf_define(&spec, "DILATED", cldf_volume(window->dilation) > 1);

    const int64_t batch = problem->input.shape[0];
    const int64_t channels = problem->input.shape[CHANNEL_AXIS], held = held_positions(problem);
    const int64_t budget =
        staged ? cldf_min(STAGING_BYTES, cldf_call_scratch_left(call)) : INT64_MAX;
    const int64_t channel_bytes = held * (int64_t)sizeof(float);
    const int64_t most_images = budget / channel_bytes / (channels_last ? channels : 1);
    const int64_t block =
        block_of(call, problem, cldf_clamp(most_images, 1, cldf_min(batch, CLDF_MAX_GRID_SIDE)));
    const int64_t plane = cldf_max(cldf_volume(window->in), cldf_volume(window->out));
    const int64_t slab = cldf_min(channels_last ? block : cldf_max(SLAB_ELEMENTS / plane, 1),
                                  cldf_min(block, channels));
    const int64_t image_bytes =
        staged ? cldf_mul_sat(cldf_ceil_div(channels, block) * slab, channel_bytes) : 0;
    const int64_t images =
        cldf_even_piece(batch, cldf_min(CLDF_MAX_GRID_SIDE, staged ? budget / image_bytes : batch));
    const cldf_span scratch = cldf_call_scratch(call, images * image_bytes);

    const cldf_pool_walk walk = cldf_pool_walk_of(problem);
    const cldf_pool_sizes out = sizes_of(window->out);
    cldf_pool_tensors tensors = cldf_pool_tensors_of(problem);
    tensors.input.column = pitch_of(&problem->input);
    for (int64_t first = 0; first < batch; first += images) {
        const cldf_pool_problem part = cldf_pool_from_image(problem, first);
        CLDF_LAUNCH(call, &spec, "cpu_pool_backward",
                    CLDF_GRID(1, cldf_ceil_div(walk.channel_count, block),
                              cldf_min(images, batch - first), 1),
                    CLDF_SPAN(part.input.span), CLDF_SPAN(part.output.span),
                    CLDF_SPAN(part.indices.span), CLDF_VALUE(tensors), CLDF_VALUE(walk),
                    CLDF_INT(block), CLDF_VALUE(out), CLDF_INT(slab), CLDF_SPAN(scratch),
                    CLDF_INT(held));
    }
}

static void run(cldf_call *call, const void *opaque)
{
    const cldf_pool_problem *problem = opaque;
    if (!has_own_kernel(problem))
        next_path(call, problem)->run[problem->direction](call, problem);
    else if (problem->direction == CLDF_FORWARD)
        sweep_windows(call, problem);
    else
        follow_indices(call, problem);
}

const cldf_path cldf_pool_cpu = {
    .name = "cpu", .decline = decline, .defer = defer, .run = {run, run}};
