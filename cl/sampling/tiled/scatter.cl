/* The input's gradient, with few atomic adds. A work-group takes one tile and group. For a few taps
 * of one level at a time, it sorts the samples by cell in local memory. Teams then walk equal runs
 * of them, keep the sums for the current cell's corners in registers, and add a column of two
 * pixels to global memory only when they move past it.
 *
 * The sort sees a cell's coordinates modulo a window, so it needs no bound on the offsets. Cells
 * that collide are mixed up in the order, which costs more adds and nothing else.
 *
 * VEC is 4, and `layout` counts such vectors.  WIDTH: those of a group.  QUADS: those of a lane.
 * OWN_SAMPLES: what a work-item sorts in a pass.
 * INTERLEAVED: 1 if atomic adds take single floats. A lane's channels are then LANES apart, so that
 *   each add of a team is to adjacent ones.
 * HAS_SMALL: 1 for a second kernel, for small images.  ORDER_GROUP: 0 to leave out order.cl. */
#include "common/atomic.cl"
#include "sampling/tiled/sorter.cl"
#include "sampling/tiled/tile.cl"
#if ORDER_GROUP
#include "sampling/tiled/order.cl"
#endif

#define LANES (WIDTH / QUADS)
#define COPY_BATCH MIN((TILE_ROWS * LANES + GROUP - 1) / GROUP, 8)
#define NO_KEY 0xffffffffu
STATIC_ASSERT(QUADS == 1 || !INTERLEAVED, single_adds_need_all_the_lanes);

/* A sample as the walk needs it: its key and its place in the tile as one word, the share of its
 * odd column, and the weights of its upper and lower corners. A *column* is two pixels, one above
 * the other, and its key is (y + 1, x + 1) of the upper. A sample has the key of its left column.
 */
typedef uint4 entry;

INLINE uint key_in(entry e)
{
    return e.x >> CLDF_TILE_ROW_BITS;
}

INLINE uint line_of(uint key)
{
    return (key >> CLDF_CELL_BITS) % WINDOW;
}

INLINE entry entry_of(const sample *s, int place)
{
    const uint key = (((uint)s->cell[0] + 1) << CLDF_CELL_BITS) + s->cell[1] + 1;
    return (entry)(touches_image(s) ? key << CLDF_TILE_ROW_BITS | place : NO_KEY,
                   as_uint(key % 2 ? 1 - s->fraction[1] : s->fraction[1]),
                   as_uint(s->mask * (1 - s->fraction[0])), as_uint(s->mask * s->fraction[0]));
}

/* One level of one group's sums. It starts at this lane's first channel of the pixel (-1, -1). */
typedef struct target {
    global float *sums;
    int height, width, line_stride, pixel_stride;
} target;

/* A lane's vectors. They are LANES apart, so that each add of a team is to adjacent ones. */
typedef struct __attribute__((aligned(MIN(QUADS * sizeof(stored_vec), 16)))) channels {
    stored_vec quads[QUADS];
} channels;

typedef struct column {
    uint key;
    float4 sums[2][QUADS];
} column;

INLINE void add_to_pixel(global float *at, const float4 *sums)
{
    UNROLLED (int q = 0; q < QUADS; q++) {
        float4 sum = sums[q];
        if (!INTERLEAVED)
            atomic_add_quad(VECTORS(global float4, at), q * LANES, sum, true);
        else
            UNROLLED (int i = 0; i < 4; i++)
                atomic_add_real(at + i * LANES, ELEMENT(sum, i));
    }
}

/* If the key is another, adds the column's sums to memory and starts again. Some team of a warp
 * nearly always does, and a branch around all this would cost copies of the sums. */
INLINE void move_column(column *c, uint key, const target *to)
{
    const int y = c->key >> CLDF_CELL_BITS, x = c->key % (1 << CLDF_CELL_BITS);
    const bool moves = key != c->key, inside = moves & ((uint)(x - 1) < (uint)to->width);
    global float *upper = to->sums + 4L * (y * to->line_stride + x * to->pixel_stride);
    KEEP(upper);
    if (inside & (y > 0))
        add_to_pixel(upper, c->sums[0]);
    if (inside & (y < to->height))
        add_to_pixel(upper + 4L * to->line_stride, c->sums[1]);
    c->key = key;
    UNROLLED (int lower = 0; lower < 2; lower++)
        UNROLLED (int q = 0; q < QUADS; q++)
            c->sums[lower][q] = moves ? (float4)0 : c->sums[lower][q];
}

