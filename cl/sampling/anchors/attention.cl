/* Deformable attention: a sample lies at its offset times its level's size, minus a half. The
 * levels follow each other along the last axis of the images. With references, it lies at its
 * offset from its level's reference instead.
 *
 * Indexing a kernel parameter with a variable would send it through memory, so levels are found by
 * a chain of selections. */
#include "sampling/anchors/frames.cl"

INLINE void choose_level(level *chosen, const cldf_attention_level *other, bool take)
{
    chosen->size[0] = 1;
    chosen->size[1] = take ? other->height : chosen->size[1];
    chosen->size[2] = take ? other->width : chosen->size[2];
    chosen->first_position = take ? other->first_position : chosen->first_position;
    chosen->first_cell = take ? other->first_cell : chosen->first_cell;
    chosen->first_tap = take ? other->first_tap : chosen->first_tap;
}

INLINE level level_numbered(const cldf_anchor_params *anchor, int number)
{
    level chosen = {{0}};
    UNROLLED (int n = 0; n < LEVELS; n++) {
        const cldf_attention_level other = anchor->levels[n];
        choose_level(&chosen, &other, n == 0 || number == n);
    }
    return chosen;
}

INLINE index_t axis_stride(const cldf_image_strides *layout, int width, int a)
{
    return (a == 0 ? width : 1) * (index_t)layout->axis[2];
}

INLINE index_t tap_at(const cldf_anchor_params *anchor, const cldf_point_strides *layout, int tap)
{
    const int point = peel(&tap, anchor->points);
    return tap * (index_t)layout->level + point * (index_t)layout->point;
}

/* The tap's level. */
typedef struct __attribute__((aligned(16))) site {
    int size[RANK], first_position, number, first_cell;
} site;

INLINE site site_of(const cldf_anchor_params *anchor, int tap)
{
    level own = {{0}};
    int number = -1;
    UNROLLED (int n = 0; n < LEVELS; n++) {
        const cldf_attention_level other = anchor->levels[n];
        const bool reached = n == 0 || tap >= other.first_tap;
        choose_level(&own, &other, reached);
        number += reached;
    }
    return (site){{own.size[1], own.size[2]}, own.first_position, number, own.first_cell};
}

typedef struct frame {
    real4 place;
    real2 scale, normaliser;
} frame;

INLINE frame load_frame(const cldf_anchor_params *anchor, global const char *frames, int row,
                        int group, site at)
{
    global const real *reals = (global const real *)frames;
    frame f = {.scale = 1};
    if (SOFTMAX && !OWN_SOFTMAX)
        f.normaliser = *VECTORS(global const real2, reals + frame_group_at(anchor, row, group));
    if (REFERENCES) {
        global const real *own = reals + frame_level_at(anchor, row, at.number);
        f.place = *VECTORS(global const real4, own);
        if (REFERENCES == 4)
            f.scale = *VECTORS(global const real2, own + 4);
    }
    return f;
}

INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, site at,
                         const real offset[RANK], const frame *f)
{
    l->first_position = at.first_position;
    l->first_cell = at.first_cell;
    UNROLLED (int a = 0; a < RANK; a++) {
        l->s.size[a] = at.size[a];
        l->scale[a] = !REFERENCES ? l->s.size[a] : a == 0 ? f->scale.x : f->scale.y;
        const real4 place = REFERENCES ? f->place : (real4)(0, 0, -0.5f, -0.5f);
        place_scaled_axis(&l->s, a, (int)(a == 0 ? place.x : place.y), a == 0 ? place.z : place.w,
                          l->scale[a], offset[a]);
    }
    if (SOFTMAX)
        l->s.mask = softmax_weight(l->s.mask, f->normaliser);
}
