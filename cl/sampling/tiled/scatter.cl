/* The input's gradient, with few atomic adds. A work-group takes one tile and group. For a few taps
 * of one level at a time, it sorts the samples by cell in local memory. Teams then walk equal runs
 * of them, keep the sums for the current cell's corners in registers, and add a column of two
 * pixels to global memory only when they move past it.
 *
 * The sort sees a cell's coordinates modulo a window, so it needs no bound on the offsets. Cells
 * that collide are mixed up in the order, which costs more adds and nothing else.
 *
 * VEC is 4, and `layout` counts such vectors.  WIDTH: those of a group, and the lanes of a team.
 * OWN_SAMPLES: what a work-item sorts in a pass.
 * INTERLEAVED: 1 if atomic adds take single floats. A lane's channels are then WIDTH apart, so that
 *   each add of a team is to adjacent ones. */
#include "common/atomic.cl"
#include "sampling/tiled/tile.cl"

#define TEAMS (GROUP / WIDTH)
#define WINDOW CLDF_SORT_WINDOW
#define LINE_PITCH (WINDOW + 1)
#define NO_KEY 0xffffffffu

/* A sample as the walk needs it: its key and its place in the tile as one word, the share of its
 * odd column, and the weights of its upper and lower corners. A *column* is two pixels, one above
 * the other, and its key is (y + 1, x + 1) of the upper. A sample has the key of its left column.
 */
typedef uint4 entry;

typedef struct sorter {
    uint counts[WINDOW * LINE_PITCH]; /* Of each cell, and then of the line's cells before it. */
    uint line_starts[WINDOW], total;
} sorter;

INLINE uint key_in(entry e)
{
    return e.x >> CLDF_TILE_ROW_BITS;
}

INLINE uint line_of(uint key)
{
    return (key >> CLDF_CELL_BITS) % WINDOW;
}

INLINE uint bucket_of(uint key)
{
    return line_of(key) * LINE_PITCH + key % WINDOW;
}

INLINE entry entry_of(const sample *s, int place)
{
    const uint key = (((uint)s->cell[0] + 1) << CLDF_CELL_BITS) + s->cell[1] + 1;
    return (entry)(touches_image(s) ? key << CLDF_TILE_ROW_BITS | place : NO_KEY,
                   as_uint(key % 2 ? 1 - s->fraction[1] : s->fraction[1]),
                   as_uint(s->mask * (1 - s->fraction[0])), as_uint(s->mask * s->fraction[0]));
}

INLINE void clear_sorter(local sorter *sort)
{
    for (int i = get_local_id(0); i < WINDOW * LINE_PITCH; i += GROUP)
        sort->counts[i] = 0;
    if (get_local_id(0) == 0)
        sort->total = 0;
}

/* Only a line's cells have to follow each other, so lines take their room in any order. */
INLINE void place_lines(local sorter *sort)
{
    for (int line = get_local_id(0); line < WINDOW; line += GROUP) {
        uint sum = 0;
        UNROLLED (int x = 0; x < WINDOW; x++) {
            const uint count = sort->counts[line * LINE_PITCH + x];
            sort->counts[line * LINE_PITCH + x] = sum;
            sum += count;
        }
        sort->line_starts[line] = atomic_add(&sort->total, sum);
    }
}

/* One level of one group's sums. It starts at this lane's first channel of the pixel (-1, -1). */
typedef struct target {
    global float *sums;
    int height, width, line_stride, pixel_stride;
} target;

typedef struct column {
    uint key;
    float sums[2][4];
} column;

INLINE void start_column(column *c, uint key)
{
    c->key = key;
    UNROLLED (int i = 0; i < 4; i++)
        c->sums[0][i] = c->sums[1][i] = 0;
}

INLINE void flush_column(const column *c, const target *to)
{
    const int y = c->key >> CLDF_CELL_BITS, x = c->key % (1 << CLDF_CELL_BITS);
    const bool inside = (uint)(x - 1) < (uint)to->width;
    global float *upper = to->sums + 4L * (y * to->line_stride + x * to->pixel_stride);
    KEEP(upper);
    UNROLLED (int lower = 0; lower < 2; lower++) {
        global float *at = upper + 4L * lower * to->line_stride;
        const float *sum = c->sums[lower];
        const bool exists = inside & (lower ? y < to->height : y > 0);
        if (!INTERLEAVED)
            atomic_add_quad(VECTORS(global float4, at), 0, (float4)(sum[0], sum[1], sum[2], sum[3]),
                            exists);
        else if (exists)
            UNROLLED (int i = 0; i < 4; i++)
                atomic_add_real(at + i * WIDTH, sum[i]);
    }
}

/* Of an entry's two columns, the one whose key is even or odd. */
INLINE uint column_key(entry e, int odd)
{
    return odd ? key_in(e) | 1 : (key_in(e) + 1) & ~1u;
}

/* Even and odd columns each have their own registers, so a step to the next cell replaces one of
 * them and moves nothing. gradients starts at this lane's vector. */
