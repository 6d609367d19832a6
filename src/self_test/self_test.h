/* Keeps a driver that the project does not test from giving wrong numbers unnoticed. */
#ifndef CLDF_SELF_TEST_SELF_TEST_H
#define CLDF_SELF_TEST_SELF_TEST_H

#include "ops/path.h"
#include "runtime/context.h"

/* Whether a context on this device needs cldf_self_test, by its driver and CLDEFORM_SELF_TEST. */
cldf_status cldf_self_test_is_due(const cldf_device *device, bool *due);

/* Runs the path on a tiny problem, on a queue of its own, unless the context or its disk cache
 * knows the outcome. A wrong answer, or a driver with a known fault on the path, gives
 * CLDF_ERROR_UNSUPPORTED and a message that names the driver. */
cldf_status cldf_self_test(cldf_context *ctx, const cldf_trial *trial);

#endif
