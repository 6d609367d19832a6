#include "backend/cuda/driver.h"

#include "os/libraries.h"
#include "os/os.h"

#include <stdbool.h>
#include <string.h>

void cldf_set_cuda_error(const cldf_cuda_driver *driver, int code, const char *what)
{
    const char *name = NULL;
    (void)driver->cuGetErrorName(code, &name);
    cldf_set_error("%s failed with %s (%d)", what, name ? name : "error", code);
}

cldf_status cldf_cuda_driver_load(cldf_cuda_driver *driver)
{
#define ENTRY(symbol, parameters) {#symbol, &driver->symbol},
    const struct {
        const char *symbol;
        void *slot;
    } entries[] = {CLDF_CUDA_FUNCTIONS(ENTRY)}, early[] = {CLDF_CUDA_EARLY_FUNCTIONS(ENTRY)};

    void *library = cldf_library_open(CLDF_CUDA_LIBRARY);
    if (!library)
        return cldf_fail(CLDF_ERROR_NO_DEVICE,
                         "NVIDIA's driver (" CLDF_CUDA_LIBRARY ") is not installed");
    for (size_t i = 0; i < CLDF_COUNT(entries); i++)
        if (!cldf_library_find(library, entries[i].symbol, entries[i].slot))
            return cldf_fail(CLDF_ERROR_NO_DEVICE,
                             "NVIDIA's driver lacks %s; one for CUDA 11.2 or later is needed",
                             entries[i].symbol);
    bool has_all = true;
    for (size_t i = 0; i < CLDF_COUNT(early); i++)
        has_all &= cldf_library_find(library, early[i].symbol, early[i].slot);
    for (size_t i = 0; !has_all && i < CLDF_COUNT(early); i++)
        memset(early[i].slot, 0, sizeof(void *));
    return CLDF_CUDA(driver, cuInit, 0) == CLDF_OK
               ? CLDF_OK
               : cldf_fail(CLDF_ERROR_NO_DEVICE, "no CUDA device: %s", cldf_last_error());
}
