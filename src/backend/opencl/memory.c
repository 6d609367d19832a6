/* Buffers: what the caller's are, and the back end's own. */
#include "backend/opencl/state.h"

typedef struct buffer_facts {
    cl_context context;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size, origin;
    cl_mem parent;
    void *host;
} buffer_facts;

static cldf_status query_buffer(cl_mem buffer, const char *name, buffer_facts *facts)
{
    const struct {
        cl_mem_info what;
        size_t size;
        void *value;
    } queries[] = {
        {CL_MEM_CONTEXT, sizeof(cl_context), &facts->context},
        {CL_MEM_TYPE, sizeof facts->type, &facts->type},
        {CL_MEM_FLAGS, sizeof facts->flags, &facts->flags},
        {CL_MEM_SIZE, sizeof facts->size, &facts->size},
        {CL_MEM_OFFSET, sizeof facts->origin, &facts->origin},
        {CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &facts->parent},
        {CL_MEM_HOST_PTR, sizeof facts->host, &facts->host},
    };
    for (size_t i = 0; i < CLDF_COUNT(queries); i++) {
        const cldf_status status = cldf_opencl_check(
            clGetMemObjectInfo(buffer, queries[i].what, queries[i].size, queries[i].value, NULL),
            "clGetMemObjectInfo");
        if (status != CLDF_OK)
            return cldf_fail(status, "%s.memory.buffer: %s", name, cldf_last_error());
    }
    return CLDF_OK;
}

cldf_status cldf_opencl_inspect(cldf_backend *self, const cldf_launch *launch,
                                const cldf_memory *memory, const char *name,
                                cldf_memory_facts *facts)
{
    if (memory->kind != CLDF_MEMORY_BUFFER)
        return cldf_opencl_inspect_pointer(self, launch, memory, name, facts);
    buffer_facts buffer = {0};
    CLDF_TRY(query_buffer(memory->buffer, name, &buffer));
    if (buffer.context != cldf_opencl_of(self)->context)
        return cldf_invalid("%s.memory.buffer belongs to another OpenCL context", name);
    if (buffer.type != CL_MEM_OBJECT_BUFFER)
        return cldf_invalid("%s.memory.buffer has type 0x%x; it must be a buffer", name,
                            buffer.type);
    /* Kernels read results back when they add to them. */
    if (buffer.flags & CL_MEM_WRITE_ONLY)
        return cldf_invalid(
            "%s.memory.buffer is CL_MEM_WRITE_ONLY; kernels must be able to read it", name);
    *facts = (cldf_memory_facts){.root = buffer.parent ? buffer.parent : memory->buffer,
                                 .root_offset = (int64_t)(buffer.origin + memory->offset),
                                 .offset = memory->offset,
                                 .size = buffer.size,
                                 .read_only = (buffer.flags & CL_MEM_READ_ONLY) != 0};
    /* Devices may work on the caller's memory in place. Two buffers can wrap the same bytes, so
     * such views are compared by address. */
    if ((buffer.flags & CL_MEM_USE_HOST_PTR) && buffer.host) {
        facts->root = NULL;
        facts->root_offset = (int64_t)((uintptr_t)buffer.host + memory->offset);
    }
    return CLDF_OK;
}

cldf_status cldf_opencl_allocate(cldf_backend *self, size_t size, void *host, bool read_only,
                                 cldf_memory *memory)
{
    const cldf_opencl *opencl = cldf_opencl_of(self);
    cl_mem_flags flags = read_only ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    /* With neither flag PoCL allocates at first use, and aborts if it cannot. */
    if (host)
        flags |= CL_MEM_USE_HOST_PTR;
    else if (opencl->device.family == CLDF_FAMILY_CPU)
        flags |= CL_MEM_ALLOC_HOST_PTR;
    cl_int code;
    *memory = (cldf_memory){.buffer = clCreateBuffer(opencl->context, flags, size, host, &code),
                            .size = size};
    if (code == CL_SUCCESS)
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_MEMORY, "%s has no room for %zu bytes (OpenCL error %d)",
                     opencl->device.name, size, code);
}

void cldf_opencl_release(cldf_backend *self, const cldf_memory *memory)
{
    (void)self;
    clReleaseMemObject(memory->buffer);
}

cldf_status cldf_opencl_write(cldf_backend *self, const cldf_launch *launch, const cldf_memory *to,
                              const void *from, size_t size)
{
    (void)self;
    return cldf_opencl_check(clEnqueueWriteBuffer(launch->queue, to->buffer, CL_TRUE, to->offset,
                                                  size, from, 0, NULL, NULL),
                             "copying to the device");
}

cldf_status cldf_opencl_read(cldf_backend *self, const cldf_launch *launch, void *to,
                             const cldf_memory *from, size_t size)
{
    (void)self;
    return cldf_opencl_check(clEnqueueReadBuffer(launch->queue, from->buffer, CL_TRUE, from->offset,
                                                 size, to, 0, NULL, NULL),
                             "copying from the device");
}

cldf_status cldf_opencl_copy(cldf_backend *self, const cldf_launch *launch, const cldf_memory *to,
                             const cldf_memory *from, size_t size)
{
    (void)self;
    return cldf_opencl_check(clEnqueueCopyBuffer(launch->queue, from->buffer, to->buffer,
                                                 from->offset, to->offset, size, 0, NULL, NULL),
                             "copying on the device");
}
