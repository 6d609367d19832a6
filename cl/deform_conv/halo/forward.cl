/* The forward pass for 16-bit data in two dimensions, with few outputs per weight group.
 *
 * A work-group takes a tile of one weight group, a stack at a time. Each warp samples its own line
 * and multiplies it at once, so the samples never pass through memory.
 *
 * STAGES: with 1, all warps load and then sample, while the compute unit's other work-group does
 * the reverse. With 2, loaders of their own fill one while the rest use the other, tile after tile.
 * OUTPUT_BLOCKS: blocks of 32 outputs per weight group.
 * HELD_WEIGHTS: 1 if local memory holds the stack's weights. Two stages always do, but only once:
 * the first has those of the *early* taps, and the second those of the *late* ones. Each half is
 * replaced while the other is in use. */
#include "common/epilogue.cl"
#include "deform_conv/halo/stage/sample.cl"
#include "deform_conv/halo/stage/turns.cl"

#define OUTPUT_PAIRS (4 * OUTPUT_BLOCKS) /* Of one lane. */
#define TAP_VECTORS (OUTPUT_PAIRS * 32)  /* Of packed weights. */
#define LAG (STAGES - 1)

typedef struct memory {
    stage stages[STAGES];
    turn_signals signals;
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

typedef struct line_sums {
    float4 of_pair[OUTPUT_PAIRS];
} line_sums;

INLINE int early_taps(operands in)
{
    return LAG ? in.all.g->taps.value / 2 : 0;
}

INLINE void start_weights(local memory *m, operands in, global const uint4 *packed, bool late)
{
    local uint4 *to = m->stages[late ? LAG : 0].vectors + in.stages->factor_start;
    global const uint4 *from = packed + (late ? early_taps(in) : 0) * TAP_VECTORS;
    const int taps = late ? in.all.g->taps.value - early_taps(in) : early_taps(in);
#pragma unroll 4
    for (int i = LOADER; HELD_WEIGHTS && i < taps * TAP_VECTORS; i += LOADERS)
        copy_vector(to + i, from + i, true);
}

INLINE void move_to_late_taps(local memory *m, int number)
{
    signal_as_warp(&m->signals.early_read);
    await_turn(&m->signals.late_filled, number);
}

#if HELD_WEIGHTS
/* weights are the lane's. */
INLINE void add_tap(line_sums *sums, const uint4 samples[2], local const uint4 *weights,
                    local uint *model)
{
    WARP_LOOP (int pair = 0; pair < OUTPUT_PAIRS; pair++)
        sums->of_pair[pair] = multiply_vectors(samples[0], samples[1], weights[pair * 32],
                                               sums->of_pair[pair], model);
}

INLINE void add_stack(line_sums *sums, local memory *m, int number, operands in, const item *it,
                      global const uint4 *packed)
{
    local const stage *whole = &m->stages[number & LAG];
    const int taps = in.all.g->taps.value;
    const reader from = reader_of(whole, in, it, WARP);
    const cursors own = cursors_at(whole, in, it, WARP, 0);
    line_offsets now = decode_line(in.all.g, load_line(in.stages, &own, 0, 0));
    line_points next = load_line(in.stages, &own, 0, min(1, taps - 1));
    uint4 samples[2];
    sample_line(samples, in, &from, 0, 0, now);
    now = decode_line(in.all.g, next);

    /* Each step multiplies the samples of the tap before. */
    local const uint4 *weights;
    int tap = 1;
    ROLLED (int part = 0; part < STAGES; part++) {
        if (part > 0)
            move_to_late_taps(m, number);
        weights = m->stages[part].vectors + in.stages->factor_start + LANE;
        const int end = part < LAG ? early_taps(in) + 1 : taps;
        ROLLED (; tap < end; tap++, weights += TAP_VECTORS) {
            started_line line;
            start_line(&line, in, &from, 0, tap, now);
            add_tap(sums, samples, weights, m->model);
            next = load_line(in.stages, &own, 0, min(tap + 1, taps - 1));
            finish_line(samples, &line, in, &from);
            now = decode_line(in.all.g, next);
        }
    }
    add_tap(sums, samples, weights, m->model);
}
#else
STATIC_ASSERT(!LAG, two_stages_hold_the_weights);
#define EARLY_PAIRS 4 /* Registers are too few for more. */

/* The weights take longer to come than the corners, so here it is they that start early. */
INLINE void add_stack(line_sums *sums, local memory *m, int number, operands in, const item *it,
                      global const uint4 *packed)
{
    local const stage *whole = m->stages;
    const int taps = in.all.g->taps.value;
    const reader from = reader_of(whole, in, it, WARP);
    const cursors own = cursors_at(whole, in, it, WARP, 0);
    line_offsets now = decode_line(in.all.g, load_line(in.stages, &own, 0, 0));
    ROLLED (int tap = 0; tap < taps; tap++, packed += TAP_VECTORS) {
        uint4 samples[2], weights[OUTPUT_PAIRS];
        UNROLLED (int pair = 0; pair < EARLY_PAIRS; pair++)
            weights[pair] = load_now(packed + pair * 32 + LANE);
        const line_points next = load_line(in.stages, &own, 0, min(tap + 1, taps - 1));
        sample_line(samples, in, &from, 0, tap, now);
        UNROLLED (int pair = EARLY_PAIRS; pair < OUTPUT_PAIRS; pair++)
            weights[pair] = packed[pair * 32 + LANE];
        WARP_LOOP (int pair = 0; pair < OUTPUT_PAIRS; pair++)
            sums->of_pair[pair] = multiply_vectors(samples[0], samples[1], weights[pair],
                                                   sums->of_pair[pair], m->model);
        now = decode_line(in.all.g, next);
    }
}
#endif

/* The output of one weight group, which is `width` channels. layout counts elements. */
typedef struct target {
    const cldf_image_strides *layout;
    bool whole_vectors;
    int width, group;
} target;

INLINE void store_row(epilogue e, target to, pixel p, int vector, vec sums)
{
    const int at = output_origin(to.layout, p, to.group);
    if (to.whole_vectors) {
        store_outputs(e, at / VEC + vector, sums);
        return;
    }
    UNROLLED (int i = 0; i < VEC; i++)
        if (vector * VEC + i < to.width)
            store_output(e, at + (vector * VEC + i) * (int)to.layout->channel, ELEMENT(sums, i));
}

/* p is the left one's. */
INLINE void store_neighbours(epilogue e, target to, pixel p, int vector, vec sums[2])
{
    int at = output_origin(to.layout, p, to.group) + vector * VEC * (int)to.layout->channel;
    UNROLLED (int i = 0; i < VEC; i++, at += (int)to.layout->channel)
        if (vector * VEC + i < to.width)
            store_output_pair(e, at, ELEMENT(sums[0], i), ELEMENT(sums[1], i));
}

INLINE void store_line(epilogue e, target to, const cldf_stages *s, const item *it,
                       const line_sums *sums)
{
    vec biases[OUTPUT_BLOCKS];
    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++)
        biases[block] = load_biases(e, to.width, to.group, 4 * block + QUAD_LANE);
    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
        const int vector = 4 * block + QUAD_LANE;
        pixel p[2];
        vec values[2];
        bool exists[2];
        UNROLLED (int r = 0; r < 2; r++) {
            const int position = own_position(s, r);
            p[r] = pixel_in_tile(it, WARP, position);
            exists[r] = WARP < it->size[0] && position < it->size[1] && vector * VEC < to.width;
            vec addends = biases[block];
#if RESIDUAL
            addends += load_residuals(e, output_origin(&e.residual_layout, p[r], to.group),
                                      to.width, vector);
#endif
            values[r] = activate(e, vector_of_sums(&sums->of_pair[4 * block], r) + addends);
        }
        if (s->paired && exists[0])
            store_neighbours(e, to, p[0], vector, values);
        UNROLLED (int r = 0; r < 2; r++)
            if (!s->paired && exists[r])
                store_row(e, to, p[r], vector, values[r]);
    }
}

