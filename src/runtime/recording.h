/* The commands of one call, with no memory in them: each place is a slot and an offset. A back end
 * can submit a recording any number of times, from any thread, with other memory in the slots. */
#ifndef CLDF_RUNTIME_RECORDING_H
#define CLDF_RUNTIME_RECORDING_H

#include "cldeform.h"

#include <stdatomic.h>
#include <stdbool.h>

/* A call's tensors take the first slots, in the order of its request. */
enum {
    CLDF_MAX_TENSORS = 16,
    CLDF_SCRATCH_SLOT = CLDF_MAX_TENSORS,
    CLDF_PACKED_SLOT, /* A plan's packed weights. */
    CLDF_NULL_SLOT,   /* Never has memory. */
    CLDF_SLOT_COUNT
};

enum { CLDF_MAX_ARGS = 48 };

typedef struct cldf_place {
    int slot;
    int64_t offset; /* Bytes from the slot's own offset. May be negative. */
} cldf_place;

/* A place reaches the kernel as two parameters: a buffer, and a 64-bit offset into it. */
typedef struct cldf_recorded_arg {
    size_t size; /* Of a value. 0 for a place. */
    union {
        size_t at; /* In the recording's values. */
        cldf_place place;
    };
} cldf_recorded_arg;

/* Work-groups are one-dimensional. */
typedef struct cldf_grid {
    int64_t groups[3];
    int64_t group_size;
} cldf_grid;

/* Row-major as stored. pitch and batch_stride are elements. */
typedef struct cldf_recorded_matrix {
    cldf_place place;
    int64_t pitch, batch_stride;
    bool transposed;
} cldf_recorded_matrix;

/* A batch of c = a b, or with add c + a b, where c is m by n. dtype is F32 or F64. */
typedef struct cldf_recorded_gemm {
    uint32_t dtype;
    bool add;
    int64_t m, n, k, batch;
    cldf_recorded_matrix a, b, c;
} cldf_recorded_gemm;

/* Refuses matrices past the 2^31 elements that CLBlast can address, in scratch that starts this
 * many bytes into its buffer. */
cldf_status cldf_gemm_check_reach(const cldf_recorded_gemm *gemm, int64_t scratch_offset);

typedef struct cldf_command {
    enum { CLDF_COMMAND_KERNEL, CLDF_COMMAND_GEMM } kind;
    const char *name;
    /* A *step* is a command that does not join, and those after it that do. They may all run at
     * once, but only when every earlier step has ended. */
    bool joins_step;
    union {
        struct {
            void *kernel; /* The back end's. */
            cldf_grid grid;
            size_t first_arg, arg_count;
        };
        cldf_recorded_gemm gemm;
    };
} cldf_command;

typedef struct cldf_recording {
    atomic_int references;
    int64_t scratch_bytes;
    const char *engine;
    /* With CLDF_PACK_WEIGHTS: the commands that fill CLDF_PACKED_SLOT from the weights. The others
     * then never read the weights. */
    struct cldf_recording *packing;
    int64_t packed_bytes;
    cldf_command *commands;
    cldf_recorded_arg *args;
    unsigned char *values;
    size_t command_count, arg_count, value_bytes;
    size_t command_room, arg_room, value_room;
} cldf_recording;

/* Empty, with one reference. */
cldf_status cldf_recording_create(cldf_recording **recording);
void cldf_recording_retain(cldf_recording *recording);
/* Takes NULL. */
void cldf_recording_release(cldf_recording *recording);
/* The host memory that it holds. */
size_t cldf_recording_bytes(const cldf_recording *recording);

/* Only while no one else has a reference. A kernel's arguments go in ahead of its command. */
cldf_status cldf_recording_add_value(cldf_recording *recording, const void *value, size_t size);
cldf_status cldf_recording_add_place(cldf_recording *recording, cldf_place place);
cldf_status cldf_recording_add_command(cldf_recording *recording, const cldf_command *command);

#endif
