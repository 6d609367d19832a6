/* Gets the recording of a request on one path: from the context's cache, or by running the path. */
#ifndef CLDF_OPS_RECORD_H
#define CLDF_OPS_RECORD_H

#include "ops/path.h"
#include "runtime/context.h"

/* Fails with CLDF_ERROR_UNSUPPORTED, and the reason, if the path declines on this device. */
cldf_status cldf_path_check(const cldf_device *device, const cldf_request *request,
                            const cldf_path *path, uint32_t flags);

/* The request's views are bound, and the path has not declined. The recording fits the context's
 * scratch limit and the launch's workspace. The caller releases it. */
cldf_status cldf_record(cldf_context *ctx, const cldf_request *request, const cldf_path *path,
                        const cldf_launch *launch, cldf_recording **recording);

#endif
