#include "ops/deform_conv/binned/backward.h"

#include "base/arith.h"
#include "ops/deform_conv/binned/columns.h"
#include "ops/deform_conv/binned/gather.h"

static cldf_rows rows_from(int64_t first, int64_t most, int64_t end)
{
    return (cldf_rows){(int32_t)first, (int32_t)cldf_min(most, end - first)};
}

/* The gather reads a staged input faster than NCHW. Every chunk but the last has free room for one
 * in the next chunk's gradient. At most one launch. */
static cldf_image input_for(cldf_call *call, const cldf_chunks *chunks, cldf_rows chunk)
{
    const cldf_conv_problem *p = chunks->p;
    const cldf_image given = cldf_image_of_view(&p->input, 1, p->offset_groups);
    const cldf_staging staging = cldf_staging_unpadded(&given);
    const int64_t first = chunk.first / p->sampler.rows, images = chunk.count / p->sampler.rows;
    const bool has_room = !chunks->bins.cuts_images && first + 2 * images <= p->images &&
                          images <= CLDF_MAX_GRID_SIDE && p->grad_input.present &&
                          cldf_view_is_dense(&p->grad_input) &&
                          p->grad_input.alignment >= CLDF_BINNED_VECTOR_BYTES &&
                          chunks->layout.segment % CLDF_BINNED_VEC == 0;
    if (!has_room || !cldf_conv_wants_coordinates(p) ||
        cldf_image_has_whole_vectors(&given, p->images, CLDF_BINNED_VEC))
        return given;
    const cldf_span room =
        cldf_span_at(p->grad_input.span, images * cldf_staged_bytes(&given, &staging));
    cldf_image staged = cldf_staged_at(room, &given, &staging, p->images);
    staged.alignment = CLDF_BINNED_VECTOR_BYTES;
    const cldf_image from = cldf_image_from(&given, first), to = cldf_image_from(&staged, first);
    cldf_stage(call, &from, &to, &staging, cldf_whole_images(&given, images));
    return staged;
}

/* The index lacks only its entries. */
static void run_chunks(cldf_call *call, const cldf_bin_index *index, cldf_span weights,
                       cldf_span columns)
{
    const int64_t end = index->rows.first + index->rows.count, most = index->chunks->rows;
    for (int64_t first = index->rows.first; first < end; first += most) {
        const cldf_rows chunk = rows_from(first, most, end);
        const size_t mark = cldf_launch_mark(call);
        cldf_binned_columns(call, index->chunks, weights, chunk, columns);
        if (first == index->rows.first)
            cldf_bin_index_fill(call, index);
        const cldf_image input = input_for(call, index->chunks, chunk);
        cldf_run_together_since(call, mark);
        cldf_binned_gather(call, index, chunk, columns, &input);
    }
}

void cldf_binned_data_gradients(cldf_call *call, const cldf_conv_problem *p,
                                const cldf_channel_layout *channels)
{
    const cldf_chunks chunks = cldf_chunks_of(call, p, channels);
    const int64_t vectors = chunks.rows * chunks.layout.row_vectors;
    const cldf_span columns = cldf_call_scratch(call, vectors * CLDF_BINNED_VECTOR_BYTES);
    cldf_bin_index index = cldf_bin_index_reserve(call, &chunks);
    cldf_span weights = {0};
    const int64_t rows = p->sampler.rows, all = p->images * rows;
    for (int64_t first = 0; first < all && call->status == CLDF_OK; first += index.rows.count) {
        const int64_t end = chunks.bins.cuts_images ? cldf_round_up(first + 1, rows) : all;
        cldf_bin_index_clear(call, &index,
                             rows_from(first, chunks.index_chunks * chunks.rows, end));
        const size_t mark = cldf_launch_mark(call);
        if (first == 0)
            weights = cldf_binned_weights(call, p, channels);
        cldf_bin_index_count(call, &index);
        cldf_run_together_since(call, mark);
        cldf_bin_index_place(call, &index);
        run_chunks(call, &index, weights, columns);
    }
}
