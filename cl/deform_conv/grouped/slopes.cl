/* The gradients of the offsets and the masks, for many small weight groups.
 *
 * One warp takes one block of the output's gradient. At each tap it multiplies that by the weights,
 * rounds the columns' gradient to the data's type, and takes its dot products with the corners.
 * Those go to `dots`, [bundle][tap][row] of one float for each corner. */
#include "deform_conv/grouped/samples.cl"
#include "sampling/slopes.cl"

typedef struct memory {
    block gradient[WARPS], columns[WARPS];
    footprints found[WARPS];
    uint model[MODEL_WORDS];
} memory;

INLINE int dots_at(const cldf_geometry *g, const cldf_bundles *bundles, int bundle, int tap,
                   int row)
{
    return (bundle * g->taps.value + tap) * bundles->rows + row;
}

/* A vector's middle words change places. As an A fragment it then has its first half in the upper
 * rows, and its second in the lower. */
INLINE void store_columns(local block *to, const block_sums *sums)
{
    const int word = QUAD_LANE * 5 / 2 % 4; /* 0, 2, 1, 3 */
    UNROLLED (int vector = 0; vector < BUNDLE_VECTORS; vector++) {
        const float4 sum = sums->of_vector[vector];
        ((local uint *)&VECTOR_IN(to, QUAD, vector))[word] = pack_pair(DTYPE, sum.x, sum.y);
        ((local uint *)&VECTOR_IN(to, QUAD + 8, vector))[word] = pack_pair(DTYPE, sum.z, sum.w);
    }
}

/* A quad takes a row's two halves in turn. Odd quads start with the second, in the other banks. */
INLINE int own_vector(int turn)
{
    return (QUAD + turn) % 2 * 4 + QUAD_LANE;
}

/* The dot products of a quad's row are on the diagonal of a matrix product, in this lane. */
#define HAS_DIAGONAL (QUAD_LANE == QUAD / 2)

/* Of row QUAD + 8 r. `which` is as for sample_block. */
INLINE float4 dot_corners(local const block *columns, global const char *image,
                          local const footprints *shared, int which, int r, local uint *model)
{
    corner_values corners[2];
    uint4 gradients[2];
    UNROLLED (int turn = 0; turn < 2; turn++) {
        corners[turn] = load_shared_corners(VECTORS(global const uint4, image) + own_vector(turn),
                                            shared, which * ROWS + QUAD + 8 * r);
        gradients[turn] = VECTOR_IN(columns, QUAD + 8 * r, own_vector(turn));
    }
    pin_loads();
    float4 dots;
    WARP_LOOP (int k = 0; k < CORNERS; k++) {
        float4 sums[2] = {0};
        WARP_LOOP (int i = 0; i < 4; i++) {
            const uint4 corner = corners[i / 2].at[k];
            sums[i % 2] =
                mma(DTYPE, gradients[i / 2], i % 2 ? corner.zw : corner.xy, sums[i % 2], model);
        }
        ELEMENT(dots, k) = QUAD % 2 ? sums[0].y + sums[1].w : sums[0].x + sums[1].z;
    }
    return dots;
}

/* image_layout and output_pitch count vectors. */
kernel WARPS_GROUP void grouped_dots(POINT_PARAMS, cldf_bundles bundles, CONST_BUFFER(image),
                                     cldf_image_strides image_layout, CONST_BUFFER(packed),
                                     CONST_BUFFER(grad_output), int output_pitch, BUFFER(dots))
{
    local memory m;
    tap_walk walk = start_walk(OPEN_POINTS, &bundles);
    UNROLLED (int i = 0; i < TEAM_ROWS; i++) {
        const int row = i * TEAMS + TEAM;
        const int flat =
            flat_index(&geometry, pixel_or_last(&geometry, &bundles, walk.first_row + row));
        VECTOR_IN(&m.gradient[WARP], row, TEAM_LANE) = VECTORS(
            global const uint4,
            OPEN(grad_output))[flat * output_pitch + walk.b.number * BUNDLE_VECTORS + TEAM_LANE];
    }
    ROLLED (int tap = 0; tap < geometry.taps.value; tap++) {
        tap_weights weights;
        load_tap_weights(&weights, OPEN(packed), &geometry, walk.b, tap);
        walk_to(tap, &walk, &m.found[WARP], OPEN_POINTS, &image_layout);
        block_sums sums = {0};
        multiply_block(&sums, &m.gradient[WARP], &weights, true, true, m.model);
        store_columns(&m.columns[WARP], &sums);
        meet_lanes();
        WARP_LOOP (int r = 0; r < 2; r++) {
            const float4 found =
                dot_corners(&m.columns[WARP], OPEN(image), &m.found[WARP], tap % 2, r, m.model);
            const int row = walk.first_row + QUAD + 8 * r;
            if (HAS_DIAGONAL && row < bundles.rows)
                VECTORS(global float4, OPEN(dots))
            [dots_at(&geometry, &bundles, walk.b.number, tap, row)] = found;
            meet_lanes();
        }
    }
}

/* One work-item stores the slopes of one sample. */
kernel void grouped_slopes(POINT_PARAMS, cldf_bundles bundles, CONST_BUFFER(dots), SLOPE_PARAMS)
{
    const sample_id id = sample_numbered(&geometry, get_global_id(0));
    if (id.row >= bundles.rows)
        return;
    const pixel p = pixel_of_row(&geometry, id.row);
    const located l = locate(OPEN_POINTS, p, id.group, id.tap);
    const int count = bundles.per_offset_group.value;
    float4 sum = 0;
#pragma unroll 8
    for (int bundle = id.group * count; bundle < (id.group + 1) * count; bundle++)
        sum += VECTORS(global const float4,
                       OPEN(dots))[dots_at(&geometry, &bundles, bundle, id.tap, id.row)];
    store_slopes(OPEN_SLOPES, &geometry, &l, p, id.group, id.tap, slopes(&l.s, &ELEMENT(sum, 0)));
}
