/* Moves weights and their gradient between the caller's layout and those of the kernels.
 *
 * PACKED_TYPE: DTYPE or its real type.  GROUP: the work-group size. */
#include "common/vector.cl"
#include "deform_conv/weight_place.cl"

INLINE place find_term(const cldf_weight_layout *w, int group, int output, int term)
{
    const int in_unit = peel(&term, w->unit), tap = peel(&term, w->taps);
    return find_weight(w, group, output, term * w->unit.value + in_unit, tap);
}

INLINE real load_weight(global const char *weights, place found)
{
    return found.exists ? load_real(DTYPE, weights, found.at) : 0;
}

/* One work-item writes one slot of [group][line][slot]: an output's line of terms. */
kernel void pack_terms(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                       cldf_divisor lines, cldf_divisor slots)
{
    int group = get_global_id(0);
    const int slot = peel(&group, slots), output = peel(&group, lines);
    if (group >= w.groups)
        return;
    vec value;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(value, i) =
            load_weight(OPEN(weights), find_term(&w, group, output, slot * VEC + i));
    store_vec(PACKED_TYPE, OPEN(packed), get_global_id(0), value);
}

/* The transpose: one line of outputs for each term. */
kernel void pack_outputs(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                         cldf_divisor lines, cldf_divisor slots)
{
    int group = get_global_id(0);
    const int line = peel(&group, lines), slot = peel(&group, slots);
    if (group >= w.groups)
        return;
    vec value;
    UNROLLED (int i = 0; i < VEC; i++)
        ELEMENT(value, i) = load_weight(OPEN(weights), find_term(&w, group, slot * VEC + i, line));
    store_vec(PACKED_TYPE, OPEN(packed), (group * lines.value + line) * slots.value + slot, value);
}

#if VEC * BYTES_OF(DTYPE) == 16
/* A warp's instructions give each work-item columns 8 j + 2 along + {0, 1} of its cluster. Putting
 * these columns of the matrix there makes its sums runs of VEC neighbours. */
INLINE int dealt_column(int place)
{
    const int within = place % (4 * VEC);
    return place - within + within % 8 / 2 * VEC + within / 8 * 2 + within % 2;
}

/* One work-item writes one lane's fragments of [group][step][16 columns][lane], for
 * engines/mma.cl. The columns are outputs and the steps run over terms, or the reverse. */
kernel void pack_fragments(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                           cldf_divisor steps, cldf_divisor pairs, int columns_are_outputs)
{
    const int lane = get_global_id(0) % 32, per_word = VEC / 4;
    int group = get_global_id(0) / 32;
    const int pair = peel(&group, pairs), step = peel(&group, steps);
    if (group >= w.groups)
        return;
    vec value;
    UNROLLED (int i = 0; i < VEC; i++) {
        const int word = i / per_word, column = dealt_column(16 * pair + word / 2 * 8 + lane / 4);
        const int summed = (2 * step + word % 2) * VEC + lane % 4 * per_word + i % per_word;
        ELEMENT(value, i) =
            load_weight(OPEN(weights), find_term(&w, group, columns_are_outputs ? column : summed,
                                                 columns_are_outputs ? summed : column));
    }
    store_vec(DTYPE, OPEN(packed), get_global_id(0), value);
}
#endif

/* One work-item writes one weight as sampling/mix.cl reads it, or its transpose. */
kernel void pack_mixes(CONST_BUFFER(weights), cldf_weight_layout w, BUFFER(packed),
                       cldf_divisor groups, int transpose)
{
    int tap = get_global_id(0);
    const int own = peel(&tap, w.unit), group = peel(&tap, groups), other = peel(&tap, w.unit);
    const place found =
        find_weight(&w, group, transpose ? other : own, transpose ? own : other, tap);
    if (found.exists)
        store_real(DTYPE, OPEN(packed), get_global_id(0), load_weight(OPEN(weights), found));
}

/* 2^team_shift work-items add up the partial sums of one weight's gradient, in a fixed order.
 * Neighbours in a work-group take neighbouring sums, so `fastest` is the terms or the outputs. */
kernel GROUP_OF(GROUP) void finish_gradient(CONST_BUFFER(partials), cldf_partial_layout p,
                                            BUFFER(gradient), cldf_weight_layout w, int terms,
                                            cldf_divisor fastest, cldf_divisor outputs,
                                            int team_shift)
{
    local real shares[GROUP];
    const int id = get_local_id(0), teams = GROUP >> team_shift, member = id / teams;
    int slow = get_group_id(0) * teams + id % teams;
    const int fast = peel(&slow, fastest);
    const int term = p.term_stride == 1 ? fast : slow;
    int group = p.term_stride == 1 ? slow : fast;
    const int output = peel(&group, outputs);
    const place found = find_term(&w, group, output, term);
    const bool live = found.exists && group < w.groups && term < terms;

    global const real *sums = (global const real *)OPEN(partials) +
                              (group * p.lines + output) * p.output_stride + term * p.term_stride;
    real sum = 0;
    if (live) {
#pragma unroll 4
        for (int split = member; split < p.splits; split += 1 << team_shift)
            sum += sums[split * p.split_stride];
    }
    shares[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (live && member == 0) {
        for (int other = id + teams; other < GROUP; other += teams)
            sum += shares[other];
        store_real(DTYPE, OPEN(gradient), found.at, sum);
    }
}
