/* The input's gradient from the inverted index, with no float atomics: each pixel sums the lists
 * of the cells around it.
 *
 * PATCH_Y, PATCH_X: the pixels per work-item. Pixels of one patch share their reads of a cell. */
#include "sampling/lists.cl"

#define STRIP 4 /* Patches run in vertical strips this wide, for the cache's sake. */

/* A patch of one level, with three axes whatever the rank. */
typedef struct patch {
    int size[3], first[3];
    int first_position, first_cell;
} patch;

INLINE int patches_along(int size, int patch_size)
{
    return (size + patch_size - 1) / patch_size;
}

INLINE patch patch_numbered(const cldf_geometry *g, int number)
{
    int own = 0;
    UNROLLED (int n = 0; n < LEVELS - 1; n++) {
        const level l = level_numbered(&g->anchor, n);
        const int count =
            l.size[0] * patches_along(l.size[1], PATCH_Y) * patches_along(l.size[2], PATCH_X);
        const bool later = own == n && number >= count;
        own += later;
        number -= later ? count : 0;
    }
    const level l = level_numbered(&g->anchor, own);
    patch p = {{l.size[0], l.size[1], l.size[2]}, {0}, l.first_position, l.first_cell};
    const uint high = patches_along(p.size[1], PATCH_Y), wide = patches_along(p.size[2], PATCH_X);
    const uint lines = p.size[0] * high;
    const uint left = (uint)number / STRIP / lines * STRIP, across = min((uint)STRIP, wide - left);
    const uint in_strip = number - left * lines, line = in_strip / across;
    p.first[0] = RANK == 3 ? line / high : 0;
    p.first[1] = (line - p.first[0] * high) * PATCH_Y;
    p.first[2] = (left + in_strip - line * across) * PATCH_X;
    return p;
}

/* One work-item computes one vector of one patch. The grid's other axes are group and image.
 * The gradient is DTYPE, or real if `as_real`; only reals are added to. */
kernel void gather(cldf_geometry geometry, SOURCE_PARAMS, INDEX_PARAMS, CONST_BUFFER(block_sums),
                   cldf_rows patches, cldf_divisor vectors, int first_group, BUFFER(gradient),
                   cldf_image_strides layout, int as_real, int add)
{
    int number = get_global_id(0);
    const int vector = peel(&number, vectors);
    const int group = first_group + get_group_id(1), image = get_group_id(2);
    if (number >= patches.count)
        return;
    /* The last levels have the longest lists, so they start first. */
    const patch p = patch_numbered(&geometry, patches.first + patches.count - 1 - number);
    global const uint *all_starts = (global const uint *)OPEN(starts);
    global const uint *starts =
        all_starts + (image * geometry.groups.value + group) * geometry.cells + p.first_cell;
    const uint first_block = all_starts[0] / CLDF_INDEX_BLOCK;

    /* The patch with a rim of one pixel, whose sums the compiler drops as unused. */
    vec sums[PATCH_Y + 2][PATCH_X + 2] = {{0}};
    bool touched = false;
    UNROLLED (int z = 0; z <= (RANK == 3); z++)
        UNROLLED (int y = 0; y <= (RANK > 1 ? PATCH_Y : 0); y++) {
            const int line = (p.first[0] + z) * (p.size[1] + 1) + min(p.first[1] + y, p.size[1]);
            uint bounds[PATCH_X + 2];
            UNROLLED (int x = 0; x <= PATCH_X + 1; x++) {
                const int cell =
                    p.first[1] + y <= p.size[1] ? min(p.first[2] + x, p.size[2] + 1) : 0;
                bounds[x] = starts[line * (p.size[2] + 1) + cell];
            }
            touched |= bounds[0] != bounds[PATCH_X + 1];
            UNROLLED (int x = 0; x <= PATCH_X; x++) {
                /* Cell (z, y, x) has pixel (z, y, x) of the patch as its far corner. */
#define SUM_OF(k) sums[RANK > 1 ? y + ((k) >> 1 & 1) : 1][x + ((k)&1)]
#define IN_PLANE(k) (RANK < 3 || (k) >> 2 != z)
                vec corners[CORNERS];
                UNROLLED (int k = 0; k < CORNERS; k++)
                    corners[k] = SUM_OF(k);
                add_list(corners, OPEN(entries), bounds[x], bounds[x + 1],
                         VECTORS(global const vec, OPEN(block_sums)), first_block, OPEN_SOURCE,
                         group, vector);
                UNROLLED (int k = 0; k < CORNERS; k++)
                    if (IN_PLANE(k))
                        SUM_OF(k) = corners[k];
            }
        }
    if (add && !touched)
        return;

    const index_t origin = level_origin(&layout, image, group, p.first_position) + vector +
                           p.first[0] * (index_t)layout.axis[0];
    UNROLLED (int y = 0; y < PATCH_Y; y++)
        UNROLLED (int x = 0; x < PATCH_X; x++) {
            if (p.first[1] + y >= p.size[1] || p.first[2] + x >= p.size[2])
                continue;
            const index_t line_stride = RANK > 1 ? axis_stride(&layout, p.size[2], RANK - 2) : 0;
            const index_t at = origin + (p.first[1] + y) * line_stride +
                               (p.first[2] + x) * (index_t)layout.axis[2];
            vec sum = sums[y + 1][x + 1];
            if (add)
                sum += load_vec(REAL_TYPE, OPEN(gradient), at);
            store_vec(as_real ? REAL_TYPE : DTYPE, OPEN(gradient), at, sum);
        }
}
