/* What fused attention does before and after the kernels that sample: it writes the frames of
 * anchors/frames.cl, and turns the gradients by weight and by position into the caller's.
 *
 * GROUP: the work-group size.  TEAM: the work-items that share a row and group.
 * REFERENCE_TYPE: the stored type of the references and their gradient. */
#include "sampling/geometry.cl"

typedef struct member {
    bool exists; /* Those past the last row repeat it. */
    int row, group, number;
    pixel p;
} member;

INLINE member own_member(const cldf_geometry *g, cldf_rows rows)
{
    int row = (uint)get_global_id(0) / TEAM;
    const int group = peel(&row, g->groups), last = rows.first + min(row, rows.count - 1);
    return (member){row < rows.count, last, group, (uint)get_global_id(0) % TEAM,
                    pixel_at(g, last)};
}

/* The largest of the team's values, or their sum. */
INLINE real reduce(real value, bool largest, local real *shares)
{
#if TEAM > 1
    shares[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    local const real *team = shares + get_local_id(0) / TEAM * TEAM;
    value = team[0];
    UNROLLED (int i = 1; i < TEAM; i++)
        value = largest ? fmax(value, team[i]) : value + team[i];
#endif
    return value;
}

INLINE real load_logit(points all, const member *m, int tap)
{
    return load_real(MASK_TYPE, all.masks, point_at(all.g, &all.g->mask, m->p, m->group, tap));
}

/* Of x. The reference's other numbers follow at steps of layout->axis. */
INLINE index_t reference_at(const cldf_point_strides *layout, pixel p, int level)
{
    return p.image * (index_t)layout->image + p.out[1] * (index_t)layout->out[2] +
           level * (index_t)layout->level;
}

/* OpenCL's own division may miss a quotient that is exact, and move a sample off its pixel. */
INLINE real divide(real a, real b)
{
    const real guess = a / b;
    return isfinite(guess) ? guess + fused(-guess, b, a) / b : guess;
}

/* A reference times the level's size is split into a whole and a part, so that the precision of a
 * position does not depend on that size. */
INLINE void write_level(global real *to, const cldf_geometry *g, int number,
                        global const char *references, index_t at, index_t step)
{
    const level l = level_numbered(&g->anchor, number);
    UNROLLED (int a = 0; a < 2; a++) {
        const real size = l.size[AXIS(a)];
        const real centre = load_real(REFERENCE_TYPE, references, at + (1 - a) * step);
        const real whole = fmin(fmax((real)FLOOR(centre * size), -FAR_AWAY / 2), FAR_AWAY / 2);
        to[a] = whole;
        to[2 + a] = fused(centre, size, -whole) - 0.5f;
        if (REFERENCES == 4)
            to[4 + a] = divide(load_real(REFERENCE_TYPE, references, at + (3 - a) * step) * size,
                               2 * (end_of_level(g, number) - l.first_tap));
    }
}

#if SOFTMAX
/* A team writes that of one row and group. */
INLINE void write_normaliser(points all, cldf_rows rows, global real *frames,
                             local real shares[2][GROUP])
{
    const member m = own_member(all.g, rows);
    real largest = -INFINITY, sum = 0;
#pragma unroll 4
    for (int tap = m.number; tap < all.g->taps.value; tap += TEAM)
        largest = fmax(largest, load_logit(all, &m, tap));
    largest = reduce(largest, true, shares[0]);
#pragma unroll 4
    for (int tap = m.number; tap < all.g->taps.value; tap += TEAM)
        sum += exp(load_logit(all, &m, tap) - largest);
    sum = reduce(sum, false, shares[1]);
    if (m.exists && m.number == 0)
        *VECTORS(global real2, frames + frame_group_at(&all.g->anchor, m.row, m.group)) =
            (real2)(largest, 1 / sum);
}
#endif

/* The first work-groups, so many of them, write the normalisers. In the others, a work-item writes
 * one level of a row. */
kernel GROUP_OF(GROUP) void write_frames(CONST_BUFFER(masks), cldf_geometry geometry,
                                         CONST_BUFFER(references), cldf_point_strides layout,
                                         cldf_divisor levels, cldf_rows rows, int for_normalisers,
                                         BUFFER(frames))
{
    local real shares[2][GROUP];
    global real *frames = (global real *)OPEN(frames);
    if (get_group_id(0) < for_normalisers) {
#if SOFTMAX
        write_normaliser((points){.masks = OPEN(masks), .g = &geometry}, rows, frames, shares);
#endif
    } else if (REFERENCES) {
        int row = get_global_id(0) - (size_t)for_normalisers * GROUP;
        const int number = peel(&row, levels);
        if (row < rows.count)
            write_level(frames + frame_level_at(&geometry.anchor, rows.first + row, number),
                        &geometry, number, OPEN(references),
                        reference_at(&layout, pixel_at(&geometry, rows.first + row), number),
                        (index_t)layout.axis);
    }
}

/* A team turns one row and group's gradients by weight, which are dense reals, into those by logit.
 */
kernel GROUP_OF(GROUP) void softmax_backward(POINT_PARAMS, cldf_rows rows, CONST_BUFFER(by_weight),
                                             BUFFER(by_logit), cldf_point_strides layout)
{
    local real shares[GROUP];
    const member m = own_member(&geometry, rows);
    const int taps = geometry.taps.value;
    const real2 normaliser =
        *VECTORS(global const real2, (global const real *)OPEN(frames) +
                                         frame_group_at(&geometry.anchor, m.row, m.group));
    global const real *by_weight = (global const real *)OPEN(by_weight) +
                                   (m.row * (index_t)geometry.groups.value + m.group) * taps;
    real mean = 0;
#pragma unroll 4
    for (int tap = m.number; tap < taps; tap += TEAM)
        mean += softmax_weight(load_logit(OPEN_POINTS, &m, tap), normaliser) * by_weight[tap];
    mean = reduce(mean, false, shares);
#pragma unroll 4
    for (int tap = m.exists ? m.number : taps; tap < taps; tap += TEAM)
        store_real(MASK_TYPE, OPEN(by_logit), point_at(&geometry, &layout, m.p, m.group, tap),
                   softmax_weight(load_logit(OPEN_POINTS, &m, tap), normaliser) *
                       (by_weight[tap] - mean));
}

/* One work-item takes one axis of one row's level. From the gradients by position, which are dense
 * (x, y) pairs of reals, it writes those of the level's offsets and of its reference. */
kernel GROUP_OF(GROUP) void references_backward(POINT_PARAMS, cldf_rows rows, cldf_divisor levels,
                                                CONST_BUFFER(by_position), BUFFER(by_offset),
                                                cldf_point_strides offset_layout, int wants_offsets,
                                                BUFFER(by_reference), cldf_point_strides layout)
{
    int row = (uint)get_global_id(0) / 2;
    const int a = get_global_id(0) % 2, number = peel(&row, levels);
    if (row >= rows.count)
        return;
    row += rows.first;
    const pixel p = pixel_at(&geometry, row);
    const level l = level_numbered(&geometry.anchor, number);
    const int end_tap = end_of_level(&geometry, number);
    const real size = a == 0 ? l.size[1] : l.size[2];
    const real scale = REFERENCES == 4
                           ? ((global const real *)OPEN(
                                 frames))[frame_level_at(&geometry.anchor, row, number) + 4 + a]
                           : 1;
    real by_centre = 0, by_extent = 0;
    for (int group = 0; group < geometry.groups.value; group++)
#pragma unroll 4
        for (int tap = l.first_tap; tap < end_tap; tap++) {
            const index_t sample =
                (row * (index_t)geometry.groups.value + group) * geometry.taps.value + tap;
            const real slope = ((global const real *)OPEN(by_position))[2 * sample + 1 - a];
            const real offset = load_real(OFFSET_TYPE, OPEN(offsets),
                                          point_at(&geometry, &geometry.offset, p, group, tap) +
                                              a * (index_t)geometry.offset.axis);
            by_centre += slope;
            /* A sample that an infinite offset puts outside has no gradients. */
            by_extent += slope == 0 ? 0 : slope * offset;
            if (wants_offsets)
                store_real(OFFSET_TYPE, OPEN(by_offset),
                           point_at(&geometry, &offset_layout, p, group, tap) +
                               a * (index_t)offset_layout.axis,
                           slope * scale);
        }
    const index_t at = reference_at(&layout, p, number), step = layout.axis;
    store_real(REFERENCE_TYPE, OPEN(by_reference), at + (1 - a) * step, by_centre * size);
    if (REFERENCES == 4)
        store_real(REFERENCE_TYPE, OPEN(by_reference), at + (3 - a) * step,
                   by_extent * size / (2 * (end_tap - l.first_tap)));
}
