#include "sampling/limits.h"

#include "base/arith.h"
#include "base/error.h"

#include <inttypes.h>

enum { MOST_ROW_WORK = 1 << 23 }; /* Leaves room for padding and for runs of rows. */

cldf_status cldf_sampler_check_window(const cldf_sliding *window)
{
    const int64_t in = cldf_volume(window->in), out = cldf_volume(window->out);
    if (cldf_max(in, out) <= CLDF_MAX_COUNT)
        return CLDF_OK;
    return cldf_invalid("one image of the %s has %" PRId64 " positions, above the limit of %d",
                        in > out ? "input" : "output", cldf_max(in, out), CLDF_MAX_COUNT);
}

cldf_status cldf_sampler_check_row(int64_t channels, int64_t taps)
{
    if (cldf_mul_sat(channels, taps) <= MOST_ROW_WORK)
        return CLDF_OK;
    return cldf_invalid("%" PRId64 " channels times %" PRId64
                        " sampling points are above the limit of %d",
                        channels, taps, MOST_ROW_WORK);
}
