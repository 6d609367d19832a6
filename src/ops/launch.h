/* The caller's cldf_launch, for operators and plans alike. */
#ifndef CLDF_OPS_LAUNCH_H
#define CLDF_OPS_LAUNCH_H

#include "ops/path.h"
#include "runtime/context.h"
#include "runtime/host_memory.h"

/* Checks all that needs no driver. */
cldf_status cldf_launch_parse(const cldf_launch *given, cldf_launch *launch);

/* host is read only if the binding has host memory. started is as for a back end's submit. */
cldf_status cldf_launch_submit(const cldf_context *ctx, const cldf_launch *launch,
                               const cldf_recording *recording, const cldf_binding *binding,
                               const cldf_host_layout *host, bool *started);

/* Fills the launch's report, if it has one. */
void cldf_launch_report(const cldf_launch *launch, const cldf_path *path,
                        const cldf_recording *recording);

#endif
