/* What the CPU's kernels for DCN and attention share. Work-groups hold one work-item, and all
 * images hold reals. It takes a *run* of rows one tap at a time. Whatever does not depend on the
 * channel is a loop over the run with no branches, which the compiler turns into vectors.
 *
 * WIDTH: the vectors of a group.  RUN: the rows of a run. */
#include "sampling/clamped.cl"

/* A short run repeats its last row. */
typedef struct run {
    int image, group, count;
    int out[RANK][RUN];
    index_t offset_at[RUN], mask_at[RUN];
} run;

INLINE pixel pixel_in_run(const run *r, int i)
{
    return (pixel){r->image, {r->out[0][i], r->out[1][i]}};
}

/* Rows count through the image in strips. */
INLINE void open_run(run *r, const cldf_geometry *g, int first, int end)
{
    r->count = min(end - first, RUN);
    ROLLED (int i = 0; i < RUN; i++) {
        const pixel p = pixel_of_row(g, r->image * g->rows.value + min(first + i, end - 1));
        r->out[0][i] = p.out[0];
        r->out[1][i] = p.out[1];
        r->offset_at[i] = point_at(g, &g->offset, p, r->group, 0);
        r->mask_at[i] = point_at(g, &g->mask, p, r->group, 0);
    }
}

/* Of a tensor with the output's shape, and `pitch` vectors per position. */
INLINE index_t line_in_run(const run *r, const cldf_geometry *g, int i, int pitch)
{
    return flat_index(g, pixel_in_run(r, i)) * (index_t)pitch + r->group * WIDTH;
}

/* The run's points of one tap. */
typedef struct run_points {
    site at;
    real_bits offset[RANK][RUN], mask[RUN];
} run_points;

INLINE void load_run(run_points *to, points all, const run *r, int tap)
{
    to->at = site_of(&all.g->anchor, tap);
    UNROLLED (int i = 0; i < RUN; i++) {
        points own = all;
        own.offsets += (long)r->offset_at[i] * BYTES_OF(OFFSET_TYPE);
        own.masks += (long)r->mask_at[i] * BYTES_OF(MASK_TYPE);
        const point loaded = load_point(own, (pixel){0}, 0, tap);
        to->offset[0][i] = loaded.offset[0];
        to->offset[1][i] = loaded.offset[1];
        to->mask[i] = loaded.mask;
    }
}

INLINE located locate_in_run(points all, const run *r, const run_points *from, int i)
{
    const pixel p = pixel_in_run(r, i);
    const point loaded = {
        {from->offset[0][i], from->offset[1][i]},
        from->mask[i],
        load_frame(&all.g->anchor, all.frames, flat_index(all.g, p), r->group, from->at)};
    return locate_at_site(all.g, p, from->at, loaded);
}

typedef struct run_corners {
    index_t at[CORNERS][RUN];
} run_corners;

INLINE void set_corners(run_corners *to, int i, const located *l, const cldf_image_strides *layout)
{
    const clamped corners = clamped_corners(l, layout);
    UNROLLED (int k = 0; k < CORNERS; k++)
        to->at[k][i] = CLAMPED_CORNER(0, corners, k);
}
