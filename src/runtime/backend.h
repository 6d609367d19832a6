/* What the runtime needs from a driver. Each folder of src/backend implements it.
 *
 * A back end's state starts with a cldf_backend, and serves one device. Every function may be
 * called from several threads at once. */
#ifndef CLDF_RUNTIME_BACKEND_H
#define CLDF_RUNTIME_BACKEND_H

#include "base/bytes.h"
#include "base/error.h"
#include "runtime/device.h"
#include "runtime/recording.h"

typedef struct cldf_backend cldf_backend;

/* What a driver knows about the memory behind a cldf_memory. */
typedef struct cldf_memory_facts {
    const void *root;    /* Places with different roots never overlap. NULL: an address space. */
    int64_t root_offset; /* Bytes from the root, or the address. */
    uint64_t offset;     /* Bytes from the start of the allocation. */
    uint64_t size;       /* Of the allocation. */
    bool read_only;
} cldf_memory_facts;

/* For an address whose allocation nobody can be asked about. */
static inline cldf_memory_facts cldf_bare_address(const cldf_memory *memory)
{
    return (cldf_memory_facts){
        .root_offset = (int64_t)memory->offset, .offset = memory->offset, .size = INTPTR_MAX};
}

/* One program's source, and how to build it. */
typedef struct cldf_program_text {
    const char *source;
    const char *options; /* For an OpenCL C compiler. */
    int register_limit;  /* Per work-item, on NVIDIA GPUs; options hold it too. 0: none. */
} cldf_program_text;

/* Receives each command's times, in milliseconds from any fixed moment. */
typedef struct cldf_profiler {
    void (*report)(void *user, const char *name, double start_ms, double end_ms);
    void *user;
} cldf_profiler;

typedef struct cldf_submission {
    const cldf_recording *recording;
    /* By slot. With no workspace in launch, the back end supplies CLDF_SCRATCH_SLOT itself. */
    const cldf_memory *slots;
    const cldf_launch *launch;
    const cldf_profiler *profiler; /* Optional. Makes the submission wait for its commands. */
} cldf_submission;

/* A failure sets the thread's message. A "queue" is a launch's queue or stream. */

typedef cldf_status cldf_launch_function(cldf_backend *self, const cldf_launch *launch);
/* memory is of one of its kinds, and not null. name is the argument that holds it. */
typedef cldf_status cldf_inspect_function(cldf_backend *self, const cldf_launch *launch,
                                          const cldf_memory *memory, const char *name,
                                          cldf_memory_facts *facts);

/* CLDF_ERROR_BUILD means that trying again is useless; the message is then the log. */
typedef cldf_status cldf_compile_function(cldf_backend *self, const cldf_program_text *text,
                                          void **program);
typedef cldf_status cldf_load_function(cldf_backend *self, const cldf_program_text *text,
                                       cldf_bytes binary, void **program);
/* What load takes. `early`: the program has not run yet. The caller frees *data, also on failure.
 */
typedef cldf_status cldf_binary_function(cldf_backend *self, void *program,
                                         const cldf_program_text *text, bool early,
                                         unsigned char **data, size_t *size);
/* The program owns the kernel. Two threads never call this for one program at once. */
typedef cldf_status cldf_kernel_function(cldf_backend *self, void *program, const char *name,
                                         void **kernel, int *max_group_size);
typedef void cldf_free_program_function(cldf_backend *self, void *program);

/* Sets *started unless it fails before its first command, with the results untouched. */
typedef cldf_status cldf_submit_function(cldf_backend *self, const cldf_submission *submission,
                                         bool *started);

/* host is NULL, or on a device that shares the host's memory, the bytes to use in place. */
typedef cldf_status cldf_allocate_function(cldf_backend *self, size_t size, void *host,
                                           bool read_only, cldf_memory *memory);
/* Takes what allocate gave, once the commands that use it have finished. */
typedef void cldf_release_function(cldf_backend *self, const cldf_memory *memory);
/* Copies start at the memory's offset, and follow the earlier commands of an in-order queue. Those
 * to and from the host return when they are done. */
typedef cldf_status cldf_write_function(cldf_backend *self, const cldf_launch *launch,
                                        const cldf_memory *to, const void *from, size_t size);
typedef cldf_status cldf_read_function(cldf_backend *self, const cldf_launch *launch, void *to,
                                       const cldf_memory *from, size_t size);
typedef cldf_status cldf_copy_function(cldf_backend *self, const cldf_launch *launch,
                                       const cldf_memory *to, const cldf_memory *from, size_t size);

typedef struct cldf_backend_table {
    const char *name;
    uint32_t memory_kind; /* Of its own memory. */
    uint32_t other_kinds; /* A bit for each further kind that inspect and submit take. */
    cldf_launch_function *check_launch;
    cldf_inspect_function *inspect;

    cldf_compile_function *compile;
    cldf_load_function *load;
    cldf_binary_function *binary;
    cldf_kernel_function *kernel;
    cldf_free_program_function *free_program;
    void (*rest_compiler)(cldf_backend *self); /* Optional. No more compiles are due for now. */

    cldf_submit_function *submit;
    /* An in-order queue, as a launch with no other field set. */
    cldf_status (*open_queue)(cldf_backend *self, bool profiling, cldf_launch *launch);
    void (*close_queue)(cldf_backend *self, const cldf_launch *launch);
    cldf_launch_function *finish;

    cldf_allocate_function *allocate;
    cldf_release_function *release;
    cldf_write_function *write;
    cldf_read_function *read;
    cldf_copy_function *copy;

    void (*trim)(cldf_backend *self);    /* Gives back the scratch that is kept between calls. */
    void (*destroy)(cldf_backend *self); /* Safe with work in flight. */
} cldf_backend_table;

struct cldf_backend {
    const cldf_backend_table *table;
};

/* CLDF_BACKEND(backend, finish, &launch) */
#define CLDF_BACKEND(backend, function, ...) ((backend)->table->function(backend, __VA_ARGS__))

#endif
