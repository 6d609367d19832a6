/* Modules and functions. A program's binary is the PTX as NVIDIA's OpenCL wrote it. */
#include "backend/cuda/ptx.h"
#include "backend/cuda/state.h"

#include <stdlib.h>
#include <string.h>

typedef struct loaded_program {
    char *ptx;
    cldf_launchable_ptx launchable;
    void *module;
    cldf_cuda_kernel *kernels;
} loaded_program;

/* The driver takes numbers in the place of pointers. */
static void *as_option(uintptr_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr) */
}

static cldf_status load_module(const cldf_cuda *self, loaded_program *loaded, int register_limit)
{
    CLDF_TRY(
        cldf_ptx_adapt(loaded->ptx, self->driver.cuLaunchKernelEx != NULL, &loaded->launchable));
    char log[CLDF_MESSAGE_SIZE / 2] = "";
    int options[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_SIZE, CU_JIT_REGISTERS};
    void *values[] = {log, as_option(sizeof log - 1), as_option((uintptr_t)register_limit)};
    const int code = self->driver.cuModuleLoadDataEx(&loaded->module, loaded->launchable.text,
                                                     register_limit ? 3 : 2, options, values);
    if (code == CU_ERROR_INVALID_PTX)
        return cldf_fail(CLDF_ERROR_BUILD, "the CUDA driver refused its PTX: %s", log);
    return cldf_cuda_check(&self->driver, code, "cuModuleLoadDataEx");
}

/* Takes over ptx, which may be NULL after a failed allocation. */
static cldf_status load(const cldf_cuda *self, const cldf_program_text *text, char *ptx,
                        void **program)
{
    loaded_program *loaded = ptx ? calloc(1, sizeof *loaded) : NULL;
    if (!loaded) {
        free(ptx);
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program");
    }
    loaded->ptx = ptx;
    const cldf_cuda_visit visit = cldf_cuda_enter(self);
    const cldf_status status = load_module(self, loaded, text->register_limit);
    cldf_cuda_leave(self, visit);
    free(loaded->launchable.text);
    loaded->launchable.text = NULL;
    if (status == CLDF_OK) {
        *program = loaded;
        return CLDF_OK;
    }
    free(ptx);
    free(loaded);
    return status;
}

cldf_status cldf_cuda_compile(cldf_backend *self, const cldf_program_text *text, void **program)
{
    cldf_cuda *cuda = cldf_cuda_of(self);
    char *ptx;
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = cldf_ptx_compile(&cuda->compiler, text, &ptx);
    cldf_cuda_leave(cuda, visit);
    if (status == CLDF_OK)
        return load(cuda, text, ptx, program);
    free(ptx);
    return status;
}

cldf_status cldf_cuda_load(cldf_backend *self, const cldf_program_text *text, cldf_bytes binary,
                           void **program)
{
    char *ptx = calloc(binary.size + 1, 1);
    if (ptx)
        memcpy(ptx, binary.data, binary.size);
    return load(cldf_cuda_of(self), text, ptx, program);
}

cldf_status cldf_cuda_binary(cldf_backend *self, void *program, const cldf_program_text *text,
                             bool early, unsigned char **data, size_t *size)
{
    (void)self, (void)text, (void)early;
    const loaded_program *loaded = program;
    *size = strlen(loaded->ptx);
    *data = (unsigned char *)strdup(loaded->ptx);
    return *data ? CLDF_OK : cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for a program's PTX");
}

static cldf_status find_function(const cldf_cuda_driver *cu, const loaded_program *loaded,
                                 const char *name, cldf_cuda_kernel *kernel, int *max_group_size)
{
    CLDF_TRY(CLDF_CUDA(cu, cuModuleGetFunction, &kernel->function, loaded->module, name));
    if (strcmp(name, loaded->launchable.dynamic_kernel) == 0) {
        kernel->dynamic_shared_bytes = loaded->launchable.dynamic_bytes;
        CLDF_TRY(CLDF_CUDA(cu, cuFuncSetAttribute, kernel->function,
                           CU_FUNCTION_MAX_DYNAMIC_SHARED_BYTES,
                           (int)kernel->dynamic_shared_bytes));
    }
    return CLDF_CUDA(cu, cuFuncGetAttribute, max_group_size, CU_FUNCTION_MAX_THREADS,
                     kernel->function);
}

cldf_status cldf_cuda_add_kernel(cldf_backend *self, void *program, const char *name, void **kernel,
                                 int *max_group_size)
{
    const cldf_cuda *cuda = cldf_cuda_of(self);
    loaded_program *loaded = program;
    cldf_cuda_kernel found = {.next = loaded->kernels,
                              .starts_early = loaded->launchable.starts_early};
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    const cldf_status status = find_function(&cuda->driver, loaded, name, &found, max_group_size);
    cldf_cuda_leave(cuda, visit);
    CLDF_TRY(status);
    cldf_cuda_kernel *added = malloc(sizeof *added);
    if (!added)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the kernel %s", name);
    *added = found;
    *kernel = loaded->kernels = added;
    return CLDF_OK;
}

void cldf_cuda_free_program(cldf_backend *self, void *program)
{
    cldf_cuda *cuda = cldf_cuda_of(self);
    loaded_program *loaded = program;
    cldf_cuda_forget_graphs(cuda);
    /* Unlike OpenCL, CUDA does not keep a module for the launches that are still in flight. */
    const cldf_cuda_visit visit = cldf_cuda_enter(cuda);
    (void)cuda->driver.cuCtxSynchronize();
    (void)cuda->driver.cuModuleUnload(loaded->module);
    cldf_cuda_leave(cuda, visit);
    while (loaded->kernels) {
        cldf_cuda_kernel *first = loaded->kernels;
        loaded->kernels = first->next;
        free(first);
    }
    free(loaded->ptx);
    free(loaded);
}
