#include "sampling/backward.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "prims/fill.h"
#include "sampling/coordinates.h"
#include "sampling/index.h"

/* How a batch is cut into chunks of whole images, or of rows of one image. */
typedef struct chunking {
    const cldf_sampling_backward *job;
    cldf_sampler sampler;
    bool gathers;
    int64_t images, rows; /* Per chunk. */
    bool index_whole_batch;
    cldf_staging staging;
    bool in_place; /* Whether the gather writes straight into the caller's gradient. */
    cldf_image staged;
    cldf_index index;
    cldf_span lines, workspace, block_sums;
    cldf_atomic_add add;
    cldf_span proof; /* For CLDF_ATOMIC_AMD. */
} chunking;

const char *cldf_scatter_decline(const cldf_device *device, uint32_t dtype, uint32_t flags)
{
    if (flags & CLDF_DETERMINISTIC)
        return "its atomic adds come in no repeatable order";
    if (dtype == CLDF_F64 && !device->int64_atomics)
        return "f64 atomic adds need cl_khr_int64_base_atomics";
    return NULL;
}

static int64_t line_bytes_per_row(const cldf_sampling_backward *job)
{
    if (!job->produce)
        return 0;
    return job->source.keys_per_row * job->source.pitch * cldf_dtype_size(job->source.dtype);
}

/* Sums that grow over several steps are kept as reals. */
static void choose_staging(chunking *p, bool accumulates)
{
    const cldf_sampling_backward *job = p->job;
    p->staging = job->staging;
    p->staging.planar = false;
    if (accumulates)
        p->staging.dtype = cldf_dtype_real(p->sampler.dtype);
    p->in_place =
        !job->gradient || (p->gathers && cldf_image_fits(job->gradient, p->sampler.images,
                                                         &p->staging, job->source.vec, false));
}

static int64_t bytes_per_image(const chunking *p)
{
    return (p->in_place ? 0 : cldf_staged_bytes(p->job->gradient, &p->staging)) +
           (p->gathers ? cldf_index_image_bytes(&p->sampler) : 0);
}

static void choose_chunks(const cldf_call *call, chunking *p)
{
    const cldf_sampling_backward *job = p->job;
    const cldf_sampler *s = &p->sampler;
    int64_t per_row = line_bytes_per_row(job) + job->producer_row_bytes;
    if (p->gathers)
        per_row += cldf_index_row_bytes(call, s) +
                   cldf_gather_bytes(s, job->source.width, CLDF_INDEX_BLOCK) / CLDF_INDEX_BLOCK;
    const int64_t budget = cldf_sampling_chunk_budget(call), left = cldf_call_scratch_left(call);
    const int64_t most_rows = cldf_rows_per_launch(s, job->source.width);

    choose_staging(p, !p->gathers);
    const int64_t image_bytes = cldf_add_sat(cldf_mul_sat(s->rows, per_row), bytes_per_image(p));
    /* Cutting an image has a cost of its own, so one that is somewhat over budget stays whole. */
    if (s->rows <= most_rows && image_bytes <= cldf_min(budget + budget / 2, left / 2)) {
        const int64_t most = cldf_min(budget / cldf_max(image_bytes, 1), most_rows / s->rows);
        p->images = cldf_even_piece(s->images, most);
        p->rows = p->images * s->rows;
        const int64_t whole =
            s->images * (s->rows * cldf_index_row_bytes(call, s) + cldf_index_image_bytes(s));
        p->index_whole_batch =
            p->gathers && whole <= budget / 2 && s->images * s->rows <= most_rows;
        return;
    }
    choose_staging(p, true);
    /* Every chunk visits all the image's cells, which a large image should not do too often. */
    const int64_t fixed = bytes_per_image(p);
    const int64_t room = cldf_min(cldf_max(budget, fixed), cldf_max(left - fixed, 0) / 2);
    p->images = 1;
    p->rows = cldf_even_piece(s->rows, cldf_min(room / cldf_max(per_row, 1), most_rows));
}

static void reserve(cldf_call *call, chunking *p)
{
    const cldf_sampling_backward *job = p->job;
    const int64_t line_bytes = p->rows * line_bytes_per_row(job);
    if (job->produce)
        p->lines = cldf_call_scratch(call, line_bytes);
    p->sampler.wide |= line_bytes > INT32_MAX;
    p->workspace = cldf_call_scratch(call, p->rows * job->producer_row_bytes);
    if (p->gathers) {
        const int64_t sum_bytes = cldf_gather_bytes(&p->sampler, job->source.width, p->rows);
        p->index = cldf_index_reserve(call, &p->sampler,
                                      p->index_whole_batch ? p->sampler.images * p->sampler.rows
                                                           : p->rows);
        p->block_sums = cldf_call_scratch(call, sum_bytes);
        p->sampler.wide |= sum_bytes > INT32_MAX;
    }
    if (!p->in_place)
        p->staged = cldf_staged_reserve(call, job->gradient, &p->staging, p->images);
    p->sampler.wide |= p->staged.wide || (job->gradient && job->gradient->wide);
}

const cldf_knob cldf_amd_add_knob = {"scatter.amd_add", cldf_no_or_yes, CLDF_COUNT(cldf_no_or_yes),
                                     0};