INLINE void walk(local const entry *entries, int first, int end, local const stored_vec *gradients,
                 const target *to)
{
    column columns[2];
    UNROLLED (int odd = 0; odd < 2; odd++)
        start_column(&columns[odd], column_key(entries[first], odd));
    ROLLED (int i = first; i < end; i++) {
        const entry e = entries[i];
        const stored_vec stored = gradients[e.x % (1 << CLDF_TILE_ROW_BITS) * WIDTH];
        UNROLLED (int odd = 0; odd < 2; odd++)
            if (column_key(e, odd) != columns[odd].key) {
                flush_column(&columns[odd], to);
                start_column(&columns[odd], column_key(e, odd));
            }
        vec gradient = unpack(stored);
        UNROLLED (int y = 0; y < 2; y++) {
            const float weight = as_float(y == 0 ? e.z : e.w), share = as_float(e.y);
            UNROLLED (int i = 0; i < 4; i++) {
                columns[0].sums[y][i] += (weight - weight * share) * ELEMENT(gradient, i);
                columns[1].sums[y][i] += weight * share * ELEMENT(gradient, i);
            }
        }
    }
    UNROLLED (int odd = 0; odd < 2; odd++)
        flush_column(&columns[odd], to);
}

/* Sorts the tile's samples of taps first_tap .. end_tap - 1, at most pass_taps of them, and returns
 * how many touch the image. The sorter is clear before and after, but for a barrier. */
INLINE int sort_samples(points all, const tile *t, int first_tap, int end_tap,
                        cldf_divisor pass_taps, local sorter *sort, local entry *entries)
{
    /* A work-item keeps its tap, so that all that follows from the tap is worked out once. */
    int first_place = get_local_id(0);
    const int wanted_tap = first_tap + peel(&first_place, pass_taps);
    const int tap = min(wanted_tap, end_tap - 1), step = quotient(GROUP, pass_taps);
    const int places = wanted_tap < end_tap && first_place < step ? t->count : 0;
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
        const located l = locate_point(all.g, pixels[turn], tap, loaded[turn]);
        own[turn] = entry_of(&l.s, place);
        own[turn].x = place < places ? own[turn].x : NO_KEY;
        ranks[turn] = 0;
        if (own[turn].x != NO_KEY)
            ranks[turn] = atomic_inc(&sort->counts[bucket_of(key_in(own[turn]))]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    place_lines(sort);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED (int turn = 0; turn < OWN_SAMPLES; turn++) {
        const uint key = key_in(own[turn]);
        if (own[turn].x != NO_KEY)
            entries[sort->line_starts[line_of(key)] + sort->counts[bucket_of(key)] + ranks[turn]] =
                own[turn];
    }
    const int total = sort->total;
    barrier(CLK_LOCAL_MEM_FENCE);
    clear_sorter(sort);
    return total;
}

/* One lane's channels of a group. */
INLINE stored_vec load_own_channels(global const stored_vec *group, int lane)
{
    if (!INTERLEAVED)
        return group[lane];
#if SHORT_DATA
    global const ushort *own = (global const ushort *)group + lane;
    return (uint2)(own[0] | (uint)own[WIDTH] << 16, own[2 * WIDTH] | (uint)own[3 * WIDTH] << 16);
#else
    global const float *own = (global const float *)group + lane;
    return (float4)(own[0], own[WIDTH], own[2 * WIDTH], own[3 * WIDTH]);
#endif
}

/* The output's gradient has `pitch` vectors per position. The sums are f32, and start at 0. */
kernel TILED_GROUP void tiled_scatter(POINT_PARAMS, cldf_row_tiles tiles, CONST_BUFFER(grad_output),
                                      int pitch, BUFFER(sums), cldf_image_strides layout,
                                      cldf_divisor pass_taps)
{
    local int rows[TILE_ROWS];
    local stored_vec gradients[TILE_ROWS * WIDTH];
    local entry entries[OWN_SAMPLES * GROUP];
    local sorter sort;
    STATIC_ASSERT(sizeof rows + sizeof gradients + sizeof entries + sizeof sort <= LOCAL_BYTES,
                  the_host_knows_the_local_memory);
    const tile t = open_tile(&geometry, &tiles, rows);
    const uint id = get_local_id(0), team = id / WIDTH, lane = id % WIDTH;
    clear_sorter(&sort);
    global const stored_vec *grad_output =
        VECTORS(global const stored_vec, OPEN(grad_output)) +
        (t.image * geometry.rows.value * pitch + t.first_group * WIDTH);
#pragma unroll 4
    for (uint i = id; i < t.count * WIDTH; i += GROUP)
        gradients[i] = load_own_channels(grad_output + rows[i / WIDTH] * pitch, i % WIDTH);

    const int taps = t.count > 0 ? geometry.taps.value : 0;
    ROLLED (int first_tap = 0, number = 0; first_tap < taps;) {
        const level l = level_numbered(&geometry.anchor, number);
        const int level_end = end_of_level(&geometry, number);
        const int end_tap = min(first_tap + pass_taps.value, level_end);
        const int total =
            sort_samples(OPEN_POINTS, &t, first_tap, end_tap, pass_taps, &sort, entries);

        target to = {(global float *)OPEN(sums), l.size[1], l.size[2],
                     axis_stride(&layout, l.size[2], 0), axis_stride(&layout, l.size[2], 1)};
        to.sums += 4L * (level_origin(&layout, t.image, t.first_group, l.first_position) -
                         to.line_stride - to.pixel_stride) +
                   (INTERLEAVED ? lane : 4 * lane);
        KEEP(to.sums);
        /* Runs of odd length start in different banks. */
        const int run = (total + TEAMS - 1) / TEAMS | 1, first = team * run;
        if (team < TEAMS && first < total)
            walk(entries, first, min(first + run, total), gradients + lane, &to);
        first_tap = end_tap;
        number += end_tap == level_end;
    }
}
