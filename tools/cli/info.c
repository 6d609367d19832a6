/* cldeform info: the devices, and what each offers. */
#include "backend/cuda/cuda.h"
#include "backend/opencl/device.h"
#include "command.h"
#include "engines/engine.h"
#include "verify/case.h"
#include "verify/profile.h"

#include <inttypes.h>
#include <stdio.h>

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

static void print_engine(const cldf_device *device)
{
    const bool is_off = cldf_engine_switch(device, CLDF_F16) != NULL;
    printf("  tensor cores   %s", yes_or_no(device->nvidia_capability >= 80 || is_off));
    if (device->nvidia_capability != 0)
        printf(" (compute capability %d.%d; they need 8.0)", device->nvidia_capability / 10,
               device->nvidia_capability % 10);
    if (is_off)
        printf(": the engine %s, for f16 and bf16, is off unless a tuning file turns it on.\n"
               "                 To try it, run `cldeform tune --out FILE` and set "
               "CLDEFORM_TUNING=FILE",
               cldf_matrix_engine(device, CLDF_F16, 0)->name);
    putchar('\n');
}

static void print_device(int number, const cldf_device *device, bool is_default)
{
    static const char *const families[CLDF_FAMILY_COUNT] = {
        [CLDF_FAMILY_GPU] = "GPU", [CLDF_FAMILY_NVIDIA] = "NVIDIA GPU", [CLDF_FAMILY_CPU] = "CPU"};
    printf("Device %d: %s%s\n", number, device->name, is_default ? " (default)" : "");
    printf("  platform       %s, driver %s\n", device->platform, device->driver);
    printf("  version        %s\n", device->version);
    printf("  kind           %s, %d compute units, work-groups up to %d\n",
           families[device->family], device->compute_units, device->max_group_size);
    printf("  memory         %" PRId64 " MiB, buffers up to %" PRId64 " MiB, %" PRId64
           " KiB local\n",
           device->global_bytes >> 20, device->max_alloc_bytes >> 20, device->local_bytes >> 10);
    printf("  shares memory  %s\n", yes_or_no(device->shares_host_memory));
    printf("  f64            %s\n", yes_or_no(device->fp64));
    print_engine(device);
    printf("  atomic add     %s: %s\n\n",
           device->atomic_add == CLDF_ATOMIC_NATIVE ? "native" : "compare-and-swap",
           device->atomic_reason);
}

void command_info(void)
{
    const bool cuda = session_is_cuda();
    cl_device_id ids[CLDF_MAX_DEVICES];
    int count = 0;
    unsigned profile = 0;
    require(verify_profile_parse(given.as, &profile));
    require(cuda ? cldf_cuda_device_count(&count) : cldf_device_list(ids, &count));
    /* The list matters most when the default cannot be opened. */
    if (!cuda &&
        cldf_open_device(NULL, &session.context, &session.device, &session.queue) != CLDF_OK)
        printf("No default device: %s\n\n", cldf_last_error());
    for (int i = 0; i < count; i++) {
        cldf_device device;
        if ((cuda ? cldf_cuda_device_query(i, &device) : cldf_device_query(ids[i], &device)) !=
            CLDF_OK) {
            printf("Device %d: %s\n\n", i, cldf_last_error());
            continue;
        }
        verify_profile_apply(profile, &device);
        print_device(i, &device, cuda ? i == 0 : ids[i] == session.device);
    }
    puts("Paths, best first:");
    for (int32_t op = 0; op < VERIFY_OP_COUNT; op++) {
        printf("  %-14s", verify_op_name(op));
        for (size_t i = 0; cldf_path_name(op, i); i++)
            printf(" %s", cldf_path_name(op, i));
        putchar('\n');
    }
    printf("\nDisk cache: %s\n", session_cache_dir() ? session_cache_dir() : "off");
}