/* What stays the same through a launch. */
typedef struct launch {
    local memory *m;
    operands in;
    const cldf_stage_jobs *jobs;
    global const uint4 *packed;
    int turns;
} launch;

/* A work-group's stacks, through all of its jobs. */
typedef struct turn {
    item it;
    int group, stack;
    global const uint4 *weights;
} turn;

INLINE turn turn_numbered(const launch *l, int number)
{
    const operands in = l->in;
    const cldf_stage_jobs *jobs = l->jobs;
    turn t = {.stack = LAG ? peel(&number, in.stages->stacks) : number};
    const int job = (LAG ? number * get_num_groups(0) : 0) + get_group_id(0);
    const bool is_part = LAG && job >= jobs->whole;
    int past_whole = is_part ? job - jobs->whole : 0;
    const int part = peel(&past_whole, jobs->parts);
    int tile = is_part ? jobs->whole + past_whole : job;
    t.group = peel(&tile, in.stages->groups);
    t.it = item_of(in, tile, t.group, t.stack);
    if (is_part) {
        const int before = quotient(part * t.it.size[0], jobs->parts);
        t.it.first.out[0] += before;
        t.it.size[0] = quotient((part + 1) * t.it.size[0], jobs->parts) - before;
    }
    const int stack = t.group * in.stages->stacks.value + t.stack;
    t.weights = l->packed + stack * in.all.g->taps.value * TAP_VECTORS;
    return t;
}

