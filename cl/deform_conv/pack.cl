/* Packs the weights as an engine's B.
 *
 * N_IS_OUTPUT: 1 if B is terms by outputs, 0 for the reverse. */
#include "deform_conv/weight_place.cl"
#include "engines/engine.cl"

/* One work-item writes one vector of [group][line][vector].
 * Neighbours read neighbouring terms, which lie closer together than outputs. */
kernel void pack_weights(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                         cldf_divisor lines, cldf_divisor vectors)
{
    const bool lines_fastest = PACKED_K == 1 && N_IS_OUTPUT;
    int group = get_global_id(0);
    const int fast = peel(&group, lines_fastest ? lines : vectors);
    const int slow = peel(&group, lines_fastest ? vectors : lines);
    const int line = lines_fastest ? fast : slow, vector = lines_fastest ? slow : fast;
    if (group >= w.groups)
        return;
    vec value;
    UNROLLED (int i = 0; i < VEC; i++) {
        const b_element e = packed_element(vector, i);
        const int k = line * PACKED_K + e.k;
        ELEMENT(value, i) = load_weight(
            OPEN(weights), find_term(&w, group, N_IS_OUTPUT ? e.n : k, N_IS_OUTPUT ? k : e.n));
    }
    store_vec(PACKED_TYPE, OPEN(packed), (group * lines.value + line) * vectors.value + vector,
              packed_value(vector, value));
}
