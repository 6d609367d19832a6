#include "runtime/host_memory.h"

#include "base/dtype.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static unsigned char *pointer_to(uintptr_t address)
{
    return (unsigned char *)address; /* NOLINT(performance-no-int-to-ptr): the caller's pointer. */
}

static size_t size_of(const cldf_host_region *region)
{
    return region->end - region->start;
}

static cldf_host_region range_of(const cldf_binding *binding, size_t slot)
{
    const cldf_view *view = binding->views[slot];
    const uintptr_t address = binding->slots[slot].offset;
    const int64_t size = cldf_dtype_size(view->dtype);
    return (cldf_host_region){.start = address + (uintptr_t)(view->lowest * size),
                              .end = address + (uintptr_t)((view->highest + 1) * size),
                              .view = view};
}

static bool meet(const cldf_host_region *a, const cldf_host_region *b)
{
    return a->start < b->end && b->start < a->end;
}

static bool has_gaps(const cldf_view *view)
{
    return view->highest - view->lowest >= view->count;
}

/* The host slot that starts lowest among those not yet placed, or view_count. */
static size_t next_slot(const cldf_binding *binding, const bool *placed)
{
    size_t next = binding->view_count;
    for (size_t slot = 0; slot < binding->view_count; slot++)
        if (binding->slots[slot].kind == CLDF_MEMORY_HOST && !placed[slot] &&
            (next == binding->view_count ||
             range_of(binding, slot).start < range_of(binding, next).start))
            next = slot;
    return next;
}

static void form_regions(const cldf_binding *binding, cldf_host_layout *layout)
{
    bool placed[CLDF_MAX_TENSORS] = {false};
    cldf_host_region *operands = NULL;
    layout->region_count = 0;
    for (size_t slot; (slot = next_slot(binding, placed)) < binding->view_count;) {
        const cldf_host_region range = range_of(binding, slot);
        cldf_host_region *region = &layout->regions[layout->region_count];
        if (!range.view->is_result && operands && meet(operands, &range)) {
            region = operands;
            region->end = range.end > region->end ? range.end : region->end;
            region->start -= region->start % (uintptr_t)cldf_dtype_size(range.view->dtype);
        } else {
            *region = range;
            layout->region_count++;
            operands = range.view->is_result ? operands : region;
        }
        layout->region_of[slot] = (int)(region - layout->regions);
        placed[slot] = true;
    }
}

/* A driver may copy a wrapped region back whole, so a result must own every byte of it. */
static bool can_wrap(const cldf_host_layout *layout, const cldf_host_region *region)
{
    if (!region->view->is_result)
        return true;
    for (int i = 0; i < layout->region_count; i++)
        if (&layout->regions[i] != region && meet(&layout->regions[i], region))
            return false;
    return !has_gaps(region->view);
}

cldf_status cldf_host_lay_out(const cldf_device *device, const cldf_binding *binding,
                              cldf_host_layout *layout)
{
    form_regions(binding, layout);
    for (size_t slot = 0; slot < binding->view_count; slot++) {
        if (binding->slots[slot].kind != CLDF_MEMORY_HOST)
            continue;
        cldf_host_region *region = &layout->regions[layout->region_of[slot]];
        if (size_of(region) > (uint64_t)device->max_alloc_bytes)
            return cldf_fail(
                CLDF_ERROR_MEMORY,
                "%s spans %zu bytes, but the largest buffer of %s has %" PRId64 "; split the batch",
                binding->views[slot]->name, size_of(region), device->name, device->max_alloc_bytes);
        region->in_place = device->shares_host_memory && can_wrap(layout, region);
        const uintptr_t offset = binding->slots[slot].offset - region->start;
        cldf_view_lower_alignment(binding->views[slot], offset);
    }
    return CLDF_OK;
}

/* Both addresses are those of the view's lowest element. */
static void copy_elements(const cldf_view *view, unsigned char *to, const unsigned char *from)
{
    const int64_t size = cldf_dtype_size(view->dtype);
    int64_t index[CLDF_MAX_RANK] = {0}, at = -view->lowest;
    for (int64_t left = view->count; left > 0; left--) {
        memcpy(to + at * size, from + at * size, (size_t)size);
        for (int axis = view->rank - 1; axis >= 0; axis--) {
            at += view->stride[axis];
            if (++index[axis] < view->shape[axis])
                break;
            at -= index[axis] * view->stride[axis];
            index[axis] = 0;
        }
    }
}

