/* What the project knows of particular drivers. */
#ifndef CLDF_SELF_TEST_DRIVERS_H
#define CLDF_SELF_TEST_DRIVERS_H

#include "runtime/device.h"

/* Whether `cldeform check` passes on this driver, for this kind of device. */
bool cldf_driver_is_tested(const cldf_device *device);
/* A known fault that a self-test would not survive, or not see, as a phrase for people. Or NULL. */
const char *cldf_driver_fault(const cldf_device *device, int32_t op, const char *path);

#endif
