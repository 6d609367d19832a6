#include "prims/fill.h"

#include "base/arith.h"
#include "base/dtype.h"

/* The work-items of one launch. Some drivers count them in 32 bits, and a display's watchdog ends a
 * launch that runs for seconds. */
enum { MOST_ITEMS = 1 << 28, WORD = 16 };

static const cldf_spec spec = {.file = "prims/fill.cl"};

void cldf_zero_scratch(cldf_call *call, cldf_span span, int64_t bytes)
{
    const int group = cldf_call_group_size(call, 256);
    const int64_t words = cldf_ceil_div(bytes, WORD);
    for (int64_t first = 0; first < words; first += MOST_ITEMS) {
        const cldf_span piece = cldf_span_at(span, first * WORD);
        const int64_t count = cldf_min(MOST_ITEMS, words - first);
        CLDF_LAUNCH(call, &spec, "zero", cldf_grid_over(count, group), CLDF_SPAN(piece),
                    CLDF_LONG(count));
    }
}

void cldf_zero_view(cldf_call *call, const cldf_view *view)
{
    if (view->count == 0)
        return;
    const int halves = cldf_dtype_size(view->dtype) / 2;
    int64_t shape[CLDF_MAX_RANK], stride[CLDF_MAX_RANK];
    for (int axis = 0; axis < CLDF_MAX_RANK; axis++) {
        shape[axis] = axis < view->rank ? view->shape[axis] : 1;
        stride[axis] = view->stride[axis] * halves;
    }
    const int group = cldf_call_group_size(call, 256);
    for (int64_t first = 0; first < view->count; first += MOST_ITEMS) {
        const int64_t count = cldf_min(MOST_ITEMS, view->count - first);
        CLDF_LAUNCH(call, &spec, "zero_view", cldf_grid_over(count, group), CLDF_SPAN(view->span),
                    CLDF_VALUE(shape), CLDF_VALUE(stride), CLDF_LONG(first),
                    CLDF_LONG(first + count), CLDF_INT(halves));
    }
}
