/* What the files of the CUDA back end share. runtime/backend.h describes the functions. */
#ifndef CLDF_BACKEND_CUDA_STATE_H
#define CLDF_BACKEND_CUDA_STATE_H

#include "backend/cuda/compiler.h"
#include "backend/cuda/driver.h"
#include "runtime/backend.h"

enum { CLDF_CUDA_GRAPHS = 64, CLDF_CUDA_PARAMETERS = 1 + 2 * CLDF_MAX_ARGS };

typedef struct cldf_cuda_graph cldf_cuda_graph;

typedef struct cldf_cuda {
    cldf_backend base;
    cldf_cuda_driver driver;
    int ordinal, device;
    void *context; /* The device's primary one. */
    void *pool;    /* For scratch. NULL on a device with no memory pools. */
    cldf_ptx_compiler compiler;
    struct {
        cldf_lock lock;
        uint64_t clock;
        cldf_cuda_graph *kept[CLDF_CUDA_GRAPHS];
    } graphs;
} cldf_cuda;

typedef struct cldf_cuda_kernel {
    struct cldf_cuda_kernel *next;
    void *function;
    unsigned dynamic_shared_bytes;
    bool starts_early; /* See ptx.h. */
} cldf_cuda_kernel;

static inline bool cldf_cuda_starts_early(const cldf_command *command)
{
    return ((const cldf_cuda_kernel *)command->kernel)->starts_early;
}

static inline cldf_cuda *cldf_cuda_of(cldf_backend *backend)
{
    return (cldf_cuda *)backend;
}

/* The calling thread's state, while the back end's context is current. */
typedef struct cldf_cuda_visit {
    void *context;
    int capture_mode;
} cldf_cuda_visit;

/* Between these two, the driver also allows calls that are not commands, such as loading a module,
 * while a graph is being captured. A failure to enter shows in the next call of the driver. */
cldf_cuda_visit cldf_cuda_enter(const cldf_cuda *self);
void cldf_cuda_leave(const cldf_cuda *self, cldf_cuda_visit visit);

/* device.c */
cldf_status cldf_cuda_describe(const cldf_cuda_driver *driver, int ordinal, int *handle,
                               cldf_device *device);

/* program.c */
cldf_compile_function cldf_cuda_compile;
cldf_load_function cldf_cuda_load;
cldf_binary_function cldf_cuda_binary;
cldf_kernel_function cldf_cuda_add_kernel;
cldf_free_program_function cldf_cuda_free_program;

/* memory.c */
cldf_inspect_function cldf_cuda_inspect;
cldf_allocate_function cldf_cuda_allocate;
cldf_release_function cldf_cuda_release;
cldf_write_function cldf_cuda_write;
cldf_read_function cldf_cuda_read;
cldf_copy_function cldf_cuda_copy;

/* submit.c */
cldf_launch_function cldf_cuda_check_launch, cldf_cuda_finish;
cldf_submit_function cldf_cuda_submit;
/* The launch of a recording's command. It points into `parameters`, and that into `addresses`. */
cldf_cuda_node cldf_cuda_node_of(const cldf_recording *recording, size_t index, uint64_t *addresses,
                                 void *parameters[CLDF_CUDA_PARAMETERS]);

/* graphs.c */
/* Launches all the commands as one graph, or none of them. Call it between entering and leaving. */
bool cldf_cuda_replay(cldf_cuda *self, const cldf_recording *recording, void *stream,
                      uint64_t *addresses);
void cldf_cuda_forget_graphs(cldf_cuda *self);

#endif
