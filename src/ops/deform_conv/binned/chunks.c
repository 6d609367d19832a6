#include "ops/deform_conv/binned/chunks.h"

#include "base/arith.h"

enum {
    VEC = CLDF_BINNED_VEC,
    VECTOR_BYTES = CLDF_BINNED_VECTOR_BYTES,
    WARP_SUM_BYTES = 16 * CLDF_BINNED_LINE * sizeof(float),
    /* Of an index. */
    SAMPLE_BYTES = 20,
    BIN_BYTES = 36,
    INDEX_SHARE = 3, /* It takes up to that fraction of the budget. */
    /* Of a chunk. These keep keys in their bits, and the product's grid within CUDA's limit. */
    MOST_BYTES = 1 << 30,
    MOST_ROWS = 1 << 22,
    SAMPLES_PER_SLOT = 2 * CLDF_CROWDED_ENTRIES,
};

static cldf_column_layout layout_of(const cldf_conv_problem *p, const cldf_channel_layout *channels)
{
    const int64_t vectors = channels->group_channels / VEC;
    return (cldf_column_layout){.channel_vectors = cldf_divisor_of(vectors),
                                .segment_vectors = cldf_divisor_of(channels->padded_segment / VEC),
                                .term_vectors = (int32_t)(p->taps * vectors),
                                .row_vectors = (int32_t)(p->groups * p->taps * vectors),
                                .outputs = (int32_t)p->group_outputs,
                                .width = (int32_t)(p->groups * vectors / p->offset_groups),
                                .segment = (int32_t)channels->segment};
}

static int64_t bins_of_part(const cldf_chunks *c)
{
    return c->sampler.groups * c->bins.count[0].value * c->bins.count[1].value;
}

int64_t cldf_bins_of_rows(const cldf_chunks *chunks, int64_t rows)
{
    return cldf_ceil_div(rows, chunks->bins.part_rows.value) * bins_of_part(chunks);
}

/* Cutting an image takes a slot for every bin, and every part visits all the bins. So an image
 * stays whole unless that saves much, and a large one has large parts. */
static void choose_rows(const cldf_call *call, cldf_chunks *c)
{
    const cldf_sampler *s = &c->sampler;
    const int64_t row_bytes = (int64_t)c->layout.row_vectors * VECTOR_BYTES;
    const int64_t budget = cldf_sampling_budget(call), weights = c->p->group_outputs * row_bytes;
    const int64_t left = cldf_call_scratch_left(call) - weights;
    const int64_t slots = bins_of_part(c) * c->slot_bytes, image_bytes = s->rows * row_bytes;
    const int64_t whole = cldf_min(cldf_min(budget + 2 * slots, left / 2), MOST_BYTES);
    c->bins.cuts_images = image_bytes > whole || s->rows > MOST_ROWS;
    if (c->bins.cuts_images) {
        const int64_t room = cldf_min(cldf_max(budget + budget / 2, slots / 2), (left - slots) / 2);
        const int64_t most = cldf_min(cldf_min(room, MOST_BYTES) / row_bytes, MOST_ROWS);
        /* An even count keeps pairs of rows together. */
        c->rows = cldf_round_up(cldf_even_piece(s->rows, most), 2);
        c->bins.part_rows = cldf_divisor_of(c->rows);
        return;
    }
    const int64_t most = budget / (image_bytes + bins_of_part(c) * BIN_BYTES);
    c->rows = s->rows * cldf_even_piece(s->images, cldf_min(most, MOST_ROWS / s->rows));
    c->bins.part_rows = cldf_divisor_of(s->rows);
}

cldf_chunks cldf_chunks_of(const cldf_call *call, const cldf_conv_problem *p,
                           const cldf_channel_layout *channels)
{
    cldf_chunks c = {.p = p,
                     .sampler = p->sampler,
                     .layout = layout_of(p, channels),
                     .bins.count = {cldf_divisor_of(p->window.in[1] / CLDF_BIN_HEIGHT + 1),
                                    cldf_divisor_of(p->window.in[2] / CLDF_BIN_WIDTH + 1)}};
    c.sampler.ptx = !call->device->emulate_tensor_cores;
    c.warps = cldf_ceil_div(c.layout.width, CLDF_BINNED_LINE / VEC);
    c.slot_bytes = p->grad_input.present ? c.warps * WARP_SUM_BYTES + CLDF_SLOT_TAIL_BYTES : 0;
    choose_rows(call, &c);

    const int64_t bins = cldf_bins_of_rows(&c, c.rows);
    const int64_t samples = c.rows * p->offset_groups * p->taps;
    /* A sample reaches nearly two bins. */
    const bool is_all_crowded = 2 * samples > CLDF_CROWDED_ENTRIES * bins;
    c.bins.chunk_bins = cldf_divisor_of(bins);
    c.bins.slots = (int32_t)(c.bins.cuts_images || is_all_crowded
                                 ? bins
                                 : cldf_min(bins, cldf_ceil_div(samples, SAMPLES_PER_SLOT)));
    /* A sample reaches at most four bins. */
    c.bins.extra_pieces = (int32_t)(4 * samples / CLDF_PIECE_ENTRIES);
    const int64_t indexed_rows = (c.bins.cuts_images ? 1 : p->images) * p->sampler.rows;
    c.index_chunks = cldf_even_piece(cldf_ceil_div(indexed_rows, c.rows),
                                     cldf_sampling_budget(call) / INDEX_SHARE /
                                         (samples * SAMPLE_BYTES + bins * BIN_BYTES));
    return c;
}
