#include "runtime/overlap.h"

#include "base/dtype.h"

#include <inttypes.h>

bool cldf_view_overlaps_itself(const cldf_view *view)
{
    /* Each axis must step past everything that the axes with shorter steps reach. */
    for (int i = 0; i < view->rank; i++) {
        if (view->shape[i] < 2)
            continue;
        const int64_t step = imaxabs(view->stride[i]);
        int64_t inner_reach = 0;
        for (int j = 0; j < view->rank; j++)
            if (j != i && imaxabs(view->stride[j]) <= step)
                inner_reach += imaxabs(view->stride[j]) * (view->shape[j] - 1);
        if (step <= inner_reach)
            return true;
    }
    return false;
}

static int64_t first_byte(const cldf_view *view)
{
    return view->lowest * cldf_dtype_size(view->dtype);
}

/* The length of the run of bytes that the view covers when addresses are taken modulo period. */
static int64_t bytes_modulo(const cldf_view *view, int64_t period)
{
    const int64_t size = cldf_dtype_size(view->dtype);
    int64_t bytes = size;
    for (int i = 0; i < view->rank; i++)
        bytes += imaxabs(view->stride[i]) * size % period * (view->shape[i] - 1);
    return bytes;
}

static bool apart_modulo(const cldf_view *a, const cldf_view *b, int64_t distance, int64_t period)
{
    const int64_t rest = (distance + first_byte(b) - first_byte(a)) % period;
    const int64_t gap = rest < 0 ? rest + period : rest;
    return bytes_modulo(a, period) <= gap && bytes_modulo(b, period) <= period - gap;
}

/* Interleaved views, such as two channel slices, keep to their own part of each step of one axis.
 */
static bool interleaves(const cldf_view *a, const cldf_view *b, int64_t distance)
{
    for (int i = 0; i < a->rank; i++)
        if (a->stride[i] != 0 &&
            apart_modulo(a, b, distance, imaxabs(a->stride[i]) * cldf_dtype_size(a->dtype)))
            return true;
    return false;
}

bool cldf_views_may_overlap(const cldf_view *a, const cldf_view *b, int64_t distance)
{
    return !apart_modulo(a, b, distance, INT64_MAX) && !interleaves(a, b, distance) &&
           !interleaves(b, a, -distance);
}
