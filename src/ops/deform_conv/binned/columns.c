#include "ops/deform_conv/binned/columns.h"

#include "base/arith.h"
#include "engines/ring.h"

#include <math.h>

enum {
    VEC = CLDF_BINNED_VEC,
    LINE = CLDF_BINNED_LINE,
    BLOCK_ROWS = 16 * CLDF_COLUMN_THREADS / 32,
    /* Lines of outputs. Each takes 16 registers for each block of rows. */
    LIGHT_LINES = 2,  /* Two work-groups fit a compute unit. */
    PAIRED_LINES = 4, /* Two blocks fit a warp. */
    DEEP_RING_BYTES = 72 << 10,
};

cldf_span cldf_binned_weights(cldf_call *call, const cldf_conv_problem *p,
                              const cldf_channel_layout *channels)
{
    const cldf_image given = cldf_image_of_view(&p->weight, 1, 1);
    const cldf_staging staging = {p->dtype, channels->segment, channels->padded_segment, 1, false};
    cldf_check_padded_weights(call, p->outputs * p->taps * channels->group_channels);
    if (cldf_image_fits(&given, p->outputs, &staging, VEC, true) &&
        cldf_image_pitch(&given) == given.width)
        return given.span;
    const cldf_image staged = cldf_staged_reserve(call, &given, &staging, p->outputs);
    cldf_stage(call, &given, &staged, &staging, cldf_whole_images(&given, p->outputs));
    return staged.span;
}

/* How work-groups share the product. */
typedef struct share {
    int row_blocks;
    int64_t tiles, runs;
    double time;
} share;

/* Time counts steps of one block. Loading a block takes two, and one that has the weights to itself
 * waits a little for them. */
static share best_share(const cldf_chunks *chunks, int64_t rows, int row_blocks, int64_t resident)
{
    const int64_t steps = cldf_ceil_div(chunks->layout.term_vectors, LINE / VEC);
    const int64_t tiles = cldf_ceil_div(rows, (int64_t)BLOCK_ROWS * row_blocks);
    share best = {.time = INFINITY};
    for (int64_t runs = 1; runs <= cldf_min(steps, resident); runs++) {
        const double each = (double)cldf_ceil_div(steps, runs) * (row_blocks == 1 ? 1.15 : 2);
        const double time = (double)cldf_ceil_div(tiles * runs * chunks->p->groups, resident) *
                            (each + 2 * row_blocks);
        if (time < best.time)
            best = (share){row_blocks, tiles, runs, time};
    }
    return best;
}

static share choose_share(const cldf_device *device, const cldf_chunks *chunks, int64_t rows,
                          int64_t lines)
{
    const int64_t units = device->compute_units;
    const share single = best_share(chunks, rows, 1, lines <= LIGHT_LINES ? 2 * units : units);
    if (lines <= LIGHT_LINES || lines > PAIRED_LINES)
        return single;
    /* With one block, mma.sync waits for local memory. */
    const share paired = best_share(chunks, rows, 2, units);
    return cldf_has_wgmma(device) && single.time < paired.time ? single : paired;
}

static int form_of_gradient(const cldf_conv_problem *p, const cldf_image *gradient)
{
    const cldf_image_strides *s = &gradient->stride;
    if (cldf_image_has_whole_vectors(gradient, p->images, VEC))
        return CLDF_GRADIENT_VECTORS;
    const bool has_pairs = s->axis[2] == 1 && s->axis[1] == gradient->size[2] &&
                           (p->sampler.rows | s->image | s->group | s->channel) % 2 == 0;
    return has_pairs && gradient->alignment >= 4 ? CLDF_GRADIENT_PAIRS : CLDF_GRADIENT_ELEMENTS;
}

/* Warpgroups take a whole step at a time. */
static void define_ring(cldf_spec *spec, const cldf_device *device, int64_t lines)
{
    const bool wgmma = cldf_has_wgmma(device);
    const bool is_deep = lines % 2 == 0 && device->large_local_bytes >= DEEP_RING_BYTES;
    cldf_define(spec, "WGMMA", wgmma);
    cldf_define(spec, "STAGE_LINES", LINE * (wgmma ? lines : is_deep ? 2 : 1));
    cldf_define(spec, "STAGES", wgmma && lines > LIGHT_LINES ? 3 : 4);
}

void cldf_binned_columns(cldf_call *call, const cldf_chunks *chunks, cldf_span weights,
                         cldf_rows rows, cldf_span columns)
{
    const cldf_conv_problem *p = chunks->p;
    const cldf_image gradient = cldf_image_of_view(&p->output, 1, p->groups);
    const cldf_gradient_rows found = {
        gradient.stride,
        {cldf_divisor_of(gradient.size[1]), cldf_divisor_of(gradient.size[2])},
        rows.first,
        rows.count};
    const int64_t lines = cldf_ceil_div(p->group_outputs, LINE);
    const share s = choose_share(call->device, chunks, rows.count, lines);
    cldf_spec spec = {.file = "deform_conv/binned/columns.cl"};
    cldf_define(&spec, "DTYPE", p->dtype);
    cldf_define(&spec, "VEC", VEC);
    cldf_define(&spec, "PTX", chunks->sampler.ptx);
    cldf_define(&spec, "GRADIENT", form_of_gradient(p, &gradient));
    cldf_define(&spec, "OUTPUT_LINES", lines);
    cldf_define(&spec, "ROW_BLOCKS", s.row_blocks);
    define_ring(&spec, call->device, lines);
    if (chunks->sampler.ptx)
        spec.register_limit =
            cldf_register_share(CLDF_COLUMN_THREADS, lines <= LIGHT_LINES ? 2 : 1);
    CLDF_LAUNCH(call, &spec, "binned_columns",
                CLDF_GRID(CLDF_COLUMN_THREADS, s.runs, s.tiles, p->groups),
                CLDF_SPAN(gradient.span), CLDF_VALUE(found), CLDF_SPAN(weights),
                CLDF_VALUE(chunks->layout), CLDF_SPAN(columns));
}