/* Of an entry's two columns, the one whose key is even or odd. */
INLINE uint column_key(entry e, int odd)
{
    return odd ? key_in(e) | 1 : (key_in(e) + 1) & ~1u;
}

/* Even and odd columns each have their own registers, so a step to the next cell replaces one of
 * them and moves nothing. gradients starts at this lane's. */
INLINE void walk(local const entry *entries, int next, int end, local const channels *gradients,
                 const target *to)
{
    column columns[2] = {{column_key(entries[next], 0)}, {column_key(entries[next], 1)}};
    do {
        const entry e = entries[next];
        const channels own = gradients[e.x % (1 << CLDF_TILE_ROW_BITS) * LANES];
        UNROLLED (int odd = 0; odd < 2; odd++)
            move_column(&columns[odd], column_key(e, odd), to);
        UNROLLED (int q = 0; q < QUADS; q++) {
            const vec gradient = unpack(own.quads[q]);
            UNROLLED (int y = 0; y < 2; y++) {
                const float weight = as_float(y == 0 ? e.z : e.w), share = as_float(e.y);
                columns[0].sums[y][q] += (weight - weight * share) * gradient;
                columns[1].sums[y][q] += weight * share * gradient;
            }
        }
    } while (++next < end);
    UNROLLED (int odd = 0; odd < 2; odd++)
        move_column(&columns[odd], NO_KEY, to);
}

/* Sorts the tile's samples of taps first_tap .. end_tap - 1, at most pass_taps of them, and returns
 * how many touch the image. The sorter is clear before and after, but for a barrier. */
INLINE int sort_samples(points all, const tile *t, int first_tap, int end_tap,
                        cldf_divisor pass_taps, local sorter *sort, local entry *entries, int group)
{
    /* A work-item keeps its tap, so that all that follows from the tap is worked out once. */
    int first_place = get_local_id(0);
    const int wanted_tap = first_tap + peel(&first_place, pass_taps);
    const int tap = min(wanted_tap, end_tap - 1), step = quotient(group, pass_taps);
    const int places = wanted_tap < end_tap && first_place < step ? t->count : 0;
    const site at = site_of(&all.g->anchor, tap);
    pixel pixels[OWN_SAMPLES];
    point loaded[OWN_SAMPLES];
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++) {
        pixels[turn] = pixel_in_tile(all.g, t, min(first_place + turn * step, t->count - 1));
        loaded[turn] = load_point(all, pixels[turn], t->first_group, tap);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    entry own[OWN_SAMPLES];
    uint ranks[OWN_SAMPLES];
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++) {
        const int place = first_place + turn * step;
        const located l = locate_at_site(all.g, pixels[turn], at, loaded[turn]);
        own[turn] = entry_of(&l.s, place);
        own[turn].x = place < places ? own[turn].x : NO_KEY;
        ranks[turn] = 0;
        if (own[turn].x != NO_KEY)
            ranks[turn] = take_rank(sort, line_of(key_in(own[turn])), key_in(own[turn]) % WINDOW);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    place_lines(sort, group);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++) {
        const uint key = key_in(own[turn]);
        if (own[turn].x != NO_KEY)
            entries[bucket_start(sort, line_of(key), key % WINDOW) + ranks[turn]] = own[turn];
    }
    const int total = sort->total;
    barrier(CLK_LOCAL_MEM_FENCE);
    clear_sorter(sort, group);
    return total;
}

INLINE channels load_channels(global const stored_vec *group, int lane)
{
    channels own;
#if !INTERLEAVED
    UNROLLED (int q = 0; q < QUADS; q++)
        own.quads[q] = group[q * LANES + lane];
#elif SHORT_DATA
    global const ushort *first = (global const ushort *)group + lane;
    own.quads[0] = (uint2)(first[0] | (uint)first[LANES] << 16,
                           first[2 * LANES] | (uint)first[3 * LANES] << 16);
#else
    global const float *first = (global const float *)group + lane;
    own.quads[0] = (float4)(first[0], first[LANES], first[2 * LANES], first[3 * LANES]);
#endif
    return own;
}

