/* Finds the samples: from a row, group and tap to a position in an image.
 *
 * OFFSET_TYPE, MASK_TYPE: stored types.  MASKED: 0 if every mask is 1.
 * SIGMOID_MASK: 1 if masks are logits. Only for a forward pass.
 * PAIRS: 1 if an offset is an aligned (x, y) of 16 or 32 bits each, and so is its gradient.
 * OPEN_BORDER: 1 if a position of exactly -1 is outside the image, and so has no slope. */
#ifndef SAMPLING_GEOMETRY_CL
#define SAMPLING_GEOMETRY_CL

#include "sampling/anchor.cl"

/* The first parameters of every kernel that samples, and the `points` that they make up. */
#define POINT_PARAMS                                                                               \
    CONST_BUFFER(offsets), CONST_BUFFER(masks), CONST_BUFFER(frames), cldf_geometry geometry
#define OPEN_POINTS ((points){OPEN(offsets), OPEN(masks), &geometry, OPEN(frames)})

typedef struct points {
    global const char *offsets, *masks;
    const cldf_geometry *g;
    global const char *frames;
} points;

/* line counts the lines of an image, through all of its slower axes. */
INLINE pixel pixel_on_line(const cldf_geometry *g, int image, int line, int x)
{
    pixel p = {.image = image};
    p.out[RANK - 1] = x;
#if RANK == 3
    p.out[1] = peel(&line, g->out[1]);
#endif
#if RANK > 1
    p.out[0] = line;
#endif
    return p;
}

/* The pixel that is number `flat` in row-major order. */
INLINE pixel pixel_at(const cldf_geometry *g, int flat)
{
    int line = peel(&flat, g->rows);
    const int x = peel(&line, g->out[2]);
    return pixel_on_line(g, flat, line, x);
}

INLINE int flat_index(const cldf_geometry *g, pixel p)
{
    int flat = p.image;
    UNROLLED (int a = 0; a < RANK; a++)
        flat = flat * g->out[AXIS(a)].value + p.out[a];
    return flat;
}

/* The pixel that is number `row` in strip order. */
INLINE pixel pixel_of_row(const cldf_geometry *g, int row)
{
    int strip = peel(&row, g->rows);
    int line = peel(&strip, g->strip_rows);
    int in_last = line;
    const int x = peel(&line, g->strip_width), x_in_last = peel(&in_last, g->last_strip_width);
    const bool full = strip < g->full_strips;
    return pixel_on_line(g, row, full ? line : in_last,
                         strip * g->strip_width.value + (full ? x : x_in_last));
}

typedef struct sample_id {
    int row, group, tap; /* row counts from the first of the range. */
} sample_id;

/* The host pads the count of samples to whole runs of rows, so check the row. */
INLINE sample_id sample_numbered(const cldf_geometry *g, int number)
{
    int run = number >> g->row_shift;
    const int tap = peel(&run, g->taps), group = peel(&run, g->groups);
    return (sample_id){run << g->row_shift | (number & ((1 << g->row_shift) - 1)), group, tap};
}

INLINE index_t point_at(const cldf_geometry *g, const cldf_point_strides *s, pixel p, int group,
                        int tap)
{
    index_t at = p.image * (index_t)s->image + group * (index_t)s->group;
    UNROLLED (int a = 0; a < RANK; a++)
        at += p.out[a] * (index_t)s->out[AXIS(a)];
    return at + tap_at(&g->anchor, s, tap);
}

/* A sample's own numbers, undecoded. Kernels can start loading them long before they use them. */
typedef struct point {
    real_bits offset[RANK], mask;
    frame f;
} point;

INLINE point load_point(points all, pixel p, int group, int tap)
{
    const cldf_geometry *g = all.g;
    const index_t at = point_at(g, &g->offset, p, group, tap);
    point loaded = {.mask = 0};
#if PAIRS
    global const char *x = all.offsets - BYTES_OF(OFFSET_TYPE);
    if (BYTES_OF(OFFSET_TYPE) == 2) {
        loaded.offset[1] = *VECTORS(global const uint, (global const ushort *)x + at);
        loaded.offset[0] = loaded.offset[1] >> 16;
    } else {
        const uint2 pair = *VECTORS(global const uint2, (global const uint *)x + at);
        loaded.offset[0] = pair.y;
        loaded.offset[1] = pair.x;
    }
#else
    UNROLLED (int a = 0; a < RANK; a++)
        loaded.offset[a] =
            load_undecoded(OFFSET_TYPE, all.offsets, at + a * (index_t)g->offset.axis);
#endif
    if (MASKED)
        loaded.mask = load_undecoded(MASK_TYPE, all.masks, point_at(g, &g->mask, p, group, tap));
    loaded.f =
        load_frame(&g->anchor, all.frames, flat_index(g, p), group, site_of(&g->anchor, tap));
    return loaded;
}

INLINE located locate_at_site(const cldf_geometry *g, pixel p, site at, point loaded)
{
    located l = {.s.mask = MASKED ? decode(MASK_TYPE, loaded.mask) : 1};
#if SIGMOID_MASK
    l.s.mask = SIGMOID(l.s.mask);
#endif
    real offset[RANK];
    UNROLLED (int a = 0; a < RANK; a++)
        offset[a] = decode(OFFSET_TYPE, loaded.offset[a]);
    place_sample(&l, &g->anchor, p, at, offset, &loaded.f);
    if (OPEN_BORDER)
        UNROLLED (int a = 0; a < RANK; a++)
            l.s.cell[a] -= l.s.cell[a] == -1 && l.s.fraction[a] == 0;
    return l;
}

INLINE located locate_point(const cldf_geometry *g, pixel p, int tap, point loaded)
{
    return locate_at_site(g, p, site_of(&g->anchor, tap), loaded);
}

INLINE located locate(points all, pixel p, int group, int tap)
{
    return locate_point(all.g, p, tap, load_point(all, p, group, tap));
}

/* The tap after the last of this level. */
INLINE int end_of_level(const cldf_geometry *g, int number)
{
    return number + 1 < LEVELS ? level_numbered(&g->anchor, number + 1).first_tap : g->taps.value;
}

/* Where a group starts at one position of a tensor that has the output's shape. */
INLINE index_t output_origin(const cldf_image_strides *layout, pixel p, int group)
{
    index_t at = p.image * (index_t)layout->image + group * (index_t)layout->group;
    UNROLLED (int a = 0; a < RANK; a++)
        at += p.out[a] * (index_t)layout->axis[AXIS(a)];
    return at;
}

INLINE index_t level_origin(const cldf_image_strides *layout, int image, int group,
                            int first_position)
{
    return image * (index_t)layout->image + group * (index_t)layout->group +
           first_position * (index_t)layout->axis[2];
}

/* layout counts vectors. `vector` is the one within the group that the footprint points to. */
INLINE footprint footprint_of(const located *l, const cldf_image_strides *layout, int image,
                              int group, int vector)
{
    index_t stride[RANK];
    UNROLLED (int a = 0; a < RANK; a++)
        stride[a] = axis_stride(layout, l->s.size[RANK - 1], a);
    const index_t origin = level_origin(layout, image, group, l->first_position);
    return footprint_at(&l->s, origin + vector * (VEC > 1 ? 1 : (index_t)layout->channel), stride);
}

#endif
