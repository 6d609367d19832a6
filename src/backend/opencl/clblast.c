#include "backend/opencl/clblast.h"

#include "os/os.h"

#include <stdbool.h>

static bool find_functions(cldf_clblast *api)
{
    void *library = cldf_library_open(CLDF_CLBLAST_LIBRARY);
    return library && cldf_library_find(library, "CLBlastSgemmStridedBatched", &api->f32_gemm) &&
           cldf_library_find(library, "CLBlastDgemmStridedBatched", &api->f64_gemm) &&
           cldf_library_find(library, "CLBlastSGemmTempBufferSize", &api->f32_copy_bytes) &&
           cldf_library_find(library, "CLBlastDGemmTempBufferSize", &api->f64_copy_bytes);
}

const cldf_clblast *cldf_clblast_load(void)
{
    static cldf_lock lock = CLDF_LOCK_INIT;
    static cldf_clblast api;
    static bool tried, found;
    cldf_lock_acquire(&lock);
    if (!tried)
        found = find_functions(&api);
    tried = true;
    const cldf_clblast *loaded = found ? &api : NULL;
    cldf_lock_release(&lock);
    return loaded;
}
