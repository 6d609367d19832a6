#include "runtime/bind.h"

#include "base/dtype.h"
#include "runtime/overlap.h"

#include <inttypes.h>
#include <string.h>

/* A view that has memory, and where that lies. */
typedef struct located {
    const cldf_view *view;
    cldf_memory_facts facts;
} located;

typedef struct binder {
    cldf_backend *backend;
    const cldf_launch *launch;
    located found[CLDF_MAX_TENSORS + 1];
    size_t count;
} binder;

static cldf_status check_bounds(const cldf_view *view, const cldf_memory_facts *facts)
{
    const int64_t size = cldf_dtype_size(view->dtype);
    const uint64_t before = (uint64_t)(-view->lowest * size);
    const uint64_t after = (uint64_t)((view->highest + 1) * size);
    if (facts->offset > facts->size || after > facts->size - facts->offset)
        return cldf_invalid("%s with shape %s needs %" PRIu64 " bytes from offset %" PRIu64
                            ", but its buffer has %" PRIu64 " bytes",
                            view->name, cldf_shape_format(view->rank, view->shape).text, after,
                            facts->offset, facts->size);
    if (before > facts->offset)
        return cldf_invalid("%s has strides %s that reach %" PRIu64
                            " bytes back from offset %" PRIu64 ", before its buffer starts",
                            view->name, cldf_shape_format(view->rank, view->stride).text, before,
                            facts->offset);
    if (view->memory.size != 0 && after > view->memory.size)
        return cldf_invalid("%s needs %" PRIu64 " bytes, but its memory.size is %zu", view->name,
                            after, view->memory.size);
    return CLDF_OK;
}

static cldf_status inspect(const binder *b, const cldf_view *view, cldf_memory_facts *facts)
{
    const cldf_memory *memory = &view->memory;
    if (memory->kind == CLDF_MEMORY_HOST) {
        *facts = cldf_bare_address(memory);
        return CLDF_OK;
    }
    const cldf_backend_table *table = b->backend->table;
    if (memory->kind != table->memory_kind && !(table->other_kinds >> memory->kind & 1))
        return cldf_invalid("%s.memory.kind is %u, but ctx runs on %s, whose kind is %u",
                            view->name, memory->kind, table->name, table->memory_kind);
    return CLDF_BACKEND(b->backend, inspect, b->launch, memory, view->name, facts);
}

static cldf_status locate(binder *b, cldf_view *view)
{
    located *found = &b->found[b->count++];
    found->view = view;
    CLDF_TRY(inspect(b, view, &found->facts));
    if (view->is_result && found->facts.read_only)
        return cldf_invalid("%s is a result, but its buffer is CL_MEM_READ_ONLY", view->name);
    CLDF_TRY(check_bounds(view, &found->facts));
    if (found->facts.root)
        return CLDF_OK;
    cldf_view_lower_alignment(view, (uint64_t)found->facts.root_offset);
    if (view->alignment < cldf_dtype_size(view->dtype))
        return cldf_invalid("%s wraps the host address 0x%" PRIx64 ", which is not aligned for %s",
                            view->name, (uint64_t)found->facts.root_offset,
                            cldf_dtype_name(view->dtype));
    return CLDF_OK;
}

static cldf_status bind_view(binder *b, cldf_view *view, cldf_memory *slot)
{
    if (view->count == 0)
        return CLDF_OK;
    if (!(b->launch->flags & CLDF_PREPARE_ONLY))
        CLDF_TRY(cldf_view_expect_memory(view));
    if (view->is_result && cldf_view_overlaps_itself(view))
        return cldf_invalid("%s is a result, but with shape %s and strides %s it overlaps itself",
                            view->name, cldf_shape_format(view->rank, view->shape).text,
                            cldf_shape_format(view->rank, view->stride).text);
    if (!cldf_view_has_memory(view))
        return CLDF_OK;
    *slot = view->memory;
    return locate(b, view);
}

/* The workspace is checked as one more result, of bytes. */
static cldf_status bind_workspace(binder *b, cldf_view *view, cldf_memory *slot)
{
    const cldf_memory *memory = b->launch->workspace;
    if (memory->kind == CLDF_MEMORY_HOST)
        return cldf_invalid("launch.workspace.kind is %u; it must be device memory", memory->kind);
    const int64_t size = memory->size > INT64_MAX ? INT64_MAX : (int64_t)memory->size;
    const cldf_tensor bytes = {.memory = *memory, .dtype = CLDF_U8, .rank = 1, .shape = {size}};
    CLDF_TRY(cldf_view_parse(&bytes, "launch.workspace", CLDF_RESULT, view));
    CLDF_TRY(bind_view(b, view, slot));
    if (size > 0 && view->alignment < CLDF_WORKSPACE_ALIGNMENT)
        return cldf_invalid("launch.workspace, at offset %zu, is aligned to %d bytes; it needs %d",
                            memory->offset, view->alignment, CLDF_WORKSPACE_ALIGNMENT);
    return CLDF_OK;
}

static cldf_status check_overlaps(const binder *b)
{
    for (const located *one = b->found; one < b->found + b->count; one++)
        for (const located *other = b->found; other < b->found + b->count; other++)
            if (one != other && one->view->is_result && one->facts.root == other->facts.root &&
                cldf_views_may_overlap(one->view, other->view,
                                       other->facts.root_offset - one->facts.root_offset))
                return cldf_invalid("%s is a result, but it overlaps %s in memory", one->view->name,
                                    other->view->name);
    return CLDF_OK;
}

cldf_status cldf_bind(cldf_backend *backend, const cldf_launch *launch, cldf_view *const *views,
                      size_t view_count, cldf_binding *binding)
{
    binder b = {.backend = backend, .launch = launch};
    *binding = (cldf_binding){.views = views, .view_count = view_count};
    for (size_t i = 0; i < view_count; i++) {
        CLDF_TRY(bind_view(&b, views[i], &binding->slots[i]));
        binding->has_host_memory |= binding->slots[i].kind == CLDF_MEMORY_HOST;
        memset(&views[i]->memory, 0, sizeof views[i]->memory);
    }
    cldf_view workspace;
    if (launch->workspace)
        CLDF_TRY(bind_workspace(&b, &workspace, &binding->slots[CLDF_SCRATCH_SLOT]));
    return check_overlaps(&b);
}
