/* Replays recordings that keep coming back as CUDA graphs. The host then pays for one launch, and
 * for new addresses in the kernels that have any, which is about a third of launching them all. */
#include "backend/cuda/state.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Making a graph takes about as long as this many replays save. */
    CALLS_BEFORE_GRAPH = 16,
    MOST_NODES = 64,
};

struct cldf_cuda_graph {
    cldf_recording *recording; /* A reference, so that no other takes its address. */
    /* The driver orders a graph's launches, so sharing one would tie streams together. */
    void *stream;
    uint64_t calls, last_call;
    bool is_taken; /* By a thread, which alone may touch the rest. */
    void *graph, *executable;
    void *nodes[MOST_NODES];
    uint64_t addresses[CLDF_SLOT_COUNT]; /* That the executable has. */
};

static void unmake(const cldf_cuda_driver *cu, cldf_cuda_graph *g)
{
    /* The driver lets launches that are in flight finish. */
    if (g->executable)
        (void)cu->cuGraphExecDestroy(g->executable);
    if (g->graph)
        (void)cu->cuGraphDestroy(g->graph);
    g->executable = g->graph = NULL;
}

static void discard(const cldf_cuda_driver *cu, cldf_cuda_graph **place)
{
    if (!*place)
        return;
    unmake(cu, *place);
    cldf_recording_release((*place)->recording);
    free(*place);
    *place = NULL;
}

void cldf_cuda_forget_graphs(cldf_cuda *self)
{
    const cldf_cuda_visit visit = cldf_cuda_enter(self);
    cldf_lock_acquire(&self->graphs.lock);
    for (int i = 0; i < CLDF_CUDA_GRAPHS; i++)
        if (self->graphs.kept[i] && !self->graphs.kept[i]->is_taken)
            discard(&self->driver, &self->graphs.kept[i]);
    cldf_lock_release(&self->graphs.lock);
    cldf_cuda_leave(self, visit);
}

/* A new entry replaces the one that has waited longest. */
static cldf_cuda_graph *find_or_add(cldf_cuda *self, cldf_recording *recording, void *stream)
{
    cldf_cuda_graph **oldest = NULL;
    uint64_t oldest_call = UINT64_MAX;
    for (int i = 0; i < CLDF_CUDA_GRAPHS; i++) {
        cldf_cuda_graph *g = self->graphs.kept[i];
        if (g && g->recording == recording && g->stream == stream)
            return g;
        const uint64_t last_call = !g ? 0 : g->is_taken ? UINT64_MAX : g->last_call;
        if (last_call < oldest_call) {
            oldest_call = last_call;
            oldest = &self->graphs.kept[i];
        }
    }
    cldf_cuda_graph *added = oldest ? malloc(sizeof *added) : NULL;
    if (added) {
        discard(&self->driver, oldest);
        cldf_recording_retain(recording);
        *added = (cldf_cuda_graph){.recording = recording, .stream = stream};
        *oldest = added;
    }
    return added;
}

/* Counts the call. NULL unless it is one for a graph, and no other thread has that. */
static cldf_cuda_graph *take(cldf_cuda *self, cldf_recording *recording, void *stream)
{
    cldf_lock_acquire(&self->graphs.lock);
    cldf_cuda_graph *g = find_or_add(self, recording, stream);
    if (g)
        g->last_call = ++self->graphs.clock;
    if (g && !g->is_taken && ++g->calls >= CALLS_BEFORE_GRAPH)
        g->is_taken = true;
    else
        g = NULL;
    cldf_lock_release(&self->graphs.lock);
    return g;
}

static bool add_node(const cldf_cuda_driver *cu, cldf_cuda_graph *g, size_t i, uint64_t *addresses)
{
    static const cldf_cuda_edge early = {.from_port = CU_PORT_PROGRAMMATIC,
                                         .type = CU_EDGE_PROGRAMMATIC};
    void *parameters[CLDF_CUDA_PARAMETERS], **added = &g->nodes[i];
    const cldf_cuda_node node = cldf_cuda_node_of(g->recording, i, addresses, parameters);
    if (i == 0 || !cldf_cuda_starts_early(&g->recording->commands[i]))
        return cu->cuGraphAddKernelNode(added, g->graph, i > 0 ? added - 1 : NULL, i > 0, &node) ==
               CU_OK;
    return cu->cuGraphAddKernelNode(added, g->graph, NULL, 0, &node) == CU_OK &&
           cu->cuGraphAddDependencies_v2(g->graph, added - 1, added, &early, 1) == CU_OK;
}

static bool make(const cldf_cuda_driver *cu, cldf_cuda_graph *g, uint64_t *addresses)
{
    void *graph = NULL, *executable = NULL;
    if (cu->cuGraphCreate(&graph, 0) != CU_OK)
        return false;
    g->graph = graph;
    for (size_t i = 0; i < g->recording->command_count; i++)
        if (!add_node(cu, g, i, addresses))
            return false;
    if (cu->cuGraphInstantiate_v2(&executable, graph, NULL, NULL, 0) != CU_OK)
        return false;
    g->executable = executable;
    return true;
}

static bool has_moved(const cldf_cuda_graph *g, const cldf_command *command,
                      const uint64_t *addresses)
{
    const cldf_recorded_arg *args = g->recording->args + command->first_arg;
    for (const cldf_recorded_arg *arg = args; arg < args + command->arg_count; arg++)
        if (arg->size == 0 && addresses[arg->place.slot] != g->addresses[arg->place.slot])
            return true;
    return false;
}

/* Launches that are in flight keep the addresses that they had. */
static bool update(const cldf_cuda_driver *cu, const cldf_cuda_graph *g, uint64_t *addresses)
{
    void *parameters[CLDF_CUDA_PARAMETERS];
    for (size_t i = 0; i < g->recording->command_count; i++) {
        if (!has_moved(g, &g->recording->commands[i], addresses))
            continue;
        const cldf_cuda_node node = cldf_cuda_node_of(g->recording, i, addresses, parameters);
        if (cu->cuGraphExecKernelNodeSetParams(g->executable, g->nodes[i], &node) != CU_OK)
            return false;
    }
    return true;
}

/* Nothing starts early across the ends of a graph. That costs the device about as long as a second
 * launch takes the host. */
static bool suits_graph(const cldf_recording *recording)
{
    const size_t count = recording->command_count;
    return count >= (cldf_cuda_starts_early(recording->commands) ? 3 : 2) && count <= MOST_NODES;
}

bool cldf_cuda_replay(cldf_cuda *self, const cldf_recording *recording, void *stream,
                      uint64_t *addresses)
{
    const cldf_cuda_driver *cu = &self->driver;
    int is_capturing = 0;
    if (!suits_graph(recording) || (uintptr_t)stream == CU_STREAM_OF_EACH_THREAD ||
        cu->cuStreamIsCapturing(stream, &is_capturing) != CU_OK || is_capturing)
        return false;
    /* Only its count of references changes. */
    cldf_cuda_graph *g = take(self, (cldf_recording *)recording, stream);
    if (!g)
        return false;
    const bool is_ready = g->calls == CALLS_BEFORE_GRAPH
                              ? make(cu, g, addresses)
                              : g->executable && update(cu, g, addresses);
    const bool is_launched = is_ready && cu->cuGraphLaunch(g->executable, stream) == CU_OK;
    memcpy(g->addresses, addresses, sizeof g->addresses);
    if (!is_launched)
        unmake(cu, g);
    cldf_lock_acquire(&self->graphs.lock);
    g->is_taken = false;
    cldf_lock_release(&self->graphs.lock);
    return is_launched;
}
