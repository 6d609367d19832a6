/* Interpolates a line of samples from a stage, straight into the A fragments of a matrix product.
 * A lane takes its vector of two positions, for rows QUAD and QUAD + 8. Samples outside the patch
 * read global memory. A position past the end of its line repeats the last one's samples.
 *
 * The time goes into issuing these instructions. So addresses are plain numbers of bytes, and what
 * is worked out ahead is made opaque, or the compiler would work it out again for every sample. */
#ifndef DEFORM_CONV_HALO_STAGE_SAMPLE_CL
#define DEFORM_CONV_HALO_STAGE_SAMPLE_CL

#include "deform_conv/halo/stage/load.cl"

#define PIXEL_BYTES (PIXEL_VECTORS * 16)

#if PTX
typedef uint local_address;
#define ADDRESS_OF(pointer) opaque((uint)(size_t)(pointer))
#else
typedef size_t local_address;
#define ADDRESS_OF(pointer) ((size_t)(pointer))
#endif
#define LOCAL_AT(type, address) (*(local const type *)(size_t)(address))

INLINE int own_position(const cldf_stages *s, int r)
{
    return s->paired ? 2 * QUAD + r : QUAD + 8 * r;
}

/* ---- Offsets and masks ---- */

/* Where a lane's offsets, or its masks, start in its two positions. */
typedef struct cursor {
#if HELD
    local_address at[2];
#else
    global const char *at[2];
#endif
} cursor;

typedef struct cursors {
    cursor offsets, masks;
} cursors;

INLINE cursor find_points(local const stage *from, operands in, const item *it,
                          const cldf_stage_points *strides, global const char *tensor,
                          const cldf_point_strides *layout, int line, int channel, int bytes)
{
    cursor own;
    UNROLLED (int r = 0; r < 2; r++) {
        const int at = min(line, it->size[0] - 1) * strides->line + channel * strides->channel +
                       min(own_position(in.stages, r), it->size[1] - 1) * strides->position;
#if HELD
        own.at[r] = ADDRESS_OF((local const char *)from->vectors + strides->start + at * bytes);
#else
        own.at[r] =
            tensor +
            (long)(point_at(in.all.g, layout, it->first, it->first_offset_group, 0) + at) * bytes;
#endif
    }
    return own;
}

INLINE cursors cursors_at(local const stage *from, operands in, const item *it, int line, int tap)
{
    const cldf_geometry *g = in.all.g;
    const int sample = (it->offset_group - it->first_offset_group) * g->taps.value + tap;
    return (cursors){find_points(from, in, it, &in.stages->offsets, in.all.offsets, &g->offset,
                                 line, RANK * sample, BYTES_OF(OFFSET_TYPE)),
                     find_points(from, in, it, &in.stages->masks, in.all.masks, &g->mask, line,
                                 sample, BYTES_OF(MASK_TYPE))};
}

INLINE real_bits point_bits(int type, const cursor *from, int r, int elements)
{
#if HELD
    const local_address at = from->at[r] + elements * BYTES_OF(type);
    return BYTES_OF(type) == 2 ? LOCAL_AT(ushort, at) : LOCAL_AT(uint, at);
#else
    return load_undecoded(type, from->at[r], elements);
#endif
}

typedef struct line_points {
    point of_row[2];
} line_points;

/* Those that lie so many lines and taps after the cursors. */
INLINE line_points load_line(const cldf_stages *s, const cursors *from, int lines, int taps)
{
    const int offset = lines * s->offsets.line + taps * RANK * s->offsets.channel;
    const int mask = lines * s->masks.line + taps * s->masks.channel;
    line_points loaded = {0};
    UNROLLED (int r = 0; r < 2; r++) {
        UNROLLED (int a = 0; a < RANK; a++)
            loaded.of_row[r].offset[a] =
                point_bits(OFFSET_TYPE, &from->offsets, r, offset + a * s->offsets.channel);
        if (MASKED)
            loaded.of_row[r].mask = point_bits(MASK_TYPE, &from->masks, r, mask);
    }
    return loaded;
}

/* Loops carry these from step to step, as the compiler would shuffle 16-bit values in and out of
 * halves of registers. */
typedef struct line_offsets {
    float of_row[2][2], masks[2];
} line_offsets;

INLINE line_offsets decode_line(const cldf_geometry *g, line_points loaded)
{
    line_offsets own;
    UNROLLED (int r = 0; r < 2; r++) {
        UNROLLED (int a = 0; a < 2; a++)
            own.of_row[r][a] = decode(OFFSET_TYPE, loaded.of_row[r].offset[a]);
        own.masks[r] = locate_point(g, (pixel){0}, 0, loaded.of_row[r]).s.mask;
    }
    return own;
}

/* ---- Pixels ---- */

/* A patch, as one lane reads it. */
typedef struct reader {
    local_address patch; /* Of the lane's vector in the first pixel. */
    int origin;          /* The same in the image. */
    int start[2];        /* The patch's first pixel in the image. */
    int top, left[2];    /* Where the windows of the lane's positions start in the patch. */
} reader;

