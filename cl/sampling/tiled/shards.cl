/* The backward pass of layers with few samples, such as a decoder's, in one launch and with no zero
 * fill, scratch or global atomics. A work-group owns a *shard*: a run of pixels of one lattice,
 * group and image. It looks at all of the level's samples, sorts the corners that hit its shard by
 * pixel, and writes every pixel once. Teams sum equal runs of those hits.
 *
 * A *lattice* is a whole level, or its even or odd lines, or the even or odd columns of those. A
 * sample has at most four, two or one corners in it, so the host can choose lattices whose hits fit
 * in local memory wherever the samples fall.
 *
 * The grid is groups times shards and then the work-groups of tile_slopes; then images.
 *
 * GROUP: the work-group size, at least a level's taps.  HITS: the most hits of a shard.
 * SHARD_BYTES: room for a shard's hits, and a word for each of its pixels or one team's rest. */
#include "sampling/tiled/tile_slopes.cl"

#define TEAMS (GROUP / WIDTH)
#define OWN_HITS ((HITS + GROUP - 1) / GROUP)
#define SAMPLE_BATCH 3 /* Loads that are under way together. */
#define HIT_BATCH 4
STATIC_ASSERT(HITS <= 1 << 16 && SHARD_BYTES / 4 <= 1 << 16, a_hit_holds_its_row_and_pixel);

typedef uint2 hit; /* The weight's bits; and the row above the pixel, in 16 bits each. */

INLINE int pixel_of(hit h)
{
    return h.y & 0xffffu;
}

/* Hits start at the front. Counts, and later rests, start at the back. */
typedef struct shard_memory {
    union {
        hit hits[SHARD_BYTES / sizeof(hit)];
        uint counts[SHARD_BYTES / sizeof(uint)];
        vec rests[SHARD_BYTES / sizeof(vec)];
    } room;
    uint count, placed;
} shard_memory;

/* Of a pixel's hits, and then where its next one goes. */
INLINE local uint *count_of(local shard_memory *m, int pixel)
{
    return &m->room.counts[SHARD_BYTES / (int)sizeof(uint) - 1 - pixel];
}

/* A work-item's sum for a pixel whose hits began in an earlier team's run. */
INLINE local vec *rest_of(local shard_memory *m, int id)
{
    return &m->room.rests[SHARD_BYTES / (int)sizeof(vec) - 1 - id];
}

/* Its lines and columns are every 2^shift-th of the level's, from `phase` on. */
typedef struct lattice {
    int shift[2], phase[2], size[2];
} lattice;

typedef struct shard {
    int image, group, first_tap, taps;
    lattice on;
    int first, count; /* Pixels of the lattice. */
    /* These start at the group's first vector in the image, and in the shard. */
    global const stored_vec *grad_output;
    global stored_vec *gradient;
    int output_pitch;
    /* For vector_of. */
    uint first_column, reciprocal;
    int step, line_skip;
} shard;

/* Lattice 0 is the largest. */
INLINE lattice lattice_of(level l, const cldf_shards *cut, int number)
{
    lattice on = {{cut->line_shift, cut->column_shift},
                  {number >> cut->column_shift, number & cut->column_shift}};
    UNROLLED (int a = 0; a < 2; a++)
        on.size[a] = (l.size[1 + a] + on.shift[a] - on.phase[a]) >> on.shift[a];
    return on;
}

/* Of each of the level's lattices. */
INLINE int shards_of(level l, const cldf_shards *cut)
{
    const lattice largest = lattice_of(l, cut, 0);
    return quotient(largest.size[0] * largest.size[1] + cut->pixels.value - 1, cut->pixels);
}

/* Sets the taps and pixels, and returns the first one's position. The last levels have the most
 * hits, so their shards come first. */
