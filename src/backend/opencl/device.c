#include "backend/opencl/device.h"

#include "backend/opencl/error.h"
#include "base/arith.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Queries that OpenCL 1.2's headers lack. */
enum {
    QUERY_NVIDIA_MAJOR = 0x4000,
    QUERY_NVIDIA_MINOR = 0x4001,
    QUERY_AMD_WAVE_LANES = 0x4043,
    QUERY_INTEL_SUB_GROUP_SIZES = 0x4108,
    QUERY_INTEL_EUS_PER_CORE = 0x4254,
    QUERY_F32_ATOMICS = 0x4231,
    GLOBAL_ATOMIC_ADD_BIT = 1 << 1,
    QUERY_ATOMIC_SCOPES = 0x1063,
    DEVICE_SCOPE_BIT = 1 << 5,
};

static cldf_status query(cl_device_id id, cl_device_info what, size_t size, void *value)
{
    return cldf_opencl_check(clGetDeviceInfo(id, what, size, value, NULL), "clGetDeviceInfo");
}
#define QUERY(id, what, variable) CLDF_TRY(query(id, what, sizeof(variable), &(variable)))

/* Asks the platform if there is one, else the device. The caller frees *text, also on failure. */
static cldf_status query_text(cl_platform_id platform, cl_device_id id, cl_uint what, char **text)
{
    size_t size = 0;
    *text = NULL;
    CLDF_TRY(cldf_opencl_check(platform ? clGetPlatformInfo(platform, what, 0, NULL, &size)
                                        : clGetDeviceInfo(id, what, 0, NULL, &size),
                               "asking for a device's description"));
    *text = calloc(size + 1, 1);
    if (!*text)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a device's description");
    return cldf_opencl_check(platform ? clGetPlatformInfo(platform, what, size, *text, NULL)
                                      : clGetDeviceInfo(id, what, size, *text, NULL),
                             "asking for a device's description");
}

static cldf_status query_label(cl_platform_id platform, cl_device_id id, cl_uint what,
                               char label[CLDF_LABEL_SIZE])
{
    char *text;
    const cldf_status status = query_text(platform, id, what, &text);
    if (status == CLDF_OK)
        (void)snprintf(label, CLDF_LABEL_SIZE, "%s", text);
    free(text);
    return status;
}

static bool has_word(const char *list, const char *word)
{
    const size_t length = strlen(word);
    for (const char *at = strstr(list, word); at; at = strstr(at + 1, word))
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* 120 for "OpenCL 1.2 and the vendor's words". 0 for any other form. */
static int version_number(const cldf_device *device)
{
    static const char prefix[] = "OpenCL ";
    if (strncmp(device->version, prefix, strlen(prefix)) != 0)
        return 0;
    char *end;
    const long major = strtol(device->version + strlen(prefix), &end, 10);
    const long minor = *end == '.' ? strtol(end + 1, NULL, 10) : 0;
    return (int)(cldf_clamp(major, 0, 99) * 100 + cldf_clamp(minor, 0, 9) * 10);
}

static cldf_status refuse(const cldf_device *device, const char *reason)
{
    return cldf_fail(CLDF_ERROR_UNSUPPORTED, "%s (%s) cannot be used: %s", device->name,
                     device->version, reason);
}

/* An older driver lacks functions that every call uses, and calling one crashes. With the other
 * byte order, kernels would misread the structs that they are passed. */
static cldf_status check_usable(cl_device_id id, const cldf_device *device)
{
    cl_bool available, has_compiler, little_endian;
    QUERY(id, CL_DEVICE_AVAILABLE, available);
    QUERY(id, CL_DEVICE_COMPILER_AVAILABLE, has_compiler);
    QUERY(id, CL_DEVICE_ENDIAN_LITTLE, little_endian);
    const char *reason = NULL;
    if (version_number(device) < 120)
        reason = "cldeform needs OpenCL 1.2 or later";
    else if (!available)
        reason = "its driver says that it is not available";
    else if (!has_compiler)
        reason = "its driver has no compiler";
    else if (!little_endian || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        reason = "cldeform needs a little-endian host and device";
    return reason ? refuse(device, reason) : CLDF_OK;
}

static cldf_status query_limits(cl_device_id id, cldf_device *device)
{
    cl_uint units, width, axes;
    cl_ulong local, alloc, global;
    cl_bool unified;
    size_t group, argument_bytes, items[16] = {0};
    QUERY(id, CL_DEVICE_MAX_COMPUTE_UNITS, units);
    QUERY(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, width);
    QUERY(id, CL_DEVICE_LOCAL_MEM_SIZE, local);
    QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, alloc);
    QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, global);
    QUERY(id, CL_DEVICE_HOST_UNIFIED_MEMORY, unified);
    QUERY(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, group);
    QUERY(id, CL_DEVICE_MAX_PARAMETER_SIZE, argument_bytes);
    QUERY(id, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, axes);
    CLDF_TRY(query(id, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                   sizeof items[0] * (size_t)cldf_min(axes, CLDF_COUNT(items)), items));
    device->compute_units = (int)cldf_clamp(units, 1, 1 << 16);
    device->float_vector_width = (int)width;
    device->local_bytes = (int64_t)local;
    device->max_alloc_bytes = (int64_t)alloc;
    device->global_bytes = (int64_t)global;
    device->shares_host_memory = unified;
    device->max_argument_bytes = (int)cldf_min((int64_t)argument_bytes, 1 << 20);
    device->max_group_size =
        (int)cldf_clamp((int64_t)(group < items[0] ? group : items[0]), 1, 1024);
    return CLDF_OK;
}

