/* Chooses a path from an operator's table and runs it. */
#ifndef CLDF_OPS_DISPATCH_H
#define CLDF_OPS_DISPATCH_H

#include "ops/path.h"

/* Validates ctx, launch and the views' memory, then runs the first path that works. A call whose
 * results are all empty or absent reaches no path, and still honours its events. */
cldf_status cldf_dispatch(cldf_context *ctx, const cldf_request *request,
                          const cldf_launch *launch);

#endif