INLINE int find_shard(shard *own, const cldf_geometry *g, const cldf_shards *cut, int number,
                      int pitch)
{
    const int shift = cut->line_shift + cut->column_shift, which = number & ((1 << shift) - 1);
    int found = LEVELS - 1, end_tap = g->taps.value;
    number >>= shift;
    UNROLLED (int n = LEVELS - 1; n > 0; n--) {
        const level l = level_numbered(&g->anchor, n);
        const bool earlier = found == n && number >= shards_of(l, cut);
        found -= earlier;
        number -= earlier ? shards_of(l, cut) : 0;
        end_tap = earlier ? l.first_tap : end_tap;
    }
    const level l = level_numbered(&g->anchor, found);
    const lattice on = own->on = lattice_of(l, cut, which);
    const uint pixels = on.size[0] * on.size[1], shards = shards_of(l, cut);
    const int size = (pixels + shards - 1) / shards;
    own->first_tap = l.first_tap;
    own->taps = end_tap - l.first_tap;
    own->first = min(number * size, (int)pixels);
    own->count = min(size, (int)pixels - own->first);

    const uint width = max(on.size[1], 1), line = own->first / width;
    own->first_column = own->first - line * width;
    own->reciprocal = ((1u << 31) + width - 1) / width;
    own->step = (uint)pitch << on.shift[1];
    own->line_skip = ((l.size[2] << on.shift[0]) - (width << on.shift[1])) * pitch;
    return l.first_position + ((line << on.shift[0]) + on.phase[0]) * l.size[2] +
           (own->first_column << on.shift[1]) + on.phase[1];
}

/* Where a pixel of the shard lies in its gradient. The quotient is exact up to CLDF_SHARD_WIDTH. */
INLINE int vector_of(const shard *own, int pixel)
{
    const uint lines = mul_hi(2 * (own->first_column + pixel), own->reciprocal);
    return (uint)pixel * own->step + lines * own->line_skip;
}

/* On an axis with a shift, only one of the two corners lies on the lattice. */
INLINE void list_corners(local shard_memory *to, const shard *own, const sample *s, uint row)
{
    const lattice *on = &own->on;
    const int first = ((s->cell[0] ^ on->phase[0]) & on->shift[0]) * 2 +
                      ((s->cell[1] ^ on->phase[1]) & on->shift[1]);
    ROLLED (int i = 0; i < CORNERS >> (on->shift[0] + on->shift[1]); i++) {
        const int k = first + i;
        const uint y = (uint)s->cell[0] + FAR(k, 0), x = (uint)s->cell[1] + FAR(k, 1);
        const uint pixel = (y >> on->shift[0]) * on->size[1] + (x >> on->shift[1]) - own->first;
        if (corner_is_inside(s, k) & (pixel < (uint)own->count)) {
            const float weight = corner_weight(s->fraction, k, s->mask, NO_AXIS);
            atomic_inc(count_of(to, pixel));
            to->room.hits[atomic_inc(&to->count)] = (hit)(as_uint(weight), row << 16 | pixel);
        }
    }
}

