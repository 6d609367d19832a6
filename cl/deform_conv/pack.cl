/* Packs the weights as an engine's B.
 *
 * N_IS_OUTPUT: 1 if B is terms by outputs, 0 for the reverse. */
#include "deform_conv/weight_place.cl"
#include "engines/engine.cl"

/* One work-item writes one vector of [group][line][vector]. Neighbours take a `run` of a line's
 * vectors, and then the same of the next line. Slabs are whole vectors. */
kernel void pack_weights(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                         cldf_divisor lines, cldf_divisor runs, cldf_divisor run)
{
    int group = get_global_id(0);
    const int in_run = peel(&group, run), line = peel(&group, lines);
    const int vector = peel(&group, runs) * run.value + in_run;
    if (group >= w.groups)
        return;
    vec value;
    UNROLLED (int i = 0; i < VEC; i++) {
        const b_element e = packed_element(vector, i);
        const uint k = line * PACKED_K + e.k, term = N_IS_OUTPUT ? k : e.n;
        const place first = find_term(&w, group, N_IS_OUTPUT ? e.n : k, term / VEC * VEC);
        ELEMENT(value, i) = load_weight(OPEN(weights), later_term(&w, first, term % VEC));
    }
    store_vec(PACKED_TYPE, OPEN(packed),
              (group * lines.value + line) * runs.value * run.value + vector,
              packed_value(vector, value));
}
