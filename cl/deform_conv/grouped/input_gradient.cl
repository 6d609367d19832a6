/* The input's gradient of many small weight groups, as a convolution in reverse with no atomic
 * adds.
 *
 * One warp computes one block, whose rows are pixels. For each tap, a pixel gathers the output's
 * gradient from the samples that touch it, which an inverted index lists by tap and cell. The warp
 * rounds those sums to the data's type, and multiplies them by the tap's weights. */
#include "deform_conv/grouped/store.cl"
#include "sampling/lists.cl"

/* A pixel has four samples of a tap on average. Each lane of its team prepares one *term*. */
#define TERMS BUNDLE_VECTORS

/* What a sample adds: the vector at which its row of the output's gradient starts, and the bits of
 * its weight. Past a pixel's last term, the vector is 0. */
typedef uint2 term;

typedef struct memory {
    block gathered[WARPS];
    /* For each line of two cells around a pixel: where their lists start, and the second ends. */
    uint4 bounds[WARPS][ROWS][2];
    term terms[WARPS][ROWS][TERMS] __attribute__((aligned(16)));
    uint model[MODEL_WORDS];
} memory;

/* A pixel's samples at one tap. */
typedef struct lists {
    uint4 above, below;
} lists;

INLINE uint length_of(uint4 line)
{
    return line.z - line.x;
}

INLINE lists lists_of(local const memory *m, int row)
{
    return (lists){m->bounds[WARP][row][0], m->bounds[WARP][row][1]};
}

INLINE uint count_of(lists own)
{
    return length_of(own.above) + length_of(own.below);
}

/* The cells above a pixel have it as a far corner, and so do those to its left. */
INLINE term term_numbered(global const char *entries, lists own, uint number, int pitch)
{
    const bool is_above = number < length_of(own.above);
    const uint4 line = is_above ? own.above : own.below;
    const uint at = line.x + (is_above ? number : number - length_of(own.above));
    const bool exists = at < line.z;
    const entry e = load_entry(entries, exists ? at : 0);
    const float weight = e.mask * (is_above ? e.fraction[0] : 1 - e.fraction[0]) *
                         (at < line.y ? e.fraction[1] : 1 - e.fraction[1]);
    return (term)(exists ? e.key * pitch : 0, as_uint(weight));
}

INLINE vec sum_terms(global const uint4 *gradient, local const term *shared, uint count)
{
    term terms[TERMS];
    uint4 values[TERMS];
    UNROLLED (int i = 0; i < TERMS; i++) {
        terms[i] = shared[i];
        values[i] = load_now(gradient + terms[i].x);
    }
    pin_loads();
    vec sum = 0;
    UNROLLED (int i = 0; i < TERMS; i++)
        if (i < count)
            sum += as_float(terms[i].y) * unpack(values[i]);
    return sum;
}

/* What the index offers for lists of any length. */
typedef struct long_lists {
    global const char *entries;
    global const vec *block_sums;
    source from;
} long_lists;

/* Adds the samples after the first TERMS. */
INLINE vec add_the_rest(vec sum, long_lists index, lists own, bundle b)
{
    uint skipped = TERMS;
    UNROLLED (int cell = 0; cell < CORNERS; cell++) {
        const uint4 line = cell < 2 ? own.above : own.below;
        const uint2 list = cell % 2 ? line.yz : line.xy;
        const uint first = min(list.x + skipped, list.y);
        skipped -= first - list.x;
        vec corners[CORNERS] = {sum, sum, sum, sum};
        add_list(corners, index.entries, first, list.y, index.block_sums, 0, index.from,
                 b.offset_group, b.first_vector + TEAM_LANE);
        sum = corners[CORNERS - 1 - cell];
    }
    return sum;
}

INLINE void gather_block(local memory *m, long_lists index, bundle b)
{
    UNROLLED (int i = 0; i < TEAM_ROWS; i++)
        m->terms[WARP][i * TEAMS + TEAM][TEAM_LANE] = term_numbered(
            index.entries, lists_of(m, i * TEAMS + TEAM), TEAM_LANE, index.from.pitch);
    meet_lanes();
    global const uint4 *gradient =
        VECTORS(global const uint4, index.from.lines) + b.number * BUNDLE_VECTORS + TEAM_LANE;
    ROLLED (int row = TEAM; row < ROWS; row += TEAMS) {
        const uint count = count_of(lists_of(m, row));
        vec sum = sum_terms(gradient, m->terms[WARP][row], count);
        if (count > TERMS)
            sum = add_the_rest(sum, index, lists_of(m, row), b);
        VECTOR_IN(&m->gathered[WARP], row, TEAM_LANE) = pack(sum);
    }
}

/* Work-groups are numbered by pixels, then bundle. The rows of `geometry` and `bundles` are the
 * input's pixels, and the source is the output's gradient. layout counts elements. */
kernel WARPS_GROUP void grouped_input_gradient(cldf_geometry geometry, cldf_bundles bundles,
                                               SOURCE_PARAMS, INDEX_PARAMS, CONST_BUFFER(list_sums),
                                               CONST_BUFFER(packed), BUFFER(gradient),
                                               cldf_image_strides layout, int pairs)
{
    local memory m;
    int number = get_group_id(0);
    const bundle b = bundle_numbered(&bundles, peel(&number, bundles.all));
    const int first_row = (number * WARPS + WARP) * ROWS, taps = geometry.taps.value;
    const long_lists index = {OPEN(entries), VECTORS(global const vec, OPEN(list_sums)),
                              OPEN_SOURCE};

    const pixel p = pixel_or_last(&geometry, &bundles, first_row + LANE / 2);
    global const uint *line =
        (global const uint *)OPEN(starts) +
        (p.image * geometry.groups.value + b.offset_group) * taps * geometry.cells +
        (p.out[0] + LANE % 2) * (geometry.out[2].value + 1) + p.out[1];
    uint4 next = (uint4)(line[0], line[1], line[2], 0);
    block_sums sums = {0};
    ROLLED (int tap = 0; tap < taps; tap++) {
        m.bounds[WARP][LANE / 2][LANE % 2] = next;
        line += tap + 1 < taps ? geometry.cells : 0;
        next = (uint4)(line[0], line[1], line[2], 0);
        meet_lanes();
        gather_block(&m, index, b);
        tap_weights weights;
        load_tap_weights(&weights, OPEN(packed), &geometry, b, tap);
        /* An infinite weight must not reach a pixel that none of its tap's samples touch. */
        const bool upper = count_of(lists_of(&m, QUAD)) > 0;
        const bool lower = count_of(lists_of(&m, QUAD + 8)) > 0;
        meet_lanes();
        multiply_block(&sums, &m.gathered[WARP], &weights, upper, lower, m.model);
    }
    store_block((epilogue){OPEN(gradient)}, &layout, pairs, &geometry, &bundles, b, first_row,
                &sums);
}
