#include "ops/deform_conv/binned/gather.h"

#include "base/arith.h"
#include "engines/engine.h"

enum {
    VEC = CLDF_BINNED_VEC,
    VECTOR_BYTES = CLDF_BINNED_VECTOR_BYTES,
    WARP = 32,
    STEP_BYTES = 16 * CLDF_BINNED_LINE * 2,
    FIXED_BYTES = 128,
    SPARSE_SAMPLES = 3, /* For each pixel. */
};

/* What a work-group has room for. */
typedef struct form {
    int64_t stages, entries;
    int registers;
} form;

static int64_t local_bytes(const cldf_device *device, int64_t warps, form f)
{
    return warps * f.stages * STEP_BYTES + f.entries * (4 + VECTOR_BYTES * (2 + warps)) +
           FIXED_BYTES + cldf_warp_model_bytes(device, (int)warps * WARP);
}

/* A batch holds a usual bin's entries. Where those are few, more bins must run at once. */
static form form_for(const cldf_device *device, const cldf_chunks *chunks)
{
    const cldf_sliding *window = &chunks->p->window;
    const int64_t room = cldf_max(device->local_bytes, device->large_local_bytes);
    const bool is_sparse = cldf_ceil_div(chunks->p->taps, SPARSE_SAMPLES) <=
                           (int64_t)window->stride[1] * window->stride[2];
    form f = is_sparse ? (form){3, 96, 128} : (form){4, 256, chunks->warps > 4 ? 128 : 168};
    while (f.stages > 2 && local_bytes(device, chunks->warps, f) > room)
        f.stages--;
    while (f.entries > WARP && local_bytes(device, chunks->warps, f) > room)
        f.entries -= WARP;
    return f;
}

static cldf_spec spec_of(const cldf_device *device, const cldf_chunks *chunks)
{
    const form f = form_for(device, chunks);
    cldf_spec spec = cldf_sampler_spec(&chunks->sampler, "deform_conv/binned/gather.cl", VEC);
    cldf_define(&spec, "THREADS", chunks->warps * WARP);
    cldf_define(&spec, "STAGES", f.stages);
    cldf_define(&spec, "BATCH", f.entries);
    cldf_define(&spec, "LOCAL_BYTES", local_bytes(device, chunks->warps, f));
    if (chunks->sampler.ptx)
        spec.register_limit = f.registers;
    return spec;
}

void cldf_binned_gather(cldf_call *call, const cldf_bin_index *index, cldf_rows chunk,
                        cldf_span columns, const cldf_image *input)
{
    const cldf_chunks *chunks = index->chunks;
    const cldf_conv_problem *p = chunks->p;
    const cldf_sampler *s = &chunks->sampler;
    const cldf_spec spec = spec_of(call->device, chunks);
    const cldf_image gradient = p->grad_input.present
                                    ? cldf_image_of_view(&p->grad_input, 1, p->offset_groups)
                                    : (cldf_image){0};
    const int64_t bins = cldf_bins_of_rows(chunks, chunk.count);
    const int64_t first_row = chunk.first - index->rows.first;
    /* Usual offsets make about a third of the most pieces. */
    const int64_t groups = cldf_max(bins, chunks->bins.extra_pieces / 3);
#define IMAGE_ARGS(image)                                                                          \
    CLDF_SPAN((image).span), CLDF_VALUE((image).stride),                                           \
        CLDF_INT((image).width > 0 && chunks->layout.segment % VEC == 0 &&                         \
                 cldf_image_has_whole_vectors(&(image), p->images, VEC))
    CLDF_LAUNCH(call, &spec, "binned_gather", CLDF_GRID(chunks->warps * WARP, groups, 1, 1),
                CLDF_GEOMETRY_ARG(s), CLDF_BIN_ARGS(index), CLDF_SPAN(index->entries),
                CLDF_VALUE(index->rows), CLDF_INT(first_row / chunks->rows), CLDF_INT(first_row),
                CLDF_INT(bins), CLDF_SPAN(columns), CLDF_VALUE(chunks->layout), IMAGE_ARGS(*input),
                CLDF_SLOPE_ARGS(s), IMAGE_ARGS(gradient), CLDF_INT(p->grad_input.present),
                CLDF_SPAN(index->slot_sums), CLDF_INT((chunk.first + chunk.count) % s->rows == 0));
}
