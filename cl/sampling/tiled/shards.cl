/* The input's gradient for layers with few samples, such as a decoder's, with no zero fill, scratch
 * or global atomics. A work-group owns a *shard*: a run of pixels of one level, group and image. It
 * looks at all of the level's samples, links the corners that hit its shard into one list per
 * pixel, and writes every pixel once. The grid is groups times shards, then images.
 *
 * GROUP: the work-group size.  WIDTH: the vectors of a group.  SHARD: the most pixels of a shard.
 * LINKS: the corners that local memory holds. More are added to the stored sums in further turns.
 */
#include "sampling/geometry.cl"
#include "sampling/tiled/hints.cl"

#define END 0xffffu
#define BATCH 2 /* Links whose loads are under way together. */
STATIC_ASSERT(LINKS < END && LINKS >= CORNERS * GROUP, a_turn_fits);

typedef struct lists {
    uint2 links[LINKS]; /* The weight's bits; and the row above the number of the next link. */
    uint heads[SHARD], count;
} lists;

typedef struct shard {
    level l;
    int taps;
    int first, count; /* Pixels of the level. */
} shard;

INLINE int shards_of(level l, int least)
{
    const int pixels = l.size[1] * l.size[2];
    return max((pixels + SHARD - 1) / SHARD, min(least, pixels));
}

/* The last levels have the longest lists, so their shards come first. */
INLINE shard shard_numbered(const cldf_geometry *g, int number, int least)
{
    int own = LEVELS - 1, end_tap = g->taps.value;
    UNROLLED (int n = LEVELS - 1; n > 0; n--) {
        const level l = level_numbered(&g->anchor, n);
        const bool earlier = own == n && number >= shards_of(l, least);
        own -= earlier;
        number -= earlier ? shards_of(l, least) : 0;
        end_tap = earlier ? l.first_tap : end_tap;
    }
    const level l = level_numbered(&g->anchor, own);
    const int pixels = l.size[1] * l.size[2], shards = shards_of(l, least);
    const int size = (pixels + shards - 1) / shards;
    return (shard){l, end_tap - l.first_tap, number * size, min(size, pixels - number * size)};
}

INLINE void clear_lists(local lists *to, const shard *own)
{
    for (int i = get_local_id(0); i < own->count; i += GROUP)
        to->heads[i] = END;
    if (get_local_id(0) == 0)
        to->count = 0;
}

INLINE void link_corners(local lists *to, const shard *own, const sample *s, uint row)
{
    uint places[CORNERS], hits = 0;
    UNROLLED (int k = 0; k < CORNERS; k++) {
        const uint place = ((uint)s->cell[0] + FAR(k, 0)) * s->size[1] + s->cell[1] + FAR(k, 1);
        places[k] = corner_is_inside(s, k) ? place - own->first : UINT_MAX;
        hits += places[k] < (uint)own->count;
    }
    if (hits == 0)
        return;
    uint link = atomic_add(&to->count, hits);
    UNROLLED (int k = 0; k < CORNERS; k++)
        if (places[k] < (uint)own->count) {
            const uint next = atomic_xchg(&to->heads[places[k]], link);
            to->links[link++] =
                (uint2)(as_uint(corner_weight(s->fraction, k, s->mask, NO_AXIS)), row << 16 | next);
        }
}

/* Both pointers start at the group's first vector, and have `pitch` vectors per position. */
INLINE void write_pixels(local const lists *from, int count, global const stored_vec *grad_output,
                         int output_pitch, global stored_vec *gradient, int pitch, bool add)
{
    ROLLED (uint i = get_local_id(0); i < count * WIDTH; i += GROUP) {
        const int place = i / WIDTH, vector = i % WIDTH;
        vec sum = 0;
        if (add)
            sum = unpack(gradient[place * pitch + vector]);
        ROLLED (uint next = from->heads[place]; next != END;) {
            float weights[BATCH];
            stored_vec lines[BATCH];
            UNROLLED (int b = 0; b < BATCH; b++) {
                uint2 link = (uint2)(0, END);
                if (next != END)
                    link = from->links[next];
                weights[b] = as_float(link.x);
                lines[b] = load_or_zero(grad_output, (int)(link.y >> 16) * output_pitch + vector,
                                        next != END);
                next = link.y & END;
            }
            UNROLLED (int b = 0; b < BATCH; b++)
                sum += weights[b] * unpack(lines[b]);
        }
        gradient[place * pitch + vector] = pack(sum);
    }
}

kernel TILED_GROUP void gather_shards(POINT_PARAMS, CONST_BUFFER(grad_output), int output_pitch,
                                      BUFFER(gradient), int pitch, int image_stride,
                                      int least_shards)
{
    local lists found;
    STATIC_ASSERT(sizeof found <= LOCAL_BYTES, the_host_knows_the_local_memory);
    int number = get_group_id(0);
    const int group = peel(&number, geometry.groups), image = get_group_id(1);
    const shard own = shard_numbered(&geometry, number, least_shards);
    const int rows = geometry.rows.value, samples = own.count > 0 ? rows * own.taps : 0;
    global const stored_vec *grad_output = VECTORS(global const stored_vec, OPEN(grad_output)) +
                                           (image * rows * output_pitch + group * WIDTH);
    global stored_vec *gradient =
        VECTORS(global stored_vec, OPEN(gradient)) +
        (image * image_stride + (own.l.first_position + own.first) * pitch + group * WIDTH);

    /* This work-item's next sample, which moves on by GROUP without a division. */
    const int row_step = GROUP / own.taps, tap_step = GROUP % own.taps;
    int row = (int)get_local_id(0) / own.taps, tap = (int)get_local_id(0) % own.taps;
    pixel p = pixel_at(&geometry, image * rows + min(row, rows - 1));
    point loaded = load_point(OPEN_POINTS, p, group, own.l.first_tap + tap);
    ROLLED (int done = 0; done < samples;) {
        const bool add = done > 0;
        clear_lists(&found, &own);
        bool has_room = true;
        ROLLED (; done < samples && has_room; done += GROUP) {
            const located l = locate_point(&geometry, p, own.l.first_tap + tap, loaded);
            const int own_row = row;
            tap += tap_step;
            row += row_step + (tap >= own.taps);
            tap -= tap >= own.taps ? own.taps : 0;
            p = pixel_at(&geometry, image * rows + min(row, rows - 1));
            loaded = load_point(OPEN_POINTS, p, group, own.l.first_tap + tap);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (own_row < rows)
                link_corners(&found, &own, &l.s, own_row);
            barrier(CLK_LOCAL_MEM_FENCE);
            has_room = found.count + CORNERS * GROUP <= LINKS;
        }
        write_pixels(&found, own.count, grad_output, output_pitch, gradient, pitch, add);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
