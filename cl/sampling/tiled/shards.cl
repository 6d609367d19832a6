/* The backward pass of layers with few samples, such as a decoder's, in one launch and with no zero
 * fill, scratch or global atomics. A work-group owns a *shard*: a run of pixels of one level, group
 * and image. It looks at all of the level's samples, sorts the corners that hit its shard by pixel,
 * and writes every pixel once. Teams sum equal runs of those hits, wherever they have fallen.
 *
 * The grid is groups times shards and then the work-groups of tile_slopes; then images.
 *
 * GROUP: the work-group size, at least a level's taps.  SHARD: the most pixels of a shard.
 * HITS: the corners that local memory holds. More are added to the stored sums in further turns. */
#include "sampling/tiled/tile_slopes.cl"

#define TEAMS (GROUP / WIDTH)
#define OWN_HITS ((HITS + GROUP - 1) / GROUP)
#define SAMPLE_BATCH 3 /* Loads that are under way together. */
#define HIT_BATCH 4
STATIC_ASSERT(HITS >= CORNERS * GROUP && SHARD <= 1 << 16, a_row_fits);

typedef uint2 hit; /* The weight's bits; and the row above the pixel, in 16 bits each. */

INLINE int pixel_of(hit h)
{
    return h.y & 0xffffu;
}

typedef struct shard_memory {
    union {
        uint counts[SHARD]; /* Of each pixel's hits, and then where the next one goes. */
        vec rests[GROUP];   /* A team's sum for a pixel whose hits began in an earlier run. */
    } spare;
    hit hits[HITS];
    uint count, placed;
} shard_memory;

typedef struct shard {
    int image, group, first_tap, taps;
    int first, count; /* Pixels of the level. */
    /* These start at the group's first vector in the image, and in the shard. */
    global const stored_vec *grad_output;
    global stored_vec *gradient;
    int output_pitch, pitch;
} shard;

INLINE int shards_of(level l, const cldf_shards *cut)
{
    const int pixels = l.size[1] * l.size[2];
    return max(quotient(pixels + cut->pixels.value - 1, cut->pixels), min(cut->least, pixels));
}

/* Sets the taps and pixels, and returns the first one's position. The last levels have the most
 * hits, so their shards come first. */
INLINE int find_shard(shard *own, const cldf_geometry *g, const cldf_shards *cut, int number)
{
    int found = LEVELS - 1, end_tap = g->taps.value;
    UNROLLED (int n = LEVELS - 1; n > 0; n--) {
        const level l = level_numbered(&g->anchor, n);
        const bool earlier = found == n && number >= shards_of(l, cut);
        found -= earlier;
        number -= earlier ? shards_of(l, cut) : 0;
        end_tap = earlier ? l.first_tap : end_tap;
    }
    const level l = level_numbered(&g->anchor, found);
    const uint pixels = l.size[1] * l.size[2], shards = shards_of(l, cut);
    const int size = (pixels + shards - 1) / shards;
    own->first_tap = l.first_tap;
    own->taps = end_tap - l.first_tap;
    own->first = min(number * size, (int)pixels);
    own->count = min(size, (int)pixels - own->first);
    return l.first_position + own->first;
}

/* Hits for which there is no room are only counted. */
INLINE void list_corners(local shard_memory *to, const shard *own, const sample *s, uint row)
{
    const uint near = (uint)s->cell[0] * s->size[1] + s->cell[1] - own->first;
    if (near + s->size[1] + 1 >= (uint)own->count + s->size[1] + 1)
        return;
    uint pixels[CORNERS], hits = 0;
    UNROLLED (int k = 0; k < CORNERS; k++) {
        pixels[k] = corner_is_inside(s, k) ? near + FAR(k, 0) * s->size[1] + FAR(k, 1) : UINT_MAX;
        hits += pixels[k] < (uint)own->count;
    }
    uint at = atomic_add(&to->count, hits);
    if (at + hits <= HITS)
        UNROLLED (int k = 0; k < CORNERS; k++)
            if (pixels[k] < (uint)own->count) {
                atomic_inc(&to->spare.counts[pixels[k]]);
                to->hits[at++] = (hit)(as_uint(corner_weight(s->fraction, k, s->mask, NO_AXIS)),
                                       row << 16 | pixels[k]);
            }
}