/* The embedded profile makes optional what the kernels and their tolerances rely on. */
static cldf_status check_profile(cl_device_id id, const char *extensions, const cldf_device *device)
{
    const cl_device_fp_config needed = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    char profile[CLDF_LABEL_SIZE];
    cl_device_fp_config floats;
    CLDF_TRY(query_label(NULL, id, CL_DEVICE_PROFILE, profile));
    if (strcmp(profile, "EMBEDDED_PROFILE") != 0)
        return CLDF_OK;
    QUERY(id, CL_DEVICE_SINGLE_FP_CONFIG, floats);
    if (!has_word(extensions, "cles_khr_int64"))
        return refuse(device, "its embedded profile has no 64-bit integers");
    if ((floats & needed) != needed)
        return refuse(device, "its embedded profile lacks rounding to nearest, infinity or NaN");
    return CLDF_OK;
}

static bool is_amds_driver(const cldf_device *device)
{
    return strstr(device->platform, "AMD Accelerated Parallel Processing") != NULL;
}

/* Intel's driver counts execution units, of which 8 or 16 share a core and its local memory. */
static cldf_status count_intel_cores(cl_device_id id, const char *extensions, cldf_device *device)
{
    cl_uint per_core = 8;
    if (has_word(extensions, "cl_intel_device_attribute_query"))
        QUERY(id, QUERY_INTEL_EUS_PER_CORE, per_core);
    device->compute_units = (int)cldf_ceil_div(device->compute_units, cldf_max(per_core, 1));
    return CLDF_OK;
}

/* AMD's driver names a GPU by its target, such as "gfx90a:sramecc+:xnack-". The user can set RDNA
 * to waves of 64, whose matrix instructions have other layouts. */
static cldf_status read_amd_target(cl_device_id id, const char *extensions, cldf_device *device)
{
    static const struct {
        const char *prefix;
        cl_uint lanes;
        cldf_matrix_unit unit;
    } targets[] = {
        {"gfx110", 32, CLDF_UNIT_WMMA_GFX11}, {"gfx115", 32, CLDF_UNIT_WMMA_GFX11},
        {"gfx120", 32, CLDF_UNIT_WMMA_GFX12}, {"gfx90a", 64, CLDF_UNIT_MFMA},
        {"gfx942", 64, CLDF_UNIT_MFMA},
    };
    (void)snprintf(device->architecture, CLDF_ARCHITECTURE_SIZE, "%.*s",
                   (int)strcspn(device->name, ":"), device->name);
    cl_uint lanes = 0;
    if (has_word(extensions, "cl_amd_device_attribute_query"))
        QUERY(id, QUERY_AMD_WAVE_LANES, lanes);
    for (size_t i = 0; i < CLDF_COUNT(targets); i++)
        if (strncmp(device->name, targets[i].prefix, strlen(targets[i].prefix)) == 0 &&
            lanes == targets[i].lanes)
            device->matrix_unit = targets[i].unit;
    return CLDF_OK;
}

/* The extension works at the smallest sub-group size alone. At another, DG2's compiler leaves the
 * instruction out without a word. */
static cldf_status read_intel_unit(cl_device_id id, const char *extensions, cldf_device *device)
{
    if (!has_word(extensions, "cl_intel_subgroup_matrix_multiply_accumulate") ||
        !has_word(extensions, "cl_intel_required_subgroup_size"))
        return CLDF_OK;
    size_t sizes[16] = {0}, least = SIZE_MAX;
    QUERY(id, QUERY_INTEL_SUB_GROUP_SIZES, sizes);
    for (size_t i = 0; i < CLDF_COUNT(sizes) && sizes[i]; i++)
        least = sizes[i] < least ? sizes[i] : least;
    if (least != 8 && least != 16)
        return CLDF_OK;
    device->matrix_unit = least == 8 ? CLDF_UNIT_DPAS_8 : CLDF_UNIT_DPAS_16;
    (void)snprintf(device->architecture, CLDF_ARCHITECTURE_SIZE, "%s", least == 8 ? "dg2" : "xe2");
    return CLDF_OK;
}

