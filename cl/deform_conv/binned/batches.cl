/* A work-group's way through a bin's entries. It decodes a *batch* of them together. Then each warp
 * copies its line of those samples through a ring of its own, a *step* of 16 at a time, and
 * multiplies them twice: into dots, and into pixels.
 *
 * BATCH: a multiple of 16.  STAGES: steps in a ring, and at least 2. */
#ifndef DEFORM_CONV_BINNED_BATCHES_CL
#define DEFORM_CONV_BINNED_BATCHES_CL

#include "common/signal.cl"
#include "deform_conv/binned/dots.cl"
#include "deform_conv/binned/pixels.cl"

#define STEP 16
#define STEP_VECTORS (STEP * LINE_VECTORS)
#define OWN_ENTRIES ((BATCH + THREADS - 1) / THREADS)

typedef struct memory {
    uint4 rings[WARPS][STAGES * STEP_VECTORS];
    uint4 shares[2][BATCH];
    float4 dots[WARPS][BATCH];
    uint keys[BATCH]; /* Their numbers are where the samples' channels start in the columns. */
    uint model[MODEL_WORDS];
    int arrivals;
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

/* The columns' gradient of a chunk, and how keys find it. */
typedef struct chunk {
    global const uint4 *columns;
    const cldf_column_layout *layout;
    cldf_divisor taps;
    int first_row; /* As keys count them. */
} chunk;

INLINE int start_of_sample(const chunk *c, uint key)
{
    int row = number_of_key(key);
    const int tap = peel(&row, c->taps);
    return (row - c->first_row) * c->layout->row_vectors + tap * c->layout->channel_vectors.value;
}

/* Where a vector of an offset group lies for a sample that starts at 0. */
INLINE global const uint4 *vector_in_columns(const chunk *c, int group, int vector)
{
    int weight_group = group * c->layout->width + vector;
    const int in_group = peel(&weight_group, c->layout->channel_vectors);
    return c->columns + weight_group * c->layout->term_vectors + in_group;
}

/* A work-item's entries of a batch. Those past the count repeat the last. */
typedef struct own_entries {
    entry at[OWN_ENTRIES];
} own_entries;

#define IN_BATCH(number) (BATCH % THREADS == 0 || (number) < BATCH)

INLINE void share_keys(local memory *m, const own_entries *own, const chunk *c)
{
    UNROLLED (int i = 0, number = LOCAL_ID; i < OWN_ENTRIES; i++, number += THREADS)
        if (IN_BATCH(number))
            m->keys[number] =
                key_with_cell(start_of_sample(c, own->at[i].key), cell_of_key(own->at[i].key));
}

INLINE void share_shares(local memory *m, const own_entries *own, int count)
{
    UNROLLED (int i = 0, number = LOCAL_ID; i < OWN_ENTRIES; i++, number += THREADS) {
        entry e = own->at[i];
        e.mask = number < count ? e.mask : 0;
        uint4 shares[2];
        find_shares(&e, shares);
        if (IN_BATCH(number))
            UNROLLED (int h = 0; h < 2; h++)
                m->shares[h][number] = shares[h];
    }
}

/* Where a warp is in a batch. A lane copies one vector of four lines in each step. */
typedef struct stream {
    global const uint4 *own_vector;
    bool has_vector;
    int step, steps, stage;
} stream;

INLINE uint4 keys_to_load(local const memory *m, int step)
{
    return ((local const uint4 *)m->keys)[min(step, BATCH / STEP - 1) * 4 + LANE / LINE_VECTORS];
}

INLINE void start_loading(local memory *m, const stream *s, int stage, int step, uint4 keys)
{
    if (step < s->steps)
        UNROLLED (int i = 0; i < 4; i++)
            copy_vector(m->rings[WARP] + stage * STEP_VECTORS +
                            swizzled(LANE / LINE_VECTORS * 4 + i, LANE % LINE_VECTORS),
                        s->own_vector + number_of_key(((uint *)&keys)[i]), s->has_vector);
    close_copies();
}

INLINE uint4 load_pair(local memory *m, int stage, int pair, bool transpose)
{
    return load_matrices(m->rings[WARP] + stage * STEP_VECTORS +
                             swizzled(LANE % STEP, 2 * pair + LANE / STEP),
                         transpose, m->model);
}

/* It has no branch before its copies, so that each product runs while the other waits. */
INLINE void run_step(local memory *m, stream *s, pixel_sums *sums, const held_corners *corners,
                     bool finds_dots)
{
    const uint4 later_keys = keys_to_load(m, s->step + STAGES);
    AWAIT_COPIES(STAGES - 1);
    meet_lanes();
    const int first = s->step * STEP;
    const uint keys[2] = {m->keys[first + QUAD], m->keys[first + QUAD + 8]};
    const uint4 shares =
        load_matrices(&m->shares[LANE / 8 % 2][first + LANE / 16 * 8 + LANE % 8], true, m->model);
    float4 dots[CORNER_TILES] = {0};
    WARP_LOOP (int pair = 0; pair < LINE_VECTORS / 2; pair++) {
        if (finds_dots)
            add_to_dots(dots, load_pair(m, s->stage, pair, false), corners, pair, m->model);
        const uint4 lines = load_pair(m, s->stage, pair, true);
        WARP_LOOP (int i = 0; i < 2; i++) {
            float4 *sum = &sums->of_vector[2 * pair + i];
            *sum = mma(DTYPE, shares, i ? lines.zw : lines.xy, *sum, m->model);
        }
    }
    if (finds_dots)
        UNROLLED (int r = 0; r < 2; r++)
            ((local float *)(m->dots[WARP] + first + 8 * r))[LANE] =
                own_dot(dots, r, cell_of_key(keys[r]));
    meet_lanes();
    start_loading(m, s, s->stage, s->step + STAGES, later_keys);
    s->stage = s->stage == STAGES - 1 ? 0 : s->stage + 1;
    s->step++;
}

/* `first_row` is the one from which keys count. */
INLINE void store_own_slopes(local memory *m, slope_results to, const cldf_geometry *g,
                             const own_entries *own, int count, int first_row, int group)
{
    const located unscaled = {.scale = {1, 1}};
    UNROLLED (int i = 0, number = LOCAL_ID; i < OWN_ENTRIES; i++, number += THREADS) {
        if (number >= count)
            continue;
        float4 dots = m->dots[0][number];
        UNROLLED (int warp = 1; warp < WARPS; warp++)
            dots += m->dots[warp][number];
        int row = number_of_key(own->at[i].key);
        const int tap = peel(&row, g->taps);
        store_slopes(to, g, &unscaled, pixel_at(g, first_row + row), group, tap,
                     slopes_of_entry(&own->at[i], dots));
    }
}

/* What stays the same through a launch. */
typedef struct job {
    local memory *m;
    const cldf_geometry *g;
    chunk c;
    slope_results slopes;
    int first_row; /* Of the index. */
} job;

/* Of entries first .. end - 1, adds the input's gradient to the sums, and stores the slopes of
 * those before `owned`. */
INLINE void run_entries(const job *j, pixel_sums *sums, const held_corners *corners,
                        const runs *from, int group, int first, int end, int owned)
{
    local memory *m = j->m;
    const int vector = WARP * LINE_VECTORS + LANE % LINE_VECTORS;
    stream s = {.has_vector = vector < j->c.layout->width};
    s.own_vector = vector_in_columns(&j->c, group, s.has_vector ? vector : 0);
    ROLLED (; first < end; first += BATCH) {
        const int count = min(end - first, BATCH), owned_count = min(owned - first, count);
        own_entries own;
        UNROLLED (int i = 0, number = LOCAL_ID; i < OWN_ENTRIES; i++, number += THREADS)
            own.at[i] = entry_numbered(from, first + min(number, count - 1));
        share_keys(m, &own, &j->c);
        barrier(CLK_LOCAL_MEM_FENCE);
        s.step = s.stage = 0;
        s.steps = (uint)(count + STEP - 1) / STEP;
        UNROLLED (int step = 0; step < STAGES; step++)
            start_loading(m, &s, step, step, keys_to_load(m, step));
        share_shares(m, &own, count);
        barrier(CLK_LOCAL_MEM_FENCE);
        /* The model finds dots in every step, so that it compiles only one loop. */
        ROLLED (; s.step * STEP < (PTX ? owned_count : count);)
            run_step(m, &s, sums, corners, true);
#if PTX
        ROLLED (; s.step < s.steps;)
            run_step(m, &s, sums, corners, false);
#endif
        barrier(CLK_LOCAL_MEM_FENCE);
        store_own_slopes(m, j->slopes, j->g, &own, owned_count, j->first_row, group);
        rejoin();
    }
    UNROLLED (int v = 0; v < LINE_VECTORS; v++)
        sums->of_vector[v] *= 1 / SHARE_SCALE;
}

/* In a product, a value that is not finite also reaches pixels in which it has no share. */
INLINE void redo_exactly(const chunk *c, pixel_sums *sums, const runs *from, int group, int first,
                         int end)
{
    *sums = (pixel_sums){0};
    ROLLED (; first < end; first++) {
        const entry e = entry_numbered(from, first);
        UNROLLED (int h = 0; h < 2; h++)
            if (WARP * LINE_VECTORS + 4 * h < c->layout->width)
                add_exactly(sums->of_vector + 4 * h, &e,
                            vector_in_columns(c, group, WARP * LINE_VECTORS + 4 * h) +
                                start_of_sample(c, e.key));
    }
}

#endif
