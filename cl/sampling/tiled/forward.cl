/* The forward pass of DCN and attention. A team sums the samples of one row and group at a time. */
#include "sampling/tiled/team.cl"

/* Those of corners outside the image are 0, or NaN if the position is. */
INLINE float4 clamped_weights(const sample *s)
{
    float2 along[2];
    UNROLLED (int a = 0; a < 2; a++) {
        const float zero = zero_or_nan(s->fraction[a]);
        along[a].x = (uint)s->cell[a] < (uint)s->size[a] ? 1 - s->fraction[a] : zero;
        along[a].y = (uint)s->cell[a] + 1 < (uint)s->size[a] ? s->fraction[a] : zero;
    }
    along[0] *= s->mask;
    return (float4)(along[0].x * along[1], along[0].y * along[1]);
}

INLINE vec sum_over_teams(vec sum, local float4 *exchange)
{
    UNROLLED (int distance = LANES; distance < ROUND; distance *= 2) {
#if VEC == 8
        sum.lo += from_partner(sum.lo, distance, exchange);
        sum.hi += from_partner(sum.hi, distance, exchange);
#else
        sum += from_partner(sum, distance, exchange);
#endif
    }
    return sum;
}

/* The output has `pitch` vectors per position. */
kernel TILED_GROUP void tiled_forward(POINT_PARAMS, cldf_row_tiles tiles, CONST_BUFFER(image),
                                      cldf_image_strides layout, BUFFER(output), int pitch)
{
    local int rows[TILE_ROWS];
    local int4 posted_corners[POSTS]; /* And last, whether the sample counts. */
    local float4 posted_weights[POSTS], exchange[SPLIT > 1 ? EXCHANGE_SIZE : 1];
    const tile t = open_tile(&geometry, &tiles, rows);
    global const stored_vec *image = VECTORS(global const stored_vec, OPEN(image)) + OWN_VECTOR;
    KEEP(image);

    ROLLED (int first = 0; tasks_remain(&t, &tiles, first); first += GROUP / ROUND) {
        const task own = own_task(&geometry, &t, &tiles, first);
        point loaded = load_point(OPEN_POINTS, own.p, own.group, min(own_tap(0), TAPS - 1));
        vec sum = 0;
        ROLLED (int first_tap = 0; first_tap < TAPS; first_tap += ROUND) {
            const located l = locate_and_advance(OPEN_POINTS, &own, first_tap, &loaded);
            const float4 own_weights = clamped_weights(&l.s);
            const bool counts = (TAPS % ROUND == 0 || own_tap(first_tap) < TAPS) &
                                (touches_image(&l.s) | (own_weights.x != own_weights.x));
            team_barrier();
            posted_corners[post_of(OWN_LANE)] = (int4)(clamped_corners(&l, &layout, &own), counts);
            posted_weights[post_of(OWN_LANE)] = own_weights;
            team_barrier();
            UNROLLED (int lane = 0; lane < LANES; lane++)
                if (is_posted(first_tap, lane)) {
                    const int4 corners = posted_corners[post_of(lane)];
                    float4 weights = posted_weights[post_of(lane)];
                    vec values[CORNERS], more = sum;
                    load_clamped(values, image, corners);
                    UNROLLED (int k = 0; k < CORNERS; k++)
                        more += ELEMENT(weights, k) * values[k];
                    /* A selection, unlike a branch, lets the loads of a round go out together. */
                    sum = corners.w ? more : sum;
                }
        }
        sum = sum_over_teams(sum, exchange);
        if (own.exists && own_tap(0) < WIDTH)
            store_vec(DTYPE, OPEN(output), own.row * pitch + own.group * WIDTH + OWN_LANE, sum);
    }
}
