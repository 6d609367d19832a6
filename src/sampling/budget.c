#include "sampling/budget.h"

#include "base/arith.h"

static const cldf_choice mebibytes[] = {{{16}}, {{24}}, {{32}}, {{64}}, {{96}}, {{128}}};
static const cldf_knob budget_knob = {"sampling.staging_mib", mebibytes, CLDF_COUNT(mebibytes), 1};
/* A chunk of the gather takes eight launches, so it pays to have few. */
static const cldf_knob chunk_knob = {"sampling.chunk_mib", mebibytes, CLDF_COUNT(mebibytes), 4};

static int64_t budget_of(const cldf_call *call, const cldf_knob *knob)
{
    return cldf_min((int64_t)cldf_call_choice(call, knob).value[0] << 20U,
                    cldf_call_scratch_left(call) / 2);
}

int64_t cldf_sampling_budget(const cldf_call *call)
{
    return budget_of(call, &budget_knob);
}

int64_t cldf_sampling_chunk_budget(const cldf_call *call)
{
    return budget_of(call, &chunk_knob);
}

int64_t cldf_sampler_batch_size(const cldf_call *call, const cldf_sampler *sampler,
                                int64_t bytes_per_image)
{
    const int64_t budget =
        cldf_min(3 * cldf_sampling_budget(call), cldf_call_scratch_left(call) / 3);
    int64_t most =
        cldf_min(CLDF_MAX_GRID_SIDE, CLDF_MAX_COUNT / cldf_max(1, sampler->rows * sampler->taps));
    if (bytes_per_image > 0)
        most = cldf_min(most, budget / bytes_per_image);
    return cldf_even_piece(sampler->images, most);
}

int64_t cldf_rows_per_launch(const cldf_sampler *sampler, int64_t width)
{
    const int64_t padding = INT64_C(1) << CLDF_ROW_RUN_SHIFT;
    return CLDF_MAX_COUNT / (sampler->groups * sampler->taps * width) - padding;
}
