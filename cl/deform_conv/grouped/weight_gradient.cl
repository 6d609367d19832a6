/* The weights' gradient of many small weight groups.
 *
 * One warp keeps one tap of one bundle, and goes through the rows of one split. The warps of a
 * work-group have different taps, and read nearly the same pixels at nearly the same time. */
#include "deform_conv/grouped/samples.cl"

typedef struct memory {
    block samples[WARPS], gradient[WARPS];
    footprints found[WARPS];
    int gradient_rows[WARPS][2 * ROWS]; /* Where each starts, or NOWHERE. */
    uint model[MODEL_WORDS];
} memory;

typedef struct weight_sums {
    float4 of_pair[BUNDLE_VECTORS / 2][PAIR_RESULTS];
} weight_sums;

INLINE void add_block(weight_sums *sums, local const block *samples, local const block *gradient,
                      local uint *model)
{
    WARP_LOOP (int outputs = 0; outputs < BUNDLE_VECTORS; outputs += PAIR_RESULTS) {
        uint4 a[PAIR_RESULTS / 2], b[PAIR_RESULTS / 2];
        WARP_LOOP (int i = 0; i < PAIR_RESULTS / 2; i++) {
            const int pair = outputs / 2 + i;
            a[i] = load_matrices(
                &VECTOR_IN(samples, LANE % 8 + LANE / 16 * 8, 2 * pair + LANE / 8 % 2), true,
                model);
            b[i] = load_matrices(matrix_line(gradient, pair), true, model);
        }
        WARP_LOOP (int n = 0; n < PAIR_RESULTS * PAIR_RESULTS / 2; n++) {
            const int i = n / PAIR_RESULTS, vector = n % PAIR_RESULTS;
            float4 *sum = &sums->of_pair[outputs / 2 + i][vector];
            *sum = mma(DTYPE, a[i], vector % 2 ? b[vector / 2].zw : b[vector / 2].xy, *sum, model);
        }
    }
}

/* `to` is the bundle's first output in the tap's first term, and terms are `pitch` apart. Products
 * of different weight groups are dropped. */
INLINE void store_sums(global float *to, int pitch, const weight_sums *sums, bool add)
{
    UNROLLED (int vector = 0; vector < BUNDLE_VECTORS; vector++)
        UNROLLED (int i = 0; i < PAIR_RESULTS; i++) {
            const int channel = vector * VEC + QUAD;
            const int output = (first_result(vector / 2) + i) * VEC + 2 * QUAD_LANE;
            const float4 both = sums->of_pair[vector / 2][i];
            global float2 *pair = VECTORS(global float2, to + channel % WIDTH * pitch + output);
            if (channel / WIDTH == output / WIDTH)
                *pair = (vector % 2 ? both.zw : both.xy) + (add ? *pair : 0);
        }
}

/* Work-groups are numbered by split, set of taps and then bundle. The splits start at first_row,
 * and have a multiple of 32 rows each. partials are [split][tap][channel of a weight
 * group][output]. image_layout and output_pitch count vectors. */
kernel WARPS_GROUP void
grouped_weight_gradient(POINT_PARAMS, cldf_bundles bundles, cldf_divisor tap_sets, int first_row,
                        int split_rows, CONST_BUFFER(image), cldf_image_strides image_layout,
                        CONST_BUFFER(grad_output), int output_pitch, BUFFER(partials), int add)
{
    local memory m;
    int split = get_group_id(0);
    const bundle b = bundle_numbered(&bundles, peel(&split, bundles.all));
    const int own_tap = peel(&split, tap_sets) * WARPS + WARP;
    const int tap = min(own_tap, geometry.taps.value - 1), first = first_row + split * split_rows;
    const int end = any_lane(own_tap == tap) ? min(first + split_rows, bundles.rows) : 0;
    global const uint4 *gradient =
        VECTORS(global const uint4, OPEN(grad_output)) + b.number * BUNDLE_VECTORS + TEAM_LANE;

    weight_sums sums = {0};
    pixel p = pixel_or_last(&geometry, &bundles, first + LANE);
    point next = load_point(OPEN_POINTS, p, b.offset_group, tap);
    ROLLED (int row = first; row < end; row += ROWS) {
        const int which = row / ROWS % 2;
        /* Rows past the last have a gradient of 0. If their sample is infinite, so is the last
         * one's, and the same sums are not finite either way. */
        if (which == 0) {
            share_footprint(&m.found[WARP], &geometry, &image_layout, b, p, tap, next);
            m.gradient_rows[WARP][LANE] =
                row + LANE < end ? flat_index(&geometry, p) * output_pitch : NOWHERE;
            p = pixel_or_last(&geometry, &bundles, row + 2 * ROWS + LANE);
            next = load_point(OPEN_POINTS, p, b.offset_group, tap);
        }
        meet_lanes();
        UNROLLED (int i = 0; i < TEAM_ROWS; i++) {
            const int at = m.gradient_rows[WARP][which * ROWS + i * TEAMS + TEAM];
            copy_vector(&VECTOR_IN(&m.gradient[WARP], i * TEAMS + TEAM, TEAM_LANE),
                        gradient + (at != NOWHERE ? at : 0), at != NOWHERE);
        }
        sample_block(&m.samples[WARP], OPEN(image), &m.found[WARP], which);
        finish_copies();
        meet_lanes();
        add_block(&sums, &m.samples[WARP], &m.gradient[WARP], m.model);
    }

    const int pitch = bundles.all.value * CLDF_BUNDLE_CHANNELS;
    if (own_tap == tap)
        store_sums((global float *)OPEN(partials) +
                       (split * geometry.taps.value + tap) * WIDTH * pitch +
                       b.number * CLDF_BUNDLE_CHANNELS,
                   pitch, &sums, add);
}
