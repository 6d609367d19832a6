/* The stand-in's libcuda.so.1. */
#include "backend/cuda/driver.h"

#include "backend/cuda/ptx.h"
#include "processor.h"
#include "stand_in.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_CONTEXT = 201, NOT_FOUND = 500, UNKNOWN = 999 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(symbol, parameters) int symbol parameters;
CLDF_CUDA_FUNCTIONS(DECLARE)
CLDF_CUDA_EARLY_FUNCTIONS(DECLARE)

stand_in_state stand_in = {.failing_call = -1};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int contexts[STAND_IN_DEVICES];
static _Thread_local void *current;

/* A stream, an event or a pool. */
typedef struct handle {
    void *context;
    double milliseconds;
} handle;

#define MAY_FAIL                                                                                   \
    if (stand_in.failing_call >= 0 && stand_in.failing_call-- == 0)                                \
    return UNKNOWN
/* The call is one that needs a primary context, and the stream's own if it names one. */
#define IN_CONTEXT(stream)                                                                         \
    MAY_FAIL;                                                                                      \
    if (!is_in_context(stream))                                                                    \
    return INVALID_CONTEXT
#define LOCKED(statement) (pthread_mutex_lock(&lock), (statement), pthread_mutex_unlock(&lock))

stand_in_state *stand_in_address(void)
{
    return &stand_in;
}

static bool is_in_context(const handle *stream)
{
    return (current == &contexts[0] || current == &contexts[1]) &&
           (!stream || stream->context == current);
}

static int new_handle(void **made)
{
    IN_CONTEXT(NULL);
    *made = malloc(sizeof(handle));
    *(handle *)*made = (handle){.context = current};
    stand_in.alive++;
    return CU_OK;
}

static int free_handle(void *freed)
{
    free(freed);
    stand_in.alive--;
    return CU_OK;
}

static int answer(int *place, int value)
{
    MAY_FAIL;
    *place = value;
    return CU_OK;
}

static int wait_for(void *stream)
{
    IN_CONTEXT(stream);
    stand_in.waits++;
    return CU_OK;
}

/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter, performance-no-int-to-ptr):
 * the signatures are the driver's. */
int cuInit(unsigned flags)
{
    bool started;
    LOCKED(started = processor_start());
    return started ? CU_OK : NO_DEVICE;
}

int cuGetErrorName(int code, const char **name)
{
    *name = "CUDA_ERROR_OF_THE_STAND_IN";
    return CU_OK;
}

int cuDriverGetVersion(int *version)
{
    return answer(version, 11020);
}

int cuDeviceGetCount(int *count)
{
    return answer(count, STAND_IN_DEVICES);
}

int cuDeviceGet(int *device, int ordinal)
{
    return answer(device, ordinal);
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "Stand-in GPU %d", device);
    return CU_OK;
}

int cuDeviceGetUuid(unsigned char uuid[16], int device)
{
    memset(uuid, device + 1, 16);
    return CU_OK;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    static const int values[] = {[CU_DEVICE_MAX_THREADS] = 1024,
                                 [CU_DEVICE_SHARED_BYTES] = 48 << 10,
                                 [CU_DEVICE_MOST_SHARED_BYTES] = 48 << 10,
                                 [CU_DEVICE_MULTIPROCESSORS] = 4,
                                 [CU_DEVICE_CAPABILITY_MAJOR] = STAND_IN_MAJOR,
                                 [CU_DEVICE_CAPABILITY_MINOR] = STAND_IN_MINOR};
    return answer(value, values[attribute]);
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    *bytes = (size_t)1 << 30;
    return CU_OK;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    MAY_FAIL;
    *context = &contexts[device];
    stand_in.alive++;
    return CU_OK;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return free_handle(NULL);
}

int cuCtxGetCurrent(void **context)
{
    *context = current;
    return CU_OK;
}

int cuCtxSetCurrent(void *context)
{
    current = context;
    return CU_OK;
}

int cuCtxSynchronize(void)
{
    return wait_for(NULL);
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    static _Thread_local int kept;
    const int before = kept;
    kept = *mode;
    *mode = before;
    return CU_OK;
}

