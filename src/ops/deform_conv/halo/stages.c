#include "ops/deform_conv/halo/stages.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "ops/deform_conv/halo/blocking.h"
#include "ops/deform_conv/tiled/product.h"

enum {
    LINE = CLDF_LINE_POSITIONS,
    VEC = 8,
    VECTOR_BYTES = 16,
    STACK_VECTORS = 4,
    BLOCK = 32,     /* Outputs. */
    LEAST_HALO = 3, /* Pixels on each side. */
    LEAST_HALO_BESIDE_POINTS = 4,
    MOST_HALOS = 6 + 7,    /* Along y and along x. */
    LEAST_PIECE = 4,       /* Bytes that a background copy can move. */
    RESERVED_BYTES = 1024, /* What a compute unit keeps beside each work-group's own. */
    /* Each size of a stage is a program, so there are only these and all the room. What a pair of
     * them leaves goes to the cache, whose size limits the far samples that can be under way. */
    SMALL_STAGE = 64 << 10,
    MEDIUM_STAGE = (97 << 10) - 2 * CLDF_STAGE_ALIGNMENT,
};

/* The most offset groups that a stack touches, or 0 if stacks cut them unevenly. */
static int64_t stack_offset_groups(const cldf_stages *s)
{
    const int64_t width = s->offset_vectors.value;
    const bool aligned = s->groups.value == 1 || s->group_vectors % STACK_VECTORS == 0;
    if (!aligned || (width % STACK_VECTORS != 0 && STACK_VECTORS % width != 0))
        return 0;
    return cldf_ceil_div(STACK_VECTORS, width);
}

static cldf_stage_points points_in_place(const cldf_view *view)
{
    return (cldf_stage_points){.line = (int32_t)view->stride[2],
                               .position = (int32_t)view->stride[3],
                               .channel = (int32_t)view->stride[1]};
}

/* A stage holds the points of `groups` offset groups in the order of the caller's tensor. If that
 * cannot be copied in pieces, `piece` is 0. */
static cldf_stage_points held_points(const cldf_conv_problem *p, const cldf_view *view,
                                     int64_t groups)
{
    const int64_t size = cldf_dtype_size(view->dtype);
    const int64_t channels = view->shape[1] / p->offset_groups * groups;
    const bool by_channel = view->stride[1] != 1;
    const int run_axis = by_channel ? 3 : 1, other_axis = by_channel ? 1 : 3;
    const int64_t run = by_channel ? LINE : channels;
    const int64_t multiples =
        run | view->shape[run_axis] | view->stride[0] | view->stride[2] | view->stride[other_axis];
    const int64_t bytes = multiples * size | view->alignment | VECTOR_BYTES, piece = bytes & -bytes;
    if (view->stride[run_axis] != 1 || piece < LEAST_PIECE || channels == 0 ||
        channels > CLDF_MAX_COUNT / LINE / size)
        return (cldf_stage_points){0};
    return (cldf_stage_points){.line = (int32_t)(LINE * channels),
                               .position = by_channel ? 1 : (int32_t)channels,
                               .channel = by_channel ? LINE : 1,
                               .piece = (int32_t)piece,
                               .run_pieces = cldf_divisor_of(run * size / piece),
                               .runs_are_channels = by_channel};
}

/* Axis 1 is y, as in the window's own arrays. */
static int64_t patch_side(const cldf_sliding *window, int axis, int64_t positions, int64_t halo)
{
    const int64_t side = (positions - 1) * window->stride[axis] +
                         (int64_t)(window->kernel[axis] - 1) * window->dilation[axis] + 1 +
                         2 * halo;
    return axis == 1 ? side : cldf_round_up(side, 2);
}

/* Places the parts of a stage, if they fit into `room` bytes. `halos` is the sum of both axes'. */
static bool lay_out(cldf_stage_plan *plan, int lines, int halos, int64_t room)
{
    const int halo[2] = {halos / 2, halos - halos / 2};
    const cldf_conv_problem *p = plan->p;
    cldf_stages *s = &plan->stages;
    const int64_t height = patch_side(&p->window, 1, lines, halo[0]);
    const int64_t width = patch_side(&p->window, 2, LINE, halo[1]);
    const int64_t patch = cldf_mul_sat(cldf_mul_sat(height, width), STACK_VECTORS * VECTOR_BYTES);
    const int64_t outputs = (int64_t)plan->output_blocks * BLOCK;
    const int64_t factor = plan->form.has_gradient
                               ? (int64_t)lines * LINE * (outputs / VEC + 1) * VECTOR_BYTES
                               : plan->held_weights * cldf_ceil_div(p->taps, plan->form.stages) *
                                     outputs * STACK_VECTORS * VECTOR_BYTES;
    const int64_t offsets =
        plan->held * s->offsets.line * (int64_t)cldf_dtype_size(p->offset.dtype);
    const int64_t masks = plan->held * s->masks.line * (int64_t)cldf_dtype_size(p->mask.dtype);
    const int64_t bytes = cldf_add_sat(patch, factor + lines * (offsets + masks));
    if (bytes > room)
        return false;
    /* An image's tiles share its lines out evenly, and then use less of the stage. */
    s->lines = (int32_t)cldf_even_piece(p->window.out[1], lines);
    s->tiles[0] = cldf_divisor_of(cldf_ceil_div(p->window.out[1], s->lines));
    s->tiles[1] = cldf_divisor_of(cldf_ceil_div(p->window.out[2], LINE));
    s->patch[0] = (int32_t)patch_side(&p->window, 1, s->lines, halo[0]);
    s->patch[1] = (int32_t)width;
    s->halo[0] = halo[0];
    s->halo[1] = halo[1];
    s->factor_start = (int32_t)(patch / VECTOR_BYTES);
    s->offsets.start = (int32_t)(patch + factor);
    s->masks.start = (int32_t)(s->offsets.start + lines * offsets);
    const int64_t size = bytes <= SMALL_STAGE ? SMALL_STAGE : MEDIUM_STAGE;
    plan->stage_bytes = bytes <= size ? cldf_min(size, room) : room;
    return true;
}

