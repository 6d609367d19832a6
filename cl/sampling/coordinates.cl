/* The gradients of offsets and masks.
 *
 * GROUP: the work-group size.  TEAMS: 1 if several work-items share a sample. */
#include "sampling/slopes.cl"
#include "sampling/source.cl"

/* A team of 2^team_shift work-items takes one sample, and each member every so many of its
 * vectors. A work-group takes `steps` runs of samples in turn, which share pixels in the cache. */
kernel GROUP_OF(GROUP) void coordinates(POINT_PARAMS, SOURCE_PARAMS, CONST_BUFFER(image),
                                        cldf_image_strides layout, SLOPE_PARAMS, cldf_rows rows,
                                        int team_shift, int steps)
{
#if TEAMS
    local real4 shares[2][GROUP];
#endif
    const int id = get_local_id(0), team_size = 1 << team_shift, member = id & (team_size - 1);
    for (int step = 0; step < steps; step++) {
        const int run = get_group_id(0) * steps + step;
        sample_id s = sample_numbered(&geometry, run * (GROUP >> team_shift) + (id >> team_shift));
        const bool live = s.row < rows.count;
        s.row = min(s.row, rows.count - 1);
        const pixel p = pixel_of_row(&geometry, rows.first + s.row);
        const located l = locate(OPEN_POINTS, p, s.group, s.tap);
        const footprint f = footprint_of(&l, &layout, p.image, s.group, 0);
        const int key = key_of(&geometry, p, s, keys_per_row);

        real dots[CORNERS] = {0};
#pragma unroll 2
        for (int vector = member; vector < width; vector += team_size) {
            const index_t skip = vector * (VEC > 1 ? 1 : (index_t)layout.channel);
            const corner_values corners =
                load_corners(VECTORS(global const stored_vec, OPEN(image)) + skip, &f);
            const vec gradient = load_source(OPEN_SOURCE, key, s.group, vector);
            UNROLLED (int k = 0; k < CORNERS; k++) {
                const vec value = unpack(corners.at[k]);
                dots[k] = add_dot(dots[k], gradient,
                                  RELATIVE && k > 0 ? value - unpack(corners.at[0]) : value);
            }
        }
        real4 sum = slopes(&l.s, dots);
#if TEAMS
        /* Two sets of shares in turn need only one barrier per step. */
        shares[step & 1][id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member == 0)
            for (int other = 1; other < team_size; other++)
                sum += shares[step & 1][id + other];
#endif
        if (live && member == 0)
            store_slopes(OPEN_SLOPES, &geometry, &l, p, s.group, s.tap, sum);
    }
}
