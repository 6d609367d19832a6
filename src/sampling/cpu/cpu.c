#include "sampling/cpu/cpu.h"

#include "base/arith.h"
#include "base/dtype.h"

enum { VECTOR_BYTES = 32, MOST_VECTORS = 32, SHARES_PER_UNIT = 16 };
enum { LONG_PIXEL_CHANNELS = 256, OFTEN = 10 };
enum { RUN = 16 }; /* The rows that the kernels take together. */

static int vec_of(const cldf_aggregation *job)
{
    const int64_t real_size = cldf_dtype_size(cldf_dtype_real(job->input.dtype));
    return (int)cldf_gcd(job->input.width, VECTOR_BYTES / real_size);
}

bool cldf_cpu_aggregation_fits(const cldf_aggregation *job)
{
    return job->input.width / vec_of(job) <= MOST_VECTORS &&
           job->sampler.groups <= CLDF_MAX_GRID_SIDE;
}

/* A group of a long pixel falls into few of the caches' sets. Giving each its own plane costs a
 * copy, which pays if pixels are read often. */
static bool gains_from_planes(const cldf_aggregation *job)
{
    const cldf_sampler *s = &job->sampler;
    return s->groups > 1 && s->groups * job->input.width >= LONG_PIXEL_CHANNELS &&
           s->rows * s->taps >= OFTEN * cldf_image_positions(&job->input);
}

static const cldf_image *add_reals(cldf_batches *b, const cldf_aggregation *job,
                                   const cldf_image *image, cldf_access access, bool sampled)
{
    cldf_use use = {access, cldf_staging_unpadded(image), vec_of(job),
                    sampled ? CLDF_ANY_SPACING : CLDF_EVEN_SPACING};
    use.staging.dtype = cldf_dtype_real(image->dtype);
    use.staging.planar = sampled && gains_from_planes(job);
    return cldf_batches_add(b, image, use);
}

static cldf_spec spec_of(const cldf_batches *b, const cldf_aggregation *job, const char *file)
{
    cldf_sampler reals = b->sampler;
    reals.dtype = cldf_dtype_real(reals.dtype);
    cldf_spec spec = cldf_sampler_spec(&reals, file, vec_of(job));
    cldf_define(&spec, "WIDTH", job->input.width / vec_of(job));
    cldf_define(&spec, "RUN", RUN);
    return spec;
}

void cldf_cpu_aggregate_forward(cldf_call *call, const cldf_aggregation *job)
{
    const int vec = vec_of(job);
    cldf_batches b = cldf_batches_of(call, &job->sampler);
    const cldf_image *input = add_reals(&b, job, &job->input, CLDF_READ, true);
    const cldf_image *output = add_reals(&b, job, &job->output, CLDF_WRITTEN, false);
    const cldf_spec spec = spec_of(&b, job, "sampling/cpu/forward.cl");
    cldf_batches_begin(call, &b);
    while (cldf_batches_next(call, &b)) {
        const cldf_sampler *batch = &b.batch;
        const int64_t shares = cldf_ceil_div((int64_t)SHARES_PER_UNIT * call->device->compute_units,
                                             batch->images * batch->groups);
        const int64_t count = cldf_round_up(cldf_ceil_div(batch->rows, shares), RUN);
        const cldf_image_strides layout = cldf_image_vector_strides(input, vec);
        CLDF_LAUNCH(call, &spec, "cpu_aggregate",
                    CLDF_GRID(1, cldf_ceil_div(batch->rows, count), batch->groups, batch->images),
                    CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(output->span), CLDF_INT(cldf_image_pitch(output) / vec),
                    CLDF_INT(count));
    }
}

void cldf_cpu_aggregate_backward(cldf_call *call, const cldf_aggregation *job)
{
    const int vec = vec_of(job);
    const bool wants_slopes = cldf_sampler_wants_slopes(&job->sampler);
    cldf_batches b = cldf_batches_of(call, &job->sampler);
    const cldf_image *input =
        add_reals(&b, job, &job->input, wants_slopes ? CLDF_READ : CLDF_UNUSED, true);
    const cldf_image *output = add_reals(&b, job, &job->output, CLDF_READ, false);
    const cldf_image *sums = job->has_grad_input
                                 ? add_reals(&b, job, &job->grad_input, CLDF_WRITTEN, true)
                                 : &(const cldf_image){0};
    cldf_spec spec = spec_of(&b, job, "sampling/cpu/backward.cl");
    cldf_define(&spec, "WANTS_INPUT", job->has_grad_input);
    cldf_define(&spec, "WANTS_SLOPES", wants_slopes);
    cldf_batches_begin(call, &b);
    while (cldf_batches_next(call, &b)) {
        const cldf_sampler *batch = &b.batch;
        const cldf_image_strides layout = cldf_image_vector_strides(input, vec);
        const cldf_image_strides sums_layout = cldf_image_vector_strides(sums, vec);
        CLDF_LAUNCH(call, &spec, "cpu_spread",
                    CLDF_GRID(1, batch->anchor.level_count, batch->groups, batch->images),
                    CLDF_POINT_ARGS(batch), CLDF_SPAN(input->span), CLDF_VALUE(layout),
                    CLDF_SPAN(output->span), CLDF_INT(cldf_image_pitch(output) / vec),
                    CLDF_SPAN(sums->span), CLDF_VALUE(sums_layout), CLDF_SLOPE_ARGS(batch));
    }
}
