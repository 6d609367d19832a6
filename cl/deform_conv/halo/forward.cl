/* The forward pass for 16-bit data in two dimensions, with few outputs per weight group.
 *
 * A work-group takes tile after tile of one weight group each, a stack at a time. Each warp samples
 * its own lines of the tile and multiplies them at once, so the samples never pass through memory.
 *
 * WARP_LINES: the lines of a warp.  OUTPUT_BLOCKS: blocks of 32 outputs per weight group.
 * STAGES: with 2, the loaders have no lines, and fill one stage while the others use the second. */
#include "common/epilogue.cl"
#include "deform_conv/halo/stage/sample.cl"

#define OUTPUT_PAIRS (4 * OUTPUT_BLOCKS) /* Of one lane. */
#define EARLY_PAIRS 4 /* Whose weights have registers while the last line is sampled. */
#define LAG (STAGES - 1)

typedef struct memory {
    stage stages[STAGES];
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

typedef struct warp_sums {
    float4 of_line[WARP_LINES][OUTPUT_PAIRS];
} warp_sums;

/* fragments are the lane's packed weights of the first tap. */
INLINE void add_stack(warp_sums *sums, local const stage *whole, operands in, const item *it,
                      global const uint4 *fragments, local uint *model)
{
    const int taps = in.all.g->taps.value;
    const reader from = reader_of(whole, in, it, WARP * WARP_LINES);
    cursors own[WARP_LINES];
    line_offsets now[WARP_LINES];
    UNROLLED (int i = 0; i < WARP_LINES; i++) {
        own[i] = cursors_at(whole, in, it, WARP * WARP_LINES + i, 0);
        now[i] = decode_line(in.all.g, load_line(in.stages, &own[i], 0, 0));
    }
    ROLLED (int tap = 0; tap < taps; tap++, fragments += OUTPUT_PAIRS * 32) {
        /* Two stages leave too little cache for the weights to stay there. */
        if (STAGES > 1)
            UNROLLED (int pair = 0; pair < OUTPUT_PAIRS; pair += 2)
                prefetch_sector(fragments + LANE + pair * 32);
        uint4 samples[WARP_LINES][2], weights[OUTPUT_PAIRS];
        line_points next[WARP_LINES];
        UNROLLED (int i = 0; i < WARP_LINES; i++) {
            if (i == WARP_LINES - 1)
                UNROLLED (int pair = 0; pair < EARLY_PAIRS; pair++)
                    weights[pair] = load_now(fragments + pair * 32);
            if (!HELD)
                next[i] = load_line(in.stages, &own[i], 0, min(tap + 1, taps - 1));
            sample_line(samples[i], in, &from, i, tap, now[i]);
        }
        if (HELD)
            UNROLLED (int i = 0; i < WARP_LINES; i++)
                next[i] = load_line(in.stages, &own[i], 0, min(tap + 1, taps - 1));
        UNROLLED (int pair = EARLY_PAIRS; pair < OUTPUT_PAIRS; pair++)
            weights[pair] = fragments[pair * 32];
        WARP_LOOP (int n = 0; n < OUTPUT_PAIRS * WARP_LINES; n++) {
            const int pair = n / WARP_LINES, i = n % WARP_LINES;
            sums->of_line[i][pair] = multiply_vectors(samples[i][0], samples[i][1], weights[pair],
                                                      sums->of_line[i][pair], model);
        }
        UNROLLED (int i = 0; i < WARP_LINES; i++)
            now[i] = decode_line(in.all.g, next[i]);
    }
}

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

INLINE void store_lines(epilogue e, target to, const item *it, const warp_sums *sums)
{
    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
        const int vector = 4 * block + QUAD_LANE;
        const vec biases = load_biases(e, to.width, to.group, vector);
        UNROLLED (int row = 0; row < 2 * WARP_LINES; row++) {
            const int line = WARP * WARP_LINES + row / 2, position = QUAD + row % 2 * 8;
            const pixel p = pixel_in_tile(it, line, position);
            vec values = vector_of_sums(&sums->of_line[row / 2][4 * block], row % 2) + biases;
#if RESIDUAL
            values +=
                load_residuals(e, output_origin(&e.residual_layout, p, to.group), to.width, vector);
#endif
            if (line < it->size[0] && position < it->size[1] && vector * VEC < to.width)
                store_row(e, to, p, vector, activate(e, values));
        }
    }
}

/* The work-groups take turns at the tiles of each weight group. */
typedef struct turn {
    int tile, group, stack;
} turn;

INLINE turn turn_numbered(const cldf_stages *s, int number)
{
    turn t = {.stack = peel(&number, s->stacks)};
    t.tile = number * get_num_groups(0) + get_group_id(0);
    t.group = peel(&t.tile, s->groups);
    return t;
}

/* jobs is the number of tiles times that of weight groups. image_layout counts vectors. */
kernel WARPS_GROUP void halo_forward(POINT_PARAMS, cldf_stages stages, int jobs,
                                     CONST_BUFFER(image), cldf_image_strides image_layout,
                                     CONST_BUFFER(packed), EPILOGUE_PARAMS,
                                     cldf_image_strides output_layout, int width, int whole_vectors)
{
    local memory m;
    const operands in = {OPEN_POINTS, &stages, VECTORS(global const uint4, OPEN(image)),
                         &image_layout};
    const int own_jobs = (jobs - 1 - (int)get_group_id(0)) / (int)get_num_groups(0) + 1;
    const int turns = own_jobs * stages.stacks.value;

    warp_sums sums = {0};
    ROLLED (int number = -LAG; number < turns; number++) {
        if (LOADER >= 0 && number + LAG < turns) {
            const turn t = turn_numbered(&stages, number + LAG);
            const item it = item_of(in, t.tile, t.group, t.stack);
            start_stage(&m.stages[(number + LAG) & LAG], in, &it);
            finish_copies();
        }
        if (!LAG)
            barrier(CLK_LOCAL_MEM_FENCE);
        const turn t = turn_numbered(&stages, max(number, 0));
        const item it = item_of(in, t.tile, t.group, t.stack);
        if (number >= 0 && any_lane(WARP * WARP_LINES < it.size[0])) {
            const int first_tap = (t.group * stages.stacks.value + t.stack) * geometry.taps.value;
            add_stack(&sums, &m.stages[number & LAG], in, &it,
                      VECTORS(global const uint4, OPEN(packed)) + first_tap * OUTPUT_PAIRS * 32 +
                          LANE,
                      m.model);
            if (t.stack == stages.stacks.value - 1) {
                store_lines(OPEN_EPILOGUE, (target){&output_layout, whole_vectors, width, t.group},
                            &it, &sums);
                sums = (warp_sums){0};
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
