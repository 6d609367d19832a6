#include "runtime/recording.h"

#include "base/arith.h"
#include "base/dtype.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_ROOM_BYTES = 1024 };

static cldf_status out_of_memory(void)
{
    return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for the commands of a call");
}

static int64_t end_of(const cldf_recorded_gemm *gemm, const cldf_recorded_matrix *matrix,
                      int64_t rows, int64_t columns)
{
    return matrix->place.offset / cldf_dtype_size(gemm->dtype) +
           (gemm->batch - 1) * matrix->batch_stride +
           (matrix->transposed ? columns : rows) * matrix->pitch;
}

cldf_status cldf_gemm_check_reach(const cldf_recorded_gemm *gemm, int64_t scratch_offset)
{
    const int64_t factors = cldf_max(end_of(gemm, &gemm->a, gemm->m, gemm->k),
                                     end_of(gemm, &gemm->b, gemm->k, gemm->n));
    const int64_t end = cldf_max(factors, end_of(gemm, &gemm->c, gemm->m, gemm->n));
    if (scratch_offset / cldf_dtype_size(gemm->dtype) + end <= INT32_MAX)
        return CLDF_OK;
    return cldf_fail(CLDF_ERROR_UNSUPPORTED,
                     "a matrix lies past the 2^31 elements that CLBlast can address");
}

cldf_status cldf_recording_create(cldf_recording **recording)
{
    *recording = calloc(1, sizeof **recording);
    if (!*recording)
        return out_of_memory();
    atomic_init(&(*recording)->references, 1);
    return CLDF_OK;
}

void cldf_recording_retain(cldf_recording *recording)
{
    atomic_fetch_add(&recording->references, 1);
}

static void discard(cldf_recording *recording)
{
    if (!recording)
        return;
    free(recording->commands);
    free(recording->args);
    free(recording->values);
    free(recording);
}

void cldf_recording_release(cldf_recording *recording)
{
    if (!recording || atomic_fetch_sub(&recording->references, 1) > 1)
        return;
    discard(recording->packing);
    discard(recording);
}

static size_t own_bytes(const cldf_recording *r)
{
    return r ? sizeof *r + r->command_room + r->arg_room + r->value_room : 0;
}

size_t cldf_recording_bytes(const cldf_recording *recording)
{
    return own_bytes(recording) + own_bytes(recording->packing);
}

/* The array with room for `needed` bytes, or NULL with the array as it was. */
static void *with_room(void *array, size_t *room, size_t needed)
{
    if (needed <= *room)
        return array;
    const size_t wanted = needed < FIRST_ROOM_BYTES ? FIRST_ROOM_BYTES : 2 * needed;
    void *grown = realloc(array, wanted);
    if (grown)
        *room = wanted;
    return grown;
}

static cldf_status add_arg(cldf_recording *r, cldf_recorded_arg arg)
{
    cldf_recorded_arg *args = with_room(r->args, &r->arg_room, (r->arg_count + 1) * sizeof arg);
    if (!args)
        return out_of_memory();
    r->args = args;
    args[r->arg_count++] = arg;
    return CLDF_OK;
}

cldf_status cldf_recording_add_value(cldf_recording *recording, const void *value, size_t size)
{
    /* Drivers may read a value through a pointer to its type. */
    const size_t at = (recording->value_bytes + 7) / 8 * 8;
    unsigned char *values = with_room(recording->values, &recording->value_room, at + size);
    if (!values)
        return out_of_memory();
    memcpy(values + at, value, size);
    recording->values = values;
    recording->value_bytes = at + size;
    return add_arg(recording, (cldf_recorded_arg){.size = size, .at = at});
}

cldf_status cldf_recording_add_place(cldf_recording *recording, cldf_place place)
{
    return add_arg(recording, (cldf_recorded_arg){.place = place});
}

cldf_status cldf_recording_add_command(cldf_recording *recording, const cldf_command *command)
{
    cldf_command *commands = with_room(recording->commands, &recording->command_room,
                                       (recording->command_count + 1) * sizeof *command);
    if (!commands)
        return out_of_memory();
    recording->commands = commands;
    commands[recording->command_count++] = *command;
    return CLDF_OK;
}
