/* Whether views share memory. Exact answers are expensive, so these say yes when in doubt. A view
 * cut from a dense tensor never counts as overlapping itself, nor do two ranges of one axis. */
#ifndef CLDF_RUNTIME_OVERLAP_H
#define CLDF_RUNTIME_OVERLAP_H

#include "runtime/view.h"

bool cldf_view_overlaps_itself(const cldf_view *view);
/* The views are not empty, and b's span lies `distance` bytes after a's. */
bool cldf_views_may_overlap(const cldf_view *a, const cldf_view *b, int64_t distance);

#endif
