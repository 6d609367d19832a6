/* Fills a stage in the background.
 *
 * STAGE_VECTORS: a stage's size.  HELD: 1 if it holds the offsets and masks.
 * LOADERS: how many work-items copy. They are the last ones, in whole warps. */
#ifndef DEFORM_CONV_HALO_STAGE_LOAD_CL
#define DEFORM_CONV_HALO_STAGE_LOAD_CL

#include "common/lanes.cl"
#include "deform_conv/halo/stage/params.h"
#include "deform_conv/halo/survey.cl"

#define LINE CLDF_LINE_POSITIONS
#define PIXEL_VECTORS 4
#define LOADER (LOCAL_ID - (THREADS - LOADERS)) /* Negative for the other work-items. */
STATIC_ASSERT(RANK == 2 && !WIDE && VEC == 8 && SHORT_DATA, short_data_in_two_small_dimensions);

/* A copy of 16 bytes fetches a sector for every lane, unless both its ends are aligned alike. */
typedef struct __attribute__((aligned(CLDF_STAGE_ALIGNMENT))) stage {
    uint4 vectors[STAGE_VECTORS];
    int4 shift; /* In xy: the mean offset, by which the patch follows the samples. */
} stage;

/* What a kernel samples. layout counts vectors. */
typedef struct operands {
    points all;
    const cldf_stages *stages;
    global const uint4 *image;
    const cldf_image_strides *layout;
} operands;

/* A tile by a stack, as one lane sees it. Past a weight group's last vector, lanes repeat that. */
typedef struct item {
    pixel first;
    int size[2];            /* The lines, and the positions in each, that exist. */
    int first_offset_group; /* Of the stack. */
    int offset_group, vector;
} item;

/* tile counts through all images, and stack within the weight group. */
INLINE item item_of(operands in, int tile, int group, int stack)
{
    const cldf_stages *s = in.stages;
    item it = {.first.image = tile};
    UNROLLED (int a = 1; a >= 0; a--) {
        const int whole = a ? LINE : s->lines;
        it.first.out[a] = peel(&it.first.image, s->tiles[a]) * whole;
        it.size[a] = min(whole, in.all.g->out[AXIS(a)].value - it.first.out[a]);
    }
    const int first_vector = group * s->group_vectors + stack * PIXEL_VECTORS;
    it.first_offset_group = quotient(first_vector, s->offset_vectors);
    it.offset_group = min(first_vector + QUAD_LANE, (group + 1) * s->group_vectors - 1);
    it.vector = peel(&it.offset_group, s->offset_vectors);
    return it;
}

/* A position of the tile, or the nearest one that exists. */
INLINE pixel pixel_in_tile(const item *it, int line, int position)
{
    return (pixel){it->first.image,
                   {it->first.out[0] + min(line, it->size[0] - 1),
                    it->first.out[1] + min(position, it->size[1] - 1)}};
}

/* The patch's first pixel on this axis. */
INLINE int patch_start(operands in, const item *it, int axis, int shift)
{
    return window_start(&in.all.g->anchor.window, it->first, axis) - in.stages->halo[axis] + shift;
}

/* Writes zeros, and reads nothing, unless the piece exists. bytes is a constant. */
INLINE void start_piece(local char *to, global const char *from, int bytes, bool exists)
{
    if (bytes == 16) {
        copy_vector((local uint4 *)to, VECTORS(global const uint4, from), exists);
        return;
    }
#if PTX
#define COPY(size)                                                                                 \
    __asm__ __volatile__("cp.async.ca.shared.global [%0], [%1], " size                             \
                         ", %2;" ::LOCAL_ADDRESS(to),                                              \
                         "l"(from), "r"(exists ? bytes : 0)                                        \
                         : "memory")
    if (bytes == 8)
        COPY("8");
    else
        COPY("4");
#else
    if (bytes == 8)
        *(local uint2 *)to = exists ? *VECTORS(global const uint2, from) : 0;
    else
        *(local uint *)to = exists ? *VECTORS(global const uint, from) : 0;
#endif
}

/* The same piece of several lines. Those that exist are numbered from 0 up to below `height`. */
typedef struct column {
    local char *to;
    global const char *from;
    int to_step, first, height;
    long from_step;
} column;

INLINE void start_column(column c, int lines, int bytes)
{
#pragma unroll 4
    for (int line = 0; line < lines; line++) {
        start_piece(c.to, c.from, bytes, (uint)(c.first + line) < (uint)c.height);
        c.to += c.to_step;
        c.from += c.from_step;
    }
}

