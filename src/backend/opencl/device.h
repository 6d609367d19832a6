/* The devices of the installed OpenCL drivers. */
#ifndef CLDF_BACKEND_OPENCL_DEVICE_H
#define CLDF_BACKEND_OPENCL_DEVICE_H

#include "runtime/device.h"

/* Fails with CLDF_ERROR_UNSUPPORTED, and says why, for a device that the library cannot use. */
cldf_status cldf_device_query(cl_device_id id, cldf_device *device);

enum { CLDF_MAX_DEVICES = 64 };
/* Every device of every platform, in the order that selectors number them. Fails with
 * CLDF_ERROR_NO_DEVICE, and says what to do, when there is none. */
cldf_status cldf_device_list(cl_device_id ids[CLDF_MAX_DEVICES], int *count);

#endif
