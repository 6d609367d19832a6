/* Finds devices, and picks one by a selector. */
#include "backend/opencl/device.h"

#include "backend/opencl/error.h"
#include "os/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 32 };

static bool is_pocl(cl_platform_id platform)
{
    char name[CLDF_LABEL_SIZE] = "";
    (void)clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    return strstr(name, CLDF_POCL_PLATFORM) != NULL;
}

static int list_devices(cl_device_id ids[CLDF_MAX_DEVICES], bool *idle_pocl)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return 0;
    int count = 0;
    for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS && count < CLDF_MAX_DEVICES; i++) {
        const cl_uint room = (cl_uint)(CLDF_MAX_DEVICES - count);
        cl_uint found = 0;
        /* A driver whose hardware is absent answers with an error. */
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, room, ids + count, &found) ==
            CL_SUCCESS)
            count += (int)(found < room ? found : room);
        *idle_pocl |= found == 0 && is_pocl(platforms[i]);
    }
    return count;
}

#define IDLE_POCL                                                                                  \
    "PoCL is installed, but offers no device. It does so when it cannot write its cache folder, "  \
    "which is ~/.cache/pocl or $XDG_CACHE_HOME/pocl: set POCL_CACHE_DIR to a folder that you can " \
    "write"

static cldf_status list_or_explain(cl_device_id ids[CLDF_MAX_DEVICES], int *count, bool *idle_pocl)
{
    /* Drivers start up inside the first enumeration, and PoCL finds no device for a second thread
     * that arrives meanwhile. */
    static cldf_lock lock = CLDF_LOCK_INIT;
    *idle_pocl = false;
    cldf_lock_acquire(&lock);
    *count = list_devices(ids, idle_pocl);
    cldf_lock_release(&lock);
    if (*count == 0 && *idle_pocl)
        return cldf_fail(CLDF_ERROR_NO_DEVICE, IDLE_POCL);
    if (*count == 0)
        return cldf_fail(CLDF_ERROR_NO_DEVICE,
                         "no OpenCL device found: install your GPU's OpenCL driver, or PoCL to run "
                         "on the CPU (Debian and Ubuntu: apt install pocl-opencl-icd)");
    return CLDF_OK;
}

cldf_status cldf_device_list(cl_device_id ids[CLDF_MAX_DEVICES], int *count)
{
    bool idle_pocl;
    return list_or_explain(ids, count, &idle_pocl);
}

static bool contains_ignoring_case(const char *text, const char *part)
{
    for (const size_t length = strlen(part); *text; text++)
        if (strncasecmp(text, part, length) == 0)
            return true;
    return false;
}

/* 0 if the selector excludes the device; otherwise higher is better. */
static int rate(const cldf_device *device, int number, const char *selector)
{
    /* A GPU with memory of its own usually beats one that is built into the processor. Mesa's
     * software GPU comes with its drivers for real ones, and is the last resort. */
    const int as_gpu = device->shares_host_memory ? 3 : 4;
    const int speed = strstr(device->name, "llvmpipe") ? 1 : device->is_gpu ? as_gpu : 2;
    bool matches;
    if (!*selector)
        matches = true;
    else if (strcasecmp(selector, "gpu") == 0)
        matches = device->is_gpu;
    else if (strcasecmp(selector, "cpu") == 0)
        matches = device->family == CLDF_FAMILY_CPU;
    else if (strlen(selector) <= 2 && selector[strspn(selector, "0123456789")] == '\0')
        matches = strtol(selector, NULL, 10) == number; /* Longer numbers are model names. */
    else
        matches =
            contains_ignoring_case(device->name, selector) ||
            contains_ignoring_case(device->platform, selector) ||
            (strcasecmp(selector, "pocl") == 0 && strstr(device->platform, CLDF_POCL_PLATFORM));
    return matches ? speed : 0;
}

static cldf_status select_device(const char *selector, const char *origin, cl_device_id *chosen)
{
    cl_device_id ids[CLDF_MAX_DEVICES];
    int count, best = 0;
    bool idle_pocl;
    CLDF_TRY(list_or_explain(ids, &count, &idle_pocl));
    char seen[CLDF_MESSAGE_SIZE / 2] = "";
    cldf_status broken = CLDF_OK;
    for (int i = 0; i < count; i++) {
        cldf_device device;
        const cldf_status status = cldf_device_query(ids[i], &device);
        if (status != CLDF_OK) {
            broken = status;
            continue;
        }
        const size_t used = strlen(seen);
        (void)snprintf(seen + used, sizeof seen - used, "%s%d: %s", used ? "; " : "", i,
                       device.name);
        const int rating = rate(&device, i, selector);
        if (rating > best) {
            best = rating;
            *chosen = ids[i];
        }
    }
    if (best > 0)
        return CLDF_OK;
    if (broken != CLDF_OK && !*seen)
        return broken;
    return cldf_fail(CLDF_ERROR_NO_DEVICE, "%s \"%s\" matches no OpenCL device (%s)%s", origin,
                     selector, seen, idle_pocl ? ". " IDLE_POCL : "");
}

cldf_status cldf_open_device(const char *selector, cl_context *context, cl_device_id *device,
                             cl_command_queue *queue)
{
    if (!context || !device || !queue)
        return cldf_invalid("%s is NULL", !context ? "context" : !device ? "device" : "queue");
    *context = NULL;
    *device = NULL;
    *queue = NULL;
    const char *origin = "selector";
    if (!selector || !*selector) {
        origin = "CLDEFORM_DEVICE";
        selector = cldf_getenv(origin);
    }
    cl_device_id id = NULL;
    CLDF_TRY(select_device(selector ? selector : "", origin, &id));

    cl_platform_id platform;
    CLDF_TRY(cldf_opencl_check(
        clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL),
        "clGetDeviceInfo"));
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platform, 0};
    cl_int code;
    cl_context created = clCreateContext(properties, 1, &id, NULL, NULL, &code);
    CLDF_TRY(cldf_opencl_check(code, "clCreateContext"));
    *queue = clCreateCommandQueue(created, id, 0, &code);
    if (code != CL_SUCCESS) {
        clReleaseContext(created);
        return cldf_opencl_check(code, "clCreateCommandQueue");
    }
    *context = created;
    *device = id;
    return CLDF_OK;
}