/* Returns the number of hits of rows first .. end - 1. They are listed if it is at most HITS. */
INLINE int list_hits(points all, const shard *own, int first, int end, local shard_memory *to)
{
    ROLLED (int i = get_local_id(0); i < own->count; i += GROUP)
        to->spare.counts[i] = 0;
    if (get_local_id(0) == 0)
        to->count = to->placed = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    /* A work-item keeps its tap. */
    const uint id = get_local_id(0), step = GROUP / (uint)own->taps, place = id / own->taps;
    const int tap = own->first_tap + id - place * own->taps;
    const site at = site_of(&all.g->anchor, tap);
    ROLLED (int row = place < step ? first + place : end; row < end; row += SAMPLE_BATCH * step) {
        pixel pixels[SAMPLE_BATCH];
        point loaded[SAMPLE_BATCH];
        UNROLLED (int b = 0; b < SAMPLE_BATCH; b++) {
            pixels[b] = pixel_in_image(all.g, own->image, min(row + b * (int)step, end - 1));
            loaded[b] = load_point(all, pixels[b], own->group, tap);
        }
        UNROLLED (int b = 0; b < SAMPLE_BATCH; b++) {
            const located l = locate_at_site(all.g, pixels[b], at, loaded[b]);
            if (row + b * (int)step < end)
                list_corners(to, own, &l.s, row + b * step);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return to->count;
}

INLINE void clear_missed_pixels(const shard *own, local const shard_memory *m)
{
    const uint team = get_local_id(0) / WIDTH, lane = get_local_id(0) % WIDTH;
#pragma unroll 4
    for (int pixel = team < TEAMS ? team : own->count; pixel < own->count; pixel += TEAMS)
        if (m->spare.counts[pixel] == 0)
            own->gradient[pixel * own->pitch + lane] = 0;
}

/* Only a pixel's hits have to follow each other, so pixels take their room in any order. */
INLINE void sort_hits(local shard_memory *m, int pixels, int count)
{
    const int id = get_local_id(0);
    hit own[OWN_HITS];
    UNROLLED (int turn = 0; turn < OWN_HITS; turn++)
        own[turn] = m->hits[min(turn * GROUP + id, count - 1)];
    uint sum = 0;
    ROLLED (int i = id; i < pixels; i += GROUP)
        sum += m->spare.counts[i];
    uint start = sum > 0 ? atomic_add(&m->placed, sum) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED (int i = id; i < pixels; i += GROUP) {
        const uint hits = m->spare.counts[i];
        m->spare.counts[i] = start;
        start += hits;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int turn = 0; turn < OWN_HITS; turn++)
        if (turn * GROUP + id < count)
            m->hits[atomic_inc(&m->spare.counts[pixel_of(own[turn])])] = own[turn];
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void store_pixel(global stored_vec *to, vec sum, bool add)
{
    if (add)
        sum += unpack(*to);
    *to = pack(sum);
}

/* That of the hit before this one, or -1. */
INLINE int pixel_before(local const shard_memory *m, int number)
{
    return pixel_of(m->hits[max(number - 1, 0)]) | -(number == 0);
}

/* The team in whose run a pixel's hits begin collects the others' sums, and stores it. A team with
 * no hits has a rest of 0, which nobody collects. */
INLINE void sum_hits(local shard_memory *m, const shard *own, int count, bool add)
{
    const uint id = get_local_id(0), team = id / WIDTH, lane = id % WIDTH;
    global const stored_vec *grad_output = own->grad_output + lane;
    global stored_vec *gradient = own->gradient + lane;
    KEEP(grad_output);
    KEEP(gradient);
    const int run = (count + TEAMS - 1) / TEAMS;
    const int first = min((int)team * run, count), end = min(first + run, count);
    const int begun = pixel_before(m, first);
    int pixel = pixel_of(m->hits[min(first, count - 1)]);
    vec sum = 0;
    ROLLED (int i = first; i < end; i += HIT_BATCH) {
        hit hits[HIT_BATCH];
        stored_vec lines[HIT_BATCH];
        UNROLLED (int b = 0; b < HIT_BATCH; b++) {
            hits[b] = m->hits[min(i + b, end - 1)];
            lines[b] = grad_output[(int)(hits[b].y >> 16) * own->output_pitch];
        }
        UNROLLED (int b = 0; b < HIT_BATCH; b++) {
            if (pixel_of(hits[b]) != pixel) {
                if (pixel == begun)
                    m->spare.rests[id] = sum;
                else
                    store_pixel(gradient + pixel * own->pitch, sum, add);
                pixel = pixel_of(hits[b]);
                sum = 0;
            }
            sum = i + b < end ? sum + as_float(hits[b].x) * unpack(lines[b]) : sum;
        }
    }
    if (pixel == begun)
        m->spare.rests[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    /* It is read again, as PoCL would give all work-items the outcome of one's branch above. */
    if (pixel != pixel_before(m, first)) {
        ROLLED (int i = end, other = id + WIDTH; i < count && pixel_of(m->hits[i]) == pixel;
                i += run, other += WIDTH)
            sum += m->spare.rests[other];
        store_pixel(gradient + pixel * own->pitch, sum, add);
    }
}

INLINE void write_shard(points all, const shard *own, local shard_memory *m)
{
    const int rows = all.g->rows.value;
    ROLLED (int first = 0, span = rows; first < rows;) {
        const int count = list_hits(all, own, first, min(first + span, rows), m);
        const bool fits = count <= HITS;
        if (fits && first == 0)
            clear_missed_pixels(own, m);
        if (fits && count > 0) {
            sort_hits(m, own->count, count);
            sum_hits(m, own, count, first > 0);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        first += fits ? span : 0;
        span = fits ? span : max(min(span / 2, span * HITS / count), HITS / CORNERS / own->taps);
    }
}

/* The output's gradient has `output_pitch` vectors per position, and the input's `pitch`. */
kernel TILED_GROUP void tiled_shards(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                     cldf_image_strides layout, CONST_BUFFER(grad_output),
                                     int output_pitch, SLOPE_PARAMS, BUFFER(gradient), int pitch,
                                     int image_stride, cldf_shards cut)
{
    local union {
        shard_memory shard;
        slope_memory slopes;
    } m;
    STATIC_ASSERT(sizeof m <= LOCAL_BYTES, the_host_knows_the_local_memory);
    int number = get_group_id(0);
    if (number >= cut.work_groups) {
        const slope_job job = {OPEN_POINTS,       OPEN(image),  &layout,
                               OPEN(grad_output), output_pitch, OPEN_SLOPES};
        tile_slopes(&job, OPEN_TILING, number - cut.work_groups, &m.slopes);
    } else {
        shard own = {get_group_id(1), peel(&number, geometry.groups), .output_pitch = output_pitch,
                     .pitch = pitch};
        const int position = find_shard(&own, &geometry, &cut, number);
        own.grad_output = VECTORS(global const stored_vec, OPEN(grad_output)) +
                          (own.image * geometry.rows.value * output_pitch + own.group * WIDTH);
        own.gradient = VECTORS(global stored_vec, OPEN(gradient)) +
                       (own.image * image_stride + position * pitch + own.group * WIDTH);
        write_shard(OPEN_POINTS, &own, &m.shard);
    }
}
