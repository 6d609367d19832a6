/* Checks views against their memory and against each other, and separates the two. */
#ifndef CLDF_RUNTIME_BIND_H
#define CLDF_RUNTIME_BIND_H

#include "runtime/backend.h"
#include "runtime/view.h"

/* The memory of one call. A slot is all zeros if its view is absent or empty. */
typedef struct cldf_binding {
    cldf_view *const *views;
    size_t view_count;
    cldf_memory slots[CLDF_SLOT_COUNT];
    bool has_host_memory;
} cldf_binding;

/* Each view, and the launch's workspace, lies inside memory that the back end can use in its role,
 * and no result overlaps itself or anything else. Moves each view's memory to its slot, and may
 * lower its alignment. With CLDF_PREPARE_ONLY, a view with no memory passes. */
cldf_status cldf_bind(cldf_backend *backend, const cldf_launch *launch, cldf_view *const *views,
                      size_t view_count, cldf_binding *binding);

#endif
