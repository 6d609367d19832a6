/* The gradients of offsets and masks. Each lane multiplies its vector of the output's gradient with
 * the corners of all of a round's samples, and then collects the products of its own sample. */
#include "sampling/slopes.cl"
#include "sampling/tiled/team.cl"

/* Each lane has a part of every sample's products. It gets the whole of sample OWN_LANE's, by
 * giving its partner half of the samples at each step. */
INLINE float4 collect_products(float4 parts[LANES], local float4 *exchange)
{
    UNROLLED (int distance = 1; distance < LANES; distance *= 2)
        UNROLLED (int low = 0; low < LANES; low += 2 * distance) {
            const bool keeps_high = OWN_LANE & distance;
            const float4 a = parts[low], b = parts[low + distance];
            parts[low] =
                (keeps_high ? b : a) + from_partner(keeps_high ? a : b, distance, exchange);
        }
    return parts[0];
}

/* From products with clamped corners to those that slopes() takes, where a corner outside is 0. */
INLINE void drop_outside(float dots[CORNERS], const sample *s, float4 clamped)
{
    const bool near_inside = corner_is_inside(s, 0);
    UNROLLED (int k = 0; k < CORNERS; k++) {
        const bool inside = corner_is_inside(s, k);
        dots[k] = inside ? ELEMENT(clamped, k) : 0;
        if (RELATIVE && inside != near_inside)
            dots[k] += inside ? clamped.x : -clamped.x;
    }
}

/* The output's gradient has `pitch` vectors per position. */
kernel TILED_GROUP void tiled_slopes(POINT_PARAMS, cldf_row_tiles tiles, CONST_BUFFER(image),
                                     cldf_image_strides layout, CONST_BUFFER(grad_output),
                                     int pitch, SLOPE_PARAMS)
{
    local int rows[TILE_ROWS];
    local int4 posted_corners[POSTS];
    local float4 exchange[EXCHANGE_SIZE];
    const tile t = open_tile(&geometry, &tiles, rows);
    global const stored_vec *image = VECTORS(global const stored_vec, OPEN(image)) + OWN_VECTOR;
    KEEP(image);

    ROLLED (int first = 0; tasks_remain(&t, &tiles, first); first += GROUP / ROUND) {
        const task own = own_task(&geometry, &t, &tiles, first);
        point loaded = load_point(OPEN_POINTS, own.p, own.group, min(own_tap(0), TAPS - 1));
        const vec gradient =
            load_vec(DTYPE, OPEN(grad_output), own.row * pitch + own.group * WIDTH + OWN_VECTOR);
        ROLLED (int first_tap = 0; first_tap < TAPS; first_tap += ROUND) {
            const located l = locate_and_advance(OPEN_POINTS, &own, first_tap, &loaded);
            team_barrier();
            posted_corners[post_of(OWN_LANE)] = (int4)(clamped_corners(&l, &layout, &own), 0);
            team_barrier();
            float4 parts[LANES];
            UNROLLED (int lane = 0; lane < LANES; lane++) {
                parts[lane] = 0;
                if (is_posted(first_tap, lane) && (WIDTH == LANES || OWN_LANE < WIDTH)) {
                    vec values[CORNERS];
                    load_clamped(values, image, posted_corners[post_of(lane)]);
                    UNROLLED (int k = 0; k < CORNERS; k++)
                        ELEMENT(parts[lane], k) = add_dot(
                            0, gradient, RELATIVE && k > 0 ? values[k] - values[0] : values[k]);
                }
            }
            float dots[CORNERS];
            drop_outside(dots, &l.s, collect_products(parts, exchange));
            if (own.exists && (TAPS % ROUND == 0 || own_tap(first_tap) < TAPS))
                store_slopes(OPEN_SLOPES, &geometry, &l, own.p, own.group, own_tap(first_tap),
                             slopes(&l.s, dots));
        }
    }
}