int cuModuleLoadDataEx(void **module, const void *image, unsigned count, int *options,
                       void **values)
{
    static const char adapted[] = "mov.b32 %r1, 0; mov.b32 %r2, %nctaid.y;\n";
    IN_CONTEXT(NULL);
    if (stand_in.compiles_for_early_starts)
        image = strstr(image, "griddepcontrol.wait") ? strstr(image, adapted) : "";
    if (strncmp(image, adapted, strlen(adapted)) != 0 || options[0] != CU_JIT_ERROR_LOG)
        return CU_ERROR_INVALID_PTX;
    const char *line = (const char *)image + strlen(adapted), *source = strchr(line, '\n');
    char *flags = strndup(line, (size_t)(source - line));
    /* The limit in the compiler's options does not reach the PTX, so it must be given again. */
    char *limit = strstr(flags, "-cl-nv-maxrregcount=");
    const bool agrees =
        !limit || (count == 3 && options[2] == CU_JIT_REGISTERS &&
                   strtoul(strchr(limit, '=') + 1, NULL, 10) == (uintptr_t)values[2]);
    if (limit)
        *limit = '\0';
    LOCKED(*module = agrees ? processor_build(flags, source, values[0], (size_t)values[1]) : NULL);
    free(flags);
    stand_in.alive += *module != NULL;
    return *module ? CU_OK : CU_ERROR_INVALID_PTX;
}

int cuModuleUnload(void *module)
{
    LOCKED(processor_unload(module));
    return free_handle(NULL);
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    IN_CONTEXT(NULL);
    LOCKED(*function = processor_function(module, name));
    return *function ? CU_OK : NOT_FOUND;
}

int cuFuncGetAttribute(int *value, int attribute, void *function)
{
    return answer(value, 1024);
}

int cuFuncSetAttribute(void *function, int attribute, int value)
{
    return INVALID_VALUE;
}

int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned width,
                   unsigned height, unsigned depth, unsigned shared_bytes, void *stream,
                   void **args, void **extra)
{
    IN_CONTEXT(stream);
    bool ran = false;
    if (stand_in.compiles_for_early_starts)
        stand_in.joined_launches += (*(const unsigned *)*args++ & CLDF_JOINS_STEP) != 0;
    if (y <= UINT16_MAX && z <= UINT16_MAX && height == 1 && depth == 1)
        LOCKED(ran = processor_launch(function, (size_t[]){x, y, z}, width, args));
    stand_in.launches++;
    stand_in.last_stream = stream;
    return ran ? CU_OK : INVALID_VALUE;
}

int cuLaunchKernelEx(const cldf_cuda_launch *launch, void *function, void **args, void **extra)
{
    const unsigned *groups = launch->groups, *size = launch->group_size;
    if (!stand_in.compiles_for_early_starts || launch->attribute_count != 1 ||
        launch->attributes->name != CU_LAUNCH_PROGRAMMATIC)
        return INVALID_VALUE;
    stand_in.early_launches += launch->attributes->value;
    return cuLaunchKernel(function, groups[0], groups[1], groups[2], size[0], size[1], size[2],
                          launch->shared_bytes, launch->stream, args, extra);
}

/* A chain of launches, with copies of their parameters. An executable graph is a copy of one. */
typedef struct chain {
    size_t count, edges, early_edges;
    struct link {
        cldf_cuda_node node;
        uint64_t values[1024];
        size_t starts[96], count;
    } links[16];
} chain;

