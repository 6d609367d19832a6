/* The weights as multiply_block reads them. */
#include "deform_conv/grouped/fragments.cl"
#include "deform_conv/weight_place.cl"

/* One work-item writes one vector of [bundle][tap][vector][lane]. The matrices take channels to
 * outputs, or with `transpose` outputs to channels. */
kernel void grouped_pack(CONST_BUFFER(weights), cldf_weight_layout w, int transpose, BUFFER(packed))
{
    const int id = get_global_id(0), lane = id % 32;
    int bundle = id / (32 * WEIGHT_VECTORS);
    const int tap = peel(&bundle, w.taps);
    if (bundle * CLDF_BUNDLE_CHANNELS >= w.groups * WIDTH)
        return;
    vec values;
    UNROLLED (int i = 0; i < VEC; i++) {
        const int word = id / 32 % WEIGHT_VECTORS * 4 + i / 2, vector = word / GROUP_VECTORS;
        const int to = vector * VEC + lane / 4;
        const int from =
            (vector - vector % GROUP_VECTORS + word % GROUP_VECTORS) * VEC + lane % 4 * 2 + i % 2;
        place found =
            find_weight(&w, (bundle * CLDF_BUNDLE_CHANNELS + to) / WIDTH,
                        (transpose ? from : to) % WIDTH, (transpose ? to : from) % WIDTH, tap);
        found.exists &= from / WIDTH == to / WIDTH;
        ELEMENT(values, i) = load_weight(OPEN(weights), found);
    }
    store_vec(DTYPE, OPEN(packed), id, values);
}
