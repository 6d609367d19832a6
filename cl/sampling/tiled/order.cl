/* Puts scattered rows, such as a cross-attention's queries, into an order in which any run of them
 * samples one patch of the image. One sample stands for each row, and the order goes down vertical
 * strips. A work-group sorts `span` rows of one image. The grid is spans, then images.
 *
 * ORDER_GROUP: the work-group size.  ORDER_ROWS: the most rows of a work-item. */
#include "sampling/geometry.cl"
#include "sampling/tiled/sorter.cl"

/* Which of `parts` equal parts of the axis the sample is nearest to. */
INLINE uint part_of(const sample *s, int axis, int parts)
{
    return (uint)clamp(s->cell[axis] * ((float)parts / s->size[axis]), 0.0f, parts - 1.0f);
}

kernel GROUP_OF(ORDER_GROUP) void order_rows(POINT_PARAMS, int tap, int strips, int span,
                                             BUFFER(order))
{
    local sorter sort;
    const int image = get_group_id(1), rows = geometry.rows.value;
    const int first = get_group_id(0) * span, end = min(first + span, rows);
    clear_sorter(&sort, ORDER_GROUP);
    uint keys[ORDER_ROWS]; /* Its rank, its strip, and the step down that strip. */
    UNROLLED (int turn = 0; turn < ORDER_ROWS; turn++) {
        const int row = min(first + turn * ORDER_GROUP + (int)get_local_id(0), end - 1);
        const located l = locate(OPEN_POINTS, pixel_on_line(&geometry, image, 0, row), 0, tap);
        keys[turn] = part_of(&l.s, 1, strips) * WINDOW + part_of(&l.s, 0, WINDOW);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int turn = 0; turn < ORDER_ROWS; turn++)
        if (first + turn * ORDER_GROUP + (int)get_local_id(0) < end)
            keys[turn] +=
                take_rank(&sort, keys[turn] / WINDOW, keys[turn] % WINDOW) * WINDOW * WINDOW;
    barrier(CLK_LOCAL_MEM_FENCE);
    place_lines(&sort, ORDER_GROUP);
    barrier(CLK_LOCAL_MEM_FENCE);
    global int *order = (global int *)OPEN(order) + (image * rows + first);
    UNROLLED (int turn = 0; turn < ORDER_ROWS; turn++) {
        const int row = first + turn * ORDER_GROUP + get_local_id(0);
        const uint key = keys[turn], rank = key / WINDOW / WINDOW;
        if (row < end)
            order[bucket_start(&sort, key / WINDOW % WINDOW, key % WINDOW) + rank] = row;
    }
}
