#include "self_test/drivers.h"

#include "base/error.h"
#include "os/os.h"

#include <string.h>

typedef struct driver {
    const char *platform; /* A part of its name. */
    const char *version;  /* The start of it. */
    const char *architecture;
} driver;

static const driver tested_on_gpus[] = {
    {"NVIDIA CUDA", "580.", "sm_90"},
    {CLDF_CUDA_PLATFORM, "13.0", "sm_90"},
};

static const driver tested_on_x86[] = {
    {CLDF_POCL_PLATFORM, "3.1", NULL},    {CLDF_POCL_PLATFORM, "5.0", NULL},
    {CLDF_POCL_PLATFORM, "7.1", NULL},    {"Intel(R) OpenCL", "2026.", NULL},
    {"Oclgrind", "Oclgrind 21.10", NULL},
};

static bool matches(const driver *known, const cldf_device *device)
{
    return strstr(device->platform, known->platform) &&
           strncmp(device->driver, known->version, strlen(known->version)) == 0 &&
           (!known->architecture || strcmp(device->architecture, known->architecture) == 0);
}

static bool is_listed(const driver *list, size_t count, const cldf_device *device)
{
    for (size_t i = 0; i < count; i++)
        if (matches(&list[i], device))
            return true;
    return false;
}

/* On another system, a driver of the same name and version is another program. */
bool cldf_driver_is_tested(const cldf_device *device)
{
#ifdef __x86_64__
    const bool on_x86 = device->family == CLDF_FAMILY_CPU;
#else
    const bool on_x86 = false;
#endif
    return CLDF_ON_LINUX &&
           (is_listed(tested_on_gpus, CLDF_COUNT(tested_on_gpus), device) ||
            (on_x86 && is_listed(tested_on_x86, CLDF_COUNT(tested_on_x86), device)));
}

const char *cldf_driver_fault(const cldf_device *device, int32_t op, const char *path)
{
    const int version = device->rusticl_version;
    if (version == 0)
        return NULL;
    /* Seen in 22.3, and gone in 25.0. Any kernel can loop for that long, and no tiny test does. */
    if (version < 25 && strstr(device->name, "llvmpipe"))
        return "it silently ends a loop after 65,535 turns";
    /* 22.3 is wrong on some tile shapes only, 25.0 crashes, and 26.2 is sound. The cause may lie in
     * the compiler that all of Mesa's devices share. */
    if (version < 26 && op == CLDF_OP_DEFORM_CONV && strcmp(path, "gather") == 0)
        return "it is known to crash or to be wrong";
    return NULL;
}