/* Of the offsets or the masks, which have `per_tap` channels for each sample. */
INLINE void start_points(local stage *to, const cldf_geometry *g, const item *it,
                         const cldf_stage_points *held, global const char *tensor,
                         const cldf_point_strides *layout, int per_tap, int bytes)
{
    const int channels = (g->groups.value - it->first_offset_group) * g->taps.value * per_tap;
    const int first = point_at(g, layout, it->first, it->first_offset_group, 0);
    const int channel_stride = per_tap == 1 ? layout->point : layout->axis;
    /* The first loaders have the patch to copy. */
    ROLLED (int piece = LOADERS - 1 - LOADER; piece * held->piece < held->line * bytes;
            piece += LOADERS) {
        int run = piece;
        const int in_run = peel(&run, held->run_pieces) * held->piece / bytes;
        const int position = held->runs_are_channels ? in_run : run;
        const int channel = held->runs_are_channels ? run : in_run;
        if (position >= it->size[1] || channel >= channels)
            continue;
        const int at = first + position * (int)layout->out[2] + channel * channel_stride;
        const column c = {.to = (local char *)to->vectors + held->start + piece * held->piece,
                          .from = tensor + (long)at * bytes,
                          .to_step = held->line * bytes,
                          .height = it->size[0],
                          .from_step = layout->out[1] * bytes};
        if (held->piece == 16)
            start_column(c, it->size[0], 16);
        else if (held->piece == 8)
            start_column(c, it->size[0], 8);
        else
            start_column(c, it->size[0], 4);
    }
}

/* Pixels outside the image become zeros. */
INLINE void start_patch(local stage *to, operands in, const item *it, int2 shift)
{
    const int32_t *image = in.all.g->anchor.window.in + AXIS(0);
    const int top = patch_start(in, it, 0, shift.x), left = patch_start(in, it, 1, shift.y);
    const int pitch = in.stages->patch[1] * PIXEL_VECTORS;
    global const uint4 *own =
        in.image + level_origin(in.layout, it->first.image, it->offset_group, 0) + it->vector;
    ROLLED (int piece = LOADER; piece < pitch; piece += LOADERS) {
        const int x = left + piece / PIXEL_VECTORS;
        const column c = {
            .to = (local char *)(to->vectors + piece),
            .from = (global const char *)(own + top * in.layout->axis[1] + x * in.layout->axis[2]),
            .to_step = pitch * sizeof(uint4),
            .first = top,
            .height = (uint)x < (uint)image[1] ? image[0] : 0,
            .from_step = in.layout->axis[1] * (long)sizeof(uint4)};
        start_column(c, in.stages->patch[0], sizeof(uint4));
    }
}

/* The mean offset is that of 32 samples, spread over the tile and the taps. */
INLINE point surveyed_point(operands in, const item *it, int number)
{
    const pixel p = pixel_in_tile(it, number * it->size[0] / 32, number * 7 % LINE);
    return load_point(in.all, p, it->first_offset_group,
                      number * 13 % 32 * in.all.g->taps.value / 32);
}

/* All warps find the same. It is rounded towards 0, so that noise seldom moves a patch. */
INLINE int2 mean_offset(operands in, const item *it, point own)
{
#if PTX
    const float4 sum = sum_over_lanes(counted_offset(own), 2, 1, 32, 0);
#else
    float4 sum = 0;
    ROLLED (int number = 0; number < 32; number++)
        sum += counted_offset(surveyed_point(in, it, number));
#endif
    return convert_int2(sum.xy * (1.0f / 32));
}

/* For the loaders. The stage is whole after finish_copies and a barrier. */
INLINE void start_stage(local stage *to, operands in, const item *it)
{
    const cldf_geometry *g = in.all.g;
    const point surveyed = surveyed_point(in, it, LANE);
    if (HELD)
        start_points(to, g, it, &in.stages->offsets, in.all.offsets, &g->offset, RANK,
                     BYTES_OF(OFFSET_TYPE));
    if (HELD && MASKED)
        start_points(to, g, it, &in.stages->masks, in.all.masks, &g->mask, 1, BYTES_OF(MASK_TYPE));
    const int2 shift = mean_offset(in, it, surveyed);
    if (LOADER == 0)
        to->shift = shift.xyxy;
    start_patch(to, in, it, shift);
}

#endif
