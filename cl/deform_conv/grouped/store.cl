/* Stores a block's sums in a tensor of any strides, through the epilogue. */
#ifndef DEFORM_CONV_GROUPED_STORE_CL
#define DEFORM_CONV_GROUPED_STORE_CL

#include "common/epilogue.cl"
#include "deform_conv/grouped/block.cl"

/* layout counts elements, and has one group. With `pairs`, each even channel starts a word. */
INLINE void store_block(epilogue e, const cldf_image_strides *layout, bool pairs,
                        const cldf_geometry *g, const cldf_bundles *bundles, bundle b,
                        int first_row, const block_sums *sums)
{
    UNROLLED (int r = 0; r < 2; r++) {
        const int row = first_row + QUAD + 8 * r;
        if (row >= bundles->rows)
            return;
        const pixel p = pixel_of_row(g, row);
        const int origin = output_origin(layout, p, 0);
        UNROLLED (int first = 0; first < BUNDLE_VECTORS; first += 4) {
#define CHANNEL(i)                                                                                 \
    (b.number * CLDF_BUNDLE_CHANNELS + (first + (i) / 2) * VEC + 2 * QUAD_LANE + (i) % 2)
            vec values = vector_of_sums(&sums->of_vector[first], r);
            UNROLLED (int i = 0; i < VEC; i++) {
                ELEMENT(values, i) += load_bias(e, CHANNEL(i));
#if RESIDUAL
                ELEMENT(values, i) +=
                    load_residual(e, output_origin(&e.residual_layout, p, 0), CHANNEL(i));
#endif
            }
            values = activate(e, values);
            if (pairs)
                UNROLLED (int i = 0; i < VEC; i += 2)
                    store_output_pair(e, origin + CHANNEL(i), ELEMENT(values, i),
                                      ELEMENT(values, i + 1));
            else
                UNROLLED (int i = 0; i < VEC; i++)
                    store_output(e, origin + CHANNEL(i) * (int)layout->channel, ELEMENT(values, i));
        }
    }
}

#endif
