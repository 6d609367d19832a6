/* Deformable attention: a sample lies at its offset times its level's size, minus a half. The
 * levels follow each other along the last axis of the images.
 *
 * Indexing a kernel parameter with a variable would send it through memory, so levels are found by
 * a chain of selections. */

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

INLINE void place_sample(located *l, const cldf_anchor_params *anchor, pixel p, int tap,
                         const real offset[RANK])
{
    level own = {{0}};
    UNROLLED (int n = 0; n < LEVELS; n++) {
        const cldf_attention_level other = anchor->levels[n];
        choose_level(&own, &other, n == 0 || tap >= other.first_tap);
    }
    l->first_position = own.first_position;
    l->first_cell = own.first_cell;
    UNROLLED (int a = 0; a < RANK; a++) {
        l->s.size[a] = own.size[AXIS(a)];
        l->scale[a] = l->s.size[a];
        place_scaled_axis(&l->s, a, 0, -0.5f, l->scale[a], offset[a]);
    }
}
