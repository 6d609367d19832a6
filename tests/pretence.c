#include "pretence.h"

#include "fixture.h"
#include "shim.h"

static cldf_device own_device;

void pretend(const char *profile)
{
    cldf_device *device = &shared.ctx->device;
    *device = with_profile(own_device, profile);
    if (own_device.nvidia_capability >= device->nvidia_capability &&
        own_device.large_local_bytes >= device->large_local_bytes) {
        device->emulate_tensor_cores = own_device.emulate_tensor_cores;
        device->check_alignment = own_device.check_alignment;
    }
    shim_enforce_limits(own_device.nvidia_capability ? NULL : device);
}

void remember_device(void)
{
    own_device = shared.ctx->device;
}

void restore_device(void)
{
    shared.ctx->device = own_device;
    shim_enforce_limits(NULL);
}

bool has_nvidia_gpu(void)
{
    return own_device.nvidia_capability > 0;
}
