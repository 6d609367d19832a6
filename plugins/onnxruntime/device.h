/* The OpenCL device of all the sessions that chose it with the same selector. It opens when a node
 * first runs, and stays open, so that a later session finds its kernels built. */
#ifndef CLDF_ONNXRUNTIME_DEVICE_H
#define CLDF_ONNXRUNTIME_DEVICE_H

#include "node.h"

/* Takes a selector of cldf_open_device, which it keeps. NULL if out of memory. */
ort_device *device_create(const char *selector);

/* Count the nodes. When the last one goes, so does the scratch memory. */
void device_add_node(ort_device *device);
void device_remove_node(ort_device *device);

/* Gives what a call on the device needs. */
OrtStatus *device_open(ort_device *device, cldf_context **ctx, cldf_launch *launch);

/* A driver's threads do not survive fork(), so such a child must not call it, even to free. */
bool driver_is_lost(void);

#endif
