/* Copies between the caller's images and their staged form. */
#include "prims/image.h"

#include "base/arith.h"
#include "base/dtype.h"

#include <inttypes.h>

enum { GROUP = 256, LANES = 32, VECTOR_BYTES = 16, SECTOR_BYTES = 32, SHORT_RUN_BYTES = 4 };

/* The widest access to a channel's positions in a transpose through registers. 0: go through local
 * memory. */
static const cldf_choice run_bytes[] = {{{0}}, {{4}}, {{8}}, {{16}}};
static const cldf_knob run_knob = {"staging.run_bytes", run_bytes, CLDF_COUNT(run_bytes), 3};

typedef struct copy {
    const cldf_image *given, *staged;
    cldf_extent extent;
    int group;
} copy;

/* One of the kernels of cl/prims/relayout, which all take the same arguments. */
typedef struct method {
    cldf_spec spec;
    int64_t work_groups, channel_tiles; /* Per image. */
    int last_argument;
} method;

static int64_t channels_of(const copy *c)
{
    return c->staged->groups * c->staged->width;
}

/* The positions that a work-item can move with one access, or 0 if transpose.cl does not apply. */
static int64_t run_of(const cldf_call *call, const copy *c)
{
    const cldf_image *given = c->given;
    const int size = cldf_dtype_size(given->dtype);
    if (c->group < LANES || given->dtype == CLDF_F64 || !cldf_image_has_adjacent_positions(given) ||
        c->staged->width * cldf_dtype_size(c->staged->dtype) % VECTOR_BYTES != 0)
        return 0;
    const int64_t counts = given->stride.image | given->stride.group | given->stride.channel |
                           c->extent.first_position | c->extent.positions;
    int64_t run = cldf_min(cldf_call_choice(call, &run_knob).value[0], given->alignment) / size;
    /* Long runs leave a small image too few work-items. Where a position is one vector, they also
     * keep neighbours' stores apart. */
    const int64_t per_vector = VECTOR_BYTES / cldf_dtype_size(c->staged->dtype);
    const int64_t vectors = c->extent.images * c->extent.positions * (channels_of(c) / per_vector);
    if (vectors < (int64_t)call->device->compute_units * GROUP * run ||
        c->staged->stride.axis[2] == per_vector)
        run = cldf_min(run, SHORT_RUN_BYTES / size);
    while (run > 1 && counts % run != 0)
        run /= 2;
    return run;
}

static method through_registers(const copy *c, int64_t run)
{
    const int64_t per_vector = VECTOR_BYTES / cldf_dtype_size(c->staged->dtype);
    const int64_t adjacent = cldf_min(c->staged->stride.axis[2], channels_of(c)) / per_vector;
    const bool long_runs = run * cldf_dtype_size(c->given->dtype) * LANES / 4 > SECTOR_BYTES;
    const int shift = adjacent > 2 && long_runs ? 2 : adjacent > 1;
    method m = {.spec.file = "prims/relayout/transpose.cl",
                .channel_tiles = cldf_ceil_div(channels_of(c), per_vector << shift),
                .last_argument = shift};
    const int64_t tiles =
        cldf_ceil_div(c->extent.positions, run * (LANES >> shift)) * m.channel_tiles;
    m.work_groups = cldf_ceil_div(tiles * LANES, c->group);
    cldf_define(&m.spec, "RUN", run);
    return m;
}

static method through_a_tile(const cldf_call *call, const copy *c)
{
    const bool roomy =
        c->group == GROUP && call->device->local_bytes >= 32 << 10 && c->given->dtype != CLDF_F64;
    const int tile = roomy ? 64 : c->group == 1 ? 16 : (int)cldf_min(32, c->group);
    const int tile_positions = c->group == 1 ? 256 : tile;
    method m = {
        .spec.file = c->group == 1 ? "prims/relayout/private.cl" : "prims/relayout/local.cl",
        .channel_tiles = cldf_ceil_div(channels_of(c), tile),
        .last_argument = imaxabs(cldf_image_pitch(c->given)) < imaxabs(c->given->stride.channel)};
    m.work_groups = cldf_ceil_div(c->extent.positions, tile_positions) * m.channel_tiles;
    cldf_define(&m.spec, "GROUP", c->group);
    cldf_define(&m.spec, "TILE", tile);
    cldf_define(&m.spec, "TILE_POSITIONS", tile_positions);
    return m;
}

static void relayout(cldf_call *call, const cldf_image *given, const cldf_image *staged,
                     const cldf_staging *staging, cldf_extent extent, bool stage)
{
    const int group =
        cldf_call_group_size(call, call->device->family == CLDF_FAMILY_CPU ? 1 : GROUP);
    const copy c = {given, staged, extent, group};
    const cldf_relayout_params params = {.given = given->stride,
                                         .staged = staged->stride,
                                         .size = {cldf_divisor_of(given->size[0]),
                                                  cldf_divisor_of(given->size[1]),
                                                  cldf_divisor_of(given->size[2])},
                                         .given_width = cldf_divisor_of(given->width),
                                         .staged_width = cldf_divisor_of(staged->width),
                                         .padded_segment = cldf_divisor_of(staging->padded_segment),
                                         .staged_channels = cldf_divisor_of(channels_of(&c)),
                                         .segment = (int32_t)staging->segment,
                                         .first_position = (int32_t)extent.first_position,
                                         .positions = (int32_t)extent.positions};
    const int64_t run = run_of(call, &c);
    method m = run ? through_registers(&c, run) : through_a_tile(call, &c);
    cldf_define(&m.spec, "DTYPE", given->dtype);
    cldf_define(&m.spec, "STAGED_TYPE", staged->dtype);
    cldf_define(&m.spec, "STAGE", stage);
    cldf_define(&m.spec, "WIDE", given->wide || staged->wide || call->device->always_wide);
    const cldf_span from = stage ? given->span : staged->span;
    const cldf_span to = stage ? staged->span : given->span;
    CLDF_LAUNCH(call, &m.spec, "relayout", CLDF_GRID(group, m.work_groups, extent.images, 1),
                CLDF_SPAN(from), CLDF_SPAN(to), CLDF_VALUE(params), CLDF_DIVISOR(m.channel_tiles),
                CLDF_INT(m.last_argument));
}

void cldf_stage(cldf_call *call, const cldf_image *given, const cldf_image *staged,
                const cldf_staging *staging, cldf_extent extent)
{
    relayout(call, given, staged, staging, extent, true);
}

void cldf_unstage(cldf_call *call, const cldf_image *given, const cldf_image *staged,
                  const cldf_staging *staging, cldf_extent extent)
{
    relayout(call, given, staged, staging, extent, false);
}
