#include "deform_conv/weight_place.cl"

/* One work-item writes one weight as sampling/mix.cl reads it, or its transpose. */
kernel void pack_mixes(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                       cldf_divisor groups, int transpose)
{
    int tap = get_global_id(0);
    const int own = peel(&tap, w.slab), group = peel(&tap, groups), other = peel(&tap, w.slab);
    const place found =
        find_weight(&w, group, transpose ? other : own, transpose ? own : other, tap);
    if (found.exists)
        store_real(DTYPE, OPEN(packed), get_global_id(0), load_weight(OPEN(weights), found));
}
