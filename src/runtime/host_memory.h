/* Calls on host memory: in place where the device shares it, and otherwise through copies. */
#ifndef CLDF_RUNTIME_HOST_MEMORY_H
#define CLDF_RUNTIME_HOST_MEMORY_H

#include "runtime/bind.h"

/* Host addresses that become one piece of device memory. Operands whose ranges meet share a region,
 * since OpenCL forbids two buffers on the same host bytes. Each result has its own. */
typedef struct cldf_host_region {
    uintptr_t start, end;
    const cldf_view *view; /* Its first. */
    bool in_place;
} cldf_host_region;

typedef struct cldf_host_layout {
    cldf_host_region regions[CLDF_MAX_TENSORS];
    int region_count;
    int region_of[CLDF_MAX_TENSORS]; /* By slot, for those in host memory. */
} cldf_host_layout;

/* Lowers each view's alignment to what holds both in place and in a copy of its region. Refuses a
 * region that no buffer of the device can hold. */
cldf_status cldf_host_lay_out(const cldf_device *device, const cldf_binding *binding,
                              cldf_host_layout *layout);

/* As a back end's submit, but for slots that may be host memory. Returns when the commands have
 * finished, also after a failure. */
cldf_status cldf_host_submit(cldf_backend *backend, const cldf_host_layout *layout,
                             const cldf_binding *binding, const cldf_submission *submission,
                             bool *started);

#endif