/* The regions of one submission on the device. */
typedef struct staging {
    cldf_backend *backend;
    const cldf_launch *launch;
    const cldf_host_layout *layout;
    cldf_memory memory[CLDF_MAX_TENSORS];
    unsigned char *bounce[CLDF_MAX_TENSORS]; /* For a result with gaps, which are not ours. */
    int allocated;
} staging;

static cldf_status stage_region(staging *s, int index)
{
    const cldf_host_region *region = &s->layout->regions[index];
    const bool is_result = region->view->is_result;
    unsigned char *host = pointer_to(region->start);
    CLDF_TRY(CLDF_BACKEND(s->backend, allocate, size_of(region), region->in_place ? host : NULL,
                          !is_result, &s->memory[index]));
    s->allocated++;
    if (is_result && has_gaps(region->view)) {
        s->bounce[index] = malloc(size_of(region));
        if (!s->bounce[index])
            return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a copy of %s",
                             region->view->name);
    }
    if (is_result || region->in_place)
        return CLDF_OK;
    return CLDF_BACKEND(s->backend, write, s->launch, &s->memory[index], host, size_of(region));
}

static cldf_status fetch_result(const staging *s, int index)
{
    const cldf_host_region *region = &s->layout->regions[index];
    unsigned char *host = pointer_to(region->start), *bounce = s->bounce[index];
    CLDF_TRY(CLDF_BACKEND(s->backend, read, s->launch, bounce ? bounce : host, &s->memory[index],
                          size_of(region)));
    if (bounce)
        copy_elements(region->view, host, bounce);
    return CLDF_OK;
}

/* Honours the launch's events, and does no more. */
static cldf_status submit_nothing(cldf_backend *backend, const cldf_launch *launch)
{
    static const cldf_recording nothing;
    const cldf_submission submission = {.recording = &nothing, .launch = launch};
    bool started = false;
    return CLDF_BACKEND(backend, submit, &submission, &started);
}

static cldf_status run_staged(staging *s, const cldf_binding *binding, cldf_submission submission,
                              bool *started)
{
    /* Earlier commands may be what fills the operands. */
    CLDF_TRY(submit_nothing(s->backend, s->launch));
    CLDF_TRY(CLDF_BACKEND(s->backend, finish, s->launch));
    for (int i = 0; i < s->layout->region_count; i++)
        CLDF_TRY(stage_region(s, i));
    cldf_memory slots[CLDF_SLOT_COUNT];
    memcpy(slots, binding->slots, sizeof slots);
    for (size_t slot = 0; slot < binding->view_count; slot++)
        if (slots[slot].kind == CLDF_MEMORY_HOST) {
            const int region = s->layout->region_of[slot];
            slots[slot] = s->memory[region];
            slots[slot].offset += binding->slots[slot].offset - s->layout->regions[region].start;
        }
    submission.slots = slots;
    submission.launch = s->launch;
    CLDF_TRY(CLDF_BACKEND(s->backend, submit, &submission, started));
    CLDF_TRY(CLDF_BACKEND(s->backend, finish, s->launch));
    for (int i = 0; i < s->layout->region_count; i++)
        if (s->layout->regions[i].view->is_result)
            CLDF_TRY(fetch_result(s, i));
    return CLDF_OK;
}

cldf_status cldf_host_submit(cldf_backend *backend, const cldf_host_layout *layout,
                             const cldf_binding *binding, const cldf_submission *submission,
                             bool *started)
{
    cldf_launch launch = *submission->launch;
    launch.done = NULL; /* It is set last, and only on success. */
    staging s = {.backend = backend, .launch = &launch, .layout = layout};
    const cldf_status status = run_staged(&s, binding, *submission, started);
    /* The caller may free its memory next. */
    if (status != CLDF_OK && *started)
        (void)CLDF_BACKEND(backend, finish, s.launch);
    for (int i = 0; i < s.allocated; i++) {
        CLDF_BACKEND(backend, release, &s.memory[i]);
        free(s.bounce[i]);
    }
    CLDF_TRY(status);
    return submit_nothing(backend, submission->launch);
}