INLINE reader reader_of(local const stage *from, operands in, const item *it, int line)
{
    const int4 shift = from->shift;
    reader own = {
        ADDRESS_OF(from->vectors + QUAD_LANE),
        opaque(level_origin(in.layout, it->first.image, it->offset_group, 0) + it->vector)};
    const int32_t *stride = in.all.g->anchor.window.stride + AXIS(0);
    UNROLLED (int a = 0; a < 2; a++)
        own.start[a] = opaque(patch_start(in, it, a, a ? shift.y : shift.x));
    own.top = opaque(in.stages->halo[0] - shift.x + line * stride[0]);
    UNROLLED (int r = 0; r < 2; r++)
        own.left[r] = opaque(in.stages->halo[1] - shift.y +
                             min(own_position(in.stages, r), it->size[1] - 1) * stride[1]);
    return own;
}

/* It saturates, and gives 0 for NaN. */
INLINE int floor_to_integer(float value)
{
#if PTX
    int whole;
    __asm__("cvt.rmi.s32.f32 %0, %1;" : "=r"(whole) : "f"(value));
    return whole;
#else
    return convert_int_sat(floor(value));
#endif
}

/* As locate_point, but the tap's pixel and the cell count from the patch's first pixel, and a huge
 * offset leaves a huge fraction. */
INLINE sample locate_in_patch(operands in, const reader *from, const int tap[2],
                              const float offset[2], float mask)
{
    sample s = {.mask = mask};
    UNROLLED (int a = 0; a < 2; a++) {
        const int whole = floor_to_integer(offset[a]);
        s.fraction[a] = offset[a] - whole;
        s.cell[a] = (uint)tap[a] + whole;
        s.size[a] = in.all.g->anchor.window.in[AXIS(a)];
        if (OPEN_BORDER)
            s.cell[a] -= s.fraction[a] == 0 && s.cell[a] == -1 - from->start[a];
    }
    return s;
}

/* A sample's corners and their weights, in any order. */
typedef struct weighted_corners {
    corner_values values;
    footprint f;
} weighted_corners;

/* Two quads read local memory together, and a pixel fills half the banks. So even quads start with
 * the cell's column that is in one half, and odd quads with the other. */
INLINE weighted_corners read_patch(const cldf_stages *stages, const reader *from, const sample *s,
                                   bool in_patch)
{
    const uint down = stages->patch[1] * PIXEL_BYTES;
    const local_address cell = from->patch + s->cell[0] * down + (uint)s->cell[1] * PIXEL_BYTES;
    const local_address left = in_patch ? cell : from->patch;
    const uint swap = opaque((left ^ QUAD * PIXEL_BYTES) & PIXEL_BYTES);
    const local_address first = left + swap, second = left - swap + PIXEL_BYTES;

    const float2 along = (float2)(1 - s->fraction[1], s->fraction[1]);
    const float2 columns = swap ? along.yx : along;
    const float upper = s->mask - s->mask * s->fraction[0], lower = s->mask * s->fraction[0];
    return (weighted_corners){
        {{LOCAL_AT(uint4, first), LOCAL_AT(uint4, second), LOCAL_AT(uint4, first + down),
          LOCAL_AT(uint4, second + down)}},
        {.weight = {upper * columns.x, upper * columns.y, lower * columns.x, lower * columns.y}}};
}

INLINE weighted_corners read_image(operands in, const reader *from, sample s)
{
    UNROLLED (int a = 0; a < 2; a++) {
        s.cell[a] = (uint)s.cell[a] + from->start[a];
        s.fraction[a] = fabs(s.fraction[a]) > 1 ? 0 : s.fraction[a];
    }
    const int strides[2] = {in.layout->axis[1], in.layout->axis[2]};
    const footprint f = footprint_at(&s, from->origin, strides);
    return (weighted_corners){load_corners(in.image, &f), f};
}

/* A line whose corners are on their way, so that a kernel can do other work meanwhile. */
typedef struct started_line {
    sample s[2];
    weighted_corners found[2];
    bool in_patch[2];
} started_line;

/* The line is so many after the reader's own. */
INLINE void start_line(started_line *line, operands in, const reader *from, int lines, int tap,
                       line_offsets own)
{
    const cldf_anchor_window *w = &in.all.g->anchor.window;
    const int tap_x = peel(&tap, w->kernel_size[2]);
    UNROLLED (int r = 0; r < 2; r++) {
        const int at[2] = {from->top + lines * w->stride[1] + tap * w->dilation[1],
                           from->left[r] + tap_x * w->dilation[2]};
        const sample s = locate_in_patch(in, from, at, own.of_row[r], own.masks[r]);
        line->s[r] = s;
        line->in_patch[r] = ((uint)s.cell[0] < in.stages->patch[0] - 1) &
                            ((uint)s.cell[1] < in.stages->patch[1] - 1);
        line->found[r] = read_patch(in.stages, from, &s, line->in_patch[r]);
    }
}

/* The lane's vectors, times their masks and rounded to the data's type. */
INLINE void finish_line(uint4 samples[2], started_line *line, operands in, const reader *from)
{
    if (__builtin_expect(!(line->in_patch[0] & line->in_patch[1]), 0))
        UNROLLED (int r = 0; r < 2; r++)
            if (!line->in_patch[r])
                line->found[r] = read_image(in, from, line->s[r]);
    UNROLLED (int r = 0; r < 2; r++)
        samples[r] = pack(blend(&line->found[r].values, &line->found[r].f));
}

INLINE void sample_line(uint4 samples[2], operands in, const reader *from, int lines, int tap,
                        line_offsets own)
{
    started_line line;
    start_line(&line, in, from, lines, tap, own);
    finish_line(samples, &line, in, from);
}

#endif
