/* The weights as halo_forward reads them.
 *
 * OUTPUT_BLOCKS: blocks of 32 outputs per weight group. */
#include "common/vector.cl"
#include "deform_conv/weight_place.cl"

/* One work-item writes one vector of [weight group][stack][tap][block][pair of outputs][lane]: a B
 * fragment. The order leaves each lane of the product with whole vectors of outputs. */
kernel void halo_pack_forward(CONST_BUFFER(weights), cldf_weight_layout w, cldf_divisor stacks,
                              BUFFER(packed))
{
    const int id = get_global_id(0), column = id % 32 / 4, fragment = id / 32 % (4 * OUTPUT_BLOCKS);
    const int output = fragment / 4 * 32 + column / 2 * VEC + fragment % 4 * 2 + column % 2;
    int group = id / (32 * 4 * OUTPUT_BLOCKS);
    const int tap = peel(&group, w.taps), first = (peel(&group, stacks) * 4 + id % 4) * VEC;
    if (group >= w.groups)
        return;
    vec values;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(values, i) =
            load_weight(OPEN(weights), find_weight(&w, group, output, first + i, tap));
    store_vec(DTYPE, OPEN(packed), id, values);
}
