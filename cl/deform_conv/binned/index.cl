/* Sorts the samples of a range of rows into the lists of the bins. An entry's key counts rows from
 * the first of the range, and then taps. */
#include "deform_conv/binned/bins.cl"
#include "sampling/slopes.cl"

typedef struct binned_sample {
    bool exists, is_listed;
    int list;
    uint key;
    sample_id id;
    pixel p;
    located l;
} binned_sample;

INLINE binned_sample own_sample(points all, const cldf_bins *bins, cldf_rows rows)
{
    const cldf_geometry *g = all.g;
    binned_sample own = {.id = sample_numbered(g, get_global_id(0))};
    own.exists = own.id.row < rows.count;
    own.p = pixel_at(g, rows.first + min(own.id.row, rows.count - 1));
    own.l = locate(all, own.p, own.id.group, own.id.tap);
    own.is_listed = own.exists && touches_image(&own.l.s);
    const uint2 far = (uint2)(own.l.s.cell[0] + 1, own.l.s.cell[1] + 1);
    const uint2 size = (uint2)(CLDF_BIN_HEIGHT, CLDF_BIN_WIDTH);
    const int plane = quotient(own.id.row, bins->part_rows) * g->groups.value + own.id.group;
    const uint2 bin = far / size;
    own.list = ((plane * bins->count[0].value + bin.x) * bins->count[1].value + bin.y) * LISTS +
               list_of_cell(as_int2(far % size));
    own.key = key_with_cell(own.id.row * g->taps.value + own.id.tap, as_int2(far % size));
    return own;
}

#define TABLE 2048

/* One work-item counts one sample, and notes its rank: how many came to its list before it. The
 * lists that win a place in the work-group's table take just one global add. */
kernel void binned_count(POINT_PARAMS, cldf_bins bins, cldf_rows rows, BUFFER(counts),
                         BUFFER(ranks))
{
    local int lists[TABLE], sums[TABLE];
    const binned_sample own = own_sample(OPEN_POINTS, &bins, rows);
    const int place = (uint)own.list % TABLE;
    for (int i = get_local_id(0); i < TABLE; i += get_local_size(0))
        sums[i] = 0;
    if (own.is_listed)
        atomic_xchg(lists + place, own.list);
    barrier(CLK_LOCAL_MEM_FENCE);
    const bool is_in_table = own.is_listed && lists[place] == own.list;
    const int in_group = is_in_table ? atomic_inc(sums + place) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int before = 0;
    if (own.is_listed && in_group == 0)
        before = atomic_add((global int *)OPEN(counts) + own.list, is_in_table ? sums[place] : 1);
    if (is_in_table && in_group == 0)
        sums[place] = before;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (own.is_listed)
        ((global int *)OPEN(ranks))[get_global_id(0)] =
            is_in_table ? sums[place] + in_group : before;
}

/* A crowded bin that finds no free slot stays whole. */
INLINE int cut_into_pieces(const cldf_bins *bins, global chunk_tally *tallies, global piece *pieces,
                           int number, int entries)
{
    int chunk = number;
    const int in_chunk = peel(&chunk, bins->chunk_bins), extra = pieces_of(entries) - 1;
    const int slot = bins->cuts_images ? in_chunk : atomic_inc(&tallies[chunk].slots);
    if (slot >= bins->slots)
        return NO_SLOT;
    pieces += chunk * bins->extra_pieces + atomic_add(&tallies[chunk].extra_pieces, extra);
    for (int i = 0; i < extra; i++)
        pieces[i] = (piece){in_chunk, i + 1};
    return slot;
}

/* One work-item finds room for the lists of one bin. Their order among the bins is of no account.
 */
kernel void binned_place(BIN_PARAMS(BUFFER), int count)
{
    local int group_total, group_start;
    const int number = min((int)get_global_id(0), count - 1);
    const bool exists = get_global_id(0) < count;
    global const int4 *all = VECTORS(global const int4, OPEN(counts));
    int lengths[RUNS] = {0};
    UNROLLED (int run = 0; run < RUNS; run++) {
        const int bin = bin_of_run(&bins, number, run);
        global const int *lists = (global const int *)(all + max(bin, 0));
        UNROLLED (int list = first_list_of_run(run); list <= last_list_of_run(run); list++)
            lengths[run] += lists[list] & -(exists && bin >= 0);
    }
    if (get_local_id(0) == 0)
        group_total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int before = atomic_add(&group_total, lengths[0]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        group_start = atomic_add((global int *)OPEN(tallies), group_total);
    barrier(CLK_LOCAL_MEM_FENCE);
    const int4 own = all[number];
    if (exists)
        VECTORS(global int4, OPEN(starts))
    [number] = group_start + before + (int4)(0, own.x, own.x + own.y, own.x + own.y + own.z);
    const int entries = lengths[0] + lengths[1] + lengths[2] + lengths[3];
    if (entries > CLDF_CROWDED_ENTRIES)
        ((global int *)OPEN(slots))[number] =
            cut_into_pieces(&bins, (global chunk_tally *)OPEN(tallies) + 1,
                            (global piece *)OPEN(pieces), number, entries);
}

/* One work-item writes one sample's entry, or the slopes of a sample that touches no pixel. */
kernel void binned_list(POINT_PARAMS, cldf_bins bins, cldf_rows rows, CONST_BUFFER(starts),
                        CONST_BUFFER(ranks), BUFFER(entries), SLOPE_PARAMS)
{
    const binned_sample own = own_sample(OPEN_POINTS, &bins, rows);
    const float no_dots[CORNERS] = {0};
    if (own.is_listed)
        store_entry(OPEN(entries),
                    ((global const uint *)OPEN(starts))[own.list] +
                        ((global const uint *)OPEN(ranks))[get_global_id(0)],
                    own.key, &own.l.s);
    else if (own.exists)
        store_slopes(OPEN_SLOPES, &geometry, &own.l, own.p, own.id.group, own.id.tap,
                     slopes(&own.l.s, no_dots));
}