static int copy_node(struct link *link, const cldf_cuda_node *node)
{
    *link = (struct link){.node = *node};
    const size_t added = stand_in.compiles_for_early_starts;
    for (size_t at = 0, size;
         (size = link->count < added ? sizeof(unsigned)
                                     : processor_parameter_size(
                                           node->function, link->count - added)) != SIZE_MAX;) {
        size = size ? size : sizeof(uint64_t);
        memcpy(link->values + at, node->parameters[link->count], size);
        link->starts[link->count++] = at;
        at += (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    }
    return CU_OK;
}

int cuGraphCreate(void **graph, unsigned flags)
{
    IN_CONTEXT(NULL);
    *graph = calloc(1, sizeof(chain));
    stand_in.alive++;
    return CU_OK;
}

int cuGraphDestroy(void *graph)
{
    return free_handle(graph);
}

/* A node's handle is its place in the chain, from 1. */
int cuGraphAddKernelNode(void **added, void *graph, void *const *before, size_t count,
                         const cldf_cuda_node *node)
{
    IN_CONTEXT(NULL);
    chain *c = graph;
    if (c->count == CLDF_COUNT(c->links) || count > 1 || (count && (uintptr_t)*before != c->count))
        return INVALID_VALUE;
    c->edges += count;
    *added = (void *)++c->count;
    return copy_node(&c->links[c->count - 1], node);
}

int cuGraphAddDependencies_v2(void *graph, void *const *from, void *const *to,
                              const cldf_cuda_edge *edges, size_t count)
{
    IN_CONTEXT(NULL);
    chain *c = graph;
    if (count != 1 || (uintptr_t)*to != c->count || (uintptr_t)*from != c->count - 1)
        return INVALID_VALUE;
    c->edges++;
    c->early_edges += edges->type == CU_EDGE_PROGRAMMATIC;
    return CU_OK;
}

int cuGraphInstantiate_v2(void **executable, void *graph, void **culprit, char *log,
                          size_t log_size)
{
    const chain *c = graph;
    if (c->edges != c->count - 1)
        return INVALID_VALUE;
    const int code = cuGraphCreate(executable, 0);
    if (code == CU_OK)
        memcpy(*executable, graph, sizeof(chain));
    return code;
}

int cuGraphExecDestroy(void *executable)
{
    return free_handle(executable);
}

int cuGraphExecKernelNodeSetParams(void *executable, void *added, const cldf_cuda_node *node)
{
    IN_CONTEXT(NULL);
    stand_in.node_updates++;
    return copy_node(&((chain *)executable)->links[(uintptr_t)added - 1], node);
}

int cuGraphLaunch(void *executable, void *stream)
{
    IN_CONTEXT(stream);
    chain *c = executable;
    int code = CU_OK;
    for (struct link *link = c->links; link < c->links + c->count && code == CU_OK; link++) {
        const cldf_cuda_node *n = &link->node;
        void *args[CLDF_COUNT(link->starts)];
        for (size_t i = 0; i < link->count; i++)
            args[i] = link->values + link->starts[i];
        code =
            cuLaunchKernel(n->function, n->groups[0], n->groups[1], n->groups[2], n->group_size[0],
                           n->group_size[1], n->group_size[2], n->shared_bytes, stream, args, NULL);
    }
    stand_in.early_launches += (int)c->early_edges;
    stand_in.graph_launches += code == CU_OK;
    return code;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    return new_handle(stream);
}

int cuStreamDestroy_v2(void *stream)
{
    return free_handle(stream);
}

int cuStreamSynchronize(void *stream)
{
    return wait_for(stream);
}

int cuStreamGetCtx(void *stream, void **context)
{
    IN_CONTEXT(NULL);
    *context = stream ? ((handle *)stream)->context : current;
    return CU_OK;
}

int cuStreamIsCapturing(void *stream, int *state)
{
    return answer(state, stand_in.is_capturing);
}

int cuEventCreate(void **event, unsigned flags)
{
    return new_handle(event);
}

int cuEventDestroy_v2(void *event)
{
    return free_handle(event);
}

int cuEventRecord(void *event, void *stream)
{
    IN_CONTEXT(stream);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    ((handle *)event)->milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
    return CU_OK;
}

int cuEventElapsedTime(float *milliseconds, void *start, void *end)
{
    *milliseconds = (float)(((handle *)end)->milliseconds - ((handle *)start)->milliseconds);
    return CU_OK;
}

int cuPointerGetAttributes(unsigned count, int *attributes, void **values, uint64_t address)
{
    MAY_FAIL;
    const allocation *found;
    LOCKED(found = processor_find(address));
    for (unsigned i = 0; found && i < count; i++) {
        if (attributes[i] == CU_POINTER_MEMORY_TYPE)
            *(unsigned *)values[i] = CU_MEMORY_DEVICE;
        if (attributes[i] == CU_POINTER_DEVICE)
            *(int *)values[i] = found->device;
        if (attributes[i] == CU_POINTER_RANGE_START)
            *(uint64_t *)values[i] = (uintptr_t)found->bytes;
        if (attributes[i] == CU_POINTER_RANGE_SIZE)
            *(size_t *)values[i] = found->size;
    }
    return CU_OK;
}

int cuMemAllocFromPoolAsync(uint64_t *address, size_t size, void *pool, void *stream)
{
    IN_CONTEXT(stream);
    const allocation *made;
    LOCKED(made = processor_allocate(size, current == &contexts[1]));
    if (!made)
        return CU_ERROR_OUT_OF_MEMORY;
    *address = (uintptr_t)made->bytes;
    stand_in.alive++;
    stand_in.allocations++;
    return CU_OK;
}

int cuMemFreeAsync(uint64_t address, void *stream)
{
    LOCKED(processor_free(processor_find(address)));
    return free_handle(NULL);
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    stand_in.waits++;
    return cuMemAllocFromPoolAsync(address, size, NULL, NULL);
}

int cuMemFree_v2(uint64_t address)
{
    stand_in.waits++;
    return cuMemFreeAsync(address, NULL);
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t size, void *stream)
{
    IN_CONTEXT(stream);
    memcpy((void *)to, (const void *)from, size);
    return CU_OK;
}

int cuMemPoolCreate(void **pool, const cldf_cuda_pool_properties *properties)
{
    return new_handle(pool);
}

int cuMemPoolDestroy(void *pool)
{
    return free_handle(pool);
}

int cuMemPoolSetAttribute(void *pool, int attribute, void *value)
{
    return CU_OK;
}

int cuMemPoolTrimTo(void *pool, size_t kept)
{
    return CU_OK;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter, performance-no-int-to-ptr) */
