/* The gradients of the input, the offsets and the masks, from the columns' gradient of a chunk.
 *
 * A work-group takes one bin and then extra pieces, if there are any. Each of its warps has one
 * line of the offset group's channels. */
#include "deform_conv/binned/batches.cl"
#include "deform_conv/binned/slots.cl"

/* The index, from the chunk's first bin on. */
typedef struct chunk_index {
    const cldf_bins *bins;
    int first_bin;
    global const int *counts, *starts, *slots;
} chunk_index;

/* A work-group's entries of one bin. It stores the slopes of those before `owned`. */
typedef struct task {
    int first, end, owned;
    int slot, pieces;
} task;

INLINE task task_of(const chunk_index *index, piece own, const runs *from, bool wants_input,
                    bool wants_slopes)
{
    const int total = from->ends[RUNS - 1];
    task t = {.first = own.number * CLDF_PIECE_ENTRIES, .owned = wants_slopes ? from->ends[0] : 0};
    t.slot = total > CLDF_CROWDED_ENTRIES ? index->slots[index->first_bin + own.bin] : NO_SLOT;
    t.pieces = t.slot == NO_SLOT ? 1 : pieces_of(total);
    t.end =
        min(wants_input ? total : t.owned, t.pieces > 1 ? t.first + CLDF_PIECE_ENTRIES : INT_MAX);
    t.slot = index->bins->cuts_images ? own.bin : t.slot;
    return t;
}

/* Returns whether this work-group is left with the whole of the bin's sums. */
INLINE bool pool_sums(global slot *slots, const task *t, pixel_sums *sums, bool cuts_images,
                      bool ends_image, bool wanted, local int *arrivals)
{
    if (wanted && t->first < t->end && (t->pieces > 1 || !ends_image))
        move_to_slot(slots + t->slot, sums);
    const bool may_finish = wanted && ends_image;
    const bool finishes =
        arrives_last(slots + t->slot, may_finish ? t->pieces : 1, arrivals) && may_finish;
    if (finishes && (t->pieces > 1 || cuts_images))
        take_from_slot(slots + t->slot, sums);
    return finishes;
}

/* `rows` are the index's. The chunk is number `chunk_number` of those, and starts with `first_row`
 * of them. Its last part is an image's last if it `ends_image`. */
kernel WARPS_GROUP void binned_gather(cldf_geometry geometry, BIN_PARAMS(CONST_BUFFER),
                                      CONST_BUFFER(entries), cldf_rows rows, int chunk_number,
                                      int first_row, int bin_count, CONST_BUFFER(columns),
                                      cldf_column_layout layout, IMAGE_PARAMS(CONST_BUFFER, input),
                                      SLOPE_PARAMS, IMAGE_PARAMS(BUFFER, gradient), int wants_input,
                                      BUFFER(slot_sums), int ends_image)
{
    local memory m __attribute__((aligned(128)));
    const job j = {&m,
                   &geometry,
                   {VECTORS(global const uint4, OPEN(columns)), &layout, geometry.taps, first_row},
                   OPEN_SLOPES,
                   rows.first};
    const chunk_index index = {&bins, chunk_number * bins.chunk_bins.value,
                               (global const int *)OPEN(counts), (global const int *)OPEN(starts),
                               (global const int *)OPEN(slots)};
    global const piece *extra =
        (global const piece *)OPEN(pieces) + chunk_number * bins.extra_pieces;
    const int items =
        bin_count + ((global const chunk_tally *)OPEN(tallies))[1 + chunk_number].extra_pieces;
    const int2 size = (int2)(geometry.anchor.window.in[1], geometry.anchor.window.in[2]);

    /* These loads are under way while the loop's constants are worked out. */
    piece own = {min((int)get_group_id(0), bin_count - 1), 0};
    runs from = {OPEN(entries)};
    find_runs(&from, index.counts, index.starts, &bins, index.first_bin + own.bin);
    ROLLED (int item = get_group_id(0); item < items; item += get_num_groups(0)) {
        if (item >= bin_count) {
            own = extra[item - bin_count];
            find_runs(&from, index.counts, index.starts, &bins, index.first_bin + own.bin);
        }
        const task t = task_of(&index, own, &from, wants_input, wants_offsets || wants_masks);
        if (PTX && t.first >= t.end && !ends_image)
            continue;

        int part = index.first_bin + own.bin;
        const int2 first_pixel = peel_bin(&part, &bins) * (int2)(CLDF_BIN_HEIGHT, CLDF_BIN_WIDTH);
        const int group = peel(&part, geometry.groups);
        const int image = quotient(rows.first + part * bins.part_rows.value, geometry.rows);
        const bin_image given = {&input_layout, input_has_vectors,
                                 level_origin(&input_layout, image, group, 0), first_pixel, size};
        held_corners corners;
        hold_corners(&corners, (global const ushort *)OPEN(input), &given, &layout,
                     t.first < t.owned, m.rings[WARP]);
        pixel_sums sums = {0};
        run_entries(&j, &sums, &corners, &from, group, t.first, t.end, t.owned);
        if (wants_input && !are_finite(&sums))
            redo_exactly(&j.c, &sums, &from, group, t.first, t.end);

        const bool finishes = pool_sums((global slot *)OPEN(slot_sums), &t, &sums, bins.cuts_images,
                                        ends_image, wants_input, &m.arrivals);
        const bin_image result = {&gradient_layout, gradient_has_vectors,
                                  level_origin(&gradient_layout, image, group, 0), first_pixel,
                                  size};
        store_pixels((global ushort *)OPEN(gradient), &result, &layout, &sums, finishes, m.model);
    }
}
