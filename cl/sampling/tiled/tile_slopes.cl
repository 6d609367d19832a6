/* The gradients of offsets and masks. Each lane multiplies its vector of the output's gradient with
 * the corners of all of a round's samples, and then collects the products of its own sample. */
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
                (keeps_high ? b : a) + from_partner(keeps_high ? a : b, 4, distance, exchange);
        }
    return parts[0];
}

typedef struct slope_memory {
    team_memory team;
    float4 exchange[EXCHANGE_SIZE];
} slope_memory;

/* The output's gradient has `pitch` vectors per position. */
typedef struct slope_job {
    points all;
    global const char *image;
    const cldf_image_strides *layout;
    global const char *grad_output;
    int pitch;
    slope_results results;
    /* Vectors that are set to 0 on the way, `cleared` of them for each image. */
    global float4 *sums;
    int cleared;
} slope_job;

/* The stores are spread over the tasks, so that memory takes them while the teams compute. */
INLINE void clear_own_sums(const slope_job *job, const task *own)
{
    const cldf_geometry *g = job->all.g;
    const int per_row = g->groups.value * LANES;
    const int row = own->row - own->p.image * g->rows.value;
    global float4 *sums = job->sums + own->p.image * job->cleared;
    ROLLED (int i = row * per_row + own->group * LANES + own_tap(0); i < job->cleared;
            i += g->rows.value * per_row)
        sums[i] = 0;
}

/* These start at this lane's first tap. */
INLINE slope_results own_results(slope_results to, const task *own)
{
    to.offsets += own_bytes(own->from.g, to.offset_layout, GRAD_OFFSET_TYPE, own);
    to.masks += own_bytes(own->from.g, to.mask_layout, GRAD_MASK_TYPE, own);
    KEEP(to.offsets);
    KEEP(to.masks);
    return to;
}

INLINE void store_own_slopes(slope_results to, const cldf_geometry *g, const located *l,
                             int first_tap, float4 sum)
{
    to.offsets += (long)to_round(g, to.offset_layout, 2, first_tap) * BYTES_OF(GRAD_OFFSET_TYPE);
    to.masks += (long)to_round(g, to.mask_layout, 1, first_tap) * BYTES_OF(GRAD_MASK_TYPE);
    store_slopes(to, g, l, (pixel){0}, 0, 0, sum);
}

INLINE void tile_slopes(const slope_job *job, tiling from, int number, local slope_memory *m)
{
    const cldf_geometry *g = job->all.g;
    const tile t = open_team_tile(g, from, number, 1, &m->team);
    global const stored_vec *image = own_vectors(job->image, job->layout, &t);

    FOR_PASSES (first, t) {
        const task own = own_task(job->all, &t, first);
        point loaded = load_own_point(&own, 0);
        const vec gradient = load_vec(DTYPE, job->grad_output,
                                      own.row * job->pitch + own.group * WIDTH + OWN_VECTOR);
        const slope_results to = own_results(job->results, &own);
        if (own.exists)
            clear_own_sums(job, &own);
        FOR_ROUNDS (first_tap) {
            const located l =
                locate_and_advance(&m->team, &own, first_tap, first_tap + LANES, &loaded);
            POST_OF(m->team.corners, OWN_LANE) = post_for(&l, job->layout, false);
            team_barrier();
            float4 parts[LANES];
            UNROLLED (int lane = 0; lane < LANES; lane++) {
                parts[lane] = 0;
                if (is_posted(first_tap, lane) && (WIDTH == LANES || OWN_LANE < WIDTH)) {
                    vec values[CORNERS];
                    load_clamped(values, image, job->layout, POST_OF(m->team.corners, lane));
                    UNROLLED (int k = 0; k < CORNERS; k++)
                        ELEMENT(parts[lane], k) = add_dot(
                            0, gradient, RELATIVE && k > 0 ? values[k] - values[0] : values[k]);
                }
            }
            const float4 products = collect_products(parts, m->exchange);
            if (own.exists && has_own_tap(first_tap))
                store_own_slopes(to, g, &l, first_tap,
                                 clamped_slopes(&l.s, (const float *)&products));
            /* Here, and not before the next post: PoCL needs the branch above to end at one
             * barrier. */
            team_barrier();
        }
    }
}