/* The most lines that leave room for the least halo, and then the widest halo. */
static bool fill_room(cldf_stage_plan *plan, int least_lines, int least_halo, int64_t room)
{
    for (int lines = plan->form.most_lines; lines >= least_lines; lines--)
        for (int halos = MOST_HALOS; halos >= 2 * least_halo; halos--)
            if (lay_out(plan, lines, halos, room))
                return true;
    return false;
}

/* The model, the shifts and the signals. */
static int64_t other_bytes(const cldf_device *device, const cldf_stage_form *form)
{
    return cldf_warp_model_bytes(device, form->threads) +
           (int64_t)(form->stages + 1) * CLDF_STAGE_ALIGNMENT;
}

bool cldf_stage_plan_for(const cldf_device *device, const cldf_conv_problem *p,
                         cldf_stage_form form, cldf_stage_plan *plan)
{
    if (p->group_outputs > CLDF_HALO_MOST_OUTPUTS || form.threads > device->max_group_size)
        return false;
    const cldf_channel_layout channels =
        cldf_channels_tiled(p, cldf_mma_engine(device, p->dtype, 0));
    const int64_t vectors = channels.group_channels / VEC;
    *plan = (cldf_stage_plan){
        .p = p,
        .form = form,
        .channels = channels,
        .output_blocks = (int)cldf_ceil_div(p->group_outputs, BLOCK),
        .stages = {.groups = cldf_divisor_of(p->groups),
                   .stacks = cldf_divisor_of(cldf_ceil_div(vectors, STACK_VECTORS)),
                   .offset_vectors = cldf_divisor_of(vectors * p->groups / p->offset_groups),
                   .group_vectors = (int32_t)vectors,
                   .output_vectors = (int32_t)(channels.group_outputs / VEC)}};
    const int64_t share =
        (device->large_local_bytes + RESERVED_BYTES) / form.resident - RESERVED_BYTES;
    const int64_t most = cldf_max(device->local_bytes, share);
    const int64_t room = (most - other_bytes(device, &form)) / form.stages / CLDF_STAGE_ALIGNMENT *
                         CLDF_STAGE_ALIGNMENT;

    cldf_stages *s = &plan->stages;
    s->offsets = held_points(p, &p->offset, stack_offset_groups(s));
    if (p->mask.present)
        s->masks = held_points(p, &p->mask, stack_offset_groups(s));
    plan->held = s->offsets.piece && (s->masks.piece || !p->mask.present);
    plan->held_weights = plan->held && !form.has_gradient;
    if (plan->held_weights &&
        fill_room(plan, form.least_held_lines, LEAST_HALO_BESIDE_POINTS, room))
        return true;
    plan->held_weights = false;
    if (plan->held && fill_room(plan, form.least_held_lines, LEAST_HALO_BESIDE_POINTS, room))
        return true;
    plan->held = false;
    s->offsets = points_in_place(&p->offset);
    s->masks = points_in_place(&p->mask);
    return fill_room(plan, form.least_lines, LEAST_HALO, room);
}

int64_t cldf_stage_tiles(const cldf_stage_plan *plan)
{
    return (int64_t)plan->stages.tiles[0].value * plan->stages.tiles[1].value;
}

double cldf_stack_use(const cldf_stage_plan *plan)
{
    return plan->stages.group_vectors / ((double)plan->stages.stacks.value * STACK_VECTORS);
}

cldf_spec cldf_stage_spec(const cldf_device *device, const cldf_stage_plan *plan,
                          const cldf_sampler *sampler, const char *file)
{
    const cldf_stage_form *form = &plan->form;
    cldf_spec spec = cldf_sampler_spec(sampler, file, VEC);
    cldf_define(&spec, "THREADS", form->threads);
    cldf_define(&spec, "LOADERS", form->loaders);
    cldf_define(&spec, "OUTPUT_BLOCKS", plan->output_blocks);
    cldf_define(&spec, "HELD", plan->held);
    cldf_define(&spec, "STAGE_VECTORS", plan->stage_bytes / VECTOR_BYTES);
    cldf_define(&spec, "LOCAL_BYTES", form->stages * plan->stage_bytes + other_bytes(device, form));
    if (sampler->ptx)
        spec.register_limit = cldf_register_share(form->threads, form->resident);
    return spec;
}
