/* What the project knows of particular drivers. */
#ifndef CLDF_SELF_TEST_DRIVERS_H
#define CLDF_SELF_TEST_DRIVERS_H

#include "runtime/device.h"

/* Whether the whole of `cldeform check` has passed on this driver, for this kind of device. */
bool cldf_driver_is_tested(const cldf_device *device);
/* Whether this path takes the process down, so that it cannot even be tried. */
bool cldf_driver_crashes(const cldf_device *device, int32_t op, const char *path);

#endif