/* Returns their number. */
INLINE int list_hits(points all, const shard *own, local shard_memory *to)
{
    ROLLED (int i = get_local_id(0); i < own->count; i += GROUP)
        *count_of(to, i) = 0;
    if (get_local_id(0) == 0)
        to->count = to->placed = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    /* A work-item keeps its tap. */
    const uint id = get_local_id(0), step = GROUP / (uint)own->taps, place = id / own->taps;
    const int tap = own->first_tap + id - place * own->taps, end = all.g->rows.value;
    const site at = site_of(&all.g->anchor, tap);
    ROLLED (int row = place < step ? place : end; row < end; row += SAMPLE_BATCH * step) {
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

INLINE void clear_missed_pixels(const shard *own, local shard_memory *m)
{
    const uint team = get_local_id(0) / WIDTH, lane = get_local_id(0) % WIDTH;
    global stored_vec *gradient = own->gradient + lane;
    KEEP(gradient);
#pragma unroll 4
    for (int pixel = team < TEAMS ? team : own->count; pixel < own->count; pixel += TEAMS)
        if (*count_of(m, pixel) == 0)
            gradient[vector_of(own, pixel)] = 0;
}

/* Only a pixel's hits have to follow each other, so pixels take their room in any order. */
INLINE void sort_hits(local shard_memory *m, int pixels, int count)
{
    const int id = get_local_id(0);
    hit own[OWN_HITS];
    UNROLLED (int turn = 0; turn < OWN_HITS; turn++)
        own[turn] = m->room.hits[min(turn * GROUP + id, count - 1)];
    uint sum = 0;
    ROLLED (int i = id; i < pixels; i += GROUP)
        sum += *count_of(m, i);
    uint start = sum > 0 ? atomic_add(&m->placed, sum) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED (int i = id; i < pixels; i += GROUP) {
        const uint hits = *count_of(m, i);
        *count_of(m, i) = start;
        start += hits;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int turn = 0; turn < OWN_HITS; turn++)
        if (turn * GROUP + id < count)
            m->room.hits[atomic_inc(count_of(m, pixel_of(own[turn])))] = own[turn];
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* That of the hit before this one, or -1. */
INLINE int pixel_before(local const shard_memory *m, int number)
{
    return pixel_of(m->room.hits[max(number - 1, 0)]) | -(number == 0);
}

/* The team in whose run a pixel's hits begin collects the others' sums, and stores it. Only teams
 * that have room for a rest get a run. */
INLINE void sum_hits(local shard_memory *m, const shard *own, int count)
{
    const uint id = get_local_id(0), team = id / WIDTH, lane = id % WIDTH;
    global const stored_vec *grad_output = own->grad_output + lane;
    global stored_vec *gradient = own->gradient + lane;
    KEEP(grad_output);
    KEEP(gradient);
    const uint room = (SHARD_BYTES - count * (uint)sizeof(hit)) / (uint)sizeof(vec);
    const uint teams = min(room / WIDTH, (uint)TEAMS);
    const int run = (count + teams - 1) / teams;
    const int first = min((int)team * run, count), end = min(first + run, count);
    const int begun = pixel_before(m, first);
    int pixel = pixel_of(m->room.hits[min(first, count - 1)]);
    vec sum = 0;
    ROLLED (int i = first; i < end; i += HIT_BATCH) {
        hit hits[HIT_BATCH];
        stored_vec lines[HIT_BATCH];
        UNROLLED (int b = 0; b < HIT_BATCH; b++) {
            hits[b] = m->room.hits[min(i + b, end - 1)];
            lines[b] = grad_output[(int)(hits[b].y >> 16) * own->output_pitch];
        }
        UNROLLED (int b = 0; b < HIT_BATCH; b++) {
            if (pixel_of(hits[b]) != pixel) {
                if (pixel == begun)
                    *rest_of(m, id) = sum;
                else
                    gradient[vector_of(own, pixel)] = pack(sum);
                pixel = pixel_of(hits[b]);
                sum = 0;
            }
            sum = i + b < end ? sum + as_float(hits[b].x) * unpack(lines[b]) : sum;
        }
    }
    if (pixel == begun && first < end)
        *rest_of(m, id) = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    /* It is read again, as PoCL would give all work-items the outcome of one's branch above. */
    if (pixel != pixel_before(m, first)) {
        ROLLED (int i = end, other = id + WIDTH; i < count && pixel_of(m->room.hits[i]) == pixel;
                i += run, other += WIDTH)
            sum += *rest_of(m, other);
        gradient[vector_of(own, pixel)] = pack(sum);
    }
}

INLINE void write_shard(points all, const shard *own, local shard_memory *m)
{
    const int count = list_hits(all, own, m);
    clear_missed_pixels(own, m);
    if (count > 0) {
        sort_hits(m, own->count, count);
        sum_hits(m, own, count);
    }
}

/* The output's gradient has `output_pitch` vectors per position, and the input's `pitch`. */
kernel TILED_GROUP_OF(GROUP) void tiled_shards(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                               cldf_image_strides layout, CONST_BUFFER(grad_output),
                                               int output_pitch, SLOPE_PARAMS, BUFFER(gradient),
                                               int pitch, int image_stride, cldf_shards cut)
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
        shard own = {get_group_id(1), peel(&number, geometry.groups), .output_pitch = output_pitch};
        const int position = find_shard(&own, &geometry, &cut, number, pitch);
        own.grad_output = VECTORS(global const stored_vec, OPEN(grad_output)) +
                          (own.image * geometry.rows.value * output_pitch + own.group * WIDTH);
        own.gradient = VECTORS(global stored_vec, OPEN(gradient)) +
                       (own.image * image_stride + position * pitch + own.group * WIDTH);
        write_shard(OPEN_POINTS, &own, &m.shard);
    }
}
