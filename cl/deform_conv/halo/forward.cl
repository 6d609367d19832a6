/* The forward pass for 16-bit data in two dimensions, with few outputs per weight group.
 *
 * A work-group takes one tile of one weight group, a stack at a time. Lanes interpolate their
 * shares from the patch straight into A fragments, so the samples never pass through memory. */
#include "common/epilogue.cl"
#include "deform_conv/halo/patch.cl"

#define OUTPUT_PAIRS (4 * OUTPUT_BLOCKS) /* Of one lane. */

typedef struct memory {
    uint4 patch[PATCH_VECTORS];
    float4 surveys[SURVEY_SLOTS];
    uint model[MODEL_WORDS];
} memory;
STATIC_ASSERT(sizeof(memory) <= LOCAL_BYTES, the_host_knows_the_size);

/* A lane's vector of a sample, times its mask and rounded to the data's type. */
INLINE uint4 sample_patch(patched_image image, const cldf_halo_tiles *tiles, const patch *p,
                          const located *l, share own)
{
    const cell c = cell_in_patch(tiles, p, &l->s, own.slab);
    const corner_values corners = load_turns(image, p, l, c, pixels_by_turn(tiles, c), own);
    const float4 weights = by_turn(corner_weights(&l->s, l->s.mask), c);
    const footprint turns = {.weight = {weights.x, weights.y, weights.z, weights.w}};
    return pack(blend(&corners, &turns));
}

/* width is the number of outputs per weight group. layout counts elements. */
INLINE void store_row(epilogue e, const cldf_image_strides *layout, bool whole_vectors, int width,
                      pixel p, int group, int vector, vec sums)
{
    const int at = level_origin(layout, p.image, group, 0) + p.out[0] * (int)layout->axis[1] +
                   p.out[1] * (int)layout->axis[2];
    if (whole_vectors) {
        store_outputs(e, at / VEC + vector, sums);
        return;
    }
    UNROLLED (int i = 0; i < VEC; i++)
        if (vector * VEC + i < width)
            store_output(e, at + (vector * VEC + i) * (int)layout->channel, ELEMENT(sums, i));
}

/* Work-groups are numbered by tile, then weight group. image_layout counts vectors. */
kernel WARPS_GROUP void halo_forward(POINT_PARAMS, cldf_halo_tiles tiles, cldf_halo_stacks stacks,
                                     CONST_BUFFER(image), cldf_image_strides image_layout,
                                     CONST_BUFFER(packed), EPILOGUE_PARAMS,
                                     cldf_image_strides output_layout, int width, int whole_vectors)
{
    local memory m;
    const patched_image image = {m.patch, VECTORS(global const uint4, OPEN(image)), &image_layout};
    int tile = get_group_id(0);
    const int group = peel(&tile, stacks.groups);
    const pixel first = tile_numbered(&tiles, tile);
    const own_rows rows = find_own_rows(OPEN_POINTS, &tiles, first);

    float4 sums[OUTPUT_PAIRS] = {0};
    ROLLED (int in_group = 0; in_group < stacks.stacks.value; in_group++) {
        const stack channels = stack_numbered(&stacks, group * stacks.stacks.value + in_group);
        const float2 surveyed = survey_sample(OPEN_POINTS, &tiles, first, channels);
        const float4 survey = share_survey((float4)(surveyed, 0, 0), m.surveys, m.model);
        const patch p = patch_of(&tiles, first, survey.xy, channels);
        start_loading_patch(image, &tiles, &p);
        step_points next = load_step(&geometry, &rows, channels, 0);
        finish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);

        ROLLED (int step = 0; step < (rows.in_use ? stacks.steps : 0); step++) {
            const step_points now = next;
            global const uint4 *fragments =
                step_fragments(OPEN(packed), &stacks, channels, step) + LANE;
            uint4 weights[OUTPUT_PAIRS];
            UNROLLED (int pair = 0; pair < OUTPUT_PAIRS; pair++)
                weights[pair] = load_now(fragments + pair * 32);
            located l[OWN_ROWS];
            UNROLLED (int r = 0; r < OWN_ROWS; r++)
                l[r] = locate_point(&geometry, rows.at[r].p, now.own.tap, now.of_row[r]);
            next = load_step(&geometry, &rows, channels, min(step + 1, stacks.steps - 1));
            uint4 samples[OWN_ROWS];
            UNROLLED (int r = 0; r < OWN_ROWS; r++)
                samples[r] = sample_patch(image, &tiles, &p, &l[r], now.own);
            WARP_LOOP (int pair = 0; pair < OUTPUT_PAIRS; pair++)
                sums[pair] =
                    multiply_vectors(samples[0], samples[1], weights[pair], sums[pair], m.model);
        }
    }

    UNROLLED (int block = 0; block < OUTPUT_BLOCKS; block++) {
        const int vector = 4 * block + QUAD_LANE;
        const vec biases = load_biases(OPEN_EPILOGUE, width, group, vector);
        UNROLLED (int r = 0; r < OWN_ROWS; r++) {
            vec addends = biases;
#if RESIDUAL
            addends += load_residuals(
                OPEN_EPILOGUE, output_origin(&residual_layout, rows.at[r].p, group), width, vector);
#endif
            if (rows.at[r].exists && vector < stacks.output_vectors)
                store_row(OPEN_EPILOGUE, &output_layout, whole_vectors, width, rows.at[r].p, group,
                          vector,
                          activate(OPEN_EPILOGUE, vector_of_sums(&sums[4 * block], r) + addends));
        }
    }
}
