/* Takes a tile of the columns' gradient from local memory to dot products with the image, and to
 * atomic adds into the input's gradient. The image and the sums of its gradient share a layout.
 *
 * Each lane finds the samples of one row. Then eight lanes take a sample, so a warp reads and adds
 * to whole cache lines, and does four samples in a *round*. Only a warp's own lanes share data.
 *
 * SLAB_VECTORS: 8 or 16. */
#ifndef DEFORM_CONV_RING_SCATTERER_CL
#define DEFORM_CONV_RING_SCATTERER_CL

#include "deform_conv/ring/ring.cl"
#include "deform_conv/tiled/slab_slopes.cl"

#define SCATTERERS TILE_M
#define SCATTERER ((uint)get_local_id(0) % SCATTERERS)
/* In the model the other work-items keep them company, for the sake of its barriers. */
#define SCATTERS (PTX || get_local_id(0) < SCATTERERS)
#define MEMBER (SCATTERER % LINE_VECTORS)
#define ROW_VECTORS (TILE_N / VEC)
#define TILE_SLABS (ROW_VECTORS / SLAB_VECTORS)
#define SLAB_LINES (SLAB_VECTORS / LINE_VECTORS)
#define SCATTER_ROUNDS 8
#define ROUNDS_AHEAD (4 / SLAB_LINES) /* Whose corners are on their way. */

typedef struct scatter {
    points all;
    const cldf_conv_tiles *tiles;
    int rows;
    global const float4 *image;
    const cldf_image_strides *layout;
    global float4 *input_sums;
    bool wants_input, wants_dots;
    slope_results slopes;
    global char *slope_sums;
} scatter;

/* What a lane shares with the team that takes its sample, and what it gets back. */
typedef struct sample_entry {
    footprint given;
    float dots[CORNERS];
} sample_entry;

/* Consumers write four vectors of two rows at once, and these are the banks' two halves. */
INLINE int gradient_place(uint row, uint vector)
{
    return row * ROW_VECTORS + (vector ^ row % 2 * 4);
}

/* ---- A lane's own sample ---- */

typedef struct slab_place {
    int tap, group, vector; /* The vector counts within the offset group. */
} slab_place;

INLINE slab_place place_of_slab(const scatter *s, tile_place t, int slab)
{
    slab_place found;
    found.tap = peel(&slab, s->all.g->taps);
    found.group = t.group * s->tiles->group_vectors.value + slab * SLAB_VECTORS;
    found.vector = peel(&found.group, s->tiles->offset_vectors);
    return found;
}

INLINE int first_slab(tile_place t)
{
    return t.first_column / (SLAB_VECTORS * VEC);
}

/* Rows past the last load its offsets. */
INLINE pixel own_pixel(const scatter *s, tile_place t)
{
    return pixel_of_row(s->all.g, min(t.first_row + (int)SCATTERER, s->rows - 1));
}

INLINE point request_sample(const scatter *s, tile_place t, int slab)
{
    const slab_place at = place_of_slab(s, t, slab);
    return load_point(s->all, own_pixel(s, t), at.group, at.tap);
}

INLINE bool has_row(const scatter *s, tile_place t)
{
    return SCATTERS && t.first_row + (int)SCATTERER < s->rows;
}

INLINE located plan_sample(const scatter *s, tile_place t, int slab, point loaded,
                           local sample_entry *entries)
{
    const slab_place at = place_of_slab(s, t, slab);
    const pixel p = own_pixel(s, t);
    const located l = locate_point(s->all.g, p, at.tap, loaded);
    footprint f = footprint_of(&l, s->layout, p.image, at.group, at.vector);
    UNROLLED (int k = 0; k < CORNERS; k++)
        f.at[k] = has_row(s, t) ? f.at[k] : NOWHERE;
    if (SCATTERS)
        entries[SCATTERER].given = f;
    return l;
}

INLINE void finish_sample(const scatter *s, tile_place t, int slab, const located *l,
                          local const sample_entry *entries)
{
    if (!s->wants_dots || !has_row(s, t))
        return;
    const slab_place at = place_of_slab(s, t, slab);
    const sample_entry done = entries[SCATTERER];
    save_slopes(s->slopes, s->slope_sums, s->all.g, s->tiles, l, own_pixel(s, t),
                t.first_row + SCATTERER, at.group, at.tap, done.dots);
}

/* ---- The rounds ---- */

typedef struct slab_corners {
    float4 at[SLAB_LINES][CORNERS];
} slab_corners;

INLINE int row_of_round(int round)
{
    return SCATTERER / 32 * 32 + SCATTERER % 32 / LINE_VECTORS + 4 * round;
}

INLINE slab_corners load_round(const scatter *s, local const sample_entry *entries, int round)
{
    const int4 at = *(local const int4 *)entries[row_of_round(round)].given.at;
    const int places[CORNERS] = {at.x, at.y, at.z, at.w};
    slab_corners corners;
    UNROLLED (int k = 0; k < CORNERS; k++)
        UNROLLED (int line = 0; line < SLAB_LINES; line++)
            corners.at[line][k] = load_or_zero(s->image + MEMBER + line * LINE_VECTORS, places[k],
                                               s->wants_dots && places[k] != NOWHERE);
    return corners;
}

/* Each exchange halves what a lane still adds up. It ends with the sum for corner MEMBER / 2. */
INLINE float add_across_team(float4 dots, local uint *model)
{
    const bool far = MEMBER & 4, odd = MEMBER & 2;
    const float2 kept = far ? dots.hi : dots.lo, given = far ? dots.lo : dots.hi;
    const float first = kept.x + from_other_lane(given.x, 4, model);
    const float second = kept.y + from_other_lane(given.y, 4, model);
    const float one = (odd ? second : first) + from_other_lane(odd ? first : second, 2, model);
    return one + from_other_lane(one, 1, model);
}

/* Loads go ahead of the adds, behind which they would have to queue. */
INLINE void scatter_round(const scatter *s, local sample_entry *entries, local const float4 *tile,
                          int first_vector, int round, slab_corners *corners, local uint *model)
{
    local sample_entry *entry = entries + row_of_round(round);
    const footprint f = entry->given;
    float4 values[SLAB_LINES];
    float dots[CORNERS] = {0};
    UNROLLED (int line = 0; line < SLAB_LINES; line++) {
        const float4 value = values[line] =
            tile[gradient_place(row_of_round(0), MEMBER) + 4 * round * ROW_VECTORS + first_vector +
                 line * LINE_VECTORS];
        UNROLLED (int k = 0; k < CORNERS; k++) {
            const float4 corner = corners->at[line][k] - (k > 0 ? corners->at[line][0] : 0);
            dots[k] = fma(corner.x, value.x, fma(corner.y, value.y, dots[k]));
            dots[k] = fma(corner.z, value.z, fma(corner.w, value.w, dots[k]));
        }
    }
    const float dot = add_across_team((float4)(dots[0], dots[1], dots[2], dots[3]), model);
    if (SCATTERS && MEMBER % 2 == 0)
        entry->dots[MEMBER / 2] = dot;
    pin_loads();
    if (round + ROUNDS_AHEAD < SCATTER_ROUNDS)
        *corners = load_round(s, entries, round + ROUNDS_AHEAD);
    pin_loads();
    UNROLLED (int k = 0; k < CORNERS; k++)
        if (SCATTERS && s->wants_input && f.at[k] != NOWHERE)
            UNROLLED (int line = 0; line < SLAB_LINES; line++)
                atomic_add_quad(s->input_sums + MEMBER + f.at[k], line * LINE_VECTORS,
                                f.weight[k] * values[line], true);
}

#endif
