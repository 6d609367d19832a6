/* The forward pass of many small weight groups. One warp computes one block of the output. */
#include "deform_conv/grouped/samples.cl"
#include "deform_conv/grouped/store.cl"

typedef struct memory {
    block samples[WARPS];
    footprints found[WARPS];
    uint model[MODEL_WORDS];
} memory;

/* image_layout counts vectors. */
kernel WARPS_GROUP void grouped_forward(POINT_PARAMS, cldf_bundles bundles, CONST_BUFFER(image),
                                        cldf_image_strides image_layout, CONST_BUFFER(packed),
                                        EPILOGUE_PARAMS, cldf_image_strides output_layout,
                                        int pairs)
{
    local memory m;
    tap_walk walk = start_walk(OPEN_POINTS, &bundles);
    block_sums sums = {0};
    ROLLED (int tap = 0; tap < geometry.taps.value; tap++) {
        walk_to(tap, &walk, &m.found[WARP], OPEN_POINTS, &image_layout);
        sample_block(&m.samples[WARP], OPEN(image), &m.found[WARP], tap % 2);
        tap_weights weights;
        load_tap_weights(&weights, OPEN(packed), &geometry, walk.b, tap);
        meet_lanes();
        multiply_block(&sums, &m.samples[WARP], &weights, true, true, m.model);
    }
    store_block(OPEN_EPILOGUE, &output_layout, pairs, &geometry, &bundles, walk.b, walk.first_row,
                &sums);
}
