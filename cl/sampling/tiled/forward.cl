/* The forward pass of DCN and attention. A team sums the samples of one row and group at a time. */
#include "sampling/tiled/team.cl"

INLINE vec sum_over_teams(vec sum, local float4 *exchange)
{
    ROLLED (int distance = LANES; distance < ROUND; distance *= 2)
        UNROLLED (int q = 0; q < VEC / 4; q++) {
            float4 *part = (float4 *)&sum + q;
            *part += from_partner(*part, 4, distance, exchange);
        }
    return sum;
}

#if OWN_SOFTMAX
INLINE float own_logit(const task *own, int first_tap)
{
    return decode(MASK_TYPE, load_own_point(own, first_tap).mask);
}

/* As anchors/frames.cl has it. The teams hold all the logits of their row and group. */
INLINE float2 normaliser_of(const task *own, local float4 *exchange)
{
    float largest = -INFINITY, sum = 0;
    FOR_ROUNDS (first_tap)
        largest = fmax(largest, own_logit(own, first_tap));
    UNROLLED (int distance = 1; distance < ROUND; distance *= 2)
        largest = fmax(largest, from_partner(largest, 1, distance, exchange).x);
    FOR_ROUNDS (first_tap) {
        const float power = softmax_weight(own_logit(own, first_tap), (float2)(largest, 1));
        sum += has_own_tap(first_tap) ? power : 0;
    }
    UNROLLED (int distance = 1; distance < ROUND; distance *= 2)
        sum += from_partner(sum, 1, distance, exchange).x;
    return (float2)(largest, 1 / sum);
}
#endif

/* The output has `pitch` vectors per position. */
kernel TILED_GROUP void tiled_forward(POINT_PARAMS, TILE_PARAMS, CONST_BUFFER(image),
                                      cldf_image_strides layout, BUFFER(output), int pitch)
{
    local struct {
        team_memory team; /* A post ends with whether its sample counts. */
        float4 weights[POSTS], exchange[SPLIT > 1 || OWN_SOFTMAX ? EXCHANGE_SIZE : 1];
    } m;
    const tile t = open_team_tile(&geometry, OPEN_TILING, get_group_id(0), &m.team);
    global const stored_vec *image = own_vectors(OPEN(image), &layout, &t);

    FOR_PASSES (first, t) {
        task own = own_task(OPEN_POINTS, &t, first);
        point loaded = load_own_point(&own, 0);
#if OWN_SOFTMAX
        own.normaliser = normaliser_of(&own, m.exchange);
#endif
        vec sum = 0;
        FOR_ROUNDS (first_tap) {
            const located l = locate_and_advance(&m.team, &own, first_tap, &loaded);
            float own_weights[CORNERS];
            clamped_weights(own_weights, &l.s);
            const bool counts =
                (SPLIT == 1 || has_own_tap(first_tap)) & reaches_output(&l.s, own_weights);
            team_barrier();
            m.team.corners[post_of(OWN_LANE)] = post_for(&l, &layout, counts);
            m.weights[post_of(OWN_LANE)] =
                (float4)(own_weights[0], own_weights[1], own_weights[2], own_weights[3]);
            team_barrier();
            UNROLLED (int lane = 0; lane < LANES; lane++)
                if (is_posted(first_tap, lane)) {
                    const int4 corners = m.team.corners[post_of(lane)];
                    float4 weights = m.weights[post_of(lane)];
                    vec values[CORNERS], more = sum;
                    load_clamped(values, image, corners);
                    UNROLLED (int k = 0; k < CORNERS; k++)
                        more += ELEMENT(weights, k) * values[k];
                    /* A selection, unlike a branch, lets the loads of a round go out together. */
                    sum = corners.w ? more : sum;
                }
            FINISH(sum);
        }
        sum = sum_over_teams(sum, m.exchange);
        if (own.exists && own_tap(0) < WIDTH)
            store_vec(DTYPE, OPEN(output), own.row * pitch + own.group * WIDTH + OWN_LANE, sum);
    }
}