/* Several loads are under way together. */
INLINE void copy_gradients(local channels *to, const tile *t, global const stored_vec *from,
                           int pitch, int group)
{
    const uint end = t->count * LANES;
    ROLLED (uint first = get_local_id(0); first < end; first += COPY_BATCH * group) {
        channels loaded[COPY_BATCH];
        UNROLLED (int b = 0; b < COPY_BATCH; b++) {
            const uint i = min(first + b * group, end - 1);
            loaded[b] = load_channels(from + t->rows[i / LANES] * pitch, i % LANES);
        }
        UNROLLED (int b = 0; b < COPY_BATCH; b++)
            if (first + b * group < end)
                to[first + b * group] = loaded[b];
    }
}

/* The output's gradient has `pitch` vectors per position. The sums are f32, and start at 0. */
typedef struct scatter_job {
    points all;
    tiling from;
    global const char *grad_output;
    int pitch;
    global float *sums;
    const cldf_image_strides *layout;
    cldf_divisor pass_taps;
} scatter_job;

INLINE void scatter_tile(const scatter_job *job, int group, local entry *entries,
                         local channels *gradients, local int *rows, local sorter *sort)
{
    const cldf_geometry *g = job->all.g;
    const tile t = open_tile(g, job->from, get_group_id(0), rows);
    const uint id = get_local_id(0), team = id / LANES, lane = id % LANES;
    const int teams = group / LANES;
    clear_sorter(sort, group);
    copy_gradients(gradients, &t,
                   VECTORS(global const stored_vec, job->grad_output) +
                       (t.image * g->rows.value * job->pitch + t.first_group * WIDTH),
                   job->pitch, group);

    const int taps = t.count > 0 ? g->taps.value : 0;
    ROLLED (int first_tap = 0, number = 0; first_tap < taps;) {
        const level l = level_numbered(&g->anchor, number);
        const int level_end = end_of_level(g, number);
        const int end_tap = min(first_tap + job->pass_taps.value, level_end);
        const int total =
            sort_samples(job->all, &t, first_tap, end_tap, job->pass_taps, sort, entries, group);

        target to = {job->sums, l.size[1], l.size[2], axis_stride(job->layout, l.size[2], 0),
                     axis_stride(job->layout, l.size[2], 1)};
        to.sums += 4L * (level_origin(job->layout, t.image, t.first_group, l.first_position) -
                         to.line_stride - to.pixel_stride) +
                   (INTERLEAVED ? lane : 4 * lane);
        KEEP(to.sums);
        /* Runs of odd length start in different banks. */
        const int run = (total + teams - 1) / teams | 1, first = team * run;
        if (team < teams && first < total)
            walk(entries, first, min(first + run, total), gradients + lane, &to);
        first_tap = end_tap;
        number += end_tap == level_end;
    }
}

/* For one in `parts` of the work-items and of the rows. */
#define SCATTER_KERNEL(name, parts)                                                                \
    kernel TILED_GROUP_OF(GROUP / parts) void name(                                                \
        POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(grad_output), int pitch, BUFFER(sums),             \
        cldf_image_strides layout, cldf_divisor pass_taps)                                         \
    {                                                                                              \
        local struct {                                                                             \
            entry entries[OWN_SAMPLES * GROUP / parts];                                            \
            channels gradients[TILE_ROWS / parts * LANES];                                         \
            int rows[TILE_ROWS / parts];                                                           \
            sorter sort;                                                                           \
        } m;                                                                                       \
        STATIC_ASSERT(sizeof m <= LOCAL_BYTES + 16, the_host_knows_the_local_memory);              \
        const scatter_job job = {                                                                  \
            OPEN_POINTS, OPEN_TILING, OPEN(grad_output), pitch, (global float *)OPEN(sums),        \
            &layout,     pass_taps};                                                               \
        scatter_tile(&job, GROUP / parts, m.entries, m.gradients, m.rows, &m.sort);                \
    }

SCATTER_KERNEL(tiled_scatter, 1)
#if HAS_SMALL
SCATTER_KERNEL(tiled_scatter_small, 2)
#endif