static cldf_status choose_atomic_add(cl_device_id id, const char *extensions, cldf_device *device)
{
    /* Its device library lacks the extension's function, even where it lists the extension. */
    if (is_amds_driver(device)) {
        device->atomic_add = CLDF_ATOMIC_AMD;
        device->atomic_reason = "AMD's own add is off unless tuning sets scatter.amd_add = 1";
        return CLDF_OK;
    }
    device->atomic_add = CLDF_ATOMIC_COMPARE_AND_SWAP;
    if (!has_word(extensions, "cl_ext_float_atomics")) {
        device->atomic_reason = "the device does not list cl_ext_float_atomics";
        return CLDF_OK;
    }
    cl_ulong offered = 0;
    QUERY(id, QUERY_F32_ATOMICS, offered);
    if (!(offered & GLOBAL_ATOMIC_ADD_BIT)) {
        device->atomic_reason = "cl_ext_float_atomics offers no f32 add on global memory";
        return CLDF_OK;
    }
    /* The add is spelled in OpenCL C 2.0, and 3.0 made its device-wide scope optional. */
    const int version = version_number(device);
    cl_ulong scopes = version >= 200 ? DEVICE_SCOPE_BIT : 0;
    if (version >= 300)
        QUERY(id, QUERY_ATOMIC_SCOPES, scopes);
    if (!(scopes & DEVICE_SCOPE_BIT)) {
        device->atomic_reason = "the device's atomics do not reach across work-groups";
        return CLDF_OK;
    }
    device->atomic_add = CLDF_ATOMIC_NATIVE;
    device->atomic_reason = "cl_ext_float_atomics offers an f32 add on global memory";
    device->atomic_language = version >= 300 ? 300 : 200;
    return CLDF_OK;
}

static cldf_status read_extensions(cl_device_id id, const char *extensions, cldf_device *device)
{
    cl_device_type type;
    CLDF_TRY(check_profile(id, extensions, device));
    QUERY(id, CL_DEVICE_TYPE, type);
    device->family = type & CL_DEVICE_TYPE_CPU ? CLDF_FAMILY_CPU : CLDF_FAMILY_GPU;
    device->is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
    device->compiles_at_launch = strstr(device->platform, CLDF_POCL_PLATFORM) != NULL;
    device->fp64 = has_word(extensions, "cl_khr_fp64");
    device->int64_atomics = has_word(extensions, "cl_khr_int64_base_atomics");
    /* Other drivers for NVIDIA cards offer the query too, but take no inline PTX. */
    if (has_word(extensions, "cl_nv_device_attribute_query") &&
        strstr(device->platform, "NVIDIA CUDA")) {
        cl_uint major, minor;
        QUERY(id, QUERY_NVIDIA_MAJOR, major);
        QUERY(id, QUERY_NVIDIA_MINOR, minor);
        device->family = CLDF_FAMILY_NVIDIA;
        device->nvidia_capability = (int)(major * 10 + minor);
        (void)snprintf(device->architecture, CLDF_ARCHITECTURE_SIZE, "sm_%d",
                       device->nvidia_capability);
        /* Undocumented: for this architecture alone the driver builds larger arrays. */
        if (device->nvidia_capability == 90)
            device->large_local_bytes = 226 << 10;
    }
    if (strstr(device->platform, "rusticl"))
        device->rusticl_version = (int)cldf_max(strtol(device->driver, NULL, 10), 1);
    if (is_amds_driver(device) && strncmp(device->name, "gfx", 3) == 0)
        CLDF_TRY(read_amd_target(id, extensions, device));
    if (device->is_gpu && !device->nvidia_capability)
        device->grid_limit = CLDF_GRID_32_BIT_ITEMS;
    if (device->is_gpu && strstr(device->platform, "Intel(R) OpenCL")) {
        CLDF_TRY(count_intel_cores(id, extensions, device));
        CLDF_TRY(read_intel_unit(id, extensions, device));
    }
    return choose_atomic_add(id, extensions, device);
}

cldf_status cldf_device_query(cl_device_id id, cldf_device *device)
{
    *device = (cldf_device){0};
    cl_platform_id platform;
    CLDF_TRY(query(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform));
    CLDF_TRY(query_label(platform, NULL, CL_PLATFORM_NAME, device->platform));
    CLDF_TRY(query_label(NULL, id, CL_DEVICE_NAME, device->name));
    CLDF_TRY(query_label(NULL, id, CL_DRIVER_VERSION, device->driver));
    CLDF_TRY(query_label(NULL, id, CL_DEVICE_VERSION, device->version));
    CLDF_TRY(check_usable(id, device));
    CLDF_TRY(query_limits(id, device));

    char *extensions;
    cldf_status status = query_text(NULL, id, CL_DEVICE_EXTENSIONS, &extensions);
    if (status == CLDF_OK)
        status = read_extensions(id, extensions, device);
    free(extensions);
    return status;
}
