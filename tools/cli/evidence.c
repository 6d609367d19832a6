#include "evidence.h"

#include "backend/opencl/error.h"
#include "base/arith.h"
#include "base/dtype.h"
#include "files.h"
#include "npy.h"
#include "synthetic.h"
#include "verify/layout.h"

#include <stdlib.h>

enum { MAX_SAMPLES = 8192 };

/* A step that shares no factor with the size moves through every axis. */
int64_t evidence_step(const job *problem, int slot)
{
    const int64_t count = layout_count(&problem->tensors[slot]);
    int64_t step = cldf_ceil_div(count, MAX_SAMPLES);
    while (cldf_gcd(step, count) != 1)
        step++;
    return step;
}

static cldf_status read_every(cl_command_queue queue, cl_mem buffer, int64_t step, npy_array *array)
{
    const size_t size = (size_t)cldf_dtype_size(array->dtype), count = (size_t)array->count;
    const size_t origin[3] = {0}, region[3] = {size, count, 1};
    const cl_int code = step == 1 ? clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size * count,
                                                        array->data, 0, NULL, NULL)
                                  : clEnqueueReadBufferRect(queue, buffer, CL_TRUE, origin, origin,
                                                            region, size * (size_t)step, 0, size, 0,
                                                            array->data, 0, NULL, NULL);
    return cldf_opencl_check(code, "reading a buffer");
}

static cldf_status write_file(const npy_array *array, const char *path)
{
    pending_file file;
    CLDF_TRY(pending_open(&file, path));
    npy_write(file.stream, array);
    const cldf_status status = pending_commit(&file);
    pending_discard(&file);
    return status;
}

static cldf_status save_slot(const variant *item, int slot, cl_command_queue queue,
                             const char *path)
{
    const cldf_tensor *tensor = &item->problem.tensors[slot];
    const bool is_operand = slot < SLOT_OUTPUT;
    const int64_t step = is_operand ? 1 : evidence_step(&item->problem, slot);
    const int64_t count = is_operand ? synthetic_period(item, slot) : layout_count(tensor) / step;
    npy_array array = {.dtype = tensor->dtype, .rank = 1, .shape = {count}, .count = count};
    array.data = malloc((size_t)(count * cldf_dtype_size(array.dtype)));
    if (array.data == NULL)
        return cldf_fail(CLDF_ERROR_MEMORY, "out of host memory for %s", path);
    cldf_status status = read_every(queue, tensor->memory.buffer, step, &array);
    if (status == CLDF_OK)
        status = write_file(&array, path);
    free(array.data);
    return status;
}

cldf_status evidence_save(const variant *item, cl_command_queue queue, const char *folder,
                          size_t number)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        if (job_bytes(&item->problem, slot) == 0)
            continue;
        char name[64], path[PATH_MAX];
        snprintf(name, sizeof name, "%zu-%s", number, slot_names[slot]);
        CLDF_TRY(file_join(path, folder, name, ".npy"));
        CLDF_TRY(save_slot(item, slot, queue, path));
    }
    return CLDF_OK;
}
