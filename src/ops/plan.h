/* Plans: a recording that the caller keeps, with the views that it was made for. */
#ifndef CLDF_OPS_PLAN_H
#define CLDF_OPS_PLAN_H

#include "ops/launch.h"

/* Before the views are bound. Lowers their alignment to what the plan's runs must keep, and sees
 * that weights which are to be packed have memory. */
cldf_status cldf_plan_admit(const cldf_device *device, const cldf_request *request,
                            const cldf_launch *launch);

/* Sets *launch->plan on success. The plan retains the recording, and has run its packing. */
cldf_status cldf_plan_create(const cldf_context *ctx, const cldf_request *request,
                             const cldf_binding *binding, const cldf_path *path,
                             cldf_recording *recording, const cldf_launch *launch);

#endif
