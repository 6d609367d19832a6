/* The forward pass of DCN and attention. A team sums the samples of one row and group at a time.
 *
 * SPLIT: the teams that share a row and group in the kernel for small layers. */
#include "sampling/tiled/team.cl"

STATIC_ASSERT(32 % (LANES * SPLIT) == 0, tasks_do_not_span_warps);

/* A post is marked if its sample counts. Between rounds, the weights serve as the exchange. */
typedef struct forward_memory {
    team_memory team;
    float4 weights[POSTS(float4)];
} forward_memory;

#if OWN_SOFTMAX
INLINE float own_logit(const task *own, int first_tap)
{
    return decode(MASK_TYPE, load_own_point(own, first_tap).mask);
}

/* As anchors/frames.cl has it. A team holds all the logits of its row and group. */
INLINE float2 normaliser_of(const task *own, local float4 *exchange)
{
    float largest = -INFINITY, sum = 0;
    FOR_ROUNDS (first_tap)
        largest = fmax(largest, own_logit(own, first_tap));
    UNROLLED (int distance = 1; distance < LANES; distance *= 2)
        largest = fmax(largest, from_partner(largest, 1, distance, exchange).x);
    FOR_ROUNDS (first_tap) {
        const float power = softmax_weight(own_logit(own, first_tap), (float2)(largest, 1));
        sum += has_own_tap(first_tap) ? power : 0;
    }
    UNROLLED (int distance = 1; distance < LANES; distance *= 2)
        sum += from_partner(sum, 1, distance, exchange).x;
    return (float2)(largest, 1 / sum);
}
#endif

/* A lane's view of its task. */
typedef struct summing {
    task own;
    global const stored_vec *image;
    const cldf_image_strides *layout;
    point loaded; /* Its sample of the next round. */
    vec sum;
} summing;

INLINE void add_round(summing *s, local forward_memory *m, int first_tap, int next_tap, bool exists)
{
    const located l = locate_and_advance(&m->team, &s->own, first_tap, next_tap, &s->loaded);
    float own_weights[CORNERS];
    clamped_weights(own_weights, &l.s);
    const bool counts = exists & reaches_output(&l.s, own_weights);
    team_barrier();
    POST_OF(m->team.corners, OWN_LANE) = post_for(&l, s->layout, counts);
    POST_OF(m->weights, OWN_LANE) =
        (float4)(own_weights[0], own_weights[1], own_weights[2], own_weights[3]);
    team_barrier();
    UNROLLED (int lane = 0; lane < LANES; lane++)
        if (is_posted(first_tap, lane)) {
            const post corners = POST_OF(m->team.corners, lane);
            float4 weights = POST_OF(m->weights, lane);
            vec values[CORNERS], more = s->sum;
            load_clamped(values, s->image, s->layout, corners);
            UNROLLED (int k = 0; k < CORNERS; k++)
                more += ELEMENT(weights, k) * values[k];
            /* A selection, unlike a branch, lets the loads of a round go out together. */
            s->sum = corners.y & IS_MARKED ? more : s->sum;
        }
    FINISH(s->sum);
}

INLINE void begin_task(summing *s, local forward_memory *m, points all, const tile *t, int first,
                       int first_tap)
{
    s->own = own_task(all, t, first);
    s->loaded = load_own_point(&s->own, first_tap);
#if OWN_SOFTMAX
    s->own.normaliser = normaliser_of(&s->own, m->weights);
#endif
    s->sum = 0;
}

INLINE void store_sum(const summing *s, global char *output, int pitch)
{
    if (s->own.exists && OWN_LANE < WIDTH)
        store_vec(DTYPE, output, s->own.row * pitch + s->own.group * WIDTH + OWN_LANE, s->sum);
}

/* The output has `pitch` vectors per position. */
kernel GROUP_OF_TEAMS void tiled_forward(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                         cldf_image_strides layout, BUFFER(output), int pitch)
{
    local forward_memory m;
    const tile t = open_team_tile(&geometry, OPEN_TILING, get_group_id(0), 1, &m.team);
    summing s = {.image = own_vectors(OPEN(image), &layout, &t), .layout = &layout};
    FOR_PASSES (first, t) {
        begin_task(&s, &m, OPEN_POINTS, &t, first, 0);
        FOR_ROUNDS (first_tap)
            add_round(&s, &m, first_tap, first_tap + LANES, true);
        store_sum(&s, OPEN(output), pitch);
    }
}

#if SPLIT > 1
/* The same, with teams that take turns at the rounds. One that has no round repeats the first. */
kernel GROUP_OF_TEAMS void tiled_forward_split(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                               cldf_image_strides layout, BUFFER(output), int pitch)
{
    local forward_memory m;
    const tile t = open_team_tile(&geometry, OPEN_TILING, get_group_id(0), SPLIT, &m.team);
    summing s = {.image = own_vectors(OPEN(image), &layout, &t), .layout = &layout};
    const int own_first = (uint)get_local_id(0) / LANES % SPLIT * LANES;
    FOR_PASSES (first, t) {
        begin_task(&s, &m, OPEN_POINTS, &t, first, own_first < TAPS ? own_first : 0);
        ROLLED (int done = 0; done < TAPS; done += SPLIT * LANES) {
            const int tap = done + own_first;
            add_round(&s, &m, tap < TAPS ? tap : 0, tap + SPLIT * LANES, tap < TAPS);
        }
        UNROLLED (int distance = LANES; distance < SPLIT * LANES; distance *= 2)
            UNROLLED (int q = 0; q < VEC / 4; q++) {
                float4 *part = (float4 *)&s.sum + q;
                *part += from_partner(*part, 4, distance, m.weights);
            }
        s.own.exists &= own_first == 0;
        store_sum(&s, OPEN(output), pitch);
    }
}
#endif
