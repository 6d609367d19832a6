/* The public functions that make a context. Only they know every back end and operator. */
#include "backend/cuda/cuda.h"
#include "backend/opencl/opencl.h"
#include "ops/catalog.h"
#include "self_test/self_test.h"

uint32_t cldf_version(void)
{
    return CLDF_VERSION;
}

static cldf_status finish(cldf_backend *backend, const cldf_device *device,
                          const cldf_context_params *params, cldf_context **out)
{
    bool needs_self_test;
    const cldf_status status = cldf_self_test_is_due(device, &needs_self_test);
    if (status != CLDF_OK) {
        backend->table->destroy(backend);
        return status;
    }
    CLDF_TRY(cldf_context_adopt(backend, device, params, out));
    cldf_context *ctx = *out;
    ctx->default_path_exists = ctx->default_path && cldf_catalog_has_path(ctx->default_path);
    ctx->self_test = needs_self_test ? cldf_self_test : NULL;
    return CLDF_OK;
}

cldf_status cldf_context_create(cl_context context, cl_device_id device,
                                const cldf_context_params *params, cldf_context **out)
{
    if (!out)
        return cldf_invalid("out is NULL");
    *out = NULL;
    if (!context || !device)
        return cldf_invalid("%s is NULL", context ? "device" : "context");
    cldf_backend *backend;
    cldf_device facts;
    CLDF_TRY(cldf_opencl_create(context, device, &backend, &facts));
    return finish(backend, &facts, params, out);
}

cldf_status cldf_context_create_cuda(int32_t device, const cldf_context_params *params,
                                     cldf_context **out)
{
    if (!out)
        return cldf_invalid("out is NULL");
    *out = NULL;
    cldf_backend *backend;
    cldf_device facts;
    CLDF_TRY(cldf_cuda_create(device, &backend, &facts));
    return finish(backend, &facts, params, out);
}