static cldf_atomic_add choose_add(const cldf_call *call, uint32_t dtype)
{
    const cldf_atomic_add offered = call->device->atomic_add;
    if (dtype == CLDF_F64 ||
        (offered == CLDF_ATOMIC_AMD && !cldf_call_choice(call, &cldf_amd_add_knob).value[0]))
        return CLDF_ATOMIC_COMPARE_AND_SWAP;
    return offered;
}

static void scatter(cldf_call *call, const chunking *p, const cldf_source_lines *source,
                    cldf_rows rows)
{
    const cldf_sampler *sampler = &p->sampler;
    cldf_spec spec = cldf_source_spec(sampler, source, "sampling/scatter.cl");
    cldf_define(&spec, "ATOMIC_ADD", p->add);
    if (p->add == CLDF_ATOMIC_NATIVE)
        spec.language = call->device->atomic_language;
    /* A workspace may be memory on which AMD's add does nothing, and only a run can tell. */
    const bool proves = p->add == CLDF_ATOMIC_AMD;
    if (proves) {
        cldf_zero_scratch(call, p->proof, CLDF_SCRATCH_ALIGNMENT);
        CLDF_LAUNCH(call, &spec, "try_add", CLDF_GRID(1, 1, 1, 1), CLDF_SPAN(p->proof));
    }
    const int group = cldf_call_group_size(call, 256);
    const cldf_divisor vectors = cldf_divisor_of(source->width / source->vec);
    const cldf_image_strides layout = cldf_image_vector_strides(&p->staged, source->vec);
    const int64_t items = cldf_sampler_numbers(sampler, rows.count) * vectors.value;
    const cldf_arg args[] = {CLDF_POINT_ARGS(sampler),
                             CLDF_SOURCE_ARGS(source),
                             CLDF_SPAN(p->staged.span),
                             CLDF_VALUE(layout),
                             CLDF_INT(rows.first / sampler->rows),
                             CLDF_VALUE(vectors),
                             CLDF_VALUE(rows),
                             CLDF_SPAN(p->proof)};
    cldf_call_kernel(call, &spec, "scatter", cldf_grid_over(items, group), args,
                     CLDF_COUNT(args) - !proves);
}

/* gradient is where the sums of the chunk's first image go. */
static void run_chunk(cldf_call *call, chunking *p, cldf_rows rows, const cldf_image *gradient)
{
    const cldf_sampling_backward *job = p->job;
    cldf_source_lines source = job->source;
    if (p->gathers && !p->index_whole_batch)
        cldf_index_build(call, &p->sampler, &source, &p->index, rows);
    if (job->produce) {
        source.lines = p->lines;
        job->produce(call, job->user, rows, p->lines, p->workspace);
    }
    cldf_coordinate_gradients(call, &p->sampler, &source, job->image, rows);
    if (p->gathers) {
        if (job->produce)
            source.first_key = (rows.first - p->index.rows.first) * source.keys_per_row;
        cldf_gather(call, &p->sampler, &source, &p->index, p->block_sums, rows, gradient,
                    rows.first % p->sampler.rows != 0);
    } else if (job->gradient) {
        scatter(call, p, &source, rows);
    }
}

static void run_images(cldf_call *call, chunking *p, int64_t first, int64_t images)
{
    const cldf_image *whole = p->job->gradient;
    const cldf_image gradient = whole ? cldf_image_from(whole, first) : (cldf_image){0};
    if (whole && !p->gathers)
        cldf_zero_scratch(call, p->staged.span, images * cldf_staged_bytes(whole, &p->staging));
    const int64_t end = (first + images) * p->sampler.rows;
    for (int64_t row = first * p->sampler.rows; row < end; row += p->rows)
        run_chunk(call, p, (cldf_rows){(int32_t)row, (int32_t)cldf_min(p->rows, end - row)},
                  p->in_place ? &gradient : &p->staged);
    if (!p->in_place)
        cldf_unstage(call, &gradient, &p->staged, &p->staging, cldf_whole_images(whole, images));
}

void cldf_sample_backward(cldf_call *call, const cldf_sampling_backward *job)
{
    const cldf_sampler *sampler = job->sampler;
    if (!job->gradient && !cldf_sampler_wants_slopes(sampler))
        return;
    const int64_t mark = cldf_scratch_mark(call);
    chunking p = {.job = job,
                  .sampler = *sampler,
                  .gathers = job->gradient && job->spread == CLDF_SPREAD_GATHER};
    p.sampler.wide |= call->device->always_wide;
    if (job->gradient && !p.gathers)
        p.add = choose_add(call, sampler->dtype);
    if (p.add == CLDF_ATOMIC_AMD)
        p.proof = cldf_call_scratch(call, CLDF_SCRATCH_ALIGNMENT);
    choose_chunks(call, &p);
    reserve(call, &p);
    if (p.index_whole_batch)
        cldf_index_build(call, &p.sampler, &job->source, &p.index,
                         (cldf_rows){0, (int32_t)(sampler->images * sampler->rows)});
    for (int64_t first = 0; first < sampler->images && call->status == CLDF_OK; first += p.images)
        run_images(call, &p, first, cldf_min(p.images, sampler->images - first));
    cldf_scratch_release_to(call, mark);
}
