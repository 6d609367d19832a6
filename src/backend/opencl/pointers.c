#include "backend/opencl/pointers.h"

#include "backend/opencl/state.h"

#include <string.h>

/* From OpenCL 2.0 and cl_intel_unified_shared_memory. */
enum {
    DEVICE_SVM_CAPABILITIES = 0x1053,
    DEVICE_HOST_USM_CAPABILITIES = 0x4190,
    DEVICE_OWN_USM_CAPABILITIES = 0x4191,
    USM_TYPE_UNKNOWN = 0x4196,
    USM_TYPE_DEVICE = 0x4198,
    USM_TYPE = 0x419A,
    USM_BASE = 0x419B,
    USM_SIZE = 0x419C,
    USM_DEVICE = 0x419D,
};

static const void *pointer_of(const cldf_memory *memory)
{
    return (const void *)memory->offset; /* NOLINT(performance-no-int-to-ptr): the caller's. */
}

/* A device that does not know the query has none. */
static bool has_capabilities(cl_device_id id, cl_device_info what)
{
    cl_bitfield bits = 0;
    return clGetDeviceInfo(id, what, sizeof bits, &bits, NULL) == CL_SUCCESS && bits != 0;
}

static bool find_svm(cl_device_id id, cldf_pointer_api *api)
{
    if (api->set_svm)
        return true;
    if (!has_capabilities(id, DEVICE_SVM_CAPABILITIES))
        return false;
#ifdef _WIN32
    void *loader = cldf_library_open("OpenCL.dll");
#else
    void *loader = NULL; /* Whichever one we are linked to: a wheel renames its copy. */
#endif
    return cldf_library_find(loader, "clSetKernelArgSVMPointer", &api->set_svm);
}

static bool find_extension(cl_platform_id platform, const char *name, void *slot)
{
    void *address = clGetExtensionFunctionAddressForPlatform(platform, name);
    memcpy(slot, &address, sizeof address);
    return address != NULL;
}

static bool find_usm(cl_device_id id, cldf_pointer_api *api)
{
    if (api->set_usm)
        return true;
    cl_platform_id platform;
    return (has_capabilities(id, DEVICE_OWN_USM_CAPABILITIES) ||
            has_capabilities(id, DEVICE_HOST_USM_CAPABILITIES)) &&
           clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL) ==
               CL_SUCCESS &&
           find_extension(platform, "clGetMemAllocInfoINTEL", &api->usm_info) &&
           find_extension(platform, "clSetKernelArgMemPointerINTEL", &api->set_usm);
}

static cl_device_id whole_device(cl_device_id id)
{
    for (cl_device_id parent = NULL;; id = parent)
        if (clGetDeviceInfo(id, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &parent, NULL) !=
                CL_SUCCESS ||
            !parent)
            return id;
}

static cldf_status ask_usm(const cldf_opencl *self, const cldf_memory *memory, cl_uint what,
                           size_t size, void *value)
{
    return cldf_opencl_check(
        self->pointers.usm_info(self->context, pointer_of(memory), what, size, value, NULL),
        "clGetMemAllocInfoINTEL");
}

static cldf_status inspect_usm(const cldf_opencl *self, const cldf_memory *memory, const char *name,
                               cldf_memory_facts *facts)
{
    cl_uint type = USM_TYPE_UNKNOWN;
    CLDF_TRY(ask_usm(self, memory, USM_TYPE, sizeof type, &type));
    if (type == USM_TYPE_UNKNOWN)
        return cldf_invalid("%s.memory.offset is 0x%zx, which lies in no USM allocation of this "
                            "OpenCL context",
                            name, memory->offset);
    if (type == USM_TYPE_DEVICE) {
        cl_device_id owner = NULL;
        CLDF_TRY(ask_usm(self, memory, USM_DEVICE, sizeof(cl_device_id), &owner));
        if (owner != self->id && whole_device(owner) != whole_device(self->id))
            return cldf_invalid("%s.memory.offset is 0x%zx, which is the memory of another device "
                                "than ctx (%s)",
                                name, memory->offset, self->device.name);
    }
    void *base = NULL;
    size_t size = 0;
    CLDF_TRY(ask_usm(self, memory, USM_BASE, sizeof base, &base));
    CLDF_TRY(ask_usm(self, memory, USM_SIZE, sizeof size, &size));
    facts->offset = memory->offset - (uintptr_t)base;
    facts->size = size;
    return CLDF_OK;
}

cldf_status cldf_opencl_inspect_pointer(cldf_backend *self, const cldf_launch *launch,
                                        const cldf_memory *memory, const char *name,
                                        cldf_memory_facts *facts)
{
    (void)launch;
    cldf_opencl *opencl = cldf_opencl_of(self);
    const bool is_usm = memory->kind == CLDF_MEMORY_USM;
    cldf_lock_acquire(&opencl->pointers.lock);
    const bool offered = (is_usm ? find_usm : find_svm)(opencl->id, &opencl->pointers);
    cldf_lock_release(&opencl->pointers.lock);
    if (!offered)
        return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                         "%s.memory.kind is %u, but OpenCL offers no %s on %s; use a buffer", name,
                         memory->kind, is_usm ? "unified shared memory" : "shared virtual memory",
                         opencl->device.name);
    /* OpenCL has no query for an SVM allocation. */
    *facts = cldf_bare_address(memory);
    return is_usm ? inspect_usm(opencl, memory, name, facts) : CLDF_OK;
}

cl_int cldf_opencl_set_pointer(const cldf_pointer_api *api, cl_kernel kernel, cl_uint index,
                               const cldf_memory *memory)
{
    return (memory->kind == CLDF_MEMORY_USM ? api->set_usm : api->set_svm)(kernel, index,
                                                                           pointer_of(memory));
}
