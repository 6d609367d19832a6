/* Device pointers: what the caller's are, and the back end's own. */
#include "backend/cuda/state.h"

typedef struct pointer_facts {
    unsigned type, is_managed;
    int device;
    uint64_t start;
    size_t size;
    int is_capturing;
} pointer_facts;

static cldf_status query_pointer(const cldf_cuda_driver *cu, uint64_t address, void *stream,
                                 pointer_facts *facts)
{
    int attributes[] = {CU_POINTER_MEMORY_TYPE, CU_POINTER_IS_MANAGED, CU_POINTER_DEVICE,
                        CU_POINTER_RANGE_START, CU_POINTER_RANGE_SIZE};
    void *values[] = {&facts->type, &facts->is_managed, &facts->device, &facts->start,
                      &facts->size};
    CLDF_TRY(
        CLDF_CUDA(cu, cuPointerGetAttributes, CLDF_COUNT(attributes), attributes, values, address));
    if (!facts->type)
        (void)cu->cuStreamIsCapturing(stream, &facts->is_capturing);
    return CLDF_OK;
}

cldf_status cldf_cuda_inspect(cldf_backend *self, const cldf_launch *launch,
                              const cldf_memory *memory, const char *name, cldf_memory_facts *facts)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    const uint64_t address = memory->offset;
    pointer_facts pointer = {0};
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = query_pointer(&cuda->driver, address, launch->stream, &pointer);
    cldf_cuda_leave(cuda, visit);
    CLDF_TRY(status);
    /* What a graph allocates has only an address until the graph runs. */
    if (!pointer.type && !pointer.is_capturing)
        return cldf_invalid("%s has the address 0x%zx, which is not memory that CUDA knows", name,
                            memory->offset);
    if (pointer.type == CU_MEMORY_DEVICE && !pointer.is_managed && pointer.device != cuda->ordinal)
        return cldf_invalid("%s is on CUDA device %d, but ctx is on device %d", name,
                            pointer.device, cuda->ordinal);
    *facts = (cldf_memory_facts){.root_offset = (int64_t)address,
                                 .offset = pointer.size ? address - pointer.start : address,
                                 .size = pointer.size ? pointer.size : INTPTR_MAX};
    return CLDF_OK;
}

cldf_status cldf_cuda_allocate(cldf_backend *self, size_t size, void *host, bool read_only,
                               cldf_memory *memory)
{
    (void)host, (void)read_only;
    const cldf_cuda *cuda = cldf_cuda_of(self);
    uint64_t address = 0;
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = CLDF_CUDA(&cuda->driver, cuMemAlloc_v2, &address, size);
    cldf_cuda_leave(cuda, visit);
    *memory = (cldf_memory){.offset = address, .size = size, .kind = CLDF_MEMORY_CUDA};
    return status;
}

void cldf_cuda_release(cldf_backend *self, const cldf_memory *memory)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    (void)cuda->driver.cuMemFree_v2(memory->offset);
    cldf_cuda_leave(cuda, visit);
}

/* The driver tells host addresses from the device's. */
static cldf_status enqueue_copy(cldf_backend *self, const cldf_launch *launch, uint64_t to,
                                uint64_t from, size_t size)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status =
        CLDF_CUDA(&cuda->driver, cuMemcpyAsync, to, from, size, launch->stream);
    cldf_cuda_leave(cuda, visit);
    return status;
}

cldf_status cldf_cuda_write(cldf_backend *self, const cldf_launch *launch, const cldf_memory *to,
                            const void *from, size_t size)
{
    CLDF_TRY(enqueue_copy(self, launch, to->offset, (uintptr_t)from, size));
    return cldf_cuda_finish(self, launch);
}

cldf_status cldf_cuda_read(cldf_backend *self, const cldf_launch *launch, void *to,
                           const cldf_memory *from, size_t size)
{
    CLDF_TRY(enqueue_copy(self, launch, (uintptr_t)to, from->offset, size));
    return cldf_cuda_finish(self, launch);
}

cldf_status cldf_cuda_copy(cldf_backend *self, const cldf_launch *launch, const cldf_memory *to,
                           const cldf_memory *from, size_t size)
{
    return enqueue_copy(self, launch, to->offset, from->offset, size);
}