/* What loaders can do as a turn begins. With two stages that is to bring its late weights, and to
 * start on the next turn. Takes and returns the weights of the last turn that they started. */
INLINE global const uint4 *load_as_turn_begins(const launch *l, int number,
                                               global const uint4 *weights)
{
    if (LAG && number >= 0) {
        await_turn(&l->m->signals.emptied, number - 1);
        start_weights(l->m, l->in, weights, true);
        signal_after_copies(&l->m->signals.late_filled);
    }
    if (number + LAG == l->turns)
        return weights;
    const turn t = turn_numbered(l, number + LAG);
    if (!LAG)
        start_weights(l->m, l->in, t.weights, true);
    start_stage(&l->m->stages[(number + LAG) & LAG], l->in, &t.it);
    if (!LAG)
        finish_copies();
    return t.weights;
}

/* With two stages, they complete the next turn once this one's early taps are done. */
INLINE void load_as_turn_ends(const launch *l, int number, global const uint4 *weights)
{
    await_turn(&l->m->signals.early_read, number);
    if (number + 1 < l->turns)
        start_weights(l->m, l->in, weights, false);
    finish_copies();
    signal_as_warp(&l->m->signals.filled);
}

INLINE void take_turn(const launch *l, int number, line_sums *sums, epilogue e, target to)
{
    const turn t = turn_numbered(l, number);
    const bool has_line = any_lane(WARP < t.it.size[0]);
    await_turn(&l->m->signals.filled, number);
    if (has_line)
        add_stack(sums, l->m, number, l->in, &t.it, t.weights);
    else
        move_to_late_taps(l->m, number);
    signal_as_warp(&l->m->signals.emptied);
    if (has_line && t.stack == l->in.stages->stacks.value - 1) {
        to.group = t.group;
        store_line(e, to, l->in.stages, &t.it, sums);
        *sums = (line_sums){0};
    }
}

/* With one stage, each job has a work-group. image_layout counts vectors. */
kernel WARPS_GROUP void halo_forward(POINT_PARAMS, cldf_stages stages, cldf_stage_jobs jobs,
                                     CONST_BUFFER(image), cldf_image_strides image_layout,
                                     CONST_BUFFER(packed), EPILOGUE_PARAMS,
                                     cldf_image_strides output_layout, int width, int whole_vectors)
{
    local memory m;
    const operands in = {OPEN_POINTS, &stages, VECTORS(global const uint4, OPEN(image)),
                         &image_layout};
    const int own_jobs =
        LAG ? (jobs.count - 1 - (int)get_group_id(0)) / (int)get_num_groups(0) + 1 : 1;
    const launch l = {&m, in, &jobs, VECTORS(global const uint4, OPEN(packed)),
                      own_jobs * stages.stacks.value};
    const target to = {&output_layout, whole_vectors, width};
    open_signals(&m.signals);

    global const uint4 *weights = l.packed;
    line_sums sums = {0};
#if SIGNALS
    if (any_lane(LOADER >= 0))
        ROLLED (int number = -1; number < l.turns; number++) {
            weights = load_as_turn_begins(&l, number, weights);
            load_as_turn_ends(&l, number, weights);
        }
    else
        ROLLED (int number = 0; number < l.turns; number++)
            take_turn(&l, number, &sums, OPEN_EPILOGUE, to);
#else
    ROLLED (int number = -LAG; number < l.turns; number++) {
        if (LOADER >= 0)
            weights = load_as_turn_begins(&l, number, weights);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (number >= 0)
            take_turn(&l, number, &sums, OPEN_EPILOGUE, to);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (LAG && LOADER >= 0)
            load_as_turn_ends(&l, number, weights);
    }
#endif
}
